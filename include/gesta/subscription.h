/* Subscriptions: named readers of the log, each with a stored checkpoint. A worker runs them: see
 * worker.h and docs/subscriptions.md.
 *
 * A listener gets the events in the log's order, in batches that share one unit of work. Each event
 * gets the result that it would get alone: it sees what the earlier ones staged, in look-ups too.
 * What a listener stages (SQL, events, commands to send) commits with the checkpoint, and so
 * happens exactly once. Anything else that it does happens at least once, so use the event's id to
 * detect a repeat. A listener must not call the store.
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

    /* Makes it a projection: the GESTA_NAMES() of the tables that it alone writes. Give the names
     * without a schema, and each table after those that it refers to. gesta_sql_setup() can create
     * them. They must be empty when a worker first runs the projection, and a reset or a rebuild
     * deletes their rows.
     *
     * Opening the store or starting a worker gives GESTA_INCOMPATIBLE for a view, an ambiguous
     * name, or a table of the library's or of another projection's: see gesta_table_assign(). */
    const char *const *tables;

    bool needs_state; /* else `event->state` is NULL */

    /* Calls the listener as each event is emitted, so that what it stages commits with the event.
     * It must then follow the rules of a command handler, and may not emit. It needs no worker, and
     * the members below do not apply. */
    bool at_flush;

    bool raw;           /* no decoding: only `event->record`. Types match by name; default: all */
    bool skips_history; /* starts from when a worker first ran it */
    uint32_t parts;     /* partitions by aggregate id, which workers run in parallel */
    uint32_t attempts;  /* at an event before giving up; default 10 */
    uint32_t retry_ms;  /* the first pause between them, which doubles up to 30 s; default 100 */

    /* When its attempts at an event are used up, a subscription stops. With this it parks the event
     * instead: it sets it aside, with its aggregate's later events, and goes on. `gesta status`
     * shows either, and gesta_retry() ends either. */
    bool parks;

    /* Called before each batch commits, for example to wait until a broker has confirmed what the
     * listener published. */
    gesta_status (*end_batch)(gesta_unit *unit);
} gesta_subscription;

#define GESTA_NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Wiring, after the aggregates that it concerns. The struct and its lists are copied. */
GESTA_API void gesta_subscribe(gesta_domain *domain, const gesta_subscription *subscription);

/* For an eventual constraint: called for an event that claimed a key which another aggregate holds,
 * if both still want it. The claimant is left without the key. Send a command that puts it right:
 * see send.h. */
typedef gesta_status gesta_compensator(gesta_unit *unit, const gesta_event *event,
                                       gesta_ref holder);

/* Wiring: makes a constraint or an index, which must have been declared, eventually consistent. Its
 * handlers then run after the commit, in a subscription named "set:" and the key type's name, so
 * look-ups lag behind the events. `compensate` is NULL for an index. */
GESTA_API void gesta_eventually(gesta_domain *domain, const gesta_type *key,
                                gesta_compensator *compensate);

/* Waits until the subscription has handled, or parked, every event that was committed before this
 * call. GESTA_BUSY: the deadline passed first. GESTA_FAILED: it has stopped. GESTA_NOT_FOUND:
 * neither the store nor the domain knows it. */
GESTA_API GESTA_CHECKED gesta_status gesta_subscription_wait(gesta_store *store, const char *name,
                                                             const gesta_call *call,
                                                             gesta_error *error);

/* Starts the subscription again from the beginning of the log, with its tables emptied and nothing
 * parked. Everything that it has emitted, sent or done elsewhere will be done again. A batch that
 * is under way does not commit.
 *
 * GESTA_NOT_FOUND: no worker has run it. GESTA_INCOMPATIBLE: a table has rows that it may not have
 * written. */
GESTA_API GESTA_CHECKED gesta_status gesta_subscription_reset(gesta_store *store, const char *name,
                                                              const gesta_call *call,
                                                              gesta_error *error);

/* Gives a table to a projection, which may from then on delete all its rows. This call changes no
 * row. Write `table` as in SQL, with or without its schema. Afterwards the name without a schema
 * means this table in all of the store's SQL.
 *
 * The former owner's workers fail from then on, in whichever store they are. With a NULL
 * `projection` the table has no owner, until a projection that lists it claims it as it would a new
 * table.
 *
 * GESTA_NOT_FOUND: there is no such table. GESTA_INCOMPATIBLE: it is the library's, or a view; or
 * it belongs to another projection while `projection` has already run without it, and so must be
 * reset first. */
GESTA_API GESTA_CHECKED gesta_status gesta_table_assign(gesta_store *store, const char *table,
                                                        const char *projection,
                                                        const gesta_call *call, gesta_error *error);

/* Gets the progress of a rebuild or a backfill, in positions of the log. Return false to abandon
 * it. */
typedef bool gesta_progress(void *context, int64_t position, int64_t last);

/* Replays the log through a projection's listener, on this thread, into temporary copies of its
 * tables. It then replaces the real rows in one transaction. Until then readers see the old rows
 * and the projection goes on; its writers wait only for that last step.
 *
 * The listener may stage only SQL, and must name its tables without a schema. Each step has the
 * call's timeout. `progress` may be NULL.
 *
 * A failure changes nothing, except that after GESTA_UNKNOWN the tables are either all old or all
 * new. GESTA_INCOMPATIBLE: a table is not the projection's own, or has rows that it may not have
 * written. */
GESTA_API GESTA_CHECKED gesta_status gesta_rebuild(gesta_store *store, const char *name,
                                                   gesta_progress *progress, void *context,
                                                   const gesta_call *call, gesta_error *error);

#endif
