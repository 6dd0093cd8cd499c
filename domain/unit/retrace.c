#include "domain/unit/retrace.h"

#include "domain/base/error.h"
#include "domain/model/replay.h"
#include "domain/unit/keys.h"
#include "domain/unit/subject.h"

static gesta_status recall(void *context, const struct aggregate_type *type, gesta_id id,
                           enum wish wish, struct aggregate **aggregate, gesta_error *error)
{
    (void)type;
    (void)id;
    (void)wish;
    (void)error;
    *aggregate = aggregate_retain(context);
    return GESTA_OK;
}

/* The keys as the store will have them after the erasure. Their data is NULL when out of memory. */
static gesta_bytes destroy_keys(gesta_arena *arena, gesta_bytes keys, struct subject_ids erased)
{
    struct wrapped_key *copy = arena_copy(arena, keys.data, keys.size);
    for (size_t i = 0; copy && i < keys.size / sizeof *copy; i++)
        if (subject_ids_have(erased, copy[i].subject))
            copy[i] = (struct wrapped_key){.subject = copy[i].subject};
    return (gesta_bytes){copy, copy ? keys.size : 0};
}

static void retrace_event(gesta_unit *unit, struct entry *entry, const gesta_record *record,
                          gesta_value *event)
{
    subject_note_stored(unit, entry, record->keys);
    entry->has_erased |= erasure_is_among(record->keys);
    if (replay_decode(unit->binding, &unit->arena, entry->type, record, event, &unit->error))
        return;
    if (event->type != &gesta_forgotten_type) {
        entry_emit(unit, entry, *event);
        return;
    }

    /* The events before were read without the erased texts, so there are no keys left to free. */
    entry->version++;
    if (erasure_is_format_1(record))
        key_set_drop_all(unit, entry);
}

gesta_status retrace_in(gesta_unit *unit, const struct retrace *retrace,
                        struct aggregate **aggregate, const gesta_record *records, size_t count,
                        gesta_value *event)
{
    static const struct unit_host host = {.aggregate = recall};
    unit_init(unit, retrace->binding, &host, *aggregate, (gesta_time){0}, NULL);
    unit->is_replay = true;
    unit->derived = retrace->sets;
    gesta_get(unit, retrace->type->state, retrace->id);

    for (size_t i = 0; i < count && !unit->error.status; i++) {
        gesta_record record = records[i];
        if (retrace->erased.count)
            record.keys = destroy_keys(&unit->arena, record.keys, retrace->erased);
        if (!unit_accept(unit, GESTA_OK, ""))
            retrace_event(unit, unit->entries[0], &record, event);
    }
    if (unit_finish(unit))
        return unit->error.status;

    aggregate_release(*aggregate);
    *aggregate = aggregate_retain(unit->entries[0]->after);
    return GESTA_OK;
}

gesta_status retrace_inline(struct retrace retrace, struct aggregate **aggregate,
                            const gesta_record *records, size_t count, gesta_error *error)
{
    if (!count)
        return GESTA_OK;

    const struct aggregate_type *type = retrace.type;
    gesta_arena arena = {0};
    const gesta_type **sets = gesta_arena_alloc(&arena, (type->set_count + 1) * sizeof(void *));
    if (!sets)
        return error_no_memory(error);
    for (size_t i = 0, kept = 0; i < type->set_count; i++)
        if (!type->sets[i].is_eventual)
            sets[kept++] = type->sets[i].key;
    retrace.sets = sets;

    gesta_unit unit;
    gesta_value last;
    gesta_status status = retrace_in(&unit, &retrace, aggregate, records, count, &last);
    if (status)
        error_copy(error, &unit.error);
    unit_free(&unit);
    arena_free(&arena);
    return status;
}
