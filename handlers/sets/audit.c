/* A page's rows and versions come from one snapshot, and events never change. So a replay to those
 * versions must give those rows, whatever has been written since, unless that is an erasure. */
#include "handlers/sets/audit.h"

#include "domain/base/error.h"
#include "handlers/sets/register.h"
#include "handlers/sets/replayer.h"

#include <stdlib.h>

enum {
    PAGE_AGGREGATES = 1000
};

/* The columns of sql/functions/sets/audit_sets.sql, and of explain_key.sql. */
enum {
    CODE,
    ID,
    VERSION,
    BEHIND,
    HASHES
};
enum {
    HOLDER_TYPE,
    HOLDER,
    IS_FORGOTTEN,
    IS_MOVING
};

struct auditor {
    struct audit *audit;
    gesta_store *store;
    const char *codes; /* as an SQL array */
    struct replayer replayer;
    gesta_error *error;
};

/* What one aggregate holds in one set. */
struct holding {
    const struct aggregate_type *type;
    const struct set *set;
    gesta_id id;
    int64_t version;
    gesta_bytes hashes; /* in order */
};

static struct holding holding_at(const struct binding *binding, const PGresult *rows, int row)
{
    struct holding holding = {.id = column_id(rows, row, ID),
                              .version = column_int8(rows, row, VERSION),
                              .hashes = column_bytes(rows, row, HASHES)};
    holding.set = binding_set(binding, column_int4(rows, row, CODE), &holding.type);
    return holding;
}

static void report(struct auditor *auditor, const struct audit_finding *finding)
{
    auditor->audit->faults += finding->kind != AUDIT_UNSETTLED;
    auditor->audit->report(auditor->audit->context, finding);
}

static gesta_status differ(struct auditor *auditor, const struct holding *holding, gesta_id hash,
                           bool is_wanted)
{
    const struct set *set = holding->set;
    const gesta_type *type = holding->type->state;
    struct job *answer = NULL;
    gesta_status status =
        store_call(auditor->store,
                   CALL("explain_key", type->name, gesta_id_format(holding->id).text,
                        NUMBER(holding->version), gesta_id_format(hash).text),
                   store_deadline_us(auditor->store, NULL), &answer, auditor->error);
    if (status)
        return status;
    struct audit_finding finding = {
        AUDIT_SURPLUS, set->key, {type, holding->id}, holding->version, .hash = hash};
    if (is_wanted) {
        finding.holder_type = column_bytes(answer->rows, 0, HOLDER_TYPE).data;
        finding.holder = finding.holder_type ? column_id(answer->rows, 0, HOLDER) : (gesta_id){0};
        bool may_have_lost = finding.holder_type || column_bool(answer->rows, 0, IS_MOVING);
        finding.kind = set->is_eventual && set->reason && may_have_lost ? AUDIT_UNSETTLED
                       : finding.holder_type                            ? AUDIT_MISHELD
                                                                        : AUDIT_MISSING;
    }
    /* A key that it was waiting for may have been passed to it since. */
    bool has_it_now = finding.holder_type && strcmp(finding.holder_type, type->name) == 0 &&
                      gesta_id_equal(finding.holder, holding->id);
    if (!column_bool(answer->rows, 0, IS_FORGOTTEN) && !has_it_now)
        report(auditor, &finding);
    job_free(answer);
    return GESTA_OK;
}

static int compare_hashes(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(gesta_id));
}

