#include "handlers/sets/register.h"

#include "domain/base/error.h"
#include "domain/crypto/fold.h"
#include "domain/type/type.h"
#include "handlers/sets/backfill.h"
#include "handlers/sets/faults.h"
#include "handlers/store/secret_change.h"

enum {
    SWEEP_ROWS = 50000
};

static gesta_status delete_retired_keys(gesta_store *store, const gesta_call *call,
                                        gesta_error *error)
{
    gesta_status status = GESTA_OK;
    for (bool more = true; !status && more;)
        status =
            db_sweep_sets(&store->db, SWEEP_ROWS, &more, store_deadline_us(store, call), error);
    return status;
}

/* A set may lack a key that this program can make, although the set's builder could not. It then
 * counts as outdated, and the plan is made again so that it is rebuilt. */
static gesta_status make_plan(struct set_plan *plan, gesta_error *error)
{
    for (;;) {
        size_t outdated_before = plan->outdated.count;
        gesta_status status = set_plan_refresh(plan, error);
        if (!status && plan->summary.may_have_faults)
            status = set_faults_find_outdated(plan, error);
        if (status || plan->outdated.count == outdated_before)
            return status;
    }
}

/* Waits for as long as another process makes progress with the same build. */
static gesta_status await_other_builder(struct set_plan *plan, gesta_error *error)
{
    size_t first = 0;
    while (!plan->sets[first].is_building)
        first++;
    int32_t code = plan->codes[first];

    int64_t reached_before;
    do {
        reached_before = plan->summary.reached;
        sets_pause(INT64_MAX);
        gesta_status status = set_plan_refresh(plan, error);
        if (status || !plan->summary.is_building)
            return status;
    } while (plan->summary.reached != reached_before);

    if (plan->codes[first] != code)
        return error_set(error, GESTA_BUSY,
                         "a program that defines them otherwise is building the same sets");
    return GESTA_OK;
}

static gesta_status build(struct set_plan *plan, gesta_error *error)
{
    gesta_status status = GESTA_OK;
    while (!status && plan->summary.is_building) {
        status = backfill_run(plan, error);
        if (status != GESTA_CONFLICT)
            return status;
        status = await_other_builder(plan, error);
    }
    return status;
}

gesta_status sets_register(struct set_plan *plan, gesta_error *error)
{
    gesta_store *store = plan->store;
    const struct set_options *options = &plan->options;
    if (!plan->count && !store->binding.domain->has_personal)
        return GESTA_OK;

    gesta_status status = make_plan(plan, error);
    if (!status)
        status = build(plan, error);
    if (status)
        return status;

    store->known_codes = set_plan_codes(plan);
    store->binding.may_have_clashes = plan->summary.may_have_faults;
    if (!options->may_build && !options->may_enforce)
        return GESTA_OK;

    /* Only now, since a program that was refused must not keep older ones from opening. */
    if (options->may_enforce && plan->summary.is_unicode_newer)
        status = db_record_unicode(&store->db, set_plan_codes(plan), fold_unicode_version(),
                                   store_deadline_us(store, NULL), error);

    bool lists_faults = !options->may_enforce || options->visit_fault;
    if (!status && plan->count && lists_faults)
        status = set_faults_report(plan, set_plan_codes(plan), error);
    if (!status && store->binding.has_previous)
        status = secret_change_finish(store, error);
    return status ? status : delete_retired_keys(store, NULL, error);
}

gesta_status gesta_retire(gesta_store *store, const char *name, const gesta_call *call,
                          gesta_error *error)
{
    int64_t deadline_us = store_deadline_us(store, call);
    error_clear(error);
    gesta_status status = type_check_name("a set", name, error);
    if (!status)
        status = store_refuse_transaction(call, "retiring a set", error);

    enum retire_outcome outcome = RETIRE_BLOCKED;
    while (!status && outcome == RETIRE_BLOCKED) {
        status = db_retire_set(&store->db, name, &outcome, deadline_us, error);
        if (!status && outcome == RETIRE_BLOCKED)
            status = sets_back_off(deadline_us, error);
    }
    if (status)
        return status;

    if (outcome == RETIRE_NO_SUCH_SET)
        return error_set(error, GESTA_NOT_FOUND, "the store has no set \"%s\"", name);
    return delete_retired_keys(store, call, error);
}
