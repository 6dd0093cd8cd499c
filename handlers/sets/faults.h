/* The ways in which stored aggregates can break a set, and how the set holds up under them.
 *
 * An aggregate in memory has every key that it wants, whether it holds the key or waits
 * for it in set_clash. So commands treat the loser of a clash like any other aggregate, and no
 * cache goes stale when a key passes from one to another: only the server knows who the holder is.
 *
 * A key that cannot be made has a placeholder in the set (see domain/crypto/key_hash.h), which the
 * aggregate gives up as it would the key. */
#ifndef HANDLERS_SETS_FAULTS_H
#define HANDLERS_SETS_FAULTS_H

#include "handlers/sets/plan.h"
#include "handlers/sets/replayer.h"

enum set_fault_kind {
    FAULT_CLASH,     /* the aggregate waits for a key that another holds */
    FAULT_UNFIT,     /* it wants a value that cannot be a key */
    FAULT_UNREADABLE /* it cannot be replayed */
};

struct set_fault {
    enum set_fault_kind kind;
    const gesta_type *key;
    gesta_ref aggregate;
    gesta_ref holder;        /* in a clash; its type is NULL if the domain lacks it */
    const char *holder_type; /* that type's name */
    const char *cause;       /* why it is unreadable */
};

/* Whether another replay would fail too, which one that ran out of memory may not. */
static inline bool set_faults_is_lasting(const gesta_error *failure)
{
    return failure->status != GESTA_FAILED;
}

/* Shows the faults of the sets with these codes to the plan's visitors. If there are
 * any and the plan does not accept them, GESTA_INCOMPATIBLE describes the first. */
gesta_status set_faults_report(const struct set_plan *plan, struct set_codes codes,
                               gesta_error *error);

/* Adds to the plan's `outdated` the sets with a placeholder that this program would not make, since
 * it can read the aggregate or has a newer Unicode. The key that it would make is not claimed. */
gesta_status set_faults_find_outdated(struct set_plan *plan, gesta_error *error);

/* For a key of an eventual constraint that its holder no longer wants: sets `*is_wanted`, and
 * `*heir`, if an aggregate that waits for the key still wants it. */
gesta_status set_faults_find_heir(struct replayer *replayer, gesta_id hash, gesta_ref *heir,
                                  bool *is_wanted, gesta_error *error);

#endif
