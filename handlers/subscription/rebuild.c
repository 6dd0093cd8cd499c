/* Rebuilding a projection beside the tables that are in use: it fills copies of them from the log,
 * locks the real ones, applies what has been committed meanwhile, and swaps the rows in. */
#include "domain/base/error.h"
#include "handlers/subscription/delivery.h"
#include "lib/admin/shadow_tables.h"
#include "lib/db/subscription.h"
#include "lib/db/tables.h"
#include "lib/os/backoff.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    LONGEST_POLL_US = 10000
};

struct rebuild {
    struct delivery delivery;
    struct shadow shadow;
    const gesta_call *call;
    gesta_progress *progress;
    void *context;
    gesta_cursor cursor;
    int64_t last; /* the position to reach */
};

static gesta_status apply_batch(struct rebuild *rebuild, const gesta_record *records, size_t count,
                                gesta_error *error)
{
    struct delivery *delivery = &rebuild->delivery;
    gesta_unit *unit = delivery_begin(delivery, &(gesta_call){0});
    size_t culprit = delivery_run(delivery, records, count);
    if (unit->changes.event_count || unit->send_count)
        unit_fail(unit, GESTA_MISUSE, "a listener that emits or sends cannot be rebuilt");
    if (!unit_finish(unit) && unit->changes.statement_count)
        shadow_apply(&rebuild->shadow, &unit->changes, &unit->error);

    if (culprit != NO_ITEM)
        error_wrap(&unit->error, unit->error.status, "at position %" PRId64,
                   records[culprit].position);
    gesta_status status = error_copy(error, &unit->error);
    delivery_end(delivery, !status);
    return status;
}

static gesta_status apply_page(struct rebuild *rebuild, bool *more, gesta_error *error)
{
    struct delivery *delivery = &rebuild->delivery;
    struct job *job = NULL;
    gesta_status status = delivery_read(
        delivery, rebuild->cursor, store_deadline_us(delivery->store, rebuild->call), &job, error);
    if (status)
        return status;

    const struct log_page *page = page_of(job);
    for (size_t done = 0; !status && done < page->count; done += delivery->handled)
        status = apply_batch(rebuild, page->records + done, page->count - done, error);
    rebuild->cursor = page->last;
    *more = page->more;
    job_free(job);
    if (status || !rebuild->progress)
        return status;

    int64_t position = rebuild->cursor.position;
    int64_t last = position > rebuild->last ? position : rebuild->last;
    if (!rebuild->progress(rebuild->context, position, last))
        return error_set(error, GESTA_FAILED, "the rebuild was abandoned");
    return GESTA_OK;
}

static gesta_status find_last(struct rebuild *rebuild, gesta_error *error)
{
    gesta_store *store = rebuild->delivery.store;
    return db_last_position(&store->db, &rebuild->last, store_deadline_us(store, rebuild->call),
                            error);
}

/* Gets past every event that is committed by now, and on until a page is not full. */
static gesta_status catch_up(struct rebuild *rebuild, gesta_error *error)
{
    gesta_store *store = rebuild->delivery.store;
    int64_t deadline_us = store_deadline_us(store, rebuild->call);
    gesta_status status = find_last(rebuild, error);
    bool more = true;
    for (unsigned tries = 0; !status && (rebuild->cursor.position < rebuild->last || more);) {
        if (!more && !poll_pause(tries++, LONGEST_POLL_US, deadline_us))
            return error_set(error, GESTA_BUSY,
                             "an unfinished flush holds the log back; `gesta status` names it");
        status = apply_page(rebuild, &more, error);
        if (more)
            deadline_us = store_deadline_us(store, rebuild->call);
    }
    return status;
}

/* With the tables locked it must not wait for the horizon, since a flush that holds that back may
 * be waiting for them. A worker's projection stops at the horizon, where its checkpoint is then
 * put. An inline one reads on to all that is committed, as an unfinished flush applies its own
 * events. */
static gesta_status finish(struct rebuild *rebuild, gesta_error *error)
{
    rebuild->delivery.reads_past_horizon = rebuild->delivery.subscription->given.at_flush;
    gesta_status status = find_last(rebuild, error);
    for (bool more = true; !status && more && rebuild->cursor.position < rebuild->last;)
        status = apply_page(rebuild, &more, error);
    return status;
}

static gesta_status run(struct rebuild *rebuild, gesta_error *error)
{
    const gesta_subscription *given = &rebuild->delivery.subscription->given;
    struct shadow *shadow = &rebuild->shadow;
    gesta_store *store = rebuild->delivery.store;
    gesta_status status =
        db_claim_tables(&store->db, given, AT_RUN, store_deadline_us(store, rebuild->call), error);
    if (status)
        return status;

    status =
        shadow_open(shadow, &store->target, store_timeout_us(store, rebuild->call), given, error);
    if (!status && !given->at_flush)
        status = subscription_enrol(store, rebuild->delivery.subscription, rebuild->call, error);
    if (!status)
        status = catch_up(rebuild, error);
    if (!status)
        status = shadow_lock(shadow, error);
    if (!status)
        status = finish(rebuild, error);
    if (status)
        return status;

    /* A checkpoint from before it went inline would fall behind the tables. */
    return shadow_commit(shadow, given->at_flush ? NULL : &rebuild->cursor, error);
}

gesta_status gesta_rebuild(gesta_store *store, const char *name, gesta_progress *progress,
                           void *context, const gesta_call *call, gesta_error *error)
{
    const struct subscription *subscription = domain_subscription(store->binding.domain, name);
    if (!subscription || !subscription->given.tables)
        return error_set(error, GESTA_MISUSE,
                         "the domain has no subscription \"%s\" that lists its tables",
                         name ? name : "NULL");
    if (store_check(store, error) || store_refuse_transaction(call, "a rebuild", error))
        return GESTA_MISUSE;

    struct rebuild *rebuild = calloc(1, sizeof *rebuild);
    if (!rebuild)
        return error_no_memory(error);
    delivery_init(&rebuild->delivery, store, subscription);
    rebuild->delivery.is_rebuild = true;
    rebuild->call = call;
    rebuild->progress = progress;
    rebuild->context = context;

    gesta_error failure;
    error_clear(&failure);
    run(rebuild, &failure);

    session_close(&rebuild->shadow.session);
    delivery_free(&rebuild->delivery);
    free(rebuild);
    return error_copy(error, &failure);
}
