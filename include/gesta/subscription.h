/* Subscriptions: named, durable readers of the log. A worker runs them: see worker.h.
 *
 * A listener gets the events in the log's order, in batches that share one unit. Each event gets
 * the result that it would get alone: it sees what the earlier ones staged, in look-ups too. What
 * it stages (SQL, events, commands to send) commits with the checkpoint, so exactly once. Anything
 * else that it does happens at least once; the event's id tells a repeat. It must not call the
 * store.
 *
 * Return GESTA_UNAVAILABLE or GESTA_BUSY to have the event tried again for as long as it takes. Any
 * other failure counts as an attempt, and so does the death of the process. */
#ifndef GESTA_SUBSCRIPTION_H
#define GESTA_SUBSCRIPTION_H

#include <gesta/raw.h>

#define GESTA_MAX_PARTS 64

typedef gesta_status gesta_listener(gesta_unit *unit, const gesta_event *event);

/* Zeros mean the defaults. */
typedef struct gesta_subscription {
    const char *name; /* 1 to 150 bytes of printable UTF-8 */
    gesta_listener *listener;
    const gesta_type *const *aggregates; /* GESTA_TYPES() to listen to; default: all the domain's */
    const gesta_type *const *events;     /* and of their events; default: all */

    /* Makes it a projection: the GESTA_NAMES() of tables that it alone writes, without a schema and
     * each after those that it refers to. gesta_sql_setup() can make them. They must be empty when
     * a worker first runs it, and a reset or a rebuild deletes their rows. A table of the library's
     * or of another projection's, a view and an ambiguous name are GESTA_INCOMPATIBLE, at open or
     * when a worker starts: see gesta_table_assign(). */
    const char *const *tables;

    bool needs_state; /* else `event->state` is NULL */

    /* Calls the listener as each event is emitted, so that what it stages commits with the event.
     * It is then bound by the rules of a command's handler, and may not emit. It needs no worker,
     * and nothing below applies. */
    bool at_flush;

    bool raw;           /* gives only `event->record`; types count by name, and default to all */
    bool skips_history; /* starts from when a worker first ran it */
    uint32_t parts;     /* by aggregate id, run side by side and shared out among workers */
    uint32_t attempts;  /* at an event before giving up; default 10 */
    uint32_t retry_ms;  /* the first pause between them, which doubles up to 30 s; default 100 */

    /* On giving up it stops, unless it parks the event with its aggregate's later ones and goes on.
     * `gesta status` shows either. */
    bool parks;

    /* Called before each batch commits: to wait for a queue to confirm what was published, say. */
    gesta_status (*end_batch)(gesta_unit *unit);
} gesta_subscription;

#define GESTA_NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Wiring, after the aggregates that it concerns. The struct and its lists are copied. */
GESTA_API void gesta_subscribe(gesta_domain *domain, const gesta_subscription *subscription);

/* Called for an event that claimed a key which another aggregate holds, if both still want it. The
 * claimant is left without the key. Send a command that puts it right: see send.h. */
typedef gesta_status gesta_compensator(gesta_unit *unit, const gesta_event *event,
                                       gesta_ref holder);

/* Wiring: takes a set that has been declared out of the flush, and has its handlers run by a
 * subscription named "set:" and the key type's name. Look-ups then lag behind the events.
 * `compensate` is NULL for an index. */
GESTA_API void gesta_eventually(gesta_domain *domain, const gesta_type *key,
                                gesta_compensator *compensate);

/* Waits until the subscription has handled, or parked, every event that was committed before this
 * call. GESTA_BUSY: the deadline passed first. GESTA_FAILED: it has stopped. GESTA_NOT_FOUND:
 * neither the store nor the domain knows it. */
GESTA_API GESTA_CHECKED gesta_status gesta_subscription_wait(gesta_store *store, const char *name,
                                                             const gesta_call *call,
                                                             gesta_error *error);

/* Has it start again from the beginning, with its tables emptied and nothing parked. All that it
 * has emitted, sent or done elsewhere will be done again. A batch that is under way is refused.
 * GESTA_NOT_FOUND: no worker has run it. GESTA_INCOMPATIBLE: a table has rows that it may not have
 * written. */
GESTA_API GESTA_CHECKED gesta_status gesta_subscription_reset(gesta_store *store, const char *name,
                                                              const gesta_call *call,
                                                              gesta_error *error);

/* An operator's word on a table, which is written as in SQL, with or without its schema. From now
 * on its bare name stands for this table in the store's SQL, and it belongs to `projection`, which
 * may delete every row that it has. The former owner's workers fail from then on, in whichever
 * store they are. With NULL it belongs to none, until a projection that lists it claims it as it
 * would a new table. No row changes now.
 *
 * GESTA_NOT_FOUND: there is no such table. GESTA_INCOMPATIBLE: it is the library's, or a view; or
 * it is another's and `projection` has run without it, so that must be reset first. */
GESTA_API GESTA_CHECKED gesta_status gesta_table_assign(gesta_store *store, const char *table,
                                                        const char *projection,
                                                        const gesta_call *call, gesta_error *error);

/* Told how far a rebuild has got, in positions of the log. False abandons it. */
typedef bool gesta_progress(void *context, int64_t position, int64_t last);

/* Replays the log through a projection's listener, on this thread and into temporary copies of its
 * tables, and then replaces their rows in one transaction. Until then readers see the old rows, and
 * the projection goes on; its writers wait only for that last step. After any failure nothing has
 * changed. The listener may stage only SQL, and must name its tables without a schema. Each step
 * has the call's timeout. `progress` may be NULL. GESTA_INCOMPATIBLE: a table is not its own, or
 * has rows that it may not have written. */
GESTA_API GESTA_CHECKED gesta_status gesta_rebuild(gesta_store *store, const char *name,
                                                   gesta_progress *progress, void *context,
                                                   const gesta_call *call, gesta_error *error);

#endif
