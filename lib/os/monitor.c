#include "lib/os/monitor.h"

#include "domain/base/clock.h"
#include "domain/base/error.h"
#include "lib/os/thread.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_LINES = 256,
    MOST_RECENT = 16,
    LIMITED_LOG_EVERY_US = 30000000,
    LINE_BYTES = sizeof((gesta_error *)NULL)->message
};

struct log_line {
    gesta_level level;
    char text[LINE_BYTES];
};

/* A line of monitor_log_limited() that is not to be repeated yet. */
struct recent_line {
    int64_t quiet_until_us;
    char text[LINE_BYTES];
};

/* The queue of lines for the logger's thread: a ring. */
struct outbox {
    gesta_logger *logger;
    void *context;
    pthread_t thread;
    pthread_mutex_t mutex; /* guards the rest */
    pthread_cond_t posted;
    bool closing;
    size_t first, count, dropped;
    struct log_line lines[MOST_LINES];
    struct recent_line recent[MOST_RECENT];
};

/* False once the outbox is closing and empty. */
static bool take(struct outbox *outbox, struct log_line *line)
{
    pthread_mutex_lock(&outbox->mutex);
    while (!outbox->count && !outbox->dropped && !outbox->closing)
        pthread_cond_wait(&outbox->posted, &outbox->mutex);
    bool taken = outbox->count || outbox->dropped;
    if (outbox->dropped && outbox->count <= MOST_LINES / 2) {
        line->level = GESTA_WARNING;
        (void)snprintf(line->text, sizeof line->text, "the logger fell behind; lines dropped: %zu",
                       outbox->dropped);
        outbox->dropped = 0;
    } else if (outbox->count) {
        *line = outbox->lines[outbox->first];
        outbox->first = (outbox->first + 1) % MOST_LINES;
        outbox->count--;
    }
    pthread_mutex_unlock(&outbox->mutex);
    return taken;
}

static void *deliver(void *context)
{
    struct outbox *outbox = context;
    for (struct log_line line; take(outbox, &line);)
        outbox->logger(outbox->context, line.level, line.text);
    return NULL;
}

gesta_status monitor_open(struct monitor *monitor, const gesta_options *options, gesta_error *error)
{
    if (!options->logger)
        return GESTA_OK;
    struct outbox *outbox = calloc(1, sizeof *outbox);
    if (!outbox)
        return error_no_memory(error);
    outbox->logger = options->logger;
    outbox->context = options->logger_context;
    outbox->mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    outbox->posted = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    int failure = thread_start(&outbox->thread, deliver, outbox);
    if (failure) {
        free(outbox);
        errno = failure;
        return error_system(error, "cannot start the logger's thread");
    }
    monitor->outbox = outbox;
    return GESTA_OK;
}

void monitor_close(struct monitor *monitor)
{
    struct outbox *outbox = monitor->outbox;
    if (!outbox)
        return;
    pthread_mutex_lock(&outbox->mutex);
    outbox->closing = true;
    pthread_cond_signal(&outbox->posted);
    pthread_mutex_unlock(&outbox->mutex);
    pthread_join(outbox->thread, NULL);
    free(outbox);
    monitor->outbox = NULL;
}

/* Remembers the line, in place of the oldest, unless it came a short while ago. */
static bool is_repeat(struct outbox *outbox, const char *text)
{
    int64_t now_us = time_monotonic_us();
    struct recent_line *oldest = outbox->recent;
    for (struct recent_line *recent = outbox->recent; recent < outbox->recent + MOST_RECENT;
         recent++) {
        if (now_us < recent->quiet_until_us && strcmp(recent->text, text) == 0)
            return true;
        if (recent->quiet_until_us < oldest->quiet_until_us)
            oldest = recent;
    }
    oldest->quiet_until_us = now_us + LIMITED_LOG_EVERY_US;
    memcpy(oldest->text, text, strlen(text) + 1);
    return false;
}

__attribute__((format(printf, 4, 0))) static void
post(struct outbox *outbox, gesta_level level, bool is_limited, const char *format, va_list args)
{
    if (!outbox)
        return;
    gesta_error formatted;
    error_vset(&formatted, GESTA_OK, format, args);
    pthread_mutex_lock(&outbox->mutex);
    if (outbox->count == MOST_LINES) {
        outbox->dropped++;
    } else if (!is_limited || !is_repeat(outbox, formatted.message)) {
        struct log_line *line = &outbox->lines[(outbox->first + outbox->count++) % MOST_LINES];
        line->level = level;
        memcpy(line->text, formatted.message, strlen(formatted.message) + 1);
        pthread_cond_signal(&outbox->posted);
    }
    pthread_mutex_unlock(&outbox->mutex);
}

void monitor_log(const struct monitor *monitor, gesta_level level, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    post(monitor->outbox, level, false, format, args);
    va_end(args);
}

void monitor_log_limited(const struct monitor *monitor, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    post(monitor->outbox, GESTA_WARNING, true, format, args);
    va_end(args);
}
