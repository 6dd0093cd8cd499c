#include "handlers/subscription/delivery.h"

#include "domain/base/clock.h"
#include "domain/erasure/delivery.h"
#include "domain/model/replay.h"
#include "domain/unit/turn.h"
#include "handlers/subscription/eventual.h"
#include "lib/db/subscription.h"

#include <assert.h>

enum {
    REPLAYER_CACHE_BYTES = 32 << 20 /* for all parts together */
};

/* A batch ends well short of the limits of a flush, and before a slow listener has much to lose. */
enum {
    BATCH_ITEMS = GESTA_MAX_FLUSH_ITEMS / 4,
    BATCH_WRITES = 5000,
    BATCH_KEYS = 100000,
    BATCH_BYTES = 4 << 20,
    BATCH_US = 250000
};

static const gesta_reason deferred_constraint = {
    "DeferredConstraint", "a table has a deferred constraint, so events cannot share a commit"};

/* The store cannot see what a listener does outside the database, so it goes by what it is for.
 * A projection is there to keep its tables, unless it has something to wait for after each batch.
 */
static bool may_act_outside(const struct subscription *subscription)
{
    if (subscription->set)
        return subscription->compensate != NULL;
    return !subscription->given.tables || subscription->given.end_batch;
}

gesta_status subscription_enrol(gesta_store *store, const struct subscription *subscription,
                                const gesta_call *call, gesta_error *error)
{
    return db_subscribe(&store->db, &subscription->given, may_act_outside(subscription),
                        store_deadline_us(store, call), error);
}

void delivery_init(struct delivery *delivery, gesta_store *store,
                   const struct subscription *subscription)
{
    delivery->store = store;
    delivery->subscription = subscription;
    delivery->sets[0] = subscription->set;
    delivery->sets[1] = NULL;
    replayer_init(&delivery->replayer, store, subscription->set ? delivery->sets : NULL,
                  REPLAYER_CACHE_BYTES / subscription->given.parts);
}

void delivery_free(struct delivery *delivery)
{
    replayer_free(&delivery->replayer);
}

/* The domain's aggregate types, without its sagas. */
static const char *const *own_aggregates(gesta_arena *arena, const gesta_domain *domain)
{
    const char **names = gesta_arena_alloc(arena, (domain->aggregate_count + 2) * sizeof *names);
    if (!names)
        return NULL;

    names[0] = ""; /* which no type is named; it keeps an empty list from standing for all */
    for (size_t i = 0, count = 0; i < domain->aggregate_count; i++)
        if (!domain->aggregates[i]->is_saga)
            names[count++] = domain->aggregates[i]->state->name;
    return names;
}

static struct log_page page_request(const struct delivery *delivery, gesta_cursor after,
                                    gesta_arena *arena)
{
    const gesta_domain *domain = delivery->store->binding.domain;
    const struct subscription *subscription = delivery->subscription;
    const gesta_subscription *given = &subscription->given;
    struct log_page page = {.after = after,
                            .part = (int32_t)delivery->part,
                            .parts = delivery->is_rebuild ? 1 : (int32_t)given->parts,
                            .past_horizon = delivery->reads_past_horizon,
                            .aggregates = subscription->aggregates};

    if (!page.aggregates && !given->raw)
        page.aggregates = own_aggregates(arena, domain);
    page.aggregates = erasure_add_stream(arena, domain, subscription, page.aggregates);

    /* A state is made of all events, even those that the listener does not want. */
    if (!given->needs_state)
        page.events = subscription_stored_names(arena, domain, subscription);
    return page;
}

gesta_status delivery_read(struct delivery *delivery, gesta_cursor after, int64_t deadline_us,
                           struct job **job, gesta_error *error)
{
    *job = job_new(&log_operation);
    if (*job)
        *page_of(*job) = page_request(delivery, after, &(*job)->arena);
    return store_run(delivery->store, NULL, job, deadline_us, error);
}

gesta_unit *delivery_begin(struct delivery *delivery, const gesta_call *call)
{
    gesta_unit *unit = delivery_unit(delivery);
    repository_init(&delivery->repository, delivery->store, call, (gesta_value){0});
    delivery->repository.goes_alone = true;
    delivery->handled = 0;
    delivery->record_count = 0;
    if (!unit->error.status)
        preconditions_check(unit);
    return unit;
}

void delivery_end(struct delivery *delivery, bool committed)
{
    if (delivery_unit(delivery)->error.reason == &deferred_constraint)
        delivery->defers = true;
    replayer_end(&delivery->replayer, committed);
    repository_free(&delivery->repository);
}

static void call_listener(struct delivery *delivery, const gesta_event *event)
{
    const gesta_subscription *given = &delivery->subscription->given;
    gesta_unit *unit = delivery_unit(delivery);
    if (erasure_is_event(event->record->type))
        erasure_deliver(unit, delivery->subscription, *event);
    else
        unit_accept(unit, given->listener(unit, event), given->name);
}

static void handle_with_state(struct delivery *delivery, gesta_event *event, bool wanted)
{
    struct replay_result result;
    gesta_status status = replayer_advance(&delivery->replayer, event->record, &result);
    event->body = result.replay.last;
    event->state = result.replay.now.state;

    if (status)
        unit_take_failure(delivery_unit(delivery), &result.error);
    else if (delivery->subscription->set)
        eventual_move((struct eventual_batch){delivery->subscription, delivery_unit(delivery),
                                              &delivery->replayer},
                      &result, event, !delivery->handled);
    else if (wanted)
        call_listener(delivery, event);
    replay_result_free(&result);
}

