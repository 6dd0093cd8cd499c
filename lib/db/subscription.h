/* Subscriptions' workers, checkpoints and parked events, as typed calls of
 * sql/functions/subscription/. */
#ifndef LIB_DB_SUBSCRIPTION_H
#define LIB_DB_SUBSCRIPTION_H

#include "domain/base/arena.h"
#include "lib/db/sets.h"

#include <gesta/log.h>
#include <gesta/subscription.h>

struct session;

/* Gives a subscription its checkpoints, unless it has them. `may_act_outside` means that its
 * listener may have effects outside the database, which a reset would repeat. */
gesta_status db_subscribe(const struct db *db, const gesta_subscription *subscription,
                          bool may_act_outside, int64_t deadline_us, gesta_error *error);

/* A worker's statement that it runs these subscriptions for `ttl_ms` more; with 0, that it leaves.
 */
struct heartbeat {
    gesta_id worker;
    const gesta_subscription *const *subscriptions;
    size_t count;
    uint32_t ttl_ms;
};

/* A worker's place among those that run a subscription. Both are 0 if the stored number of parts
 * is not the worker's. */
struct rank {
    uint32_t seniority; /* 0 for the one that has run it longest */
    uint32_t workers;
};

/* `ranks` gets one for each subscription. */
gesta_status db_heartbeat(const struct db *db, const struct heartbeat *heartbeat,
                          struct rank *ranks, int64_t deadline_us, gesta_error *error);

struct part_id {
    const gesta_subscription *subscription;
    uint32_t number;
};

/* How far a part has got. */
struct mark {
    gesta_cursor cursor; /* the last event that is behind it */
    uint32_t attempts;   /* that have failed at the next event */
    bool stopped;        /* it has given up on the next event */
};

struct stored_checkpoint {
    bool exists;      /* for this program; if not, the rest is zeros */
    int64_t revision; /* raised by every change */
    struct mark mark;
    bool failing;     /* it holds the message of a failure */
    bool fresh;       /* it is new or reset, and its tables or set have yet to be emptied */
    bool orphaned;    /* its last holder did not hand it over */
    bool has_parked;  /* the subscription has parked events */
    bool has_retries; /* some of this part's are to be retried */
};

struct checkpoint_request {
    struct part_id part;
    int64_t fence; /* of the part's lease */

    /* For a subscription that keeps an eventual set, which only an up-to-date program may do. */
    const int32_t *set_code; /* else NULL */
    struct set_codes known_codes;
};

/* Reads a part's checkpoint, and records the fence as its holder. */
gesta_status db_open_checkpoint(const struct db *db, const struct checkpoint_request *request,
                                struct stored_checkpoint *checkpoint, int64_t deadline_us,
                                gesta_error *error);

/* Records that the holder has handed the part over, so that the next does not find it orphaned. */
gesta_status db_leave_checkpoint(const struct db *db, struct part_id part, int64_t fence,
                                 int64_t deadline_us, gesta_error *error);

/* Saves a checkpoint, ahead of the unit's other statements. The unit is refused with
 * `statement_overtaken` unless the checkpoint is still at `revision`. `failure` may be NULL. */
gesta_status db_stage_checkpoint(gesta_unit *unit, struct part_id part, int64_t revision,
                                 struct mark mark, const char *failure);

/* Ends the `fresh` state of all parts, and empties the eventual set `set_name` unless it is NULL.
 */
gesta_status db_stage_restart(gesta_unit *unit, const gesta_subscription *subscription,
                              const char *set_name);

enum staged_effects {
    STAGED_ONLY_SQL,
    STAGED_EVENTS,
    STAGED_COMMANDS
};

/* Has the store note what a projection's batch did besides write its own tables, since a reset
 * would repeat that. It goes after the batch's statements. */
gesta_status db_stage_effects_note(gesta_unit *unit, struct part_id part,
                                   enum staged_effects effects);

/* Refuses the unit with `reason` if its statements so far wrote a table with a deferred constraint.
 */
gesta_status db_stage_deferred_check(gesta_unit *unit, const gesta_reason *reason);

/* An aggregate whose events a subscription holds back. */
struct parked_aggregate {
    const char *type;
    gesta_id id;
    int64_t since; /* the first version that is held */
};

struct parked_aggregates {
    struct parked_aggregate *list;
    size_t count;
};

/* Those of the records' aggregates that are parked. */
gesta_status db_find_parked(const struct db *db, struct part_id part, const gesta_record *records,
                            size_t count, gesta_arena *arena, struct parked_aggregates *parked,
                            int64_t deadline_us, gesta_error *error);

/* One of the part's parked aggregates that is to be retried, or none. */
gesta_status db_find_retry(const struct db *db, struct part_id part, gesta_arena *arena,
                           struct parked_aggregates *parked, int64_t deadline_us,
                           gesta_error *error);

/* Parks an aggregate or, if `since` is 0, releases it. With a NULL `failure` it is being retried,
 * and has got that far. */
gesta_status db_stage_parking(gesta_unit *unit, struct part_id part,
                              struct parked_aggregate aggregate, const char *failure);

/* The position of the last event that is committed, or 0. */
gesta_status db_last_position(const struct db *db, int64_t *position, int64_t deadline_us,
                              gesta_error *error);

struct subscription_progress {
    bool exists;         /* it has checkpoints */
    int64_t last;        /* as db_last_position() */
    int64_t reached;     /* by all its parts */
    bool has_stopped;    /* one of the parts that are short of the target */
    const char *failure; /* as stored, of such a part; or that no worker runs it; or NULL */
};

/* The target is the last event if `target` is NULL. */
gesta_status db_subscription_progress(const struct db *db, const char *name, const int64_t *target,
                                      gesta_arena *arena, struct subscription_progress *progress,
                                      int64_t deadline_us, gesta_error *error);

/* In the session's transaction, puts all its parts at one event, with nothing failing or parked. A
 * zeroed cursor is the start, and NULL deletes its checkpoints. */
gesta_status db_move_subscription(struct session *session, const char *name, const gesta_cursor *to,
                                  gesta_error *error);

/* Puts a subscription back to the start. `*exists` is false if it has no checkpoints. */
gesta_status db_reset_subscription(const struct db *db, const char *name, bool *exists,
                                   int64_t deadline_us, gesta_error *error);

/* Lets workers try again what has stopped or is parked under this name, or under any if it is NULL:
 * parts, events, sent commands and sagas' tasks. */
gesta_status db_retry_parked(const struct db *db, const char *name, int64_t *count,
                             int64_t deadline_us, gesta_error *error);

#endif
