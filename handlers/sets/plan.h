/* What a store that is opening must do about its sets. register.c makes the plan, backfill.c builds
 * the sets that need it, and faults.c reports the stored data that breaks them. */
#ifndef HANDLERS_SETS_PLAN_H
#define HANDLERS_SETS_PLAN_H

#include "handlers/store/store.h"
#include "lib/db/sets.h"

#include <gesta/backfill.h>

struct set_fault;

/* False ends the list. */
typedef bool set_fault_visitor(void *context, const struct set_fault *fault);

struct set_options {
    bool may_build, may_enforce; /* with neither, nothing in the store changes */
    gesta_progress *progress;
    gesta_clash_visitor *visit;
    set_fault_visitor *visit_fault; /* gets every kind of fault, and not just clashes */
    void *context;
};

/* The lists have an item for each declaration, and lie in the store's arena. The sets come first,
 * each at its number; then the events that have set handlers. */
struct set_plan {
    gesta_store *store;
    struct set_options options;
    bool accepts_faults;
    struct set_declaration *declarations;
    size_t count;

    /* The server's answer. The store's binding points to `codes` and `secrets`. */
    struct planned_set *sets;
    struct set_plan_summary summary;
    int32_t *codes; /* and after them, room for a fence for each aggregate type: see shapes.h */
    struct key_secret *secrets;

    struct set_codes outdated; /* must be built again, although their definitions are the same */
    unsigned lost_locks;       /* how often the server has ended a switch-over that took too long */
};

/* Lists the domain's declarations, and makes room for the server's answer. */
gesta_status set_plan_init(struct set_plan *plan, gesta_store *store, gesta_error *error);

/* Asks the server what is to be done. It enforces at once what needs no build. */
gesta_status set_plan_refresh(struct set_plan *plan, gesta_error *error);

static inline struct set_codes set_plan_codes(const struct set_plan *plan)
{
    return (struct set_codes){plan->codes, plan->count};
}

/* The key types of all the domain's sets, ending with NULL. */
const gesta_type *const *sets_list_keys(gesta_arena *arena, const gesta_domain *domain);

/* Waits before another try at a lock that pauses writers. False if no time is left for that try. */
bool sets_pause(int64_t deadline_us);

/* The same, with GESTA_BUSY for false. */
gesta_status sets_back_off(int64_t deadline_us, gesta_error *error);

#endif
