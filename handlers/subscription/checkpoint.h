/* What one part of a subscription holds and stores: its lease, and how far it has got. */
#ifndef HANDLERS_SUBSCRIPTION_CHECKPOINT_H
#define HANDLERS_SUBSCRIPTION_CHECKPOINT_H

#include "handlers/store/worker_thread.h"
#include "handlers/subscription/delivery.h"
#include "handlers/subscription/last_failure.h"

struct mark {
    gesta_cursor cursor;
    uint32_t attempts; /* at the next event */
    bool stopped;
};

struct checkpoint {
    struct worker_context *worker_context;
    uint32_t part;
    char lease_name[GESTA_MAX_NAME_BYTES + 1];
    _Atomic int64_t fence; /* or 0 */
    struct delivery delivery;
    size_t limit; /* on the events of the next batch */
    struct last_failure last_failure;

    bool is_open; /* the rest is as stored, as far as this worker knows */
    int64_t revision;
    struct mark mark;
    bool failing, fresh, has_parked, has_retries;
    bool orphaned; /* its last holder died, and no batch has committed since */
};

void checkpoint_init(struct checkpoint *checkpoint, struct worker_context *worker_context,
                     const struct subscription *subscription, uint32_t part);

/* Takes the lease if need be, and reads the rest. Sets `*moved` if that is not as it was. */
bool checkpoint_open(struct checkpoint *checkpoint, bool *moved);

/* For any thread. */
void checkpoint_renew(struct checkpoint *checkpoint);

/* Hands the part over, if it is held. */
void checkpoint_leave(struct checkpoint *checkpoint);

/* Begins a batch, and commits and ends it with a new mark; `failure` may be NULL. After a failure
 * that says nothing of the batch, the checkpoint is no longer open. A failure's message is stored
 * as last_failure_to_store() gives it. */
gesta_unit *checkpoint_begin(struct checkpoint *checkpoint, uint32_t timeout_ms);
gesta_status checkpoint_commit(struct checkpoint *checkpoint, struct mark mark, const char *failure,
                               gesta_error *error);

/* How many of `count` events the next batch may take. */
static inline size_t checkpoint_share(const struct checkpoint *checkpoint, size_t count)
{
    return count < checkpoint->limit ? count : checkpoint->limit;
}

/* Logs a line about the part. A warning is not repeated for a while. */
void checkpoint_log(const struct checkpoint *checkpoint, gesta_level level, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

static inline const gesta_subscription *checkpoint_given(const struct checkpoint *checkpoint)
{
    return &checkpoint->delivery.subscription->given;
}

#endif
