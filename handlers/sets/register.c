#include "handlers/sets/register.h"

#include "domain/base/error.h"
#include "domain/crypto/fold.h"
#include "domain/model/upcast.h"
#include "domain/type/field.h"
#include "domain/type/type.h"
#include "handlers/sets/faults.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    LONGEST_PAUSE_US = 800000,
    LOCK_TRY_US = 200000,
    SWEEP_ROWS = 50000
};

struct declaration {
    const char *kind, *name, *type, *definition;
    const char *const *events;
    size_t event_count;
};
static GESTA_TYPE(declaration, "Declaration", GESTA_FIELD(declaration, kind),
                  GESTA_FIELD(declaration, name), GESTA_FIELD(declaration, type),
                  GESTA_FIELD(declaration, definition),
                  GESTA_LIST(declaration, events, event_count));

struct declarations {
    struct declaration *list;
    size_t count;
};
static const gesta_field declarations_field =
    GESTA_LIST(declarations, list, count, .of = &declaration_type);

static void declare_aggregate(gesta_arena *arena, const gesta_domain *domain,
                              const struct aggregate_type *type, struct declarations *all)
{
    for (size_t i = 0; i < type->set_count; i++) {
        const struct set *set = &type->sets[i];
        const char *parts = key_describe(arena, set->key);
        all->list[set->number] = (struct declaration){
            set->reason ? "constraint" : "index", set->key->name, type->state->name,
            .definition = arena_print(arena, "%s; revision %" PRIu32 "%s", parts ? parts : "",
                                      domain_revision(domain, set->key),
                                      set->is_eventual ? "; eventual" : "")};
    }
    for (size_t i = 0; type->set_count && i < type->event_count; i++) {
        const struct event_rule *rule = &type->events[i];
        if (!(rule->handler_count || rule->final) || !ARENA_PUSH(arena, all->list, all->count))
            continue;
        struct declaration *handler = &all->list[all->count - 1];
        *handler = (struct declaration){"handler", rule->type->name, type->state->name,
                                        arena_print(arena, "handlers: %zu%s", rule->handler_count,
                                                    rule->final ? "; final" : ""),
                                        .events = upcast_stored_names(arena, type, rule->type)};
        while (handler->events && handler->events[handler->event_count])
            handler->event_count++;
    }
}

gesta_status sets_declare(gesta_store *store, struct set_plan *plan, gesta_error *error)
{
    const gesta_domain *domain = store->binding.domain;
    gesta_arena *arena = &store->arena;
    struct declarations all = {0};
    if (domain->set_count &&
        arena_extend(arena, &all.list, &all.count, domain->set_count, sizeof *all.list))
        for (size_t i = 0; i < domain->aggregate_count; i++)
            declare_aggregate(arena, domain, domain->aggregates[i], &all);
    plan->store = store;
    plan->count = all.count;
    plan->codes =
        gesta_arena_alloc(arena, (all.count + domain->aggregate_count) * sizeof *plan->codes);
    plan->secrets = gesta_arena_alloc(arena, all.count * sizeof *plan->secrets);
    plan->building = gesta_arena_alloc(arena, all.count * sizeof *plan->building);
    store->binding.codes = plan->codes;
    store->binding.set_secrets = plan->secrets;
    struct json_text json = {0};
    gesta_status status = arena->failed
                              ? error_no_memory(error)
                              : json_encode_field(arena, &declarations_field, &all, &json, error);
    plan->declared = json.text;
    return status;
}

const char *sets_list_codes(gesta_arena *arena, const int32_t *codes, size_t count,
                            const bool *chosen)
{
    const size_t room = sizeof "2147483647,";
    char *text = gesta_arena_alloc(arena, room * count + sizeof "{}");
    char *end = text;
    for (size_t i = 0; text && i < count; i++)
        if (!chosen || chosen[i])
            end += snprintf(end, room + 1, "%c%" PRId32, end == text ? '{' : ',', codes[i]);
    if (text && end == text)
        *end++ = '{';
    if (text)
        *end = '}';
    return text;
}

const gesta_type *const *sets_list_keys(gesta_arena *arena, const gesta_domain *domain)
{
    const gesta_type **keys = gesta_arena_alloc(arena, (domain->set_count + 1) * sizeof(void *));
    for (size_t a = 0; keys && a < domain->aggregate_count; a++)
        for (size_t i = 0; i < domain->aggregates[a]->set_count; i++)
            keys[domain->aggregates[a]->sets[i].number] = domain->aggregates[a]->sets[i].key;
    return keys;
}

