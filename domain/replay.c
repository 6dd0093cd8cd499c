#include "domain/replay.h"

#include "domain/error.h"
#include "domain/value.h"

#include <inttypes.h>

enum {
    COMPACT_BYTES = 64 * 1024
};

gesta_status replay_start(struct replay *replay, const struct aggregate *type, gesta_id id,
                          const struct image *base, gesta_error *error)
{
    gesta_arena arena = {0};
    void *state = value_copy(&arena, (gesta_value){type->state, base ? base->state : type->blank});
    if (!state) {
        arena_free(&arena);
        return error_no_memory(error);
    }
    struct replay next = {.now = {.type = type, .id = id, .state = state},
                          .arena = arena,
                          .compact_at_bytes = COMPACT_BYTES + 4 * arena.size};
    if (base) {
        next.now.version = base->version;
        next.now.head = base->head;
        next.now.replay_cost = base->replay_cost;
    }
    replay_free(replay);
    *replay = next;
    return GESTA_OK;
}

/* Drops the events that the state no longer points into. */
static gesta_status compact(struct replay *replay, gesta_error *error)
{
    const struct image *now = &replay->now;
    size_t size = 0;
    gesta_status status = state_measure(now->type, now->state, &size, error);
    return status ? status : replay_start(replay, now->type, now->id, now, error);
}

gesta_status replay_event(struct replay *replay, gesta_id id, const char *type,
                          struct json_text json, gesta_error *error)
{
    struct image *now = &replay->now;
    const struct event_rule *rule = aggregate_event_named(now->type, type);
    void *data = NULL;
    gesta_status status =
        rule ? json_decode(&replay->arena, rule->type, json, JSON_EVENT, &data, error)
             : error_set(error, GESTA_INVALID,
                         "this program does not know the type; upgrade it, or list the type in "
                         "gesta_aggregate()");
    if (status)
        return error_wrap(error, status == GESTA_INVALID ? GESTA_INCOMPATIBLE : status,
                          "event %" PRId64 " (\"%s\") of %s %s", now->version + 1, type,
                          now->type->state->name, gesta_id_format(now->id).text);
    now->type->apply((void *)now->state, (gesta_value){rule->type, data}, &replay->arena);
    if (replay->arena.failed)
        return error_no_memory(error);
    now->version++;
    now->head = id;
    now->replay_cost += image_cost(json.size);
    return replay->arena.size > replay->compact_at_bytes ? compact(replay, error) : GESTA_OK;
}

void replay_free(struct replay *replay)
{
    arena_free(&replay->arena);
}
