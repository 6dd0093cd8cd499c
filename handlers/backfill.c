/* Filling sets from stored events. Each aggregate is replayed once, to its end, and again only if
 * it is written meanwhile. The last of those are done with the writers shut out. */
#include "handlers/sets.h"

#include "domain/error.h"
#include "domain/subscription.h"
#include "handlers/history.h"
#include "lib/session.h"

#include <endian.h>
#include <inttypes.h>

enum {
    PAGE_AGGREGATES = 2000,
    HISTORY_BYTES = 16 << 20,
    ROUNDS = 5 /* of catching up with the writers, before they are made to wait */
};

struct backfill {
    struct set_plan *plan;
    gesta_store *store;
    gesta_arena arena;
    const char *types;            /* of the aggregates concerned, as JSON */
    const char *codes, *building; /* all of the plan's, and those, as SQL arrays */
    struct history history;
    int64_t last; /* position of the log */
};

/* See sql/functions/put_keys.sql. */
struct packed_key {
    uint32_t code;
    gesta_id id, hash;
};

struct packed {
    struct packed_key *keys;
    size_t count;
};

static bool prepare(struct backfill *backfill, struct set_plan *plan)
{
    const gesta_domain *domain = plan->store->binding.domain;
    *backfill = (struct backfill){.plan = plan, .store = plan->store};
    gesta_arena *arena = &backfill->arena;
    const gesta_type **keys = gesta_arena_alloc(arena, (domain->set_count + 1) * sizeof(void *));
    const char **types = gesta_arena_alloc(arena, (domain->set_count + 1) * sizeof *types);
    for (size_t a = 0, count = 0; !arena->failed && a < domain->aggregate_count; a++) {
        const struct aggregate *type = domain->aggregates[a];
        for (size_t i = 0; i < type->set_count; i++) {
            const struct set *set = &type->sets[i];
            keys[count] = plan->building[set->number] ? set->key : NULL;
            types[count] = plan->building[set->number] ? type->state->name : NULL;
            count += plan->building[set->number];
        }
    }
    backfill->types = json_of_names(arena, types);
    backfill->codes = sets_list_codes(arena, plan->codes, plan->count, NULL);
    backfill->building = sets_list_codes(arena, plan->codes, plan->count, plan->building);
    history_init(&backfill->history, plan->store, keys, HISTORY_BYTES);
    return !arena->failed;
}

static void pack_one(gesta_arena *arena, struct packed *packed, int32_t code, gesta_id id,
                     gesta_id hash)
{
    if (ARENA_PUSH(arena, packed->keys, packed->count))
        packed->keys[packed->count - 1] = (struct packed_key){htobe32((uint32_t)code), id, hash};
}

static gesta_status pack(struct backfill *backfill, bool replaces, const char **text,
                         gesta_error *error)
{
    const struct set_plan *plan = backfill->plan;
    struct history *history = &backfill->history;
    struct packed packed = {0};
    for (size_t i = 0; i < history->count; i++) {
        const struct past *past = history->pasts[i];
        const struct set *sets = past->type->sets;
        if (past->failure)
            return error_copy(error, past->failure);
        for (size_t k = 0; replaces && k < past->type->set_count; k++)
            if (plan->building[sets[k].number])
                pack_one(&history->arena, &packed, plan->codes[sets[k].number], past->id,
                         (gesta_id){0});
        for (size_t k = 0; past->image && k < past->image->key_count; k++) {
            const struct held_key *key = &past->image->keys[k];
            pack_one(&history->arena, &packed, plan->codes[sets[key->set].number], past->id,
                     key->hash);
        }
    }
    *text = bytes_for_sql(&history->arena,
                          (gesta_bytes){packed.keys, packed.count * sizeof *packed.keys});
    return history->arena.failed ? error_no_memory(error) : GESTA_OK;
}

