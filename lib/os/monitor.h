/* What a store tells its operator: the engine's counts, and lines for the logger.
 *
 * Lines go through a queue to a thread of their own. So they may be posted with any lock held, and
 * a slow logger holds nothing up. */
#ifndef LIB_OS_MONITOR_H
#define LIB_OS_MONITOR_H

#include "lib/os/meter.h"

#include <gesta/store.h>

/* A zeroed one is ready, and logs nothing. */
struct monitor {
    struct histogram commit_sizes, read_sizes;
    struct counter losses, reconnections, lost_answers;
    struct outbox *outbox;
};

/* Starts logging, if the options ask for it. */
gesta_status monitor_open(struct monitor *monitor, const gesta_options *options,
                          gesta_error *error);

/* Waits until the logger has had every line. */
void monitor_close(struct monitor *monitor);

/* The line is made printable, so it may quote anything. */
void monitor_log(const struct monitor *monitor, gesta_level level, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* A warning of something that may go on failing: the same line comes twice a minute at most. */
void monitor_log_limited(const struct monitor *monitor, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#endif