static void handle(struct delivery *delivery, const gesta_record *record)
{
    const gesta_subscription *given = &delivery->subscription->given;
    gesta_unit *unit = delivery_unit(delivery);
    const gesta_domain *domain = unit->binding->domain;
    const struct aggregate_type *type =
        given->raw ? NULL : domain_aggregate_named(domain, record->aggregate_type);
    gesta_event event = {.aggregate_id = record->aggregate_id,
                         .version = record->version,
                         .aggregate = type ? type->state : NULL,
                         .id = record->id,
                         .record = record};
    bool wanted = erasure_is_event(record->type)
                      ? erasure_is_wanted(domain, delivery->subscription, record)
                      : subscription_wants_record(domain, delivery->subscription, record);

    if (given->needs_state && type) {
        handle_with_state(delivery, &event, wanted);
        return;
    }
    if (!wanted)
        return;
    if (type && replay_decode(unit->binding, &unit->arena, type, record, &event.body, &unit->error))
        return;
    call_listener(delivery, &event);
}

static bool has_room(const gesta_unit *unit)
{
    const struct changeset *changes = &unit->changes;
    return changes->aggregate_count + changes->lookup_count < BATCH_ITEMS &&
           changes->statement_count + changes->event_count < BATCH_WRITES &&
           changes->bytes < BATCH_BYTES && turn_work(unit) < BATCH_KEYS;
}

/* domain/unit/turn.h says why no event may follow an erasure. */
static bool may_take_another(struct delivery *delivery)
{
    const gesta_unit *unit = delivery_unit(delivery);
    bool must_commit_alone = delivery->defers && unit->changes.statement_count;
    return has_room(unit) && !unit->privacy.erasure_count && !must_commit_alone;
}

/* The place of the record that staged a statement, or NO_ITEM. */
static size_t event_of_statement(const struct delivery *delivery, size_t statement)
{
    for (size_t i = 0; i < delivery->handled; i++)
        if (statement < delivery->staged[i])
            return i;
    return NO_ITEM;
}

size_t delivery_rejected_event(const struct delivery *delivery)
{
    /* The checkpoint's statement has been put ahead of the events'. */
    size_t rejected = delivery->repository.rejected;
    if (rejected == NO_ITEM || rejected == 0)
        return NO_ITEM;
    return event_of_statement(delivery, rejected - 1);
}

static bool has_statements_of_several_events(const struct delivery *delivery)
{
    size_t first = event_of_statement(delivery, 0);
    return first != NO_ITEM && delivery->staged[first] < delivery->staged[delivery->handled - 1];
}

static enum staged_effects effects_of(const gesta_unit *unit)
{
    if (unit->send_count)
        return STAGED_COMMANDS;
    if (unit->changes.event_count || unit->privacy.erasure_count)
        return STAGED_EVENTS;
    return STAGED_ONLY_SQL;
}

/* Has the store look at what the batch's statements did, once they have run. */
static void stage_checks(struct delivery *delivery)
{
    const gesta_subscription *given = &delivery->subscription->given;
    gesta_unit *unit = delivery_unit(delivery);
    if (given->tables && changeset_writes(&unit->changes))
        db_stage_effects_note(unit, (struct part_id){given, delivery->part}, effects_of(unit));

    /* An eventual set calls its compensator only for the first event of a batch. */
    if (!delivery->subscription->set && has_statements_of_several_events(delivery))
        db_stage_deferred_check(unit, &deferred_constraint);
}

/* Fetches the aggregates as they were before the batch. */
static gesta_status fetch_states(struct delivery *delivery)
{
    for (size_t i = 0; delivery->subscription->given.needs_state && i < delivery->record_count;
         i++) {
        const gesta_record *record = &delivery->records[i];
        replayer_want(&delivery->replayer, record->aggregate_type, record->aggregate_id,
                      record->version - 1);
    }
    return replayer_fetch(&delivery->replayer, &delivery_unit(delivery)->error);
}

static gesta_status handle_next(struct delivery *delivery)
{
    gesta_unit *unit = delivery_unit(delivery);
    const gesta_record *record = &delivery->records[delivery->handled];
    changeset_follow(&unit->changes, record);
    handle(delivery, record);
    changeset_follow(&unit->changes, NULL);

    if (unit->unmet)
        unit_take_failure(unit, unit->unmet);
    if (!unit->error.status)
        delivery->staged[delivery->handled++] = unit->changes.statement_count;
    return unit->error.status;
}

size_t delivery_run(struct delivery *delivery, const gesta_record *records, size_t count)
{
    assert(count <= PAGE_EVENTS && !delivery->handled);
    const gesta_subscription *given = &delivery->subscription->given;
    gesta_unit *unit = delivery_unit(delivery);
    delivery->records = records;
    delivery->record_count = count;
    if (unit->error.status || !count || fetch_states(delivery))
        return NO_ITEM;

    int64_t until_us = time_monotonic_us() + BATCH_US;
    do {
        if (delivery->handled && turn_next(unit))
            return NO_ITEM;
        if (handle_next(delivery))
            return delivery->handled;
    } while (delivery->handled < count && may_take_another(delivery) &&
             time_monotonic_us() < until_us);

    if (given->end_batch)
        unit_accept(unit, given->end_batch(unit), given->name);
    if (!turn_finish(unit) && !delivery->is_rebuild)
        stage_checks(delivery);
    return NO_ITEM;
}
