/* Each aggregate is replayed once, to its end, and again only if it is written meanwhile.
 *
 * Invariants:
 * - Every aggregate with an event up to position `reached` has its keys stored, as of that position
 *   or a later one. Keys and `reached` are stored in one transaction, and only if `reached` has not
 *   moved, so a build can be interrupted, resumed, or run by two processes at once.
 * - Sets are enforced only with the writers of their types blocked and `reached` at their last
 *   event.
 * - No key that an aggregate wants is dropped: one that another holds goes into set_clash, and one
 *   that cannot be made becomes a placeholder. See faults.h.
 *
 * Example: a build begins with the log at position 900, which is `since`. It replays each aggregate
 * whose first event is at 900 or before. Writers have added 901 to 950 by then, so it replays their
 * aggregates again and replaces their keys. It then blocks the writers, finds the log at 953, does
 * the same for those three events, and enforces the sets. */
#include "handlers/sets/backfill.h"

#include "domain/base/error.h"
#include "domain/model/subscription.h"
#include "handlers/sets/faults.h"
#include "handlers/sets/replayer.h"
#include "lib/db/backfill.h"

#include <assert.h>

enum {
    PAGE_AGGREGATES = 2000,
    REPLAYER_CACHE_BYTES = 16 << 20,
    CATCH_UP_ROUNDS = 5, /* before the writers are blocked */
    FIRST_HOLD_MS = 2000
};

struct backfill {
    struct set_plan *plan;
    gesta_store *store;
    gesta_arena arena;
    const char **types; /* of the aggregates concerned, ending with NULL */
    struct set_codes building;
    struct replayer replayer;
    struct session session; /* for the switch-over */
    int64_t last;           /* position of the log */
    int64_t final;          /* position up to which those aggregates' events are final; or 0 */
};

static gesta_status prepare(struct backfill *backfill, struct set_plan *plan, gesta_error *error)
{
    const gesta_domain *domain = plan->store->binding.domain;
    *backfill = (struct backfill){.plan = plan, .store = plan->store};
    gesta_arena *arena = &backfill->arena;
    const gesta_type **keys = gesta_arena_alloc(arena, (domain->set_count + 1) * sizeof(void *));
    backfill->types = gesta_arena_alloc(arena, (domain->set_count + 1) * sizeof *backfill->types);
    backfill->building.list = arena_take(arena, plan->count * sizeof(int32_t));
    replayer_init(&backfill->replayer, plan->store, keys, REPLAYER_CACHE_BYTES);
    if (arena->failed)
        return error_no_memory(error);

    size_t count = 0;
    for (size_t a = 0; a < domain->aggregate_count; a++) {
        const struct aggregate_type *type = domain->aggregates[a];
        for (size_t i = 0; i < type->set_count; i++) {
            if (!plan->sets[type->sets[i].number].is_building)
                continue;
            keys[count] = type->sets[i].key;
            backfill->types[count++] = type->state->name;
        }
    }

    for (size_t i = 0; i < plan->count; i++)
        if (plan->sets[i].is_building)
            backfill->building.list[backfill->building.count++] = plan->codes[i];
    return GESTA_OK;
}

static void add_key(gesta_arena *arena, struct set_keys *keys, struct set_key key)
{
    if (ARENA_PUSH(arena, keys->list, keys->count))
        keys->list[keys->count - 1] = key;
}

/* An aggregate that cannot be replayed gets the keys that it wanted before the event at fault, so
 * that nobody takes those, and a placeholder for the rest. */
static void add_keys_of(struct backfill *backfill, const struct replayed_aggregate *replayed,
                        bool replaces, struct set_keys *keys)
{
    const struct set_plan *plan = backfill->plan;
    gesta_arena *arena = &backfill->replayer.arena;
    const struct set *sets = replayed->type->sets;
    gesta_ref ref = {replayed->type->state, replayed->id};

    for (const struct set *set = sets; set < sets + replayed->type->set_count; set++) {
        if (!plan->sets[set->number].is_building)
            continue;
        struct set_key key = {.code = plan->codes[set->number], .aggregate = ref.id};
        if (replaces)
            add_key(arena, keys, key); /* the nil hash drops those that it had */
        if (replayed->failure) {
            key.hash = key_placeholder_unreadable(&plan->secrets[set->number], ref, set->key);
            add_key(arena, keys, key);
        }
    }

    for (size_t k = 0; replayed->aggregate && k < replayed->aggregate->key_count; k++) {
        const struct held_key *key = &replayed->aggregate->keys[k];
        add_key(arena, keys,
                (struct set_key){plan->codes[sets[key->set].number], ref.id, key->hash});
    }
}

