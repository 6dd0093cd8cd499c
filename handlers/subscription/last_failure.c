#include "handlers/subscription/last_failure.h"

#include "domain/base/error.h"
#include "domain/erasure/message.h"

#include <stdio.h>

/* How many of the batch's records could have gone into its failure. A statement quotes none that
 * came after the one that staged it, and a listener none that it has yet to see. */
static size_t records_involved(const struct delivery *delivery)
{
    size_t last = delivery_rejected_event(delivery);
    if (last == NO_ITEM)
        last = delivery->handled;
    return last < delivery->record_count ? last + 1 : delivery->record_count;
}

static void expose_record(struct last_failure *last_failure, const struct delivery *delivery,
                          const gesta_record *record)
{
    const struct binding *binding = &delivery->store->binding;
    exposure_add_keys(&last_failure->exposure, &last_failure->arena, binding, record->keys);

    const struct aggregate_type *type =
        domain_aggregate_named(binding->domain, record->aggregate_type);
    const struct replayed_aggregate *replayed =
        hashmap_get(&delivery->replayer.by_identity, hashmap_key_for(record->aggregate_id, type));
    if (replayed)
        exposure_add_aggregate(&last_failure->exposure, &last_failure->arena, replayed->aggregate);
}

void last_failure_note(struct last_failure *last_failure, struct delivery *delivery)
{
    if (!delivery->record_count || !delivery->store->binding.domain->has_personal)
        return;

    const gesta_unit *unit = delivery_unit(delivery);
    last_failure_clear(last_failure);
    error_copy(&last_failure->error, &unit->error);
    exposure_add_unit(&last_failure->exposure, &last_failure->arena, unit);

    /* A raw listener gets its events as they are stored. */
    size_t count = delivery->subscription->given.raw ? 0 : records_involved(delivery);
    for (size_t i = 0; i < count; i++)
        expose_record(last_failure, delivery, &delivery->records[i]);
    message_suspect_tables(unit->binding->domain, &unit->error, &last_failure->exposure);
}

const char *last_failure_to_store(struct last_failure *last_failure, const char *message)
{
    if (!message || exposure_is_empty(&last_failure->exposure))
        return message;

    (void)snprintf(last_failure->error.message, sizeof last_failure->error.message, "%s", message);
    return message_to_store(&last_failure->arena, &last_failure->error, &last_failure->exposure);
}

void last_failure_clear(struct last_failure *last_failure)
{
    arena_free(&last_failure->arena);
    last_failure->arena = (gesta_arena){0};
    last_failure->exposure = (struct exposure){0};
}
