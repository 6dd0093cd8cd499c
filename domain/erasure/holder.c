#include "domain/erasure/holder.h"

#include "domain/base/error.h"
#include "domain/model/apply.h"

bool holders_next(gesta_bytes *holders, struct holder *holder)
{
    if (holders->size <= sizeof holder->id)
        return false;

    /* Each is an id, a type's name and a NUL. */
    const char *next = holders->data;
    const char *end = memchr(next + sizeof holder->id, 0, holders->size - sizeof holder->id);
    if (!end)
        return false;

    memcpy(&holder->id, next, sizeof holder->id);
    holder->type = next + sizeof holder->id;
    *holders = (gesta_bytes){end + 1, holders->size - (size_t)(end + 1 - next)};
    return true;
}

gesta_status holder_stage_event(gesta_unit *unit, struct entry *entry, gesta_id subject,
                                struct change_event event)
{
    event.aggregate = entry->place;
    event.version = entry->draft.version + 1;
    event.is_erasure = true;
    if (unit->outgoing.failed)
        return error_no_memory(&unit->error);
    if (changeset_add_event(&unit->changes, &unit->outgoing, event, &unit->error))
        return unit->error.status;

    entry->just_forgotten = entry->draft.has_erased = true;
    gesta_id id = unit->changes.aggregates[entry->place].new_head;
    gesta_event applied =
        aggregate_next_event(&entry->draft, GESTA_VALUE(gesta_forgotten, subject), id);
    return aggregate_apply(&entry->draft, &applied, event.json.size, &unit->arena, &entry->keys,
                           &unit->error);
}

gesta_status holder_stage_erasure(gesta_unit *unit, struct entry *entry,
                                  const struct erasure *erasure)
{
    gesta_id subject = erasure->subject;
    const char *json =
        arena_print(&unit->outgoing, "{\"subject\":\"%s\"}", gesta_id_format(subject).text);
    struct change_event event = {
        .type = gesta_id_equal(entry->id, subject) ? ERASURE_FORGOTTEN : ERASURE_REDACTED,
        .json = {json, json ? strlen(json) : 0},
        .metadata = erasure->metadata,
        .subjects = {arena_copy(&unit->outgoing, &subject, sizeof subject), 1}};
    return holder_stage_event(unit, entry, subject, event);
}
