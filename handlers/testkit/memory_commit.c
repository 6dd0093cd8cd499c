#include "handlers/testkit/memory_commit.h"

#include "domain/base/error.h"
#include "domain/model/state_check.h"
#include "handlers/testkit/memory_erasure.h"

static bool is_released(const struct changeset *changes, gesta_id hash)
{
    for (size_t i = 0; i < changes->key_count; i++)
        if (changes->keys[i].change == KEY_RELEASE && gesta_id_equal(changes->keys[i].hash, hash))
            return true;
    return false;
}

static void refuse_taken_keys(const struct memory_store *store, gesta_unit *unit)
{
    const struct changeset *changes = &unit->changes;
    for (size_t i = 0; i < changes->key_count; i++) {
        const struct change_key *key = &changes->keys[i];
        if (key->change == KEY_CLAIM && memory_sets_owner(&store->sets, key->hash) &&
            !is_released(changes, key->hash))
            unit_taken(unit, key);
    }
}

static void keep_events(struct memory_store *store, const gesta_unit *unit)
{
    const struct changeset *changes = &unit->changes;
    for (size_t i = 0; i < changes->subject_count; i++)
        memory_log_keep_key(&store->log, changes->subjects[i]);

    for (size_t i = 0; i < changes->event_count; i++) {
        const struct change_event *event = &changes->events[i];
        const struct entry *entry = unit->entries[event->aggregate];
        memory_log_append(&store->log, entry->type,
                          (gesta_record){.id = event->id,
                                         .aggregate_id = entry->id,
                                         .time = store->now,
                                         .type = event->type,
                                         .json = event->json.text,
                                         .metadata = event->metadata.text});
    }
}

static void keep_keys(struct memory_store *store, const gesta_unit *unit)
{
    for (size_t i = 0; i < unit->changes.key_count; i++) {
        const struct change_key *key = &unit->changes.keys[i];
        const struct entry *entry = unit->entries[key->aggregate];
        const struct memory_stream *holder = memory_log_stream(&store->log, entry->type, entry->id);
        const struct aggregate_type *type = NULL;
        const struct set *set = binding_set(&store->binding, key->code, &type);

        if (key_is_added(key))
            memory_sets_add(&store->sets, holder,
                            (struct held_key){key->hash, (size_t)(set - type->sets)});
        else
            memory_sets_drop(&store->sets, holder, key->hash);
    }
}

static const char *keep_text(struct memory_store *store, const char *text)
{
    return text ? arena_text(&store->arena, text, strlen(text)) : NULL;
}

static void keep_send(struct memory_store *store, struct send send)
{
    for (size_t i = 0; send.name && i < store->send_count; i++) {
        const char *name = store->sends[i].send.name;
        if (name && strcmp(name, send.name) == 0)
            store->sends[i] = (struct memory_send){0};
    }
    if (!send.type)
        return;

    send.name = keep_text(store, send.name);
    send.command.text = keep_text(store, send.command.text);
    send.metadata.text = keep_text(store, send.metadata.text);
    gesta_time from = send.at.unix_us ? send.at : store->now;
    gesta_time due_at = {from.unix_us + 1000 * send.after_ms};
    if (ARENA_PUSH(&store->arena, store->sends, store->send_count))
        store->sends[store->send_count - 1] =
            (struct memory_send){.send = send, .due_at = due_at, .try_at = due_at};
}

/* The answer is the request's hash, then any reply's type, a newline and its JSON. */
static void keep_token(struct memory_store *store, const struct change_token *token)
{
    gesta_arena *arena = &store->arena;
    const char *reply =
        token->reply_type ? arena_print(arena, "%s\n%s", token->reply_type, token->reply.text) : "";
    size_t reply_size = reply ? strlen(reply) : 0;
    char *answer = arena_take(arena, sizeof token->request + reply_size + 1);
    struct memory_token *kept = ARENA_NEW(arena, struct memory_token);
    union hashmap_value *slot =
        hashmap_put(&store->tokens, arena, hashmap_key_for(token->hash, NULL));
    if (!reply || !answer || !kept || !slot)
        return;

    memcpy(mempcpy(answer, &token->request, sizeof token->request), reply, reply_size + 1);
    *kept = (struct memory_token){{answer, sizeof token->request + reply_size},
                                  {store->now.unix_us + 1000000 * token->keep_s}};
    slot->pointer = kept;
}

/* Faults the store unless the state that the unit was left with is the one that a replay gives. */
static void compare_with_replay(struct memory_store *store, const struct entry *entry)
{
    struct memory_stream *stream = memory_log_stream(&store->log, entry->type, entry->id);
    if (stream && memory_log_catch_up(&store->log, stream, &store->fault))
        return;

    bool was_deleted = entry->base && entry->base->ended; /* and so was read as blank */
    const void *replayed =
        stream && !was_deleted ? stream->replay.aggregate->state : entry->type->blank;
    state_check_replay(entry->type, entry->id, entry->draft.state, replayed, &store->fault);
}

gesta_status memory_store_commit(struct memory_store *store, gesta_unit *unit)
{
    if (!unit->error.status)
        refuse_taken_keys(store, unit);
    if (unit->error.status)
        return unit->error.status;

    keep_events(store, unit);
    if (memory_store_check(store))
        return GESTA_OK;
    keep_keys(store, unit);

    /* An erasure changes how the stored events read, so the states may rightly differ. */
    for (size_t i = 0;
         i < unit->entry_count && !unit->privacy.erasure_count && !store->fault.status; i++)
        compare_with_replay(store, unit->entries[i]);

    const struct changeset *changes = &unit->changes;
    for (size_t i = 0; i < changes->statement_count; i++) {
        const struct change_statement *statement = &changes->statements[i];
        if (statement->kind == STATEMENT_SEND)
            keep_send(store, *statement->send);
        else if (statement->kind == STATEMENT_ERASURE)
            memory_erasure_commit(&store->log, statement->erasure, store->now);
    }
    if (changes->token.keep_s)
        keep_token(store, &changes->token);

    store->new_ids += unit->new_ids;
    return GESTA_OK;
}

/* A crash below this frame is in code that trusts the blank answer of a read that has failed: see
 * docs/testing.md. It is never inlined, so that a backtrace tells as much. */
__attribute__((noinline)) static void run_with_a_failing_read(struct memory_store *store,
                                                              struct memory_work work, size_t read,
                                                              gesta_unit *unit)
{
    memory_store_open_unit(store, unit, work.metadata);
    store->failing_read = read;
    work.run(unit, work.context);

    bool has_struck = store->reads >= read;
    if (has_struck && !unit->error.status)
        error_set(&store->fault, GESTA_MISUSE, "\"%s\" succeeded although its read %zu had failed",
                  work.name, read);
}

gesta_status memory_store_run(struct memory_store *store, struct memory_work work, gesta_unit *unit)
{
    for (size_t read = 1;; read++) {
        run_with_a_failing_read(store, work, read, unit);
        if (store->reads < read) /* it has no such read, so this run was an ordinary one */
            return memory_store_commit(store, unit);
        if (store->fault.status)
            return unit->error.status;
        unit_free(unit);
    }
}
