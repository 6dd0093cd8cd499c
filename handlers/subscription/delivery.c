#include "handlers/subscription/delivery.h"

#include "domain/base/clock.h"
#include "domain/model/replay.h"
#include "domain/unit/erasure_delivery.h"
#include "domain/unit/turn.h"
#include "handlers/subscription/eventual.h"

/* A batch ends well short of the limits of a flush, and before a slow listener has much to lose. */
enum {
    HISTORY_BYTES = 32 << 20,
    AMPLE_ITEMS = GESTA_MAX_FLUSH_ITEMS / 4,
    AMPLE_WRITES = 5000,
    AMPLE_KEYS = 100000,
    AMPLE_BYTES = 4 << 20,
    AMPLE_US = 250000
};

static const gesta_reason deferred_constraint = {
    "DeferredConstraint", "a table has a deferred constraint, so events cannot share a commit"};

/* The store cannot see what a listener does outside the database, so it goes by what it is for.
 * A projection is there to keep its tables, unless it has something to wait for after each batch.
 */
static bool may_act_outside(const struct subscription *subscription)
{
    if (subscription->set)
        return subscription->compensate;
    return !subscription->given.tables || subscription->given.end_batch;
}

gesta_status subscription_enrol(gesta_store *store, const struct subscription *subscription,
                                const gesta_call *call, gesta_error *error)
{
    const gesta_subscription *given = &subscription->given;
    return store_call(store,
                      CALL("subscribe", given->name, NUMBER(given->parts),
                           NUMBER(given->skips_history), NUMBER(may_act_outside(subscription))),
                      store_deadline_us(store, call), NULL, error);
}

void delivery_init(struct delivery *delivery, gesta_store *store,
                   const struct subscription *subscription)
{
    delivery->store = store;
    delivery->subscription = subscription;
    delivery->sets[0] = subscription->set;
    delivery->sets[1] = NULL;
    replayer_init(&delivery->replayer, store, subscription->set ? delivery->sets : NULL,
                  HISTORY_BYTES / subscription->given.parts);
}

void delivery_free(struct delivery *delivery)
{
    replayer_free(&delivery->replayer);
}

static const char *const *own_aggregates(gesta_arena *arena, const gesta_domain *domain)
{
    const char **names = gesta_arena_alloc(arena, (domain->aggregate_count + 2) * sizeof *names);
    if (!names)
        return NULL;
    *names = ""; /* nobody's: an empty list would stand for all */
    for (size_t i = 0, count = 0; i < domain->aggregate_count; i++)
        if (!domain->aggregates[i]->is_saga)
            names[count++] = domain->aggregates[i]->state->name;
    return names;
}

gesta_status delivery_read(struct delivery *delivery, gesta_cursor after, uint32_t part,
                           uint32_t parts, int64_t deadline_us, struct job **page,
                           gesta_error *error)
{
    const struct subscription *subscription = delivery->subscription;
    struct job *job = *page = job_new(&log_operation);
    if (job) /* A state needs the events that the listener does not. */
        *page_of(job) = (struct log_page){
            .after = after,
            .part = (int32_t)part,
            .parts = (int32_t)parts,
            .past_horizon = delivery->reads_past_horizon,
            .aggregates = subscription->aggregates || subscription->given.raw
                              ? subscription->aggregates
                              : own_aggregates(&job->arena, delivery->store->binding.domain),
            .events = subscription->given.needs_state
                          ? NULL
                          : subscription_stored_names(&job->arena, delivery->store->binding.domain,
                                                      subscription)};
    if (job)
        page_of(job)->aggregates = erasure_add_stream(&job->arena, delivery->store->binding.domain,
                                                      subscription, page_of(job)->aggregates);
    return store_run(delivery->store, NULL, page, deadline_us, error);
}

gesta_unit *delivery_begin(struct delivery *delivery, const gesta_call *call)
{
    gesta_unit *unit = delivery_unit(delivery);
    repository_init(&delivery->repository, delivery->store, call, (gesta_value){0});
    delivery->repository.goes_alone = true;
    delivery->handled = delivery->record_count = 0;
    if (!unit->error.status)
        preconditions_check(unit);
    return unit;
}

void delivery_end(struct delivery *delivery, bool committed)
{
    delivery->defers |= delivery_unit(delivery)->error.reason == &deferred_constraint;
    replayer_end(&delivery->replayer, committed);
    repository_free(&delivery->repository);
}

static void tell(struct delivery *delivery, const gesta_event *event)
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
    gesta_unit past;
    gesta_status status = replayer_advance(&delivery->replayer, event->record, &past, &event->body);
    event->state = status ? NULL : past.entries[0]->state;
    if (status)
        unit_take_failure(delivery_unit(delivery), status, &past.error);
    else if (delivery->subscription->set)
        eventual_move(delivery, &past.changes, event, !delivery->handled);
    else if (wanted)
        tell(delivery, event);
    unit_free(&past);
}

