/* A job is one request to the engine, which merges it with others of its kind, and its answer. It
 * owns all that it points to but names from the domain, so its sender can walk away from it. */
#ifndef LIB_ENGINE_JOB_H
#define LIB_ENGINE_JOB_H

#include "domain/unit/changeset.h"

#include <gesta/log.h>

enum job_kind {
    JOB_COMMIT,
    JOB_READ,
    JOB_LOG,
    JOB_LEASE,
    JOB_CALL,
    JOB_SNAPSHOT,
    JOB_KINDS
};

enum verdict {
    VERDICT_AGAIN, /* the engine's own: it keeps the job */
    VERDICT_DONE,
    VERDICT_STALE,    /* what it read has changed; see `objections` */
    VERDICT_TAKEN,    /* the same for keys that it claims */
    VERDICT_REQUEUED, /* its line broke, and it was not written */
    VERDICT_FAILED    /* see `error` and `rejection` */
};

#define NO_ITEM SIZE_MAX

/* The verdicts of sql/functions/commit/commit_batch.sql. */
enum finding {
    FOUND_STALE_AGGREGATE = 1,
    FOUND_STALE_LOOKUP,
    FOUND_SKIPPED,
    FOUND_BUSY,
    FOUND_CROWDED,
    FOUND_TAKEN,
    FOUND_DEFERRED,
    FOUND_LISTENED,
    FOUND_NOTHING
};

struct objection {
    enum finding finding; /* stale or taken */
    size_t item;          /* a place among the changeset's aggregates, look-ups or keys */
};

/* The numbers are those of sql/functions/lease/lease_batch.sql. */
enum lease_action {
    LEASE_ACQUIRE = 1,
    LEASE_RENEW,
    LEASE_RELEASE
};

struct lease_request {
    enum lease_action action;
    gesta_id id, hash;
    const char *name, *owner;
    int64_t fence, ttl_ms;

    int64_t answer; /* the fence, or 0 if it is refused */
    const char *holder;
    bool may_have_landed; /* on an earlier try */
};

struct snapshot {
    const char *type;
    gesta_id id;
    int64_t version; /* 0 for none */
    gesta_id head, shape, checksum;
    struct json_text state;
};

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
    bool more;
};

enum {
    PAGE_EVENTS = 1000,
    PAGE_BYTES = 2 << 20 /* a page ends with the event that reaches this */
};

/* The keys that an aggregate holds in one set. */
struct held_need {
    gesta_id id;
    int32_t code;
    bool unique;
    gesta_id *hashes;
    size_t hash_count;
};

/* All are answered from one snapshot. A look-up's answer stays NULL if its set has been retired. */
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

static inline gesta_cursor cursor_at(const gesta_record *record)
{
    return (gesta_cursor){record->position, record->id};
}

struct log_page {
    gesta_cursor after;
    int32_t part, parts;                           /* with `parts`, the page is filtered */
    const char *const *aggregates, *const *events; /* each ends with NULL, or is NULL for all */
    bool past_horizon;
    bool is_guess; /* `after` may be past the log's end */

    gesta_record *records;
    size_t count;
    bool more;
    gesta_cursor last; /* if it is filtered: the last event that was looked at, or else `after` */
};

/* Two uses of a lock clash unless both are LOCK_READ or both LOCK_ADD. */
enum lock_mode {
    LOCK_READ = 1,
    LOCK_ADD = 2, /* entering or leaving an index's key */
    LOCK_WRITE = LOCK_READ | LOCK_ADD
};

struct lock {
    int64_t key;
    enum lock_mode mode;
    bool shared;     /* on the server, which has only two modes */
    bool is_of_type; /* a lock on the types that it writes would do in its place */
    bool looked_up, released, claimed; /* of a key; a key that moves is released, then claimed */
    size_t aggregate;                  /* its place, or NO_ITEM for a key */
};

/* Commits that must come out as they would one at a time, in the order of submission. When one
 * turns out stale, the line breaks: those after it bounce until engine_mend(). A zeroed line is
 * ready. Its members are the engine's. */
struct line {
    bool broken;
    size_t soft_running;
    uint64_t scan; /* the last to look at this line, which the rest describes */
    bool stopped;
    size_t last_soft;
};

