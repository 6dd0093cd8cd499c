/* The members of a unit of work, which this folder's files share. See unit.h for its life. */
#ifndef DOMAIN_UNIT_STATE_H
#define DOMAIN_UNIT_STATE_H

#include "domain/model/exposure.h"
#include "domain/model/key_set.h"
#include "domain/unit/host.h"

#include <gesta/unit.h>

/* An aggregate in a unit. */
struct entry {
    const struct aggregate_type *type;
    gesta_id id;
    size_t place; /* among the unit's entries, and among the changeset's aggregates */

    struct aggregate *base;     /* as it was read; NULL if it had no events */
    struct aggregate draft;     /* with the unit's events applied; handlers see its state */
    struct aggregate *after;    /* the draft, once the unit has succeeded; NULL if only read */
    struct aggregate *redacted; /* as it reads after the unit's erasures; NULL if unaffected */
    void *shadow;               /* of the draft's state, once that has changed: see state_check.h */
    struct key_set keys;
    struct exposure subjects; /* the draft's; empty while those are just the base's */

    int64_t found_version; /* what gesta_expect() compares: GESTA_ABSENT if it was deleted */
    bool created;          /* by gesta_create(), even if it has no event yet */
    bool assumed;          /* first met by gesta_create(), and taken to have no events */
    bool just_forgotten;   /* by its last event; until the unit finishes it has the plain text */
    bool listed;           /* among the unit's failures */
};

/* A call's token and lease: see precondition.h. */
struct preconditions {
    gesta_value command;       /* borrowed; or zeros */
    gesta_id token;            /* its hash, or nil */
    gesta_id request;          /* the hash of the command */
    gesta_id previous_request; /* the same under the previous secret */
    gesta_id lease;            /* the hash of its name, or nil */
    int64_t fence;
};

/* What a unit has done with personal data. */
struct privacy {
    struct exposure exposure; /* the subjects whose texts it has encrypted or decrypted */
    struct erasure *erasures; /* see domain/erasure */
    size_t erasure_count;
    gesta_status (*settle_erasures)(gesta_unit *unit); /* set with the first erasure */
    size_t free_items; /* aggregates that erasures brought in, which no limit counts */
};

/* The aggregate whose absence has failed a unit. A handler that has seen that it is missing may
 * replace this failure by a refusal of its own. */
struct missing {
    const struct entry *entry;
    bool was_seen;
    size_t place; /* among the failures */
};

/* From gesta_on_violation(). */
struct remapping {
    const gesta_type *key;
    const gesta_reason *reason;
};

struct gesta_unit {
    /* Where and when it runs. */
    const struct binding *binding;
    const struct unit_host *host;
    void *context; /* the host's */
    gesta_time now;
    gesta_arena arena;

    /* What its caller asks for. The host may set these after unit_init(). */
    const struct preconditions *preconditions; /* never NULL */
    bool collect_failures;      /* it lists its failures, and reads on to find them all */
    uint32_t token_retention_s; /* in place of the store's */

    /* What it has read. */
    struct entry **entries;
    size_t entry_count;
    struct hashmap by_identity;   /* entries by type and id, and by state; subjects by id */
    struct hashmap lookup_places; /* in the changeset */
    struct turns *turns;          /* NULL unless a listener's batch shares the unit: see turn.h */

    /* What it will write. */
    struct changeset changes;
    gesta_arena outgoing; /* all that the changeset points to, for the store to take over */
    size_t send_count;    /* of its statements that send or cancel */
    bool is_repeatable;   /* its statements would fail if they had committed before */
    struct remapping *remappings;
    size_t remapping_count;

    struct privacy privacy;

    /* How far it has got. */
    uint32_t new_ids;
    bool is_repeat; /* of a command that has succeeded with this token, so no handler runs */
    bool listening; /* a listener at flush is running */
    bool finished;

    /* Its outcome. */
    gesta_value reply;
    struct missing missing;
    bool may_read_on;   /* despite its failure */
    gesta_error *unmet; /* the first gesta_expect() that failed, which it will end with */
    gesta_failures failures;
    gesta_error error; /* the first failure. It comes last, since it is too large to zero. */
};

/* NULL unless the unit has read this aggregate. */
static inline struct entry *unit_entry(const gesta_unit *unit, const struct aggregate_type *type,
                                       gesta_id id)
{
    return hashmap_get(&unit->by_identity, hashmap_key_for(id, type));
}

#endif
