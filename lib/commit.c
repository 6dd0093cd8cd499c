/* Sending changesets to commit_batch(). */
#include "lib/verdict.h"

#include "domain/error.h"
#include "domain/id.h"

/* The parameters of sql/functions/commit_batch.sql. Each name is the first column of a list. */
enum {
    STORE,
    ATTEMPT,
    COMMANDS,
    WAIT,
    PERMITS,
    KNOWN_CODES,
    LOCKS,
    FOLLOWS = LOCKS + 3,
    READS = FOLLOWS + 3,
    LOOKS = READS + 5,
    KEYS = LOOKS + 7,
    CHECKED_HASHES = KEYS + 4 * KEY_CHANGES,
    UNDOINGS,
    EVENTS = UNDOINGS + 3,
    PARAMETERS = EVENTS + 9
};

/* See sql/functions/lock_batch.sql. */
enum {
    FREE_LOCKS = 32,
    LOCKS_PER_PERMIT = 128
};

static void put_conditions(struct parameter *p, int32_t command, const struct job *job,
                           const struct sent *sent)
{
    const struct changeset *changes = &job->changes;
    /* One snapshot is enough for a job that only reads what has been committed. */
    bool needs_locks = job_writes(job) || built_on(sent, NO_ITEM);
    for (size_t i = 0; needs_locks && i < job->lock_count; i++) {
        wire_int4(&p[LOCKS], command);
        wire_int8(&p[LOCKS + 1], job->locks[i].key);
        wire_bool(&p[LOCKS + 2], job->locks[i].shared);
    }
    for (size_t i = 0; i < sent->follow_count; i++) {
        wire_int4(&p[FOLLOWS], command);
        wire_int4(&p[FOLLOWS + 1], (int32_t)sent->follows[i].leader);
        wire_int4(&p[FOLLOWS + 2], (int32_t)sent->follows[i].kind);
    }
    for (size_t i = 0; i < changes->aggregate_count; i++) {
        const struct change_aggregate *aggregate = &changes->aggregates[i];
        if (built_on(sent, i))
            continue;
        wire_int4(&p[READS], command);
        wire_text(&p[READS + 1], aggregate->type);
        wire_id(&p[READS + 2], aggregate->id);
        wire_int8(&p[READS + 3], aggregate->version);
        wire_id(&p[READS + 4], aggregate->head);
    }
    for (size_t i = 0; i < changes->look_count; i++) {
        wire_int4(&p[LOOKS], command);
        wire_bytes(&p[LOOKS + 1], changes->looks[i].answer);
        put_look(&p[LOOKS + 2], &changes->looks[i]);
    }
}

/* What the batch has done to keys so far, if it drops any. */
struct key_history {
    bool needed;
    gesta_arena *arena;
    struct table released; /* hashes */
    struct table added;    /* by hash and aggregate: the item in its list */
};

static void note(struct key_history *history, struct table *table, struct table_key key,
                 size_t number)
{
    union table_value *value = history->needed ? table_put(table, history->arena, key) : NULL;
    if (value)
        value->number = number;
}

static void put_key(struct parameter *p, int32_t command, const struct change_key *key,
                    gesta_id holder, struct key_history *history)
{
    struct parameter *list = &p[KEYS + 4 * key->change];
    wire_int4(&list[0], command);
    wire_id(&list[1], key->hash);
    wire_id(&list[2], holder);
    wire_int4(&list[3], key->code);
    if (key->change == KEY_CLAIM) {
        bool freed = table_find(&history->released, table_key_for(key->hash, history));
        wire_id(&p[CHECKED_HASHES], freed ? (gesta_id){0} : key->hash);
    }
    /* Half of a keyed hash tells it from the others of a batch, as it does for its lock. */
    struct table_key row = table_key_for(holder, NULL);
    memcpy(&row.words[2], key->hash.bytes, sizeof row.words[2]);
    if (key->change == KEY_CLAIM || key->change == KEY_ENTER) {
        note(history, &history->added, row, list->count);
        return;
    }
    const union table_value *added = table_find(&history->added, row);
    if (added) {
        wire_int4(&p[UNDOINGS], command);
        wire_bool(&p[UNDOINGS + 1], key->change == KEY_RELEASE);
        wire_int4(&p[UNDOINGS + 2], (int32_t)added->number);
    }
}