struct job {
    /* Set by the sender. */
    enum job_kind kind;
    gesta_arena arena;
    union {
        struct changeset changes;
        struct needs needs;
        struct log_page page;
        struct lease_request lease;
        struct change_statement statement; /* to ask, for `rows` */
        struct snapshot snapshot;
    };
    struct completion_queue
        *completions; /* NULL if nobody waits, and then the engine frees the job */
    void *owner;
    int64_t timeout_us; /* how long its sender will wait, roughly */
    int64_t not_before_us;
    struct line *line;
    bool firm;           /* should it be stale, a rerun would write nothing new; else it is soft */
    bool raw;            /* its writer knows no sets */
    const char *prepare; /* the statement to end its transaction with, in place of COMMIT */
    bool is_impatient;   /* it fails where it would wait and be tried again */
    bool needs_locks;    /* although it only reads, so that it waits for unfinished writers */
    bool is_bare;        /* its statement may not be within a transaction */
    gesta_id once;       /* unless nil, what keeps its statement from taking effect twice */
    bool is_news;        /* that workers want to hear of, once a prepared commit is ended */

    /* The answer. While the job is retried, `error` holds the last cause. */
    enum verdict verdict;
    struct objection *objections; /* by finding, then by item; there is one at least */
    size_t objection_count;
    struct rejection rejection;
    struct pg_result *rows; /* that the answer points into */
    int64_t answered_us;
    bool may_be_prepared; /* although it has failed */

    /* The engine's. */
    struct job *next, *previous;
    enum {
        JOB_QUEUED,
        JOB_RUNNING,
        JOB_ANSWERED
    } stage;
    uint64_t order;
    struct lock *locks; /* by key, each once */
    size_t lock_count;
    size_t max_batch_size; /* the most jobs that it may share a batch with, itself included; 0 for
                              any */
    unsigned tries, violations;
    int64_t wait_after_us;
    bool verified;   /* its reads held when it was found busy */
    bool slow;       /* its statements are, or are blocked, so it goes only on a spare connection */
    bool background; /* nobody ever waited for it */
    bool recalled;

    gesta_error error;
};

/* NULL when out of memory. */
struct job *job_new(enum job_kind kind);

/* Takes over the arena that holds the changeset, even when it gives NULL. */
struct job *job_for_commit(const struct changeset *changes, gesta_arena *arena);

/* A commit that takes no locks and writes nothing: it tells whether this one would pass. */
struct job *job_for_question(const struct changeset *changes);

/* A read of the next page of an aggregate's whole records. */
struct job *job_for_stream(const char *type, gesta_id id, int64_t after);

void job_free(struct job *job);

/* Lists a commit's locks; those of aggregates depend on the store's id. False if memory has run
 * out for the job. */
bool job_prepare(struct job *job, gesta_id store);

/* The advisory lock of a thing with this hash. */
int64_t lock_key(const uint8_t *hash);
int64_t aggregate_lock(gesta_id store, const struct change_aggregate *aggregate);
int64_t subject_lock(gesta_id store, gesta_id subject);

static inline bool job_writes(const struct job *job)
{
    return job->kind == JOB_COMMIT && changeset_writes(&job->changes);
}

/* Whether a commit has too many aggregates and keys for the server's lock table. It then goes
 * alone, and locks the types that it writes whole. */
static inline bool job_locks_types(const struct job *job)
{
    return job->lock_count > GESTA_MAX_FLUSH_ITEMS;
}

/* Whether one of its objections is its lease. */
bool job_lost_lease(const struct job *job);

void job_fail(struct job *job, const gesta_error *error);

/* Spaces out something that is cheap now and then, and dear if it goes on. It is charged a
 * millisecond for each of the `items` that it deals with, up to `most_us`. Gives when it may next
 * be done, which is at once for a short burst. */
int64_t pace(int64_t *debt_us, int64_t items, int64_t most_us);

/* Sleeps for backoff_us(), but not past the deadline. False if that had passed already. */
bool poll_pause(unsigned tries, uint32_t longest_us, int64_t deadline_us);

/* A random wait that grows with `tries`, up to `longest_us`. */
int64_t backoff_us(unsigned tries, uint32_t longest_us);

#endif
