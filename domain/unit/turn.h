/* A listener's events share one unit, and take turns in it. Each must get what it would get in a
 * unit of its own, after the earlier ones had committed:
 *
 * - Its look-ups see the keys that earlier turns changed, though not its own.
 * - gesta_expect() sees the versions that they left, and an aggregate that they deleted is blank.
 * - The commit checks only the net change of the keys. That can hide a violation: turn 1 claims a
 *   key that is taken, and turn 2 releases it. So a key is checked before a second turn changes it.
 * - Where the store has clashes, only the server knows who gets a key that is released. So no later
 *   turn may look it up or change it.
 *
 * No turn may follow one that erased a subject, since that changes what any state in the unit
 * holds. Nor may an erasure follow changes of keys: it frees keys only after the last turn, too
 * late for the check above.
 *
 * A failure here counts against no event. The batch is tried again with fewer events, until the
 * event at fault is alone and the commit itself judges it. */
#ifndef DOMAIN_UNIT_TURN_H
#define DOMAIN_UNIT_TURN_H

#include "domain/unit/state.h"

/* One aggregate's change of one key, against what is stored. */
struct turn_key {
    struct change_key key;
    const struct entry *entry;
    size_t turn; /* the last that left it so */
    bool stands; /* else a later turn has undone it */
    const struct turn_key *next_of_hash;
    struct turn_key *next_of_entry;
};

/* Ends the turn of the event that has just been handled, and begins another. */
gesta_status turn_next(gesta_unit *unit);

/* Ends the last turn, unless it was the only one. */
gesta_status turn_finish(gesta_unit *unit);

/* How many keys the turns have gone through, which is a measure of their memory and time. */
size_t turn_work(const gesta_unit *unit);

/* Whether the unit can tell who has a key that an earlier turn released. If not, it has failed. */
bool turn_may_follow_release(gesta_unit *unit);

/* The changes of earlier turns to this key, linked by `next_of_hash`; or NULL. */
const struct turn_key *turn_keys(const gesta_unit *unit, gesta_id hash);

#endif
