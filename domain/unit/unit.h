/* The unit of work: one run of a handler. It does no I/O. It asks its host for what it reads, and
 * ends as a changeset. */
#ifndef DOMAIN_UNIT_UNIT_H
#define DOMAIN_UNIT_UNIT_H

#include "domain/model/aggregate.h"
#include "domain/model/erasure.h"
#include "domain/model/exposure.h"
#include "domain/unit/precondition.h"

#include <gesta/unit.h>

/* An aggregate's stored events, replayed as they will read once some subjects are forgotten. */
struct redaction {
    const struct aggregate_type *type;
    gesta_id id;
    gesta_id head;               /* the last of them */
    struct aggregate *aggregate; /* with the keys that it then wants; NULL if it has no events */
};

/* What a handler needs of an aggregate that it reads. */
enum wish {
    WISH_NEW,
    WISH_EXISTING,
    WISH_EITHER
};

/* What a unit reads from. These functions wait for their answers, which may suspend the handler. */
struct unit_host {
    /* Gives a reference to the aggregate, or NULL if it has no events. For WISH_NEW, the host
     * may take that for granted: the commit checks it. */
    gesta_status (*aggregate)(void *context, const struct aggregate_type *type, gesta_id id,
                              enum wish wish, struct aggregate **aggregate, gesta_error *error);
    /* Sets the look-up's answer, which the unit copies. If it comes with one, that is a guess
     * which the host may leave: the commit checks it. */
    gesta_status (*lookup)(void *context, struct lookup *lookup, gesta_error *error);
    gesta_id (*new_id)(void *context, uint32_t n);
    /* Completes redactions that have their type and id, with images that the host keeps. After it,
     * `aggregate` gives each of them without waiting. */
    gesta_status (*redact)(void *context, struct subject_ids erased, struct redaction **wanted,
                           size_t count, gesta_error *error);
    /* Hints of what the unit is about to read, so that one wait serves it all. May be NULL. */
    void (*prefetch_aggregate)(void *context, const struct aggregate_type *type, gesta_id id);
    void (*prefetch_lookup)(void *context, const struct lookup *lookup);
};

/* An aggregate in a unit. Its place in the unit is its place in the changeset. */
struct entry {
    const struct aggregate_type *type;
    gesta_id id;
    size_t place;
    struct aggregate *base; /* as it was read; NULL if it had no events */
    struct aggregate
        *after; /* as it will be, once the unit has finished; NULL if it is only read */
    struct aggregate
        *redacted; /* as it reads after the unit's erasures; NULL if they leave it alone */
    void *state;
    int64_t version;
    int64_t found_version; /* what gesta_expect() compares: GESTA_ABSENT if it was deleted */
    size_t replay_cost;
    bool created, ended, forgotten, has_erased;
    bool
        just_forgotten; /* by its last event; until the unit finishes it still has the plain text */
    bool is_applied;    /* an event has changed its state, so its state handlers are due */
    bool listed;        /* among the unit's failures */
    bool assumed;       /* first met by gesta_create(), and taken to have no events */
    struct key_set *keys;     /* NULL until a set handler runs */
    struct exposure subjects; /* those of `base` and more; empty until an event brings one more */
};

struct remapping {
    const gesta_type *key;
    const gesta_reason *reason;
};

struct gesta_unit {
    const struct binding *binding;
    const struct unit_host *host;
    void *context;
    gesta_time now;
    /* The host's to set, after unit_init(). */
    const struct preconditions *preconditions; /* never NULL */
    bool collect_failures;      /* it lists its failures, and reads on to find them all */
    uint32_t token_retention_s; /* in place of the store's */
    bool is_replay; /* of stored events, for the state and the keys of `derived` alone */
    const gesta_type *const *derived; /* key types, ending with NULL; or NULL */
    /* The next event comes from an import, and is stored as this record has it, already encrypted.
     */
    const gesta_record *imported;

    gesta_arena arena;
    struct entry **entries;
    size_t entry_count;
    struct hashmap by_identity;   /* entries by type and id, and by state; subjects */
    struct hashmap lookup_places; /* in the changeset */
    struct turns *turns;          /* NULL unless a listener's batch shares the unit: see turn.h */
    struct exposure exposure;     /* the subjects whose texts it has sealed or opened */
    struct erasure *erasures;     /* see forget.h */
    size_t erasure_count;
    size_t free_items; /* aggregates that those brought in, which no limit counts */
    struct remapping *remappings;
    size_t remapping_count;
    size_t send_count; /* of its statements that send or cancel */
    gesta_value reply;
    uint32_t new_ids;
    bool is_repeat;     /* of a command that has succeeded with this token */
    bool is_repeatable; /* its statements would fail if they had committed before */
    bool listening;
    bool finished;

    struct changeset changes;
    gesta_arena outgoing; /* all that the changeset points to, for the store to take over */

    const struct entry *missing; /* whose absence is the failure */
    bool missing_was_seen;
    size_t missing_place; /* among the failures */
    bool may_read_on;     /* despite its failure */
    gesta_error *unmet;   /* the condition that it will end with */
    gesta_failures failures;
    gesta_error error;
};

/* `metadata` may be NULL, and is copied. If it is bad, the unit starts out failed. */
void unit_init(gesta_unit *unit, const struct binding *binding, const struct unit_host *host,
               void *context, gesta_time now, const char *metadata);
void unit_free(gesta_unit *unit);

/* Gives the command's handler, and fails the unit unless the command is fit to be handled. */
const struct command *unit_admit(gesta_unit *unit, gesta_value command);
const struct command *unit_admit_sent(gesta_unit *unit, gesta_value command); /* by a handler */

/* Runs the handler of a command that has been admitted, then unit_finish(). */
gesta_status unit_run(gesta_unit *unit, const struct command *handler, gesta_value command);

/* Completes the changeset and the entries' images. After a failure, which is in `unit->error`, the
 * changeset holds the reads that it was decided on and nothing to write. */
gesta_status unit_finish(gesta_unit *unit);

/* Gives the caller of a command its outcome. All but the unit may be NULL. */
gesta_status unit_hand_over(gesta_unit *unit, gesta_value *reply, gesta_failures *failures,
                            gesta_error *error);

/* Fail the unit, unless it has failed already, and give its status. The first takes what a user's
 * handler returned, and does nothing for GESTA_OK. */
gesta_status unit_accept(gesta_unit *unit, gesta_status returned, const char *handled);
gesta_status unit_fail(gesta_unit *unit, gesta_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* The same for a failure that `failure` describes. */
void unit_take_failure(gesta_unit *unit, const gesta_error *failure);

/* Adds the refusal of a claim in the unit's changeset to its failures. */
void unit_taken(gesta_unit *unit, const struct change_key *claim);

/* Whether the unit can go on. Using it after its flush fails it. */
bool unit_is_open(gesta_unit *unit);

/* Whether it should still ask its host for what the handler reads. */
bool unit_may_read(gesta_unit *unit);

/* Fails the unit unless it has room for `more` aggregates, look-ups or added keys. */
bool unit_has_room(gesta_unit *unit, size_t more);

/* gesta_emit(), past its checks of the caller. */
gesta_status entry_emit(gesta_unit *unit, struct entry *entry, gesta_value event);

/* Puts the aggregate's type and id into `error`, and gives its status. */
gesta_status entry_blame(const struct entry *entry, gesta_error *error);

/* Describes in `error` the refusal to create it. */
gesta_status entry_exists(const struct entry *entry, gesta_error *error);

#endif