static bool drops_keys(const struct batch *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        const struct changeset *changes = &batch->jobs[i]->changes;
        for (size_t k = 0; k < changes->key_count; k++)
            if (changes->keys[k].change == KEY_RELEASE || changes->keys[k].change == KEY_LEAVE)
                return true;
    }
    return false;
}

static void put_writes(struct parameter *p, int32_t command, const struct changeset *changes,
                       struct key_history *history)
{
    for (size_t i = 0; i < changes->key_count; i++)
        if (changes->keys[i].change == KEY_RELEASE)
            note(history, &history->released, table_key_for(changes->keys[i].hash, history), 1);
    for (size_t i = 0; i < changes->key_count; i++)
        put_key(p, command, &changes->keys[i], changes->aggregates[changes->keys[i].aggregate].id,
                history);
    for (size_t i = 0; i < changes->event_count; i++) {
        const struct change_event *event = &changes->events[i];
        const struct change_aggregate *aggregate = &changes->aggregates[event->aggregate];
        wire_int4(&p[EVENTS], command);
        wire_id(&p[EVENTS + 1], event->id);
        wire_text(&p[EVENTS + 2], aggregate->type);
        wire_id(&p[EVENTS + 3], aggregate->id);
        wire_int8(&p[EVENTS + 4], event->version);
        wire_text(&p[EVENTS + 5], event->type);
        wire_json(&p[EVENTS + 6], event->json.text, event->json.size);
        wire_json(&p[EVENTS + 7], changes->metadata.text, changes->metadata.size);
        wire_int4(&p[EVENTS + 8], (int32_t)(event->json.size + changes->metadata.size));
    }
}

static void put_batch(struct wire *wire, struct batch *batch, gesta_id attempt, struct sent *sent)
{
    struct parameter *p = wire_start(wire, PARAMETERS, KNOWN_CODES);
    wire_id(&p[STORE], batch->plan->store);
    wire_id(&p[ATTEMPT], attempt);
    wire_int4(&p[COMMANDS], (int32_t)batch->count);
    wire_bool(&p[WAIT], batch->waits);
    wire_int4(&p[PERMITS], (int32_t)((batch->uses.count + LOCKS_PER_PERMIT - 1 - FREE_LOCKS) /
                                     LOCKS_PER_PERMIT));
    wire_int4(&p[KNOWN_CODES], 0); /* no row's code: an empty list would be NULL */
    for (size_t i = 0; !batch->jobs[0]->raw && i < batch->plan->known_count; i++)
        wire_int4(&p[KNOWN_CODES], batch->plan->known_codes[i]);

    struct key_history history = {.needed = drops_keys(batch), .arena = &batch->arena};
    size_t follow = 0;
    for (size_t i = 0; i < batch->count; i++) {
        sent[i] = (struct sent){.reads_before = p[READS].count,
                                .claims_before = p[KEYS + 4 * KEY_CLAIM].count,
                                .finding = FOUND_NOTHING};
        for (; follow < batch->follow_count && batch->follows[follow].follower == i + 1; follow++)
            if (!sent[i].follow_count++)
                sent[i].follows = &batch->follows[follow];
        put_conditions(p, (int32_t)i + 1, batch->jobs[i], &sent[i]);
        put_writes(p, (int32_t)i + 1, &batch->jobs[i]->changes, &history);
    }
}

void commit_batch(struct batch *batch, struct connection *connection)
{
    gesta_error error;
    struct sent *sent = arena_take(&batch->arena, batch->count * sizeof *sent);
    gesta_id attempt = gesta_id_new();
    if (sent)
        put_batch(&connection->wire, batch, attempt, sent);
    if (!sent || batch->arena.failed) {
        error_no_memory(&error);
        batch_fail(batch, &error);
        return;
    }
    PGresult *result = NULL;
    gesta_status status =
        connection_call(connection, STATEMENT_COMMIT, batch->patience, &result, &error);
    if (status == GESTA_UNAVAILABLE) {
        resolve_batch(batch, connection, attempt, &error);
    } else if (status) {
        batch_fail(batch, &error);
    } else {
        verdicts_give(batch, result, sent);
        PQclear(result);
    }
}
