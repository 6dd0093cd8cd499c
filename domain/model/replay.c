#include "domain/model/replay.h"

#include "domain/base/error.h"
#include "domain/json/json.h"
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
    struct replay next = {.now = {.type = type,
                                  .id = id,
                                  .state = state,
                                  .subjects = subjects.subjects,
                                  .subject_count = subjects.count},
                          .arena = arena,
                          .subjects = subjects,
                          .compact_at_bytes = COMPACT_BYTES + 4 * arena.size};
    if (base) {
        next.now.version = base->version;
        next.now.head = base->head;
        next.now.ended = base->ended;
        next.now.forgotten = base->forgotten;
        next.now.has_erased = base->has_erased;
        next.now.replay_cost = base->replay_cost;
    }
    replay_free(replay);
    *replay = next;
    return GESTA_OK;
}

/* Drops the events that the state no longer points into. */
static gesta_status compact(struct replay *replay, gesta_error *error)
{
    const struct aggregate *now = &replay->now;
    size_t size = 0;
    gesta_status status = state_measure(now->type, now->state, &size, error);
    return status ? status : replay_start(replay, now->type, now->id, now, error);
}

static gesta_status decode(const struct binding *binding, gesta_arena *arena,
                           const struct aggregate_type *type, const gesta_record *record,
                           gesta_value *event, gesta_error *error)
{
    const struct former *former = NULL;
    const gesta_type *stored = upcast_stored_type(type, record->type, &former);
    struct json_text json = {record->json, strlen(record->json)};
    void *data = NULL;
    gesta_status status =
        stored ? json_decode(arena, stored, json, JSON_EVENT, &data, error)
               : error_set(error, GESTA_INVALID,
                           "this program does not know the type; upgrade it, or list the type in "
                           "gesta_aggregate()");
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

gesta_status replay_event(const struct binding *binding, struct replay *replay,
                          const gesta_record *record, gesta_error *error)
{
    struct aggregate *now = &replay->now;
    gesta_value event;
    gesta_status status = replay_decode(binding, &replay->arena, now->type, record, &event, error);
    if (status)
        return status;
    if (now->type->is_personal)
        note_subjects(binding, replay, record->keys);
    if (event.type == &gesta_forgotten_type) {
        now->forgotten |= gesta_id_equal(GESTA_AS(event, gesta_forgotten)->subject, now->id);
    } else {
        now->type->apply((void *)now->state, event, &replay->arena);
        now->ended |= now->type->can_end && aggregate_type_event(now->type, event.type)->final;
    }
    if (replay->arena.failed)
        return error_no_memory(error);
    now->version = record->version;
    now->head = record->id;
    now->replay_cost += event_replay_cost(strlen(record->json));
    return replay->arena.size > replay->compact_at_bytes ? compact(replay, error) : GESTA_OK;
}

void replay_free(struct replay *replay)
{
    arena_free(&replay->arena);
}
