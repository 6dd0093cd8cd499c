#include "domain/model/replay_keys.h"

#include "domain/base/error.h"

/* A record's keys as the store will have them after the erasure. */
static gesta_bytes destroy_keys(gesta_arena *arena, gesta_bytes keys, struct subject_ids erased)
{
    struct wrapped_key *copy = arena_copy(arena, keys.data, keys.size);
    for (size_t i = 0; copy && i < keys.size / sizeof *copy; i++)
        if (subject_ids_have(erased, copy[i].subject))
            copy[i] = (struct wrapped_key){.subject = copy[i].subject};
    return (gesta_bytes){copy, keys.size};
}

static gesta_status apply_records(struct replay_result *result, const struct replay_plan *plan,
                                  const gesta_record *records, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        gesta_record record = records[i];
        if (plan->erased.count)
            record.keys = destroy_keys(&result->arena, record.keys, plan->erased);
        if (result->arena.failed)
            return error_no_memory(&result->error);
        if (replay_event(plan->binding, &result->replay, &record, &result->error))
            return result->error.status;
    }
    return GESTA_OK;
}

static gesta_status apply_with_keys(struct replay_result *result, const struct replay_plan *plan,
                                    const struct aggregate *base, const gesta_record *records,
                                    size_t count)
{
    /* The result's own arena, since the replay's is freed whenever it grows large. */
    struct key_set keys = {.binding = plan->binding,
                           .aggregate = &result->replay.now,
                           .base = base,
                           .arena = &result->arena,
                           .error = &result->error,
                           .only = plan->sets,
                           .is_history = true};
    result->replay.keys = &keys;
    gesta_status status = apply_records(result, plan, records, count);
    result->replay.keys = NULL;

    if (!status)
        status = key_set_settle(&keys);
    if (!status)
        status =
            key_set_list_changes(&keys, 0, &result->arena, &result->changes, &result->change_count);
    return status;
}

gesta_status replay_records(struct replay_result *result, const struct replay_plan *plan,
                            struct aggregate **aggregate, const gesta_record *records, size_t count)
{
    memset(result, 0, offsetof(struct replay_result, error));
    error_clear(&result->error);
    if (replay_start(&result->replay, plan->type, plan->id, *aggregate, &result->error))
        return result->error.status;

    gesta_status status = plan->is_keyless
                              ? apply_records(result, plan, records, count)
                              : apply_with_keys(result, plan, *aggregate, records, count);
    struct aggregate *next = NULL;
    if (status || aggregate_new(&result->replay.now, &next, &result->error))
        return result->error.status;

    /* The draft may have borrowed the keys of what is now released. */
    result->replay.now.keys = NULL;
    result->replay.now.key_count = 0;
    aggregate_release(*aggregate);
    *aggregate = next;
    return GESTA_OK;
}

void replay_result_free(struct replay_result *result)
{
    replay_free(&result->replay);
    arena_free(&result->arena);
}

gesta_status replay_with_keys(struct replay_plan plan, struct aggregate **aggregate,
                              const gesta_record *records, size_t count, gesta_error *error)
{
    if (!count)
        return GESTA_OK;

    struct replay_result result;
    gesta_status status = replay_records(&result, &plan, aggregate, records, count);
    if (status)
        error_copy(error, &result.error);
    replay_result_free(&result);
    return status;
}