gesta_status sets_back_off(int64_t deadline_us, gesta_error *error)
{
    if (poll_pause(20, LONGEST_PAUSE_US, deadline_us - LOCK_TRY_US))
        return GESTA_OK;
    return error_set(
        error, GESTA_BUSY,
        "the sets cannot be changed while a commit is unfinished, or another deploy is under way");
}

/* The columns of sql/functions/sets/plan_sets.sql. */
enum {
    CODE,
    GENERATION,
    BUILDING,
    REACHED,
    SINCE,
    MAY_HAVE_FAULTS,
    IS_UNICODE_NEWER
};

static void take_plan(struct set_plan *plan, const PGresult *rows)
{
    int last = (int)plan->count;
    for (int row = 0; row < last; row++) {
        plan->codes[row] = column_int4(rows, row, CODE);
        plan->secrets[row] = key_secret_of_generation(&plan->store->binding.secret,
                                                      (uint32_t)column_int4(rows, row, GENERATION));
        plan->building[row] = column_bool(rows, row, BUILDING);
    }
    plan->builds = column_bool(rows, last, BUILDING);
    plan->reached = column_int8(rows, last, REACHED);
    plan->since = column_int8(rows, last, SINCE);
    plan->may_have_faults = column_bool(rows, last, MAY_HAVE_FAULTS);
    plan->is_unicode_newer = column_bool(rows, last, IS_UNICODE_NEWER);
}

static gesta_status ask_plan(struct set_plan *plan, gesta_error *error)
{
    gesta_store *store = plan->store;
    const struct binding *binding = &store->binding;
    const char *outdated =
        sets_list_codes(&store->arena, plan->outdated, plan->outdated_count, NULL);
    if (!outdated)
        return error_no_memory(error);

    int64_t deadline_us = store_deadline_us(store, NULL);
    for (;;) {
        struct job *answer = NULL;
        gesta_status status = store_call(
            store,
            CALL("plan_sets", gesta_id_format(binding->secret_check).text,
                 ID_OR_NULL(binding->previous_check), plan->declared, fold_unicode_version(),
                 outdated, NUMBER(plan->wishes.may_build), NUMBER(plan->wishes.may_enforce)),
            deadline_us, &answer, error);
        bool is_planned = !status && row_count(answer->rows);
        if (is_planned)
            take_plan(plan, answer->rows);
        job_free(answer);
        if (status == GESTA_FAILED)
            error_wrap(error, status, "cannot register the sets in schema \"%s\"",
                       store->target.schema);
        if (status || is_planned || (status = sets_back_off(deadline_us, error)))
            return status;
    }
}

static gesta_status sweep(gesta_store *store, const gesta_call *call, gesta_error *error)
{
    gesta_status status = GESTA_OK;
    for (bool more = true; more;) {
        struct job *answer = NULL;
        status = store_call(store, CALL("sweep_sets", NUMBER(SWEEP_ROWS)),
                            store_deadline_us(store, call), &answer, error);
        more = !status && column_bool(answer->rows, 0, 0);
        job_free(answer);
    }
    return status;
}

/* Gives the keys that the previous secret wraps, wrapped by the present one, in place. */
static size_t rewrap_page(const struct binding *binding, struct wrapped_key *keys, size_t count)
{
    size_t kept = 0;
    struct cipher_key key;
    for (size_t i = 0; i < count; i++)
        if (cipher_unwrap(&binding->previous_wrapper, &keys[i], &key))
            keys[kept++] = cipher_wrap(&binding->wrapper, keys[i].subject, &key);
    return kept;
}

