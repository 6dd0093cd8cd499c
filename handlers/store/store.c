#include "handlers/store/store.h"

#include "domain/base/clock.h"
#include "domain/base/error.h"
#include "handlers/store/snapshot.h"
#include "lib/admin/schema.h"
#include "lib/db/tokens.h"
#include "lib/engine/caller_transaction.h"

enum {
    SWEEP_EVERY_TOKENS = 1000, /* and a sweep deletes up to four times as many */
    SWEEP_EVERY_US = 10000000
};

gesta_status store_check(const gesta_store *store, gesta_error *error)
{
    return db_check_process(&store->db, error);
}

int64_t store_timeout_us(const gesta_store *store, const gesta_call *call)
{
    return timeout_us_of(call, store->timeout_ms);
}

int64_t store_deadline_us(const gesta_store *store, const gesta_call *call)
{
    return time_monotonic_us() + store_timeout_us(store, call);
}

gesta_status store_try(gesta_store *store, struct pg_conn *transaction, struct job **job,
                       int64_t deadline_us, gesta_error *error)
{
    if (store_check(store, error)) {
        job_free(*job);
        *job = NULL;
        return GESTA_MISUSE;
    }
    return transaction ? caller_transaction_run(&store->plan, transaction, job, deadline_us, error)
                       : engine_run(store->db.engine, job, deadline_us, error);
}

gesta_status store_run(gesta_store *store, struct pg_conn *transaction, struct job **job,
                       int64_t deadline_us, gesta_error *error)
{
    gesta_status status = store_try(store, transaction, job, deadline_us, error);
    if (status || (*job)->verdict != VERDICT_FAILED)
        return status;
    status = error_copy(error, &(*job)->error);
    job_free(*job);
    *job = NULL;
    return status;
}

gesta_status store_refuse_transaction(const gesta_call *call, const char *what, gesta_error *error)
{
    return call && call->transaction
               ? error_set(error, GESTA_MISUSE, "%s cannot join a transaction", what)
               : GESTA_OK;
}

void store_note_token(gesta_store *store)
{
    int64_t now_us = time_monotonic_us();
    if (++store->tokens % SWEEP_EVERY_TOKENS != 0 && now_us < store->sweep_us)
        return;
    store->sweep_us = now_us + SWEEP_EVERY_US;
    db_sweep_tokens(&store->db, 4 * SWEEP_EVERY_TOKENS, SWEEP_EVERY_US);
}

void store_learn(gesta_store *store, struct aggregate *aggregate)
{
    cache_confirm(&store->cache, aggregate);
    if (aggregate->snapshot_due && store->snapshots)
        snapshot_save(store->db.engine, aggregate);
}

void store_learn_unit(gesta_store *store, const gesta_unit *unit, bool written)
{
    if (written && unit->changes.token.keep_s)
        store_note_token(store);
    for (size_t i = 0; i < unit->entry_count; i++) {
        const struct entry *entry = unit->entries[i];
        if (written && entry->after)
            store_learn(store, entry->after);
        else
            cache_confirm(&store->cache, entry->base);
    }
}
