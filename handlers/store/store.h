/* The store's handle, and what every feature needs of it: timeouts, running jobs, and the cache. */
#ifndef HANDLERS_STORE_STORE_H
#define HANDLERS_STORE_STORE_H

#include "domain/unit/statement.h"
#include "handlers/store/cache.h"
#include "handlers/store/shared_replay.h"
#include "handlers/store/standby_engine.h"
#include "handlers/store/stats.h"
#include "lib/db/sets.h"
#include "lib/engine/engine.h"
#include "lib/ops/operations.h"
#include "lib/os/backoff.h"
#include "lib/os/fiber_pool.h"
#include "lib/pg/query_connection.h"

struct gesta_store {
    struct binding binding;
    gesta_domain *own_domain; /* the empty one of a raw store */
    struct target target;
    struct engine_plan plan;
    struct db db; /* the engine, and what else the typed calls of lib/db need */
    struct standby standby;
    struct query_connection query_connection;
    struct cache cache;
    struct shared_replays replays;
    struct fiber_pool fibers; /* for the handlers of batches and queues */
    struct monitor monitor;
    struct stats stats;
    gesta_arena arena;
    struct set_codes known_codes; /* of its sets and their handlers */
    uint32_t timeout_ms;
    bool snapshots;
    atomic_uint tokens;       /* written since the last sweep */
    _Atomic int64_t sweep_us; /* when the next is due, however few they are */
};

/* GESTA_MISUSE in a forked child: see db_check_process(). */
gesta_status store_check(const gesta_store *store, gesta_error *error);

int64_t store_timeout_us(const gesta_store *store, const gesta_call *call);
int64_t store_deadline_us(const gesta_store *store, const gesta_call *call);

/* As engine_run(), but in the application's `transaction` unless that is NULL. */
gesta_status store_try(gesta_store *store, struct pg_conn *transaction, struct job **job,
                       int64_t deadline_us, gesta_error *error);

/* The same, but a job that has failed is gone too. */
gesta_status store_run(gesta_store *store, struct pg_conn *transaction, struct job **job,
                       int64_t deadline_us, gesta_error *error);

/* GESTA_MISUSE if the call has a transaction, which `what` cannot join. */
gesta_status store_refuse_transaction(const gesta_call *call, const char *what, gesta_error *error);

/* Counts a token that has been written, and now and then has expired ones deleted. */
void store_note_token(gesta_store *store);

/* Caches an aggregate that has just been replayed or committed, and saves a snapshot if one is due.
 */
void store_learn(gesta_store *store, struct aggregate *aggregate);

/* Updates the cache from a commit's verdict: the unit's reads were current and, if `written`, its
 * events are stored. */
void store_learn_unit(gesta_store *store, const gesta_unit *unit, bool written);

#endif
