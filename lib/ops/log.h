/* The operation that reads a page of the log: the events of all aggregates, in order. */
#ifndef LIB_OPS_LOG_H
#define LIB_OPS_LOG_H

#include "lib/engine/job.h"

#include <gesta/log.h>

enum {
    PAGE_EVENTS = 1000,
    PAGE_BYTES = 2 << 20 /* a page ends with the event that reaches this */
};

static inline gesta_cursor cursor_at(const gesta_record *record)
{
    return (gesta_cursor){record->position, record->id};
}

/* First what is asked, then the answer. */
struct log_page {
    gesta_cursor after;
    int32_t part, parts;                           /* with `parts`, the page is filtered */
    const char *const *aggregates, *const *events; /* each ends with NULL, or is NULL for all */
    bool past_horizon; /* read all that has committed, although earlier events may yet commit */
    bool is_guess;     /* `after` may be past the log's end */

    gesta_record *records;
    size_t count;
    bool more;
    gesta_cursor last; /* if it is filtered: the last event that was looked at, or else `after` */
};

struct log_job {
    struct job job;
    struct log_page page;
};

extern const struct operation log_operation;

static inline struct log_page *page_of(const struct job *job)
{
    assert(job->operation == &log_operation);
    return &((struct log_job *)job)->page;
}

#endif