/* Stores the keys of the aggregates that have just been replayed. */
static gesta_status store_keys(struct backfill *backfill, int64_t reached, gesta_error *error)
{
    struct set_plan_summary *build = &backfill->plan->summary;
    struct replayer *replayer = &backfill->replayer;
    assert(reached >= build->reached);

    struct build_step step = {
        .building = backfill->building, .from = build->reached, .to = reached};
    bool may_have_been_seen = reached > build->since;
    for (size_t i = 0; i < replayer->count; i++) {
        const struct replayed_aggregate *replayed = replayer->replayed[i];
        if (replayed->failure && !set_faults_is_lasting(replayed->failure))
            return error_copy(error, replayed->failure);
        add_keys_of(backfill, replayed, may_have_been_seen, &step.keys);
    }
    if (replayer->arena.failed)
        return error_no_memory(error);

    bool is_stored = false;
    gesta_status status = db_put_keys(&backfill->store->db, &step, &is_stored,
                                      store_deadline_us(backfill->store, NULL), error);
    if (status)
        return status;
    if (!is_stored)
        return GESTA_CONFLICT;
    build->reached = reached;
    return GESTA_OK;
}

static gesta_status build_page(struct backfill *backfill, gesta_error *error)
{
    struct replayer *replayer = &backfill->replayer;
    struct touched_query query = {.types = backfill->types,
                                  .after = backfill->plan->summary.reached,
                                  .since = backfill->plan->summary.since,
                                  .final = backfill->final,
                                  .most = PAGE_AGGREGATES};
    struct touched_page page;
    gesta_status status = db_find_touched(&backfill->store->db, &query, &replayer->arena, &page,
                                          store_deadline_us(backfill->store, NULL), error);
    if (!status) {
        backfill->last = page.last;
        for (size_t i = 0; i < page.count; i++)
            replayer_want(replayer, page.list[i].type, page.list[i].id, INT64_MAX);
        status = replayer_fetch(replayer, error);
    }
    if (!status)
        status = store_keys(backfill, page.reached, error);
    replayer_end(replayer, false);
    return status;
}

/* Gets as far as the log did when the round began, or as the horizon lets it. */
static gesta_status build_round(struct backfill *backfill, size_t *pages, gesta_error *error)
{
    const struct set_options *options = &backfill->plan->options;
    const struct set_plan_summary *build = &backfill->plan->summary;
    int64_t target = 0;
    int64_t reached_before;
    *pages = 0;
    do {
        reached_before = build->reached;
        gesta_status status = build_page(backfill, error);
        if (status)
            return status;
        if (++*pages == 1)
            target = backfill->last;
        if (options->progress &&
            !options->progress(options->context, build->reached, backfill->last))
            return error_set(error, GESTA_FAILED, "the backfill was abandoned");
    } while (build->reached < target && build->reached != reached_before);
    return GESTA_OK;
}

/* Ends once a round needs only one page, so that little is left to do while writers wait. */
static gesta_status catch_up(struct backfill *backfill, gesta_error *error)
{
    for (int round = 0; round < CATCH_UP_ROUNDS; round++) {
        size_t pages;
        gesta_status status = build_round(backfill, &pages, error);
        if (status || pages == 1)
            return status;
    }
    return GESTA_OK;
}

static int32_t longest_hold_ms(const struct set_plan *plan)
{
    int64_t ms = store_timeout_us(plan->store, NULL) / 1000;
    return ms < INT32_MAX ? (int32_t)ms : INT32_MAX;
}

/* How long the server lets this process block writers without a word from it. The time is short in
 * case the process is paused, and doubles with each try in case its handlers are slow. */
static int32_t hold_ms(const struct set_plan *plan)
{
    int64_t ms = (int64_t)FIRST_HOLD_MS << plan->lost_locks;
    return ms < longest_hold_ms(plan) ? (int32_t)ms : longest_hold_ms(plan);
}

