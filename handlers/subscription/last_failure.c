#include "handlers/subscription/last_failure.h"

#include "domain/base/error.h"
#include "domain/unit/message.h"

#include <stdio.h>

/* How many of the batch's records could have gone into its failure. A statement quotes none that
 * came after the one that staged it, and a listener none that it has yet to see. */
static size_t records_involved(const struct delivery *delivery)
{
    size_t rejected = delivery->repository.rejected;
    size_t last = NO_ITEM;
    if (rejected != NO_ITEM && rejected > 0) /* the first statement is the checkpoint's */
        last = delivery_blame(delivery, rejected - 1);
    if (last == NO_ITEM)
        last = delivery->handled;
    return last < delivery->record_count ? last + 1 : delivery->record_count;
}

static void expose_record(struct setback *setback, const struct delivery *delivery,
                          const gesta_record *record)
{
    const struct binding *binding = &delivery->store->binding;
    exposure_add_keys(&setback->exposure, &setback->arena, binding, record->keys);

    const struct aggregate *type = domain_aggregate_named(binding->domain, record->aggregate_type);
    const struct past *past =
        table_get(&delivery->history.by_identity, table_key_for(record->aggregate_id, type));
    if (past)
        exposure_add_image(&setback->exposure, &setback->arena, past->image);
}

void setback_note(struct setback *setback, struct delivery *delivery)
{
    if (!delivery->record_count || !delivery->store->binding.domain->has_personal)
        return;

    const gesta_unit *unit = delivery_unit(delivery);
    setback_clear(setback);
    error_copy(&setback->error, &unit->error);
    exposure_add_unit(&setback->exposure, &setback->arena, unit);

    /* A raw listener gets its events as they are stored. */
    size_t count = delivery->subscription->given.raw ? 0 : records_involved(delivery);
    for (size_t i = 0; i < count; i++)
        expose_record(setback, delivery, &delivery->records[i]);
    message_suspect_tables(unit->binding->domain, &unit->error, &setback->exposure);
}

const char *setback_to_store(struct setback *setback, const char *message)
{
    if (!message || exposure_is_empty(&setback->exposure))
        return message;

    (void)snprintf(setback->error.message, sizeof setback->error.message, "%s", message);
    return message_to_store(&setback->arena, &setback->error, &setback->exposure);
}

void setback_clear(struct setback *setback)
{
    arena_free(&setback->arena);
    setback->arena = (gesta_arena){0};
    setback->exposure = (struct exposure){0};
}
