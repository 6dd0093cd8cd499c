#include "progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum {
    EVERY_MS = 200
};

struct progress progress_begin(void)
{
    return (struct progress){.is_shown = isatty(STDERR_FILENO)};
}

void progress_count(struct progress *progress, int64_t done, int64_t total)
{
    progress->events++;
    struct timespec now;
    if (!progress->is_shown || clock_gettime(CLOCK_MONOTONIC, &now) != 0)
        return;
    int64_t now_ms = now.tv_sec * 1000 + now.tv_nsec / 1000000;
    if (now_ms < progress->due_ms)
        return;
    progress->due_ms = now_ms + EVERY_MS;
    (void)fprintf(stderr, "\r\033[Kevents: %" PRId64, progress->events);
    if (total >= done && total)
        (void)fprintf(stderr, " (%" PRId64 "%%)", 100 * done / total);
}

void progress_end(struct progress *progress)
{
    if (progress->due_ms)
        (void)fputs("\r\033[K", stderr);
    progress->is_shown = false;
    progress->due_ms = 0;
}
