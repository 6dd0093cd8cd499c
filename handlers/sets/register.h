/* Bringing a store's sets into line with its domain, as it opens. */
#ifndef HANDLERS_SETS_REGISTER_H
#define HANDLERS_SETS_REGISTER_H

#include "handlers/store/store.h"

#include <gesta/backfill.h>

struct set_fault;

/* False ends the list. */
typedef bool set_fault_visitor(void *context, const struct set_fault *fault);

struct set_wishes {
    bool may_build, may_enforce; /* with neither, the store is only looked at */
    gesta_progress *progress;
    gesta_clash_visitor *visit;
    void *context;
    set_fault_visitor *visit_fault; /* gets every kind of fault, and not just clashes */
};

/* What sql/functions/sets/plan_sets.sql has said. */
struct set_plan {
    gesta_store *store;
    struct set_wishes wishes;
    bool accepts_faults;
    const char *declared; /* as JSON */
    size_t count;         /* of those; the sets come first, each at its number */
    int32_t *codes;       /* and after them, room for a fence for each aggregate type */
    struct key_secret *secrets;
    bool *building;
    bool builds;
    int64_t reached, since;
    bool may_have_faults, is_unicode_newer;
    int32_t *outdated; /* the codes of sets that must be built again, though they look the same */
    size_t outdated_count;
    unsigned lost_locks; /* how often the server has ended a switch-over that took too long */
};

/* What gesta_store_open() and gesta_backfill() both do. */
gesta_status open_store_with(gesta_domain *domain, const gesta_options *given,
                             struct set_wishes wishes, gesta_store **store, gesta_error *error);

/* Lists the domain's declarations, in the store's arena. The codes come with sets_settle(). */
gesta_status sets_declare(gesta_store *store, struct set_plan *plan, gesta_error *error);
gesta_status sets_settle(struct set_plan *plan, gesta_error *error);

/* Builds, and enforces if that is wished. GESTA_CONFLICT: plan again, since another process is at
 * it or the switch-over was cut off. */
gesta_status backfill_run(struct set_plan *plan, gesta_error *error);

/* The codes that are `chosen`, or all if that is NULL, as an SQL array. */
const char *sets_list_codes(gesta_arena *arena, const int32_t *codes, size_t count,
                            const bool *chosen);

/* The key types of all the domain's sets, ending with NULL. */
const gesta_type *const *sets_list_keys(gesta_arena *arena, const gesta_domain *domain);

/* Waits before another try at a lock that pauses writers; GESTA_BUSY if the time is up. */
gesta_status sets_back_off(int64_t deadline_us, gesta_error *error);

#endif
