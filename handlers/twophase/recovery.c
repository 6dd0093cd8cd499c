#include "handlers/twophase/recovery.h"

#include "domain/base/clock.h"
#include "domain/base/error.h"
#include "handlers/twophase/participant.h"

enum {
    LONGEST_PAUSE_US = 20000
};

struct pass {
    gesta_store *const *stores;
    size_t count;
    const gesta_call *call;
    gesta_recovery *recovery;
    gesta_arena arena;
    gesta_id *seen; /* prepared, whatever became of them */
    size_t seen_count;
    bool is_away[GESTA_MAX_STORES];
    gesta_error error; /* the last */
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

/* False if the store is away. */
static bool settle(struct pass *pass, gesta_store *store, const PGresult *rows, int row)
{
    size_t place = 0;
    while (place < pass->count &&
           !gesta_id_equal(pass->stores[place]->plan.store, column_id(rows, row, BRANCH_DECIDER)))
        place++;
    pass->recovery->elsewhere += place == pass->count;
    if (place == pass->count || pass->is_away[place])
        return true;
    struct global_transaction global = {column_id(rows, row, BRANCH_ID), pass->stores[place],
                                        column_int8(rows, row, BRANCH_FENCE)};
    enum decision decision = DECISION_NONE;
    pass->is_away[place] = global_decide(
        global, NULL, true, store_deadline_us(global.decider, pass->call), &decision, &pass->error);
    pass->recovery->running += !pass->is_away[place] && !decision;
    if (!decision)
        return true;
    struct job *job = branch_ending(store, global, decision == DECISION_COMMIT);
    if (store_try(store, NULL, &job, store_deadline_us(store, pass->call), &pass->error))
        return false;
    if (job->verdict == VERDICT_DONE)
        ++*(decision == DECISION_COMMIT ? &pass->recovery->committed : &pass->recovery->aborted);
    else if (!branch_has_ended(job) &&
             !error_has_state(&job->error, "55000")) /* another is at it */
        error_copy(&pass->error, &job->error);
    job_free(job);
    return true;
}

static void scan(struct pass *pass, gesta_store *store)
{
    struct job *found = NULL;
    if (store_call(store, (struct call){.function = "in_doubt"},
                   store_deadline_us(store, pass->call), &found, &pass->error))
        return;
    for (int row = 0; row < row_count(found->rows) && settle(pass, store, found->rows, row); row++)
        if (ARENA_PUSH(&pass->arena, pass->seen, pass->seen_count))
            pass->seen[pass->seen_count - 1] = column_id(found->rows, row, BRANCH_ID);
    job_free(found);
}

static gesta_status ask(struct pass *pass, size_t place, struct call call, struct job **answer)
{
    gesta_store *store = pass->stores[place];
    return store_call(store, call, store_deadline_us(store, pass->call), answer, &pass->error);
}

/* The `old` decisions were listed before the scan, so it does not matter how late this is. A share
 * that the scan missed may still be prepared on a standby, until that is known to have caught up.
 */
static void sweep(struct pass *pass, const char *old)
{
    for (size_t i = 0; old && i < pass->count; i++)
        if (ask(pass, i, CALL("be_durable", "true"), NULL))
            return;
    const char *seen = json_of_ids(&pass->arena, pass->seen, pass->seen_count);
    if (!pass->arena.failed)
        ask(pass, 0, CALL("sweep_decisions", old, seen), NULL);
}

gesta_status recovery_pass(gesta_store *const *stores, size_t count, const gesta_call *call,
                           bool sweeps, gesta_recovery *recovery, gesta_error *error)
{
    struct pass pass = {stores, count, call, .recovery = recovery};
    struct job *old = NULL;
    if (sweeps)
        ask(&pass, 0, CALL("old_decisions", json_of_stores(&pass.arena, stores, count)), &old);
    for (size_t i = 0; i < count; i++)
        scan(&pass, stores[i]);
    if (old && !pass.error.status)
        sweep(&pass, column_bytes(old->rows, 0, 0).data);
    job_free(old);
    arena_free(&pass.arena);
    return error_copy(error, &pass.error);
}

/* Settles the shares that were prepared by `*cutoff`, which the first look sets, so that a stream
 * of new ones cannot keep this going. True if there were none but those that are still undecided.
 */
static bool is_caught_up(struct pass *pass, gesta_store *store, gesta_time *cutoff)
{
    struct job *found = branch_list_prepared(store);
    if (store_run(store, NULL, &found, store_deadline_us(store, pass->call), &pass->error))
        return false;

    int count = row_count(found->rows);
    if (count && !cutoff->unix_us)
        *cutoff = column_time(found->rows, count - 1, BRANCH_SINCE);
    int old = 0;
    while (old < count && column_time(found->rows, old, BRANCH_SINCE).unix_us <= cutoff->unix_us)
        old++;
    for (int row = 0; row < old && settle(pass, store, found->rows, row); row++)
        continue;
    job_free(found);
    return pass->recovery->running == (size_t)old;
}

gesta_status recovery_catch_up(gesta_store *const *stores, size_t count, gesta_store *store,
                               int64_t deadline_us, gesta_error *error)
{
    gesta_time cutoff = {0};
    for (unsigned tries = 0;; tries++) {
        int64_t left_ms = (deadline_us - time_monotonic_us()) / 1000;
        gesta_call call = {.timeout_ms = left_ms > 0 ? (uint32_t)left_ms : 1};
        struct pass pass = {stores, count, &call, .recovery = &(gesta_recovery){0}};
        if (is_caught_up(&pass, store, &cutoff))
            return GESTA_OK;
        if (!poll_pause(tries, LONGEST_PAUSE_US, deadline_us))
            return branch_not_shown(&pass.error, error);
    }
}

gesta_status gesta_recover(gesta_store *const *stores, size_t count, const gesta_call *call,
                           gesta_recovery *recovery, gesta_error *error)
{
    *recovery = (gesta_recovery){0};
    gesta_status status = recovery_check_stores(stores, count, error);
    if (status || (status = store_refuse_transaction(call, "recovery", error)))
        return status;
    return recovery_pass(stores, count, call, false, recovery, error);
}