static gesta_status put(struct backfill *backfill, int64_t reached, gesta_error *error)
{
    struct set_plan *plan = backfill->plan;
    const char *keys = NULL;
    struct job *answer = NULL;
    gesta_status status = pack(backfill, reached > plan->since, &keys, error);
    if (!status)
        status = store_ask(
            backfill->store,
            CALL("put_keys", backfill->building, NUMBER(plan->reached), NUMBER(reached), keys),
            store_deadline_us(backfill->store, NULL), &answer, error);
    if (!status && !column_bool(answer->rows, 0, 0))
        status = GESTA_CONFLICT;
    plan->reached = status ? plan->reached : reached;
    job_free(answer);
    return status;
}

static gesta_status build_page(struct backfill *backfill, gesta_error *error)
{
    struct set_plan *plan = backfill->plan;
    struct job *touched = NULL;
    history_renew(&backfill->history);
    gesta_status status = store_ask(backfill->store,
                                    CALL("find_touched", backfill->types, NUMBER(plan->reached),
                                         NUMBER(plan->since), NUMBER(PAGE_AGGREGATES)),
                                    store_deadline_us(backfill->store, NULL), &touched, error);
    if (status)
        return status;
    int count = row_count(touched->rows) - 1;
    for (int row = 0; row < count; row++)
        history_want(&backfill->history, column_bytes(touched->rows, row, 1).data,
                     column_id(touched->rows, row, 0), INT64_MAX);
    int64_t reached = column_int8(touched->rows, count, 2);
    backfill->last = column_int8(touched->rows, count, 3);
    job_free(touched);
    if (!(status = history_fetch(&backfill->history, error)))
        status = put(backfill, reached, error);
    history_end(&backfill->history, false);
    return status;
}

/* Gets as far as the log did when it began, or as the horizon lets it. Gives the pages it took. */
static gesta_status build_round(struct backfill *backfill, size_t *pages, gesta_error *error)
{
    struct set_plan *plan = backfill->plan;
    int64_t target = INT64_MAX;
    for (int64_t before = -1; plan->reached < target && plan->reached != before; ++*pages) {
        before = plan->reached;
        gesta_status status = build_page(backfill, error);
        if (status)
            return status;
        target = target == INT64_MAX ? backfill->last : target;
        if (plan->wishes.progress &&
            !plan->wishes.progress(plan->wishes.context, plan->reached, backfill->last))
            return error_set(error, GESTA_FAILED, "the backfill was abandoned");
    }
    return GESTA_OK;
}

static gesta_status shut_writers_out(struct backfill *backfill, struct session *session,
                                     gesta_error *error)
{
    int64_t deadline_us = 0;
    for (;;) {
        gesta_status status = GESTA_OK;
        for (size_t round = 0, pages = 2; !status && round < ROUNDS && pages > 1; round++) {
            pages = 0;
            status = build_round(backfill, &pages, error);
        }
        deadline_us = deadline_us ? deadline_us : store_deadline_us(backfill->store, NULL);
        gesta_bytes locked = {0};
        if (status || (status = session_begin(session, error)) ||
            (status =
                 session_call(session, (struct call){.function = "lock_sets"}, &locked, error)) ||
            *(const char *)locked.data || (status = session_script(session, "ROLLBACK", error)) ||
            (status = sets_back_off(deadline_us, error)))
            return status;
    }
}

/* A subscription that keeps one of the sets goes on from where the build got to. */
static gesta_status move_subscriptions(const struct backfill *backfill, struct session *session,
                                       gesta_error *error)
{
    const gesta_domain *domain = backfill->store->binding.domain;
    gesta_status status = GESTA_OK;
    for (size_t i = 0; !status && i < domain->subscription_count; i++) {
        const gesta_type *key = domain->subscriptions[i]->set;
        const char *name = domain->subscriptions[i]->given.name;
        if (key && backfill->plan->building[domain_set(domain, key)->number] &&
            !(status = session_call(session, CALL("subscribe", name, "1", "false"), NULL, error)))
            status = session_call(
                session, CALL("move_subscription", name, NUMBER(backfill->plan->reached), NULL),
                NULL, error);
    }
    return status;
}

