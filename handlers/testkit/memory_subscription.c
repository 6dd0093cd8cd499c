#include "handlers/testkit/memory_subscription.h"

#include "domain/base/error.h"
#include "domain/erasure/delivery.h"
#include "domain/model/replay.h"
#include "domain/model/retry.h"
#include "domain/type/value.h"
#include "handlers/testkit/memory_erasure.h"
#include "handlers/testkit/memory_eventual.h"

enum {
    MOST_NEW_EVENTS = 10000 /* that listeners may emit in one run */
};

/* What one subscription knows of one aggregate. */
struct followed {
    struct memory_replay replay;
    bool is_parked;
    struct followed *next;
};

struct memory_reader {
    const struct subscription *subscription;
    size_t checkpoint; /* how many of the log's events are behind it */
    bool has_stopped;
    bool is_waiting; /* after a transient failure, until the next run */
    struct hashmap by_stream;
    struct followed *followed;
};

/* One event on its way to one subscription. */
struct delivery {
    struct memory_store *store;
    const struct subscription *subscription;
    const struct memory_stream *stream;
    gesta_record record;
    const struct aggregate *aggregate; /* as of the event, if the subscription needs that */
    struct memory_move move;           /* if it keeps a set */
};

static gesta_event event_of(gesta_unit *unit, const struct delivery *delivery)
{
    const gesta_record *record = &delivery->record;
    const struct aggregate_type *type =
        delivery->subscription->given.raw ? NULL : delivery->stream->type;
    gesta_event event = {.aggregate_id = record->aggregate_id,
                         .version = record->version,
                         .aggregate = type ? type->state : NULL,
                         .id = record->id,
                         .record = record};
    if (type)
        replay_decode(unit->binding, &unit->arena, type, record, &event.body, &unit->error);
    if (type && delivery->aggregate)
        event.state =
            value_copy(&unit->arena, (gesta_value){type->state, delivery->aggregate->state});
    unit_accept(unit, GESTA_OK, "");
    return event;
}

static void call_handlers(gesta_unit *unit, const struct delivery *delivery,
                          const gesta_event *event)
{
    const struct subscription *subscription = delivery->subscription;
    const char *name = subscription->given.name;
    if (subscription->set) {
        for (size_t i = 0; i < delivery->move.rival_count && !unit->error.status; i++)
            unit_accept(unit, subscription->compensate(unit, event, delivery->move.rivals[i]),
                        name);
    } else if (erasure_is_event(event->record->type)) {
        erasure_deliver(unit, subscription, *event);
    } else {
        unit_accept(unit, subscription->given.listener(unit, event), name);
    }
}

static void run_listener(gesta_unit *unit, void *context)
{
    const struct delivery *delivery = context;
    const gesta_subscription *given = &delivery->subscription->given;
    gesta_event event = event_of(unit, delivery);

    changeset_follow(&unit->changes, &delivery->record);
    if (!unit->error.status)
        call_handlers(unit, delivery, &event);
    changeset_follow(&unit->changes, NULL);

    if (given->end_batch && !gesta_unit_status(unit, NULL))
        unit_accept(unit, given->end_batch(unit), given->name);
    unit_finish(unit);
}

/* Whether an aggregate with the subject's id has told the subscription of their erasure. */
static bool has_heard(const struct memory_store *store, const struct subscription *subscription,
                      gesta_id subject)
{
    const gesta_domain *domain = store->binding.domain;
    for (size_t i = 0; i < domain->aggregate_count; i++) {
        const struct aggregate_type *type = domain->aggregates[i];
        const struct memory_stream *own = memory_log_stream(&store->log, type, subject);
        if (own && memory_erasure_is_in(own, subject) &&
            names_admit(subscription->aggregates, type->state->name))
            return true;
    }
    return false;
}

static bool is_wanted(const struct delivery *delivery)
{
    const struct subscription *subscription = delivery->subscription;
    const struct aggregate_type *type = delivery->stream->type;
    const gesta_record *record = &delivery->record;
    if (subscription->set)
        return type && aggregate_type_set(type, subscription->set);

    /* What sql/functions/log/read_page.sql leaves out. */
    bool reads_whole_log = subscription->given.raw && !subscription->aggregates;
    if (type && type->is_saga && !subscription->given.raw)
        return false;
    if (!type && !reads_whole_log && has_heard(delivery->store, subscription, record->aggregate_id))
        return false;

    const gesta_domain *domain = delivery->store->binding.domain;
    return erasure_is_event(record->type) ? erasure_is_wanted(domain, subscription, record)
                                          : subscription_wants_record(domain, subscription, record);
}

/* NULL when out of memory. */
static struct followed *follow(struct memory_store *store, struct memory_reader *reader,
                               const struct memory_stream *stream)
{
    union hashmap_value *slot =
        hashmap_put(&reader->by_stream, &store->arena, hashmap_key_of(stream, 0));
    if (!slot || slot->pointer)
        return slot ? slot->pointer : NULL;

    struct followed *followed = ARENA_NEW(&store->arena, struct followed);
    if (followed) {
        followed->next = reader->followed;
        slot->pointer = reader->followed = followed;
    }
    return followed;
}

