/* The keys of one aggregate while events are applied to it: runs its set handlers, and works out
 * the net change against the keys that it held before.
 *
 * For example, a user holds the login "ann". One event updates it to "bo", and the next to "cy".
 * The changes are then to release "ann" and to claim "cy"; the store never hears of "bo". */
#ifndef DOMAIN_MODEL_KEY_SET_H
#define DOMAIN_MODEL_KEY_SET_H

#include "domain/model/aggregate.h"
#include "domain/model/key_change.h"

struct key_set {
    /* Whoever makes one sets these, and zeroes the rest. */
    const struct binding *binding;
    struct aggregate *aggregate;  /* the draft that the events are applied to */
    const struct aggregate *base; /* with the keys that it held before; or NULL */
    gesta_arena *arena;
    gesta_error *error;            /* must be clear; keeps the first failure of any call below */
    const gesta_type *const *only; /* key types, ending with NULL; NULL for all but eventual sets */
    bool is_history;               /* the events are stored ones, so no key can be refused */

    bool state_has_changed; /* so its state handlers are due */
    struct tracked_key *keys;
    size_t count;
    struct hashmap places; /* by hash: the place in `keys`, plus one */
    size_t *generations;   /* by set; NULL until a key is first touched */
};

/* Runs the set handlers of an event that has just been applied. */
gesta_status key_set_on_event(struct key_set *set, const struct event_rule *rule,
                              const gesta_event *event);

/* These fix which keys the aggregate wants, until it gets another event: none; or those of `other`,
 * less any key of a constraint that it did not want already. */
gesta_status key_set_drop_all(struct key_set *set);
gesta_status key_set_keep_only(struct key_set *set, const struct aggregate *other);

/* Whether the base has this key. Only after one of the two calls above. */
bool key_set_was_held(const struct key_set *set, gesta_id hash);

/* Runs the state handlers, and gives the draft the keys that it now wants. More events may follow.
 */
gesta_status key_set_settle(struct key_set *set);

/* After key_set_settle(): appends the net changes to a list that ARENA_PUSH() grows in `arena`.
 * Each gets `place` as its aggregate. */
gesta_status key_set_list_changes(const struct key_set *set, size_t place, gesta_arena *arena,
                                  struct change_key **changes, size_t *count);

#endif
