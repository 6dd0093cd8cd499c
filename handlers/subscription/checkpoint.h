/* A part's lease and checkpoint. Every commit of a part goes through here, so that each is fenced
 * by the lease and saves the checkpoint: see the invariants in part.c. */
#ifndef HANDLERS_SUBSCRIPTION_CHECKPOINT_H
#define HANDLERS_SUBSCRIPTION_CHECKPOINT_H

#include "handlers/store/worker_thread.h"
#include "handlers/subscription/delivery.h"
#include "handlers/subscription/last_failure.h"
#include "lib/db/subscription.h"

struct checkpoint {
    struct worker_context *context;
    struct part_id part;
    char lease_name[GESTA_MAX_NAME_BYTES + 1];
    _Atomic int64_t fence; /* of the lease, or 0 if this worker does not hold it */

    struct delivery delivery;
    size_t batch_limit; /* in events */
    struct last_failure last_failure;

    /* While it is open, `stored` is what the store has, as far as this worker knows. Its `orphaned`
     * stays set until a batch with events has committed. */
    bool is_open;
    struct stored_checkpoint stored;
};

void checkpoint_init(struct checkpoint *checkpoint, struct worker_context *context,
                     const struct subscription *subscription, uint32_t part);

/* Takes the lease if need be, and reads the checkpoint. Gives `is_open`, and sets `*moved` if the
 * checkpoint is not where this worker left it. */
bool checkpoint_open(struct checkpoint *checkpoint, bool *moved);

/* Renews the lease, if it is held. This is the only call for other threads than the part's. */
void checkpoint_renew(struct checkpoint *checkpoint);

/* Hands the part over, if it is held. */
void checkpoint_leave(struct checkpoint *checkpoint);

/* Begins a batch. A timeout of 0 is the store's. */
gesta_unit *checkpoint_begin(struct checkpoint *checkpoint, uint32_t timeout_ms);

/* Commits the batch with a new mark, and ends it. `failure` is a message to store, or NULL. If the
 * lease is lost, the checkpoint has changed or the outcome is unknown, it is no longer open. */
gesta_status checkpoint_commit(struct checkpoint *checkpoint, struct mark mark, const char *failure,
                               gesta_error *error);

/* How many of `count` events the next batch may take. */
static inline size_t checkpoint_batch_size(const struct checkpoint *checkpoint, size_t count)
{
    return count < checkpoint->batch_limit ? count : checkpoint->batch_limit;
}

/* Logs a line about the part. Warnings are rate-limited. */
void checkpoint_log(const struct checkpoint *checkpoint, gesta_level level, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#endif