static gesta_status compare(struct auditor *auditor, const struct holding *holding,
                            const struct aggregate *aggregate)
{
    size_t all = aggregate ? aggregate->key_count : 0;
    gesta_id *wanted = arena_take(&auditor->replayer.arena, (all + 1) * sizeof *wanted);
    if (!wanted)
        return error_no_memory(auditor->error);
    gesta_id *wanted_end = wanted;
    for (size_t i = 0; i < all; i++)
        if (&holding->type->sets[aggregate->keys[i].set] == holding->set)
            *wanted_end++ = aggregate->keys[i].hash;
    qsort(wanted, (size_t)(wanted_end - wanted), sizeof *wanted, compare_hashes);

    const gesta_id *held = holding->hashes.data;
    const gesta_id *held_end = held + holding->hashes.size / sizeof *held;
    auditor->audit->keys += held_end - held;
    gesta_status status = GESTA_OK;
    while (!status && (wanted < wanted_end || held < held_end)) {
        int order = held == held_end ? -1 : wanted == wanted_end ? 1 : compare_hashes(wanted, held);
        if (order <= 0 && key_fault_of(*wanted) == KEY_UNFIT)
            report(auditor, &(struct audit_finding){AUDIT_UNFIT,
                                                    holding->set->key,
                                                    {holding->type->state, holding->id},
                                                    holding->version,
                                                    .hash = *wanted});
        else if (order)
            status = differ(auditor, holding, order < 0 ? *wanted : *held, order < 0);
        wanted += order <= 0;
        held += order >= 0;
    }
    return status;
}

static gesta_status check_rows(struct auditor *auditor, const PGresult *rows, int count)
{
    const struct binding *binding = &auditor->store->binding;
    struct replayer *replayer = &auditor->replayer;
    for (int row = 0; row < count; row++) {
        struct holding holding = holding_at(binding, rows, row);
        replayer_want(replayer, holding.type->state->name, holding.id, holding.version);
    }
    gesta_status status = replayer_fetch(replayer, auditor->error);
    for (size_t i = 0; !status && i < replayer->count; i++) {
        const struct replayed_aggregate *past = replayer->replayed[i];
        auditor->audit->aggregates += past->wanted > 0;
        if (past->failure)
            report(auditor, &(struct audit_finding){AUDIT_UNREADABLE,
                                                    .aggregate = {past->type->state, past->id},
                                                    .failure = past->failure});
    }
    for (int row = 0; !status && row < count; row++) {
        struct holding holding = holding_at(binding, rows, row);
        const struct replayed_aggregate *past =
            hashmap_get(&replayer->by_identity, hashmap_key_for(holding.id, holding.type));
        if (column_bool(rows, row, BEHIND))
            auditor->audit->behind++;
        else if (!past->failure)
            status = compare(auditor, &holding, past->aggregate);
    }
    replayer_end(replayer, false);
    return status;
}

/* False if it was the greatest. */
static bool step_past(gesta_id *id)
{
    size_t place = sizeof id->bytes;
    while (place && !++id->bytes[place - 1])
        place--;
    return place;
}

static gesta_status check_pages(struct auditor *auditor)
{
    gesta_status status = GESTA_OK;
    gesta_id start = {0};
    do {
        struct job *page = NULL;
        if ((status = store_call(auditor->store,
                                 CALL("audit_sets", auditor->codes, gesta_id_format(start).text,
                                      NUMBER(PAGE_AGGREGATES)),
                                 store_deadline_us(auditor->store, NULL), &page, auditor->error)))
            break;
        int count = row_count(page->rows) - 1;
        start = column_id(page->rows, count, ID);
        status = check_rows(auditor, page->rows, count);
        job_free(page);
    } while (!status && step_past(&start));
    return status;
}

gesta_status audit_run(struct audit *audit, gesta_store *store, gesta_error *error)
{
    const gesta_domain *domain = store->binding.domain;
    if (!domain->set_count)
        return GESTA_OK;
    gesta_arena arena = {0};
    struct auditor auditor = {audit, store, .error = error};
    bool *is_in_force = gesta_arena_alloc(&arena, domain->set_count * sizeof *is_in_force);
    for (size_t i = 0; is_in_force && i < domain->set_count; i++)
        is_in_force[i] = store->binding.codes[i] != 0;
    auditor.codes = sets_list_codes(&arena, store->binding.codes, domain->set_count, is_in_force);
    replayer_init(&auditor.replayer, store, sets_list_keys(&arena, domain), 0);
    gesta_status status = arena.failed ? error_no_memory(error) : check_pages(&auditor);
    replayer_free(&auditor.replayer);
    arena_free(&arena);
    return status;
}