static gesta_status rewrap(gesta_store *store, gesta_error *error)
{
    gesta_id_text secret = gesta_id_format(store->binding.secret_check);
    gesta_arena arena = {0};
    gesta_id after = {0};
    gesta_status status = GESTA_OK;
    for (const char *done = ""; done;) {
        struct job *answer = NULL;
        status = store_call(store,
                            CALL("rewrap_keys", secret.text, done, gesta_id_format(after).text,
                                 NUMBER(PAGE_EVENTS)),
                            store_deadline_us(store, NULL), &answer, error);
        arena_reset(&arena);
        gesta_bytes page = status ? (gesta_bytes){0} : column_bytes(answer->rows, 0, 0);
        size_t count = page.size / sizeof(struct wrapped_key);
        struct wrapped_key *keys = count ? arena_copy(&arena, page.data, page.size) : NULL;
        job_free(answer);
        after = keys ? keys[count - 1].subject : after;
        done = keys ? bytes_for_sql(&arena,
                                    (gesta_bytes){keys, rewrap_page(&store->binding, keys, count) *
                                                            sizeof *keys})
                    : NULL;
    }
    status = arena.failed ? error_no_memory(error) : status;
    arena_free(&arena);
    return status;
}

/* While another process gets on with the same build, this one only watches. */
static gesta_status await_other(struct set_plan *plan, gesta_error *error)
{
    gesta_status status = GESTA_OK;
    for (int64_t before = -1; !status && plan->builds && plan->reached != before;) {
        before = plan->reached;
        poll_pause(20, LONGEST_PAUSE_US, INT64_MAX);
        status = ask_plan(plan, error);
    }
    return status;
}

/* A set that lacks a key which this program can make, though its builder could not, is built anew.
 */
static gesta_status make_plan(struct set_plan *plan, gesta_error *error)
{
    for (;;) {
        size_t known = plan->outdated_count;
        gesta_status status = ask_plan(plan, error);
        if (!status && plan->may_have_faults)
            status = set_faults_find_outdated(plan, error);
        if (status || plan->outdated_count == known)
            return status;
    }
}

static gesta_status build(struct set_plan *plan, gesta_error *error)
{
    gesta_status status = GESTA_OK;
    while (!status && plan->builds && (status = backfill_run(plan, error)) == GESTA_CONFLICT) {
        size_t place = 0;
        while (!plan->building[place])
            place++;
        int32_t code = plan->codes[place];
        if (!(status = await_other(plan, error)) && plan->builds && plan->codes[place] != code)
            status = error_set(error, GESTA_BUSY,
                               "a program that defines them otherwise is building the same sets");
    }
    return status;
}

gesta_status sets_settle(struct set_plan *plan, gesta_error *error)
{
    gesta_store *store = plan->store;
    const struct set_wishes *wishes = &plan->wishes;
    if (!plan->count && !store->binding.domain->has_personal)
        return GESTA_OK;

    gesta_status status = make_plan(plan, error);
    if (status || (status = build(plan, error)))
        return status;
    if (plan->count &&
        !(store->known_codes = sets_list_codes(&store->arena, plan->codes, plan->count, NULL)))
        return error_no_memory(error);
    store->binding.may_have_clashes = plan->may_have_faults;
    if (!wishes->may_build && !wishes->may_enforce)
        return GESTA_OK;

    /* Only now, since a program that was refused must not keep older ones from opening. */
    if (wishes->may_enforce && plan->is_unicode_newer)
        status =
            store_call(store, CALL("record_unicode", store->known_codes, fold_unicode_version()),
                       store_deadline_us(store, NULL), NULL, error);
    if (!status && plan->count && (!wishes->may_enforce || wishes->visit_fault))
        status = set_faults_report(plan, store->known_codes, error);
    if (!status && store->binding.has_previous)
        status = rewrap(store, error);
    return status ? status : sweep(store, NULL, error);
}

gesta_status gesta_retire(gesta_store *store, const char *name, const gesta_call *call,
                          gesta_error *error)
{
    int64_t deadline_us = store_deadline_us(store, call);
    error_clear(error);
    gesta_status status = type_check_name("a set", name, error);
    if (status || (status = store_refuse_transaction(call, "retiring a set", error)))
        return status;
    for (bool done = false; !status && !done;) {
        struct job *answer = NULL;
        if ((status =
                 store_call_once(store, CALL("retire_set", name), deadline_us, &answer, error)))
            break;
        done = column_bytes(answer->rows, 0, 0).data;
        if (!done)
            status = sets_back_off(deadline_us, error);
        else if (!column_bool(answer->rows, 0, 0))
            status = error_set(error, GESTA_NOT_FOUND, "the store has no set \"%s\"", name);
        job_free(answer);
    }
    return status ? status : sweep(store, call, error);
}
