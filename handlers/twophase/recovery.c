#include "handlers/twophase/recovery.h"

#include "domain/base/clock.h"
#include "domain/base/error.h"
#include "handlers/store/store.h"
#include "lib/db/twophase.h"
#include "lib/os/backoff.h"

enum {
    LONGEST_PAUSE_US = 20000
};

struct pass {
    gesta_store *const *stores;
    size_t count;
    const gesta_call *call;
    gesta_recovery *recovery;

    gesta_arena arena;
    gesta_id *seen; /* the transactions that had a branch prepared, whatever became of it */
    size_t seen_count;
    bool is_unreachable[GESTA_MAX_STORES]; /* as a decider, so it is not asked again */
    gesta_error error;                     /* the last */
};

gesta_status recovery_check_stores(gesta_store *const *stores, size_t count, gesta_error *error)
{
    if (!count || count > GESTA_MAX_STORES)
        return error_set(error, GESTA_INVALID, "a transaction spans 1 to %d stores",
                         GESTA_MAX_STORES);

    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; k < i; k++)
            if (gesta_id_equal(stores[i]->plan.store, stores[k]->plan.store))
                return error_set(error, GESTA_INVALID,
                                 "two of the stores are one, or one is a copy of the other");
    return error_clear(error);
}

gesta_status recovery_left_to_finish(const gesta_error *cause, gesta_error *error)
{
    if (!error_copy(error, cause))
        error_set(error, GESTA_BUSY, "a share is still prepared");
    return error_wrap(error, GESTA_UNKNOWN,
                      "the commit is decided and will land in every store, but one may not show "
                      "it yet; repeat it only with its token");
}

static int64_t deadline_for(const struct pass *pass, const gesta_store *store)
{
    return store_deadline_us(store, pass->call);
}

/* DECISION_NONE if the coordinator is alive, or the decider is unreachable or not in the pass. */
static enum decision find_decision(struct pass *pass, struct global_transaction global)
{
    size_t place = 0;
    while (place < pass->count && !gesta_id_equal(pass->stores[place]->plan.store, global.decider))
        place++;
    if (place == pass->count) {
        pass->recovery->elsewhere++;
        return DECISION_NONE;
    }
    if (pass->is_unreachable[place])
        return DECISION_NONE;

    const gesta_store *decider = pass->stores[place];
    enum decision decision;
    if (db_propose_abort_if_dead(&decider->db, global, &decision, deadline_for(pass, decider),
                                 &pass->error))
        pass->is_unreachable[place] = true;
    else if (decision == DECISION_NONE)
        pass->recovery->running++;
    return decision;
}

/* Ends the store's branch of a transaction, if that is decided. False if the store is unreachable.
 */
static bool resolve(struct pass *pass, const gesta_store *store, struct global_transaction global)
{
    enum decision decision = find_decision(pass, global);
    if (decision == DECISION_NONE)
        return true;

    bool commits = decision == DECISION_COMMIT;
    enum branch_end end;
    if (db_end_branch(&store->db, (struct branch){store->plan.store, global}, commits, &end,
                      deadline_for(pass, store), &pass->error))
        return false;

    if (end == BRANCH_ENDED && commits)
        pass->recovery->committed++;
    else if (end == BRANCH_ENDED)
        pass->recovery->aborted++;
    return true;
}

static void scan(struct pass *pass, const gesta_store *store)
{
    struct prepared_branches prepared;
    if (db_list_prepared(&store->db, &pass->arena, &prepared, deadline_for(pass, store),
                         &pass->error))
        return;

    for (size_t i = 0; i < prepared.count; i++) {
        struct global_transaction global = prepared.list[i].global;
        if (!resolve(pass, store, global))
            return;

        gesta_id *seen = ARENA_PUSH(&pass->arena, pass->seen, pass->seen_count);
        if (seen)
            *seen = global.id;
    }
}

