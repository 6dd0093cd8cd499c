/* A page's rows and versions come from one snapshot, and events never change. So a replay to those
 * versions must give those rows, whatever has been written since, unless that is an erasure. */
#include "handlers/sets/audit.h"

#include "domain/base/error.h"
#include "handlers/sets/plan.h"
#include "handlers/sets/replayer.h"
#include "lib/db/set_faults.h"

#include <stdlib.h>

struct auditor {
    struct audit *audit;
    gesta_store *store;
    struct set_codes codes;
    struct replayer replayer; /* its arena holds the page too */
    gesta_error *error;
};

/* What one aggregate holds in one set, with the domain's declarations of both. */
struct holding {
    const struct held_keys *held;
    const struct aggregate_type *type;
    const struct set *set;
};

static struct holding holding_of(const struct auditor *auditor, const struct held_keys *held)
{
    struct holding holding = {.held = held};
    holding.set = binding_set(&auditor->store->binding, held->code, &holding.type);
    return holding;
}

static struct audit_finding finding_for(const struct holding *holding, enum audit_kind kind,
                                        gesta_id hash)
{
    return (struct audit_finding){.kind = kind,
                                  .key = holding->set->key,
                                  .aggregate = {holding->type->state, holding->held->aggregate},
                                  .version = holding->held->version,
                                  .hash = hash};
}

static void report(struct auditor *auditor, struct audit_finding finding)
{
    if (finding.kind != AUDIT_UNSETTLED)
        auditor->audit->faults++;
    auditor->audit->report(auditor->audit->context, &finding);
}

/* What it means that an aggregate wants a key which it does not hold. */
static enum audit_kind kind_of_lack(const struct set *set,
                                    const struct key_explanation *explanation)
{
    bool is_eventual_constraint = set->is_eventual && set->reason;
    bool may_have_lost = explanation->holder_type || explanation->may_change;
    if (is_eventual_constraint && may_have_lost)
        return AUDIT_UNSETTLED;
    return explanation->holder_type ? AUDIT_MISHELD : AUDIT_MISSING;
}

/* Reports a key that is wanted and not held, or the reverse, unless a later change explains that.
 */
static gesta_status check_difference(struct auditor *auditor, const struct holding *holding,
                                     gesta_id hash, bool is_wanted)
{
    struct key_difference difference = {.aggregate_type = holding->type->state->name,
                                        .aggregate = holding->held->aggregate,
                                        .version = holding->held->version,
                                        .hash = hash};
    struct key_explanation explanation;
    gesta_status status =
        db_explain_key(&auditor->store->db, &difference, &auditor->replayer.arena, &explanation,
                       store_deadline_us(auditor->store, NULL), auditor->error);
    if (status || explanation.is_erased)
        return status;
    if (!is_wanted) {
        report(auditor, finding_for(holding, AUDIT_SURPLUS, hash));
        return GESTA_OK;
    }

    struct audit_finding finding =
        finding_for(holding, kind_of_lack(holding->set, &explanation), hash);
    if (explanation.holder_type) {
        /* A key that it was waiting for may have been passed to it since. */
        if (strcmp(explanation.holder_type, difference.aggregate_type) == 0 &&
            gesta_id_equal(explanation.holder, difference.aggregate))
            return GESTA_OK;
        finding.holder_type = explanation.holder_type;
        finding.holder = explanation.holder;
    }
    report(auditor, finding);
    return GESTA_OK;
}

static int compare_hashes(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(gesta_id));
}

/* The keys that a replayed aggregate wants in the set, in order. NULL when out of memory. */
static const gesta_id *list_wanted(gesta_arena *arena, const struct holding *holding,
                                   const struct aggregate *aggregate, size_t *count)
{
    size_t all = aggregate ? aggregate->key_count : 0;
    gesta_id *wanted = arena_take(arena, (all + 1) * sizeof *wanted);
    if (!wanted)
        return NULL;

    *count = 0;
    for (size_t i = 0; i < all; i++)
        if (&holding->type->sets[aggregate->keys[i].set] == holding->set)
            wanted[(*count)++] = aggregate->keys[i].hash;
    qsort(wanted, *count, sizeof *wanted, compare_hashes);
    return wanted;
}