/* On success the session is in the transaction that has the lock. */
static gesta_status catch_up_and_lock(struct backfill *backfill, gesta_error *error)
{
    struct build_lock lock = {.building = backfill->building, .hold_ms = hold_ms(backfill->plan)};
    if (backfill->plan->options.may_enforce)
        lock.secret_check = backfill->store->binding.secret_check;

    gesta_status status = catch_up(backfill, error);
    int64_t deadline_us = store_deadline_us(backfill->store, NULL);
    while (!status) {
        bool is_locked;
        status = db_lock_build(&backfill->session, &lock, &is_locked, &backfill->final, error);
        if (status || is_locked)
            break;
        status = sets_back_off(deadline_us, error);
        if (!status)
            status = catch_up(backfill, error);
    }
    return status;
}

/* A subscription that keeps one of the sets goes on from where the build got to. */
static gesta_status move_subscriptions(struct backfill *backfill, gesta_error *error)
{
    const struct set_plan *plan = backfill->plan;
    const gesta_domain *domain = backfill->store->binding.domain;
    gesta_status status = GESTA_OK;
    for (size_t i = 0; !status && i < domain->subscription_count; i++) {
        const gesta_type *key = domain->subscriptions[i]->set;
        if (key && plan->sets[domain_set(domain, key)->number].is_building)
            status = db_move_set_subscription(&backfill->session, key->name, plan->summary.reached,
                                              error);
    }
    return status;
}

static gesta_status enforce(struct backfill *backfill, bool has_faults, gesta_error *error)
{
    assert(backfill->plan->summary.reached >= backfill->final);
    gesta_status status = move_subscriptions(backfill, error);
    if (status)
        return status;

    const struct binding *binding = &backfill->store->binding;
    struct enforce_request request = {.codes = set_plan_codes(backfill->plan),
                                      .secrets = {binding->secret_check, binding->previous_check},
                                      .has_faults = has_faults};
    bool is_enforced = false;
    status = db_enforce_sets(&backfill->session, &request, &is_enforced, error);
    return status || is_enforced ? status : GESTA_CONFLICT;
}

/* All of this is in the transaction that has the lock, so none of it counts if the lock was lost.
 * `*is_refused`: the sets were to be enforced, but have faults that the caller does not accept. */
static gesta_status commit_switch_over(struct backfill *backfill, bool *is_refused,
                                       gesta_error *error)
{
    struct set_plan *plan = backfill->plan;
    int64_t faults = 0;
    gesta_status status = db_settle_clashes(&backfill->session, backfill->building, &faults, error);
    if (status)
        return status;

    bool has_faults = faults > 0;
    plan->summary.may_have_faults |= has_faults;
    *is_refused = plan->options.may_enforce && has_faults && !plan->accepts_faults;
    if (plan->options.may_enforce && !*is_refused)
        status = enforce(backfill, has_faults, error);
    return status ? status : db_commit_build(&backfill->session, error);
}

static gesta_status build_and_switch(struct backfill *backfill, bool *is_refused,
                                     gesta_error *error)
{
    struct set_plan *plan = backfill->plan;
    gesta_status status = catch_up_and_lock(backfill, error);
    while (!status && plan->summary.reached < backfill->final)
        status = build_page(backfill, error);
    if (status)
        return status;

    status = commit_switch_over(backfill, is_refused, error);
    if (!db_lost_build_lock(status, error))
        return status;
    if (hold_ms(plan) == longest_hold_ms(plan))
        return error_wrap(error, GESTA_UNAVAILABLE,
                          "the switch-over to the new sets outlasted the timeout, or lost its "
                          "connection");
    plan->lost_locks++;
    return GESTA_CONFLICT;
}

gesta_status backfill_run(struct set_plan *plan, gesta_error *error)
{
    struct backfill backfill;
    bool is_refused = false;
    gesta_status status = prepare(&backfill, plan, error);
    if (!status)
        status = session_open(&backfill.session, &plan->store->target,
                              store_timeout_us(plan->store, NULL), error);
    if (!status)
        status = build_and_switch(&backfill, &is_refused, error);
    session_close(&backfill.session);

    if (!status && is_refused) {
        status = set_faults_report(plan, backfill.building, error);
        if (!status)
            status = GESTA_CONFLICT; /* the faults have all gone since, so try again */
    }
    replayer_free(&backfill.replayer);
    arena_free(&backfill.arena);
    return status;
}