static struct old_decisions find_old_decisions(struct pass *pass)
{
    gesta_id stores[GESTA_MAX_STORES];
    for (size_t i = 0; i < pass->count; i++)
        stores[i] = pass->stores[i]->plan.store;

    const gesta_store *decider = pass->stores[0];
    struct old_decisions old = {0};
    db_find_old_decisions(&decider->db, stores, pass->count, &pass->arena, &old,
                          deadline_for(pass, decider), &pass->error);
    return old;
}

/* A decision is spent if it was stored before a scan of all its stores, which saw no branch of it.
 * The `old` ones were listed before the scan, so it does not matter how late this is. A branch that
 * the scan missed may still be prepared on a standby, until that is known to have caught up. */
static void sweep(struct pass *pass, struct old_decisions old)
{
    for (size_t i = 0; old.ids && i < pass->count; i++) {
        const gesta_store *store = pass->stores[i];
        if (db_await_standbys(&store->db, deadline_for(pass, store), &pass->error))
            return;
    }

    const gesta_store *decider = pass->stores[0];
    db_sweep_decisions(&decider->db, old, pass->seen, pass->seen_count, deadline_for(pass, decider),
                       &pass->error);
}

gesta_status recovery_pass(gesta_store *const *stores, size_t count, const gesta_call *call,
                           bool sweeps, gesta_recovery *recovery, gesta_error *error)
{
    struct pass pass = {stores, count, call, .recovery = recovery};
    struct old_decisions old = {0};
    if (sweeps)
        old = find_old_decisions(&pass);

    for (size_t i = 0; i < count; i++)
        scan(&pass, stores[i]);

    bool saw_everything = !pass.error.status && !pass.arena.failed;
    if (sweeps && saw_everything)
        sweep(&pass, old);
    arena_free(&pass.arena);
    return error_copy(error, &pass.error);
}

/* Resolves the branches that were prepared by `*cutoff`, which the first list sets, so that a
 * stream of new ones cannot keep this going. True if there were none but undecided ones. */
static bool is_caught_up(struct pass *pass, const gesta_store *store, gesta_time *cutoff)
{
    struct prepared_branches prepared;
    if (db_list_prepared_durably(&store->db, &pass->arena, &prepared, deadline_for(pass, store),
                                 &pass->error))
        return false;

    if (prepared.count && !cutoff->unix_us)
        *cutoff = prepared.list[prepared.count - 1].since;
    size_t old = 0;
    while (old < prepared.count && prepared.list[old].since.unix_us <= cutoff->unix_us)
        old++;

    for (size_t i = 0; i < old; i++)
        if (!resolve(pass, store, prepared.list[i].global))
            break;
    return pass->recovery->running == old;
}

gesta_status recovery_catch_up(gesta_store *const *stores, size_t count, gesta_store *store,
                               int64_t deadline_us, gesta_error *error)
{
    gesta_time cutoff = {0};
    for (unsigned tries = 0;; tries++) {
        int64_t left_ms = (deadline_us - time_monotonic_us()) / 1000;
        gesta_call call = {.timeout_ms = left_ms > 0 ? (uint32_t)left_ms : 1};
        struct pass pass = {stores, count, &call, .recovery = &(gesta_recovery){0}};
        bool is_done = is_caught_up(&pass, store, &cutoff);
        arena_free(&pass.arena);

        if (is_done)
            return GESTA_OK;
        if (!poll_pause(tries, LONGEST_PAUSE_US, deadline_us))
            return recovery_left_to_finish(&pass.error, error);
    }
}

gesta_status gesta_recover(gesta_store *const *stores, size_t count, const gesta_call *call,
                           gesta_recovery *recovery, gesta_error *error)
{
    *recovery = (gesta_recovery){0};
    gesta_status status = recovery_check_stores(stores, count, error);
    if (!status)
        status = store_refuse_transaction(call, "recovery", error);
    return status ? status : recovery_pass(stores, count, call, false, recovery, error);
}