/* Merges the two sorted lists. */
static gesta_status compare_keys(struct auditor *auditor, const struct holding *holding,
                                 const struct aggregate *aggregate)
{
    size_t wanted_count = 0;
    const gesta_id *wanted =
        list_wanted(&auditor->replayer.arena, holding, aggregate, &wanted_count);
    if (!wanted)
        return error_no_memory(auditor->error);
    const gesta_id *wanted_end = wanted + wanted_count;
    const gesta_id *held = holding->held->hashes;
    const gesta_id *held_end = held + holding->held->hash_count;
    auditor->audit->keys += held_end - held;

    gesta_status status = GESTA_OK;
    while (!status && (wanted < wanted_end || held < held_end)) {
        /* Which of the lists have the lowest hash that is left. */
        bool is_wanted =
            held == held_end || (wanted < wanted_end && compare_hashes(wanted, held) <= 0);
        bool is_held =
            wanted == wanted_end || (held < held_end && compare_hashes(held, wanted) <= 0);
        gesta_id hash = is_wanted ? *wanted : *held;

        if (is_wanted && key_fault_of(hash) == KEY_UNFIT)
            report(auditor, finding_for(holding, AUDIT_UNFIT, hash));
        else if (is_wanted != is_held)
            status = check_difference(auditor, holding, hash, is_wanted);

        if (is_wanted)
            wanted++;
        if (is_held)
            held++;
    }
    return status;
}

static gesta_status replay_page(struct auditor *auditor, const struct audit_page *page)
{
    struct replayer *replayer = &auditor->replayer;
    for (size_t i = 0; i < page->count; i++) {
        const struct held_keys *held = &page->list[i];
        replayer_want(replayer, holding_of(auditor, held).type->state->name, held->aggregate,
                      held->version);
    }
    gesta_status status = replayer_fetch(replayer, auditor->error);

    for (size_t i = 0; !status && i < replayer->count; i++) {
        const struct replayed_aggregate *replayed = replayer->replayed[i];
        if (replayed->wanted > 0)
            auditor->audit->aggregates++;
        if (replayed->failure)
            report(auditor,
                   (struct audit_finding){.kind = AUDIT_UNREADABLE,
                                          .aggregate = {replayed->type->state, replayed->id},
                                          .failure = replayed->failure});
    }
    return status;
}

static gesta_status check_page(struct auditor *auditor, const struct audit_page *page)
{
    gesta_status status = replay_page(auditor, page);
    for (size_t i = 0; !status && i < page->count; i++) {
        struct holding holding = holding_of(auditor, &page->list[i]);
        const struct replayed_aggregate *replayed = hashmap_get(
            &auditor->replayer.by_identity, hashmap_key_for(holding.held->aggregate, holding.type));
        if (holding.held->is_behind)
            auditor->audit->behind++;
        else if (!replayed->failure)
            status = compare_keys(auditor, &holding, replayed->aggregate);
    }
    return status;
}

/* Adds one to an id, as to a number. False if it was the greatest. */
static bool increment(gesta_id *id)
{
    for (size_t place = sizeof id->bytes; place > 0; place--)
        if (++id->bytes[place - 1] != 0)
            return true;
    return false;
}

static gesta_status check_pages(struct auditor *auditor)
{
    gesta_status status = GESTA_OK;
    gesta_id start = {0};
    do {
        struct audit_page page = {0};
        status = db_audit_sets(&auditor->store->db, auditor->codes, start, &auditor->replayer.arena,
                               &page, store_deadline_us(auditor->store, NULL), auditor->error);
        if (!status)
            status = check_page(auditor, &page);
        replayer_end(&auditor->replayer, false);
        start = page.last;
    } while (!status && increment(&start));
    return status;
}

/* A set that the store has yet to hear of has the code 0, and no keys. */
static struct set_codes list_registered(gesta_arena *arena, const struct binding *binding)
{
    struct set_codes codes = {0};
    for (size_t i = 0; i < binding->domain->set_count; i++)
        if (binding->codes[i] && ARENA_PUSH(arena, codes.list, codes.count))
            codes.list[codes.count - 1] = binding->codes[i];
    return codes;
}

gesta_status audit_run(struct audit *audit, gesta_store *store, gesta_error *error)
{
    const gesta_domain *domain = store->binding.domain;
    if (!domain->set_count)
        return GESTA_OK;

    gesta_arena arena = {0};
    struct auditor auditor = {.audit = audit,
                              .store = store,
                              .codes = list_registered(&arena, &store->binding),
                              .error = error};
    replayer_init(&auditor.replayer, store, sets_list_keys(&arena, domain), 0);
    gesta_status status = arena.failed ? error_no_memory(error) : check_pages(&auditor);
    replayer_free(&auditor.replayer);
    arena_free(&arena);
    return status;
}
