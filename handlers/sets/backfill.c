/* Filling sets from stored events. Each aggregate is replayed once, to its end, and again only if
 * it is written meanwhile. The last of those are done with the writers of their types shut out.
 *
 * Nothing that an aggregate wants is dropped: a key that another has goes into set_clash, and one
 * that cannot be made becomes a placeholder. See faults.h. */
#include "handlers/sets/register.h"

#include "domain/base/error.h"
#include "domain/model/subscription.h"
#include "handlers/sets/faults.h"
#include "handlers/sets/replayer.h"
#include "lib/pg/session.h"

#include <endian.h>

enum {
    PAGE_AGGREGATES = 2000,
    HISTORY_BYTES = 16 << 20,
    ROUNDS = 5, /* of catching up with the writers, before they are made to wait */
    FIRST_HOLD_MS = 2000
};

#define IDLE_TOO_LONG "25P03"

struct backfill {
    struct set_plan *plan;
    gesta_store *store;
    gesta_arena arena;
    const char *types;            /* of the aggregates concerned, as JSON */
    const char *codes, *building; /* all of the plan's, and those, as SQL arrays */
    struct replayer replayer;
    int64_t last;  /* position of the log */
    int64_t final; /* position up to which those aggregates' events are final; or 0 */
};

/* See sql/functions/sets/put_keys.sql. */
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
        const struct aggregate_type *type = domain->aggregates[a];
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
    replayer_init(&backfill->replayer, plan->store, keys, HISTORY_BYTES);
    return !arena->failed;
}

static void pack_one(gesta_arena *arena, struct packed *packed, int32_t code, gesta_id id,
                     gesta_id hash)
{
    if (ARENA_PUSH(arena, packed->keys, packed->count))
        packed->keys[packed->count - 1] = (struct packed_key){htobe32((uint32_t)code), id, hash};
}

/* An aggregate that cannot be replayed gets the keys that it wanted before the event at fault, so
 * that nobody takes those, and a placeholder for the rest. */
static void pack_aggregate(struct backfill *backfill, const struct replayed_aggregate *past,
                           bool replaces, struct packed *packed)
{
    const struct set_plan *plan = backfill->plan;
    gesta_arena *arena = &backfill->replayer.arena;
    const struct set *sets = past->type->sets;

    for (const struct set *set = sets; set < sets + past->type->set_count; set++) {
        int32_t code = plan->codes[set->number];
        if (!plan->building[set->number])
            continue;
        if (replaces)
            pack_one(arena, packed, code, past->id, (gesta_id){0});
        if (past->failure)
            pack_one(arena, packed, code, past->id,
                     key_placeholder_unreadable(&plan->secrets[set->number],
                                                (gesta_ref){past->type->state, past->id},
                                                set->key));
    }

    for (size_t k = 0; past->aggregate && k < past->aggregate->key_count; k++) {
        const struct held_key *key = &past->aggregate->keys[k];
        pack_one(arena, packed, plan->codes[sets[key->set].number], past->id, key->hash);
    }
}

static gesta_status pack(struct backfill *backfill, bool replaces, const char **text,
                         gesta_error *error)
{
    struct replayer *replayer = &backfill->replayer;
    struct packed packed = {0};
    for (size_t i = 0; i < replayer->count; i++) {
        const struct replayed_aggregate *past = replayer->replayed[i];
        if (past->failure && !set_faults_is_lasting(past->failure))
            return error_copy(error, past->failure);
        pack_aggregate(backfill, past, replaces, &packed);
    }

    *text = bytes_for_sql(&replayer->arena,
                          (gesta_bytes){packed.keys, packed.count * sizeof *packed.keys});
    return replayer->arena.failed ? error_no_memory(error) : GESTA_OK;
}