static gesta_status switch_over(struct backfill *backfill, struct session *session,
                                int64_t *clashes, gesta_error *error)
{
    gesta_status status = shut_writers_out(backfill, session, error);
    do /* at least once, for what was committed since the last page */
        status = status ? status : build_page(backfill, error);
    while (!status && backfill->plan->reached < backfill->last);
    gesta_bytes value = {0};
    if (status ||
        (status = session_call(session, CALL("settle_clashes", backfill->building), &value, error)))
        return status;
    memcpy(clashes, value.data, sizeof *clashes);
    *clashes = (int64_t)be64toh((uint64_t)*clashes);
    if (!*clashes && backfill->plan->wishes.may_enforce) {
        const struct binding *binding = &backfill->store->binding;
        gesta_id_text secret = gesta_id_format(binding->secret_check);
        if ((status = move_subscriptions(backfill, session, error)) ||
            (status = session_call(session,
                                   CALL("enforce_sets", backfill->codes, secret.text,
                                        ID_OR_NULL(binding->previous_check)),
                                   &value, error)))
            return status;
        if (!*(const char *)value.data)
            return GESTA_CONFLICT;
    }
    return session_script(session, "COMMIT", error);
}

static gesta_ref ref_at(const struct backfill *backfill, const PGresult *rows, int row, int column,
                        const gesta_type **key)
{
    const struct aggregate *type = NULL;
    const struct set *set =
        binding_set(&backfill->store->binding, column_int4(rows, row, column), &type);
    if (!set)
        return (gesta_ref){0};
    *key = set->key;
    return (gesta_ref){type->state, column_id(rows, row, column + 1)};
}

static void describe(const gesta_type *key, gesta_ref first, gesta_ref second, int64_t clashes,
                     gesta_error *error)
{
    error_set(error, GESTA_INCOMPATIBLE,
              "constraint \"%s\" cannot be enforced: %s %s and %s %s have one key (clashes in all: "
              "%" PRId64 "); gesta_backfill() lists them, to be put right first",
              key->name, first.type->name, gesta_id_format(first.id).text, second.type->name,
              gesta_id_format(second.id).text, clashes);
    error->key = key;
    error->aggregate = second.type;
    error->id = second.id;
}

static gesta_status list_clashes(const struct backfill *backfill, int64_t clashes,
                                 gesta_error *error)
{
    const struct set_wishes *wishes = &backfill->plan->wishes;
    struct packed_key after = {0};
    gesta_error first = {.status = GESTA_CONFLICT}; /* should they all have gone */
    for (bool more = true; more;) {
        struct job *page = NULL;
        if (store_ask(backfill->store,
                      CALL("list_clashes", backfill->building, NUMBER(after.code),
                           gesta_id_format(after.id).text, gesta_id_format(after.hash).text,
                           NUMBER(PAGE_EVENTS)),
                      store_deadline_us(backfill->store, NULL), &page, error))
            return error->status;
        more = row_count(page->rows);
        for (int row = 0; more && row < row_count(page->rows); row++) {
            const gesta_type *key = NULL;
            gesta_ref holder = ref_at(backfill, page->rows, row, 3, &key);
            gesta_ref loser = ref_at(backfill, page->rows, row, 0, &key);
            after = (struct packed_key){(uint32_t)column_int4(page->rows, row, 0), loser.id,
                                        column_id(page->rows, row, 2)};
            if (!first.key && holder.type && loser.type)
                describe(key, holder, loser, clashes, &first);
            more = wishes->visit && wishes->visit(wishes->context, key, holder, loser);
        }
        job_free(page);
    }
    return error_copy(error, &first);
}

gesta_status backfill_run(struct set_plan *plan, gesta_error *error)
{
    struct backfill backfill;
    struct session session = {0};
    int64_t clashes = 0;
    gesta_status status = prepare(&backfill, plan)
                              ? session_open(&session, &plan->store->target,
                                             store_timeout_us(plan->store, NULL), error)
                              : error_no_memory(error);
    if (!status)
        status = switch_over(&backfill, &session, &clashes, error);
    session_close(&session);
    if (!status && clashes)
        status = list_clashes(&backfill, clashes, error);
    plan->builds = status;
    history_free(&backfill.history);
    arena_free(&backfill.arena);
    return status;
}
