#include "domain/unit/changeset.h"

#include "domain/base/error.h"
#include "domain/base/id.h"
#include "domain/model/origin.h"

#include <string.h>

gesta_status changeset_set_metadata(struct changeset *changes, gesta_arena *arena,
                                    const char *metadata, gesta_error *error)
{
    if (!metadata)
        return GESTA_OK;

    struct json_text json = {metadata, strnlen(metadata, STORED_METADATA_BYTES + 1)};
    bool fits_stored = json.size <= STORED_METADATA_BYTES;
    gesta_status status = fits_stored ? json_check(json, true, error) : GESTA_OK;

    /* The members that the library adds do not count, but only valid JSON has members. */
    size_t own_bytes = json.size;
    if (json.size > GESTA_MAX_METADATA_BYTES && fits_stored && !status)
        own_bytes = trace_own_bytes(json);
    if (own_bytes > GESTA_MAX_METADATA_BYTES)
        return error_set(error, GESTA_INVALID, "the metadata is over the limit of %d bytes",
                         GESTA_MAX_METADATA_BYTES);
    if (status)
        return error_wrap(error, status, "the metadata");

    changes->metadata = (struct json_text){arena_text(arena, metadata, json.size), json.size};
    return changes->metadata.text ? GESTA_OK : error_no_memory(error);
}

void changeset_follow(struct changeset *changes, const gesta_record *record)
{
    changes->metadata = (struct json_text){0};
    changes->follows_history = record && imported_is_handled(record);
    changes->cause =
        record ? (struct cause){record->id, record->id, record->metadata} : (struct cause){0};
}

gesta_status changeset_next_metadata(struct changeset *changes, gesta_arena *arena,
                                     struct json_text *metadata, gesta_error *error)
{
    if (!changes->metadata.text && !gesta_id_is_nil(changes->cause.id)) {
        changes->metadata = trace_follow(arena, changes->cause, false);
        if (!changes->metadata.text)
            return error_no_memory(error);
    }
    *metadata = changes->metadata;
    return GESTA_OK;
}

static struct json_text keep_text(gesta_arena *arena, const char *text)
{
    size_t size = text ? strlen(text) : 0;
    return (struct json_text){text ? arena_text(arena, text, size) : NULL, size};
}

struct change_event changeset_imported_event(gesta_arena *arena, const gesta_record *record)
{
    return (struct change_event){.id = record->id,
                                 .type = keep_text(arena, record->type).text,
                                 .json = keep_text(arena, record->json),
                                 .metadata = keep_text(arena, record->metadata),
                                 .time = record->time,
                                 .origin = keep_text(arena, record->origin).text,
                                 .is_imported = true};
}

static gesta_status count_against_limits(struct changeset *changes,
                                         const struct change_event *event, gesta_error *error)
{
    if (changes->event_count >= GESTA_MAX_FLUSH_EVENTS)
        return error_set(error, GESTA_INVALID, "a flush holds at most %d events; split the work",
                         GESTA_MAX_FLUSH_EVENTS);
    changes->bytes += event->json.size + event->metadata.size;
    if (changes->bytes > GESTA_MAX_FLUSH_BYTES)
        return error_set(error, GESTA_INVALID,
                         "a flush holds at most %d bytes of events; split the work",
                         GESTA_MAX_FLUSH_BYTES);
    return GESTA_OK;
}

gesta_status changeset_add_event(struct changeset *changes, gesta_arena *arena,
                                 struct change_event event, gesta_error *error)
{
    gesta_status status = GESTA_OK;
    if (!event.is_imported && !event.is_erasure)
        status = changeset_next_metadata(changes, arena, &event.metadata, error);
    if (!status && !event.is_erasure)
        status = count_against_limits(changes, &event, error);
    if (status)
        return status;

    if (!changes->event_count)
        changes->first_event_id = gesta_id_new();
    if (!event.is_imported)
        event.id = id_after(changes->first_event_id, (uint32_t)changes->event_count);
    struct change_event *slot = ARENA_PUSH(arena, changes->events, changes->event_count);
    if (!slot)
        return error_no_memory(error);
    *slot = event;
    changes->aggregates[event.aggregate].new_head = event.id;
    return GESTA_OK;
}
