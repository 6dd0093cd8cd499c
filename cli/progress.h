/* A count of events on standard error, written over in place, if that is a terminal. */
#ifndef CLI_PROGRESS_H
#define CLI_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>

struct progress {
    bool is_shown;
    int64_t events;
    int64_t due_ms;
};

struct progress progress_begin(void);

/* Counts an event, which ends `done` of `total` units of work; a total of 0 is unknown. */
void progress_count(struct progress *progress, int64_t done, int64_t total);

/* Wipes the line. */
void progress_end(struct progress *progress);

#endif
