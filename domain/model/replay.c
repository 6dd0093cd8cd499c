#include "domain/model/replay.h"

#include "domain/base/error.h"
#include "domain/json/json.h"
#include "domain/model/apply.h"
#include "domain/model/erasure.h"
#include "domain/model/personal.h"
#include "domain/model/upcast.h"
#include "domain/type/value.h"

#include <inttypes.h>

enum {
    COMPACT_BYTES = 64 * 1024
};

gesta_status replay_start(struct replay *replay, const struct aggregate_type *type, gesta_id id,
                          const struct aggregate *base, gesta_error *error)
{
    gesta_arena arena = {0};
    void *state = value_copy(&arena, (gesta_value){type->state, base ? base->state : type->blank});
    struct exposure subjects = {0};
    for (size_t i = 0; base && i < base->subject_count; i++)
        exposure_add(&subjects, &arena, &base->subjects[i]);
    if (arena.failed) {
        arena_free(&arena);
        return error_no_memory(error);
    }

    /* `base` may be the replay's own draft, so the replay is replaced last. */
    struct replay next = {
        .arena = arena, .subjects = subjects, .compact_at_bytes = COMPACT_BYTES + 4 * arena.size};
    aggregate_start_draft(&next.now, type, id, base, state);
    next.now.subjects = subjects.subjects;
    next.now.subject_count = subjects.count;
    replay_free(replay);
    *replay = next;
    return GESTA_OK;
}

/* Frees the events that have been applied, by moving the state to a new arena. */
static gesta_status compact(struct replay *replay, gesta_error *error)
{
    const struct aggregate *now = &replay->now;
    size_t size = 0;
    gesta_status status = state_measure(now->type, now->state, &size, error);
    if (status)
        return status;

    struct key_set *keys = replay->keys;
    status = replay_start(replay, now->type, now->id, now, error);
    replay->keys = keys;
    return status;
}

static gesta_status decode(const struct binding *binding, gesta_arena *arena,
                           const struct aggregate_type *type, const gesta_record *record,
                           gesta_value *event, gesta_error *error)
{
    const struct former *former = NULL;
    const gesta_type *stored = upcast_stored_type(type, record->type, &former);
    *event = (gesta_value){0};
    if (!stored)
        return error_set(error, GESTA_INVALID,
                         "this program does not know the type; upgrade it, or list the type in "
                         "gesta_aggregate()");

    struct json_text json = {record->json, strlen(record->json)};
    void *data = NULL;
    gesta_status status = json_decode(arena, stored, json, JSON_EVENT, &data, error);
    *event = (gesta_value){stored, data};
    if (!status && type->is_personal)
        status = personal_open_record(binding, record, arena, *event, error);
    return status ? status : upcast_run(arena, former, event, error);
}

/* An erasure can reach a type that only another program knows to be personal. */
gesta_status replay_decode(const struct binding *binding, gesta_arena *arena,
                           const struct aggregate_type *type, const gesta_record *record,
                           gesta_value *event, gesta_error *error)
{
    gesta_status status = erasure_is_event(record->type)
                              ? erasure_decode(arena, record, event, error)
                              : decode(binding, arena, type, record, event, error);
    if (!status)
        return GESTA_OK;
    if (error) {
        error->aggregate = type->state;
        error->id = record->aggregate_id;
    }
    return error_wrap(error, status == GESTA_INVALID ? GESTA_INCOMPATIBLE : status,
                      "event %" PRId64 " (\"%s\") of %s %s", record->version, record->type,
                      type->state->name, gesta_id_format(record->aggregate_id).text);
}

/* Unwraps only the keys that are new to the replay. */
static void note_subjects(const struct binding *binding, struct replay *replay, gesta_bytes keys)
{
    const struct wrapped_key *all = keys.data;
    for (size_t i = 0; i < keys.size / sizeof *all; i++)
        if (!exposure_find(&replay->subjects, all[i].subject))
            exposure_add_keys(&replay->subjects, &replay->arena, binding,
                              (gesta_bytes){&all[i], sizeof *all});

    replay->now.has_erased |= erasure_is_among(keys);
    replay->now.subjects = replay->subjects.subjects;
    replay->now.subject_count = replay->subjects.count;
}

/* An upcaster's event has never been encoded, so it may lack a required text, or spell its JSON in
 * its own way. Set handlers must get it as an emit would give it, or their keys would differ. */
static gesta_status normalise_upcast(struct replay *replay, const gesta_record *record,
                                     gesta_error *error)
{
    if (erasure_is_event(record->type) ||
        aggregate_type_event_named(replay->now.type, record->type))
        return GESTA_OK;

    gesta_value *event = &replay->last;
    struct json_text json;
    const void *data = NULL;
    gesta_status status =
        json_encode_event(&replay->arena, *event, &json, &replay->arena, &data, error);
    if (!status) {
        event->data = data;
        return GESTA_OK;
    }

    /* What an upcaster makes of an erased text must not stop the erasure. */
    if (status == GESTA_INVALID && erasure_is_among(record->keys))
        return error_clear(error);
    error_wrap(error, status, "event %" PRId64 " (\"%s\"), once upcast", record->version,
               record->type);
    return aggregate_blame(&replay->now, error);
}

gesta_status replay_event(const struct binding *binding, struct replay *replay,
                          const gesta_record *record, gesta_error *error)
{
    struct aggregate *now = &replay->now;
    gesta_status status = GESTA_OK;
    if (replay->arena.size > replay->compact_at_bytes)
        status = compact(replay, error);
    if (!status)
        status = replay_decode(binding, &replay->arena, now->type, record, &replay->last, error);
    if (!status && replay->keys)
        status = normalise_upcast(replay, record, error);
    if (status)
        return status;

    if (now->type->is_personal)
        note_subjects(binding, replay, record->keys);
    if (replay->arena.failed)
        return error_no_memory(error);

    gesta_event event = aggregate_next_event(now, replay->last, record->id);
    event.version = record->version;
    status =
        aggregate_apply(now, &event, strlen(record->json), &replay->arena, replay->keys, error);

    /* The earlier events were read without the erased texts, so a later format's erasure has no
     * keys left to free. */
    if (!status && replay->keys && erasure_is_format_1(record))
        status = key_set_drop_all(replay->keys);
    return status;
}

void replay_free(struct replay *replay)
{
    arena_free(&replay->arena);
}
