/* The operation that reads aggregates' events, snapshots and keys, and looks keys up. */
#ifndef LIB_OPS_READ_H
#define LIB_OPS_READ_H

#include "domain/unit/changeset.h"
#include "lib/ops/log.h"
#include "lib/ops/snapshot.h"

/* A page of one aggregate's events: first what is asked, then the answer. */
struct stream_need {
    const char *type;
    gesta_id id;
    int64_t after;
    int32_t limit;  /* on events, up to PAGE_EVENTS; from the start, one more may come */
    gesta_id shape; /* of a snapshot that would do, or nil */
    bool whole;     /* else the records may lack their position and time */

    struct snapshot snapshot;
    gesta_id anchor; /* the event at `after`, or at the snapshot's version; nil if there is none */
    gesta_record *records; /* those after it */
    size_t record_count;
    bool served; /* else the page was full, and nothing above is set */
    bool more;   /* there may be later events */
};

/* The keys that an aggregate holds in one set. */
struct held_need {
    gesta_id id;
    int32_t code;
    bool unique;
    gesta_id *hashes;
    size_t hash_count;
};

/* What one read asks for. All are answered from one snapshot. A look-up's answer stays NULL if its
 * set has been retired. */
struct needs {
    struct stream_need *streams;
    size_t stream_count;
    struct held_need *held;
    size_t held_count;
    struct lookup *lookups;
    size_t lookup_count;

    struct change_statement condition; /* if it has SQL: gives a row when a standby has caught up */
    bool is_behind;                    /* it gave none */
};

struct read_job {
    struct job job;
    struct needs needs;
};

extern const struct operation read_operation;

static inline struct needs *needs_of(const struct job *job)
{
    assert(job->operation == &read_operation);
    return &((struct read_job *)job)->needs;
}

/* A read of the next page of an aggregate's whole records. NULL when out of memory. */
struct job *job_for_stream(const char *type, gesta_id id, int64_t after);

struct parameter;

/* Adds a look-up to the five lists that sql/functions/read/lookup.sql takes. */
void put_lookup(struct parameter *list, const struct lookup *lookup);

#endif