static gesta_status put(struct backfill *backfill, int64_t reached, gesta_error *error)
{
    struct set_plan *plan = backfill->plan;
    const char *keys = NULL;
    struct job *answer = NULL;
    gesta_status status = pack(backfill, reached > plan->since, &keys, error);
    if (!status)
        status = store_call(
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
    gesta_status status =
        store_call(backfill->store,
                   CALL("find_touched", backfill->types, NUMBER(plan->reached), NUMBER(plan->since),
                        NUMBER(backfill->final), NUMBER(PAGE_AGGREGATES)),
                   store_deadline_us(backfill->store, NULL), &touched, error);
    if (status)
        return status;
    int count = row_count(touched->rows) - 1;
    for (int row = 0; row < count; row++)
        replayer_want(&backfill->replayer, column_bytes(touched->rows, row, 1).data,
                      column_id(touched->rows, row, 0), INT64_MAX);
    int64_t reached = column_int8(touched->rows, count, 2);
    backfill->last = column_int8(touched->rows, count, 3);
    job_free(touched);
    if (!(status = replayer_fetch(&backfill->replayer, error)))
        status = put(backfill, reached, error);
    replayer_end(&backfill->replayer, false);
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

static int64_t number_in(gesta_bytes value)
{
    uint64_t number = 0;
    memcpy(&number, value.data, sizeof number);
    return (int64_t)be64toh(number);
}

/* How long the server lets this process keep writers waiting without a word from it. The time is
 * short in case the process is paused, and doubles with each try in case its handlers are slow. */
static int64_t hold_ms(const struct set_plan *plan)
{
    int64_t most_ms = store_timeout_us(plan->store, NULL) / 1000;
    int64_t ms = (int64_t)FIRST_HOLD_MS << plan->lost_locks;
    ms = ms < most_ms ? ms : most_ms;
    return ms < INT32_MAX ? ms : INT32_MAX;
}

/* Leaves the session in a transaction if it sets `*is_locked`. */
static gesta_status try_lock(struct backfill *backfill, struct session *session, bool *is_locked,
                             gesta_error *error)
{
    const struct set_plan *plan = backfill->plan;
    gesta_id_text secret = gesta_id_format(backfill->store->binding.secret_check);
    gesta_bytes final = {0};
    gesta_status status = session_begin(session, error);
    if (!status)
        status =
            session_call(session,
                         CALL("lock_build", backfill->building,
                              plan->wishes.may_enforce ? secret.text : NULL, NUMBER(hold_ms(plan))),
                         &final, error);
    if (status)
        return status;

    *is_locked = final.size;
    if (!*is_locked)
        return session_script(session, "ROLLBACK", error);
    backfill->final = number_in(final);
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
        bool is_locked = false;
        if (status || (status = try_lock(backfill, session, &is_locked, error)) || is_locked ||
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

static gesta_status enforce(const struct backfill *backfill, struct session *session,
                            bool has_faults, gesta_error *error)
{
    const struct binding *binding = &backfill->store->binding;
    gesta_bytes is_done = {0};
    gesta_status status = move_subscriptions(backfill, session, error);
    if (!status)
        status = session_call(session,
                              CALL("enforce_sets", backfill->codes,
                                   gesta_id_format(binding->secret_check).text,
                                   ID_OR_NULL(binding->previous_check), NUMBER(has_faults)),
                              &is_done, error);
    return status || *(const char *)is_done.data ? status : GESTA_CONFLICT;
}

/* All of this is in the transaction that has the lock, so none of it counts if the lock was lost.
 */
static gesta_status conclude(const struct backfill *backfill, struct session *session,
                             bool *is_refused, gesta_error *error)
{
    struct set_plan *plan = backfill->plan;
    gesta_bytes faults = {0};
    gesta_status status =
        session_call(session, CALL("settle_clashes", backfill->building), &faults, error);
    if (status)
        return status;

    bool has_faults = number_in(faults) > 0;
    plan->may_have_faults |= has_faults;
    *is_refused = plan->wishes.may_enforce && has_faults && !plan->accepts_faults;
    if (plan->wishes.may_enforce && !*is_refused)
        status = enforce(backfill, session, has_faults, error);
    return status ? status : session_script(session, "COMMIT", error);
}

static gesta_status switch_over(struct backfill *backfill, struct session *session,
                                bool *is_refused, gesta_error *error)
{
    struct set_plan *plan = backfill->plan;
    gesta_status status = shut_writers_out(backfill, session, error);
    while (!status && plan->reached < backfill->final)
        status = build_page(backfill, error);
    if (status)
        return status;

    status = conclude(backfill, session, is_refused, error);
    if (!status || (status != GESTA_UNAVAILABLE && !error_has_state(error, IDLE_TOO_LONG)))
        return status;
    if (hold_ms(plan) >= store_timeout_us(backfill->store, NULL) / 1000 ||
        hold_ms(plan) == INT32_MAX)
        return error_wrap(error, GESTA_UNAVAILABLE,
                          "the switch-over to the new sets outlasted the timeout, or lost its "
                          "connection");
    plan->lost_locks++;
    return GESTA_CONFLICT;
}

gesta_status backfill_run(struct set_plan *plan, gesta_error *error)
{
    struct backfill backfill;
    struct session session = {0};
    bool is_refused = false;
    gesta_status status = prepare(&backfill, plan)
                              ? session_open(&session, &plan->store->target,
                                             store_timeout_us(plan->store, NULL), error)
                              : error_no_memory(error);
    if (!status)
        status = switch_over(&backfill, &session, &is_refused, error);
    session_close(&session);

    if (!status && is_refused && !(status = set_faults_report(plan, backfill.building, error)))
        status = GESTA_CONFLICT; /* they have all gone since */
    plan->builds = status;
    replayer_free(&backfill.replayer);
    arena_free(&backfill.arena);
    return status;
}