/* Brings the subscription's replay up to the event, and works out what that does to its set. */
static gesta_status prepare(struct delivery *delivery, struct memory_replay *replay)
{
    struct memory_store *store = delivery->store;
    const struct subscription *subscription = delivery->subscription;
    size_t version = (size_t)delivery->record.version;
    if (!subscription->given.needs_state || !delivery->stream->type)
        return GESTA_OK;

    if (subscription->set)
        memory_eventual_plan(store, subscription->set, delivery->stream, version, replay,
                             &delivery->move);
    else
        memory_log_replay(&store->log, delivery->stream, (struct memory_view){0}, version, replay,
                          &store->fault);
    delivery->aggregate = replay->aggregate;
    return memory_store_check(store);
}

/* Tries the event until it succeeds, fails transiently or has had its attempts. Only the last try
 * is observed. No time passes between them. */
static gesta_status attempt(const struct memory_subscriptions *subscriptions,
                            struct delivery *delivery)
{
    const gesta_subscription *given = &delivery->subscription->given;
    struct memory_work work = {given->name, .run = run_listener, .context = delivery};
    for (uint32_t attempts = 1;; attempts++) {
        gesta_unit unit;
        gesta_status status = memory_store_run(delivery->store, work, &unit);
        bool is_last = !status || is_transient(status) || attempts >= given->attempts ||
                       delivery->store->fault.status;
        if (is_last)
            subscriptions->observer.observe(subscriptions->observer.context, &unit);
        unit_free(&unit);
        if (is_last)
            return status;
    }
}

/* Gives whether the subscription is done with the event at its checkpoint. A `silent` one calls no
 * handler. */
static bool handle_next(const struct memory_subscriptions *subscriptions,
                        struct memory_reader *reader, bool silent)
{
    struct memory_store *store = subscriptions->store;
    const struct subscription *subscription = reader->subscription;
    struct memory_position next = store->log.order[reader->checkpoint];
    struct delivery delivery = {store, subscription, next.stream,
                                .record = next.stream->records[next.record]};
    if (!is_wanted(&delivery))
        return true;

    struct followed *followed = follow(store, reader, next.stream);
    if (!followed || followed->is_parked)
        return followed;

    gesta_status status = prepare(&delivery, &followed->replay);
    bool has_handler = !subscription->set || delivery.move.rival_count;
    if (!status && has_handler && !silent)
        status = attempt(subscriptions, &delivery);
    if (!status && subscription->set)
        memory_eventual_commit(store, &delivery.move);
    memory_eventual_free(&delivery.move);

    if (is_transient(status))
        reader->is_waiting = true;
    else if (status && subscription->given.parks)
        followed->is_parked = true;
    else if (status)
        reader->has_stopped = true;
    return !status || followed->is_parked;
}

/* Handles the events that the log has now, and gives whether there were any that it could. */
static bool catch_up(const struct memory_subscriptions *subscriptions, struct memory_reader *reader,
                     bool silent)
{
    size_t start = reader->checkpoint;
    size_t end = subscriptions->store->log.count;
    while (reader->checkpoint < end && !reader->has_stopped && !reader->is_waiting &&
           !memory_store_check(subscriptions->store))
        if (handle_next(subscriptions, reader, silent))
            reader->checkpoint++;
    return reader->checkpoint > start;
}

void memory_subscriptions_start(struct memory_subscriptions *subscriptions, bool have_handled_past)
{
    struct memory_store *store = subscriptions->store;
    const gesta_domain *domain = store->binding.domain;
    for (size_t i = 0; i < domain->subscription_count; i++) {
        const struct subscription *subscription = domain->subscriptions[i];
        if (subscription->given.at_flush)
            continue;

        struct memory_reader *reader =
            ARENA_PUSH(&store->arena, subscriptions->readers, subscriptions->count);
        if (!reader)
            return;
        *reader = (struct memory_reader){.subscription = subscription};
        if (have_handled_past && subscription->set)
            catch_up(subscriptions, reader, true);
        else if (have_handled_past || subscription->given.skips_history)
            reader->checkpoint = store->log.count;
    }
}

void memory_subscriptions_free(struct memory_subscriptions *subscriptions)
{
    for (size_t i = 0; i < subscriptions->count; i++)
        for (struct followed *it = subscriptions->readers[i].followed; it; it = it->next)
            aggregate_release(it->replay.aggregate);
}

void memory_subscriptions_run(struct memory_subscriptions *subscriptions, const char *name)
{
    struct memory_store *store = subscriptions->store;
    const struct subscription *named = domain_subscription(store->binding.domain, name);
    if (name && (!named || named->given.at_flush)) {
        error_set(&store->fault, GESTA_MISUSE,
                  "the domain has no subscription \"%s\" for a worker to run", name);
        return;
    }

    for (size_t i = 0; i < subscriptions->count; i++)
        subscriptions->readers[i].is_waiting = false;

    size_t most_events = store->log.count + MOST_NEW_EVENTS;
    for (bool has_moved = true; has_moved;) {
        has_moved = false;
        for (size_t i = 0; i < subscriptions->count; i++) {
            struct memory_reader *reader = &subscriptions->readers[i];
            if (!named || reader->subscription == named)
                has_moved |= catch_up(subscriptions, reader, false);
        }
        if (store->log.count > most_events)
            error_set(&store->fault, GESTA_MISUSE,
                      "listeners have emitted over %d events; does one answer its own?",
                      MOST_NEW_EVENTS);
    }
}
