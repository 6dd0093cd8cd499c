#include "handlers/testkit/memory_past.h"

#include "domain/base/error.h"
#include "domain/model/upcast.h"
#include "domain/type/type.h"
#include "domain/unit/subject.h"
#include "handlers/testkit/memory_commit.h"

static gesta_status check_event(const struct memory_store *store, const struct aggregate_type *type,
                                gesta_id id, gesta_value event, gesta_error *error)
{
    const char *aggregate = type->state->name;
    if (event.type && type_check(event.type, error))
        return error->status;

    const struct former *former = NULL;
    if (!event.type || !upcast_stored_type(type, event.type->name, &former))
        return error_set(
            error, GESTA_MISUSE,
            "\"%s\" is not an event of aggregate \"%s\"; list it in gesta_aggregate(), "
            "or wire it as an old one",
            event.type ? event.type->name : "NULL", aggregate);

    const struct memory_stream *stream = memory_log_stream(&store->log, type, id);
    if (stream && stream->replay.aggregate && stream->replay.aggregate->ended)
        return error_set(error, GESTA_NOT_FOUND, "%s %s has been deleted", aggregate,
                         gesta_id_format(id).text);
    return GESTA_OK;
}

/* The unit is only there to encrypt the event, and to make the keys that this needs. */
static gesta_status add_event(struct memory_store *store, gesta_unit *unit,
                              const struct aggregate_type *type, gesta_id id, gesta_value event)
{
    if (check_event(store, type, id, event, &unit->error))
        return unit->error.status;
    struct json_text json = subject_encode(unit, &unit->arena, event, JSON_EVENT, id);
    if (unit_finish(unit) || memory_store_commit(store, unit))
        return unit->error.status;

    struct memory_stream *stream = memory_log_append(&store->log, type,
                                                     (gesta_record){.id = gesta_id_new(),
                                                                    .aggregate_id = id,
                                                                    .time = store->now,
                                                                    .type = event.type->name,
                                                                    .json = json.text});
    return stream ? memory_log_catch_up(&store->log, stream, &unit->error)
                  : error_no_memory(&unit->error);
}

static gesta_status add_erasure(struct memory_store *store, gesta_unit *unit, gesta_id subject)
{
    gesta_forget(unit, subject);
    unit_finish(unit);
    return memory_store_commit(store, unit);
}

void memory_past_add(struct memory_store *store, const gesta_type *aggregate, gesta_id id,
                     gesta_value event)
{
    gesta_unit unit;
    memory_store_open_unit(store, &unit, NULL);

    const struct aggregate_type *type = NULL;
    gesta_status status = GESTA_OK;
    if (event.type == &gesta_forgotten_type)
        status = add_erasure(store, &unit, id);
    else if (domain_identify(store->binding.domain, aggregate, id, &type, &unit.error))
        status = unit.error.status;
    else
        status = add_event(store, &unit, type, id, event);

    if (status)
        error_copy(&store->fault, &unit.error);
    unit_free(&unit);
}

static void give_key(struct memory_store *store, const struct memory_stream *stream,
                     struct held_key key)
{
    const struct set *set = &stream->type->sets[key.set];
    const struct memory_key *owner = set->reason ? memory_sets_owner(&store->sets, key.hash) : NULL;
    if (owner && owner->holder != stream)
        error_set(&store->fault, GESTA_MISUSE,
                  "the given events leave %s and %s with one key of \"%s\"",
                  gesta_id_format(owner->holder->id).text, gesta_id_format(stream->id).text,
                  set->key->name);
    else if (key_fault_of(key.hash) == KEY_UNFIT)
        error_set(&store->fault, GESTA_MISUSE,
                  "the given events leave %s with a value that cannot be a key of \"%s\", such as "
                  "a text that is blank or too long",
                  gesta_id_format(stream->id).text, set->key->name);
    memory_sets_add(&store->sets, stream, key);
}

static void give_keys(struct memory_store *store, const struct memory_stream *stream)
{
    struct memory_replay replay = {0};
    if (!memory_log_replay(&store->log, stream, (struct memory_view){.has_commit_sets = true},
                           stream->count, &replay, &store->fault))
        for (size_t i = 0; i < replay.aggregate->key_count; i++)
            give_key(store, stream, replay.aggregate->keys[i]);
    aggregate_release(replay.aggregate);
}

void memory_past_end(struct memory_store *store)
{
    /* A given erasure has run in a unit. What that staged is of the past too. */
    arena_free(&store->sets.arena);
    store->sets = (struct memory_sets){0};
    store->sends = NULL;
    store->send_count = store->new_ids = 0;

    for (size_t i = 0; i < store->log.stream_count && !memory_store_check(store); i++) {
        const struct memory_stream *stream = store->log.streams[i];
        if (stream->type && stream->type->set_count)
            give_keys(store, stream);
    }
}
