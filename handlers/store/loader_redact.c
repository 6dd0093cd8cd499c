/* Fetching aggregates for an erasure. One reading of the events gives both the aggregate as it is
 * and as it will be. */
#include "handlers/store/loader.h"

#include "domain/base/error.h"

static void keep_subjects(struct loader *loader, struct subject_ids erased)
{
    const gesta_id *ids = arena_copy(&loader->arena, erased.ids, erased.count * sizeof *ids);
    loader->erased = (struct subject_ids){ids, ids ? erased.count : 0};
}

/* A handler that runs again may forget others than it did before. */
static void turn_to(struct loader *loader, struct subject_ids erased)
{
    if (erased.count == loader->erased.count &&
        memcmp(erased.ids, loader->erased.ids, erased.count * sizeof *erased.ids) == 0)
        return;

    keep_subjects(loader, erased);
    for (size_t i = 0; i < loader->aggregate_count; i++)
        loader->aggregates[i]->is_redacted = false;
}

static void begin_redaction(struct loader *loader, struct loaded_aggregate *loaded)
{
    loaded_restart(loaded);
    loaded->is_redacted = true;
    loaded->failure = NULL;
    loader_reopen(loader, loaded);
}

gesta_status loader_redact(struct loader *loader, struct subject_ids erased,
                           struct redaction **wanted, size_t count, gesta_error *error)
{
    turn_to(loader, erased);
    gesta_status status = GESTA_OK;
    for (size_t i = 0; i < count; i++) {
        struct loaded_aggregate *loaded = loader_want(loader, wanted[i]->type, wanted[i]->id, NULL);
        if (!loaded || loader->arena.failed)
            return error_no_memory(error);
        if (!loaded->is_redacted)
            begin_redaction(loader, loaded);
        if (loaded->failure)
            return error_copy(error, loaded->failure);

        if (!loaded->round)
            status = GESTA_PENDING;
        wanted[i]->head = loaded->aggregate ? loaded->aggregate->head : (gesta_id){0};
        wanted[i]->aggregate = loaded->redacted;
    }
    return status;
}

void loader_resume_redactions(struct loader *loader, const struct loader *earlier)
{
    if (!earlier->erased.count)
        return;

    keep_subjects(loader, earlier->erased);
    for (size_t i = 0; i < earlier->aggregate_count; i++) {
        const struct loaded_aggregate *before = earlier->aggregates[i];
        bool is_complete = before->is_redacted && before->round && !before->failure;
        struct loaded_aggregate *loaded =
            is_complete ? loader_want(loader, before->type, before->id, before->aggregate) : NULL;
        if (loaded) {
            loaded->is_redacted = true;
            loaded->redacted = aggregate_retain(before->redacted);
        }
    }
}
