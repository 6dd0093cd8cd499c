#include "handlers/repair/rewrite.h"

#include "domain/base/error.h"
#include "lib/db/repair.h"

void rewrite_init(struct rewrite *rewrite, gesta_store *store, const struct binding *binding)
{
    rewrite->arena = (gesta_arena){0};
    rewrite->staged = (struct hashmap){0};
    rewrite->encrypter = (struct encrypter){store, binding, .arena = &rewrite->arena};
    repository_init(&rewrite->repository, store, NULL, (gesta_value){0});
    rewrite->repository.goes_alone = true;
}

void rewrite_free(struct rewrite *rewrite)
{
    repository_free(&rewrite->repository);
    arena_free(&rewrite->arena);
}

gesta_status rewrite_encrypt(struct rewrite *rewrite, gesta_record *record, gesta_error *error)
{
    struct encrypter *encrypter = &rewrite->encrypter;
    const gesta_domain *domain = encrypter->binding->domain;
    gesta_status status = GESTA_PENDING;
    while (status == GESTA_PENDING) {
        status = encrypter_fetch(encrypter, store_deadline_us(encrypter->store, NULL), error);
        if (status)
            break;
        status =
            record->aggregate_type
                ? encrypt_event(encrypter, domain_aggregate_named(domain, record->aggregate_type),
                                record, error)
                : encrypt_value(encrypter, domain_command_named(domain, record->type), record,
                                error);
    }
    return status;
}

void rewrite_stage(struct rewrite *rewrite, const gesta_record *record)
{
    gesta_unit *unit = &rewrite->repository.unit;
    encrypter_stage(&rewrite->encrypter, unit, &rewrite->staged, record->keys);
    if (record->aggregate_type)
        db_stage_rewrite_event(unit, record);
    else
        db_stage_rewrite_command(unit, record->id, record->json);
}

void rewrite_note_change(struct rewrite *rewrite, const gesta_record *record, gesta_id forgotten)
{
    gesta_unit *unit = &rewrite->repository.unit;
    struct changeset *changes = &unit->changes;
    const struct aggregate_type *type =
        domain_aggregate_named(rewrite->encrypter.binding->domain, record->aggregate_type);
    if (!gesta_id_is_nil(forgotten) &&
        ARENA_PUSH(&unit->outgoing, changes->erased, changes->erased_count))
        changes->erased[changes->erased_count - 1] =
            (struct change_aggregate){.type = type->state->name, .id = record->aggregate_id};

    db_stage_note_rewrite(unit, record, forgotten);
}

gesta_status rewrite_commit(struct rewrite *rewrite, gesta_error *error)
{
    gesta_unit *unit = &rewrite->repository.unit;
    if (!unit_finish(unit))
        repository_commit(&rewrite->repository);
    gesta_status status = error_copy(error, &unit->error);
    if (status && db_rewrite_was_denied(error))
        return error_wrap(error, status,
                          "run this as the store's owner, who alone may alter events");
    return status;
}