static void handle(struct delivery *delivery, const gesta_record *record)
{
    const gesta_subscription *given = &delivery->subscription->given;
    gesta_unit *unit = delivery_unit(delivery);
    const struct aggregate_type *type =
        given->raw ? NULL : domain_aggregate_named(unit->binding->domain, record->aggregate_type);
    gesta_event event = {.aggregate_id = record->aggregate_id,
                         .version = record->version,
                         .aggregate = type ? type->state : NULL,
                         .id = record->id,
                         .record = record};
    const gesta_domain *domain = unit->binding->domain;
    bool wanted = erasure_is_event(record->type)
                      ? erasure_is_wanted(domain, delivery->subscription, record)
                      : subscription_wants_record(domain, delivery->subscription, record);
    if (given->needs_state && type)
        handle_with_state(delivery, &event, wanted);
    else if (wanted && (!type || !replay_decode(unit->binding, &unit->arena, type, record,
                                                &event.body, &unit->error)))
        tell(delivery, &event);
}

static bool has_room(const gesta_unit *unit)
{
    const struct changeset *changes = &unit->changes;
    return changes->aggregate_count + changes->lookup_count < AMPLE_ITEMS &&
           changes->statement_count + changes->event_count < AMPLE_WRITES &&
           changes->bytes < AMPLE_BYTES && turn_work(unit) < AMPLE_KEYS;
}

static bool may_go_on(struct delivery *delivery)
{
    const gesta_unit *unit = delivery_unit(delivery);
    return has_room(unit) && !unit->erasure_count &&
           !(delivery->defers && unit->changes.statement_count);
}

/* Whether more than one event has staged statements. */
static bool shares_statements(const struct delivery *delivery)
{
    size_t first = delivery_blame(delivery, 0);
    return first != NO_ITEM && delivery->staged[first] < delivery->staged[delivery->handled - 1];
}

/* Has the store look at what the batch's statements did, once they have run. */
static void stage_checks(struct delivery *delivery)
{
    const gesta_subscription *given = &delivery->subscription->given;
    gesta_unit *unit = delivery_unit(delivery);
    struct changeset *changes = &unit->changes;

    if (given->tables && changeset_writes(changes)) {
        bool emits = changes->event_count || unit->erasure_count;
        const char *staged = unit->send_count ? "commands" : emits ? "events" : NULL;
        statement_stage_call(unit,
                             CALL("note_effects", given->name, NUMBER(delivery->part),
                                  json_of_names(&unit->arena, given->tables), staged),
                             GESTA_ANY_ROWS);
    }

    /* An eventual set calls its compensator only for the first event of a batch. */
    if (!delivery->subscription->set && shares_statements(delivery) &&
        !statement_stage_call(unit, (struct call){.function = "may_batch"}, 1))
        changes->statements[changes->statement_count - 1].reason = &deferred_constraint;
}

size_t delivery_run(struct delivery *delivery, const gesta_record *records, size_t count)
{
    const gesta_subscription *given = &delivery->subscription->given;
    gesta_unit *unit = delivery_unit(delivery);
    delivery->records = records;
    delivery->record_count = count;

    for (size_t i = 0; given->needs_state && i < count; i++)
        replayer_want(&delivery->replayer, records[i].aggregate_type, records[i].aggregate_id,
                      records[i].version - 1);
    if (unit->error.status || !count || replayer_fetch(&delivery->replayer, &unit->error))
        return NO_ITEM;
    int64_t until_us = time_monotonic_us() + AMPLE_US;
    do {
        if (delivery->handled && turn_next(unit))
            return NO_ITEM;
        changeset_follow(&unit->changes, &records[delivery->handled]);
        handle(delivery, &records[delivery->handled]);
        changeset_follow(&unit->changes, NULL);
        if (unit->unmet)
            unit_take_failure(unit, GESTA_REFUSED, unit->unmet);
        if (unit->error.status)
            return delivery->handled;
        delivery->staged[delivery->handled++] = unit->changes.statement_count;
    } while (delivery->handled < count && may_go_on(delivery) && time_monotonic_us() < until_us);

    if (given->end_batch)
        unit_accept(unit, given->end_batch(unit), given->name);
    if (!turn_finish(unit) && !delivery->is_rebuild)
        stage_checks(delivery);
    return NO_ITEM;
}

size_t delivery_blame(const struct delivery *delivery, size_t statement)
{
    for (size_t i = 0; i < delivery->handled; i++)
        if (statement < delivery->staged[i])
            return i;
    return NO_ITEM;
}
