#include "handlers/repair/rewrite.h"

#include "domain/base/error.h"

#define NO_PRIVILEGE "42501"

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

gesta_status rewrite_seal(struct rewrite *rewrite, gesta_record *record, gesta_error *error)
{
    struct encrypter *encrypter = &rewrite->encrypter;
    const gesta_domain *domain = encrypter->binding->domain;
    gesta_status status = GESTA_PENDING;
    while (status == GESTA_PENDING) {
        if ((status = encrypter_fetch(encrypter, store_deadline_us(encrypter->store, NULL), error)))
            break;
        status =
            record->aggregate_type
                ? encrypter_seal(encrypter, domain_aggregate_named(domain, record->aggregate_type),
                                 record, error)
                : encrypter_seal_value(encrypter, domain_command_named(domain, record->type),
                                       record, error);
    }
    return status;
}

void rewrite_stage(struct rewrite *rewrite, const gesta_record *record)
{
    gesta_unit *unit = &rewrite->repository.unit;
    encrypter_stage(&rewrite->encrypter, unit, &rewrite->staged, record->keys);
    if (!record->aggregate_type) {
        statement_stage_call(
            unit, CALL("rewrite_command", gesta_id_format(record->id).text, record->json),
            GESTA_ANY_ROWS);
        return;
    }

    const char *subjects = personal_subjects(&unit->arena, record->json);
    statement_stage_call(unit,
                         CALL("rewrite_event", record->aggregate_type,
                              gesta_id_format(record->aggregate_id).text, NUMBER(record->version),
                              record->type, record->json, subjects),
                         GESTA_ANY_ROWS);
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

    statement_stage_call(unit,
                         CALL("note_rewrite", type->state->name,
                              gesta_id_format(record->aggregate_id).text, ID_OR_NULL(forgotten)),
                         GESTA_ANY_ROWS);
}

gesta_status rewrite_commit(struct rewrite *rewrite, gesta_error *error)
{
    gesta_unit *unit = &rewrite->repository.unit;
    if (!unit_finish(unit))
        repository_commit(&rewrite->repository);
    gesta_status status = error_copy(error, &unit->error);
    if (status && error_has_state(error, NO_PRIVILEGE))
        return error_wrap(error, status,
                          "run this as the store's owner, who alone may alter events");
    return status;
}
