#include "lib/ops/commit_send.h"

#include "domain/base/error.h"
#include "lib/ops/commit_sql.h"
#include "lib/ops/read.h"
#include "lib/ops/resolve.h"
#include "lib/ops/verdict.h"
#include "lib/pg/version.h"

/* The parameters of sql/functions/commit/commit_batch.sql. Each name is the first column of a list.
 */
enum {
    LIBRARY,
    STORE,
    ATTEMPT,
    COMMANDS,
    WAIT,
    PERMITS,
    STATEMENT_MS,
    KNOWN_CODES,
    WHOLE_TYPES,
    METADATA,
    LOCKS,
    FOLLOWS = LOCKS + 3,
    AGGREGATES = FOLLOWS + 3,
    LOOKUPS = AGGREGATES + 5,
    KEYS = LOOKUPS + 7,
    UNDOINGS = KEYS + 5,
    TOKENS = UNDOINGS + 2,
    SUBJECTS = TOKENS + 6,
    EVENTS = SUBJECTS + 3,
    PARAMETERS = EVENTS + 10
};

/* See sql/functions/commit/admit_batch.sql. */
enum {
    FREE_LOCKS = 32,
    LOCKS_PER_PERMIT = 128
};

/* A statement that takes longer is tried again on a spare connection. */
enum {
    BRIEF_STATEMENT_MS = 250
};

/* While a commit waits for whole types it keeps their other writers out, so it leaves them a turn.
 */
enum {
    TYPES_PAUSE_US = 300000
};

/* Whether a job builds on a leader: for this aggregate, or with NO_ITEM for anything. */
static bool builds(const struct sent *sent, size_t aggregate)
{
    for (size_t i = 0; i < sent->follow_count; i++)
        if (sent->follows[i].kind == FOLLOW_BUILD &&
            (aggregate == NO_ITEM || sent->follows[i].aggregate == aggregate))
            return true;
    return false;
}

static void put_conditions(struct parameter *p, int32_t command, const struct job *job,
                           const struct sent *sent)
{
    const struct changeset *changes = &commit_of(job)->changes;
    /* One snapshot is enough for a job that only reads what has been committed. */
    bool needs_locks = commit_of(job)->needs_locks || commit_writes(job) || builds(sent, NO_ITEM);
    for (size_t i = 0; needs_locks && i < commit_of(job)->locks.count; i++) {
        if (i && lock_set_is_by_type(&commit_of(job)->locks) &&
            commit_of(job)->locks.items[i].is_of_type)
            continue; /* but for one, since a command without locks counts as only reading */
        wire_int4(&p[LOCKS], command);
        wire_int8(&p[LOCKS + 1], commit_of(job)->locks.items[i].key);
        wire_bool(&p[LOCKS + 2], commit_of(job)->locks.items[i].shared);
    }
    for (size_t i = 0; i < sent->follow_count; i++) {
        wire_int4(&p[FOLLOWS], command);
        wire_int4(&p[FOLLOWS + 1], (int32_t)sent->follows[i].leader);
        wire_int4(&p[FOLLOWS + 2], (int32_t)sent->follows[i].kind);
    }
    for (size_t i = 0; i < changes->aggregate_count; i++) {
        const struct change_aggregate *aggregate = &changes->aggregates[i];
        wire_int4(&p[AGGREGATES], command);
        wire_text(&p[AGGREGATES + 1], aggregate->type);
        wire_id(&p[AGGREGATES + 2], aggregate->id);
        if (builds(sent, i))
            wire_no_int8(&p[AGGREGATES + 3]);
        else
            wire_int8(&p[AGGREGATES + 3], aggregate->version);
        wire_id(&p[AGGREGATES + 4], aggregate->head);
    }
    for (size_t i = 0; i < changes->lookup_count; i++) {
        wire_int4(&p[LOOKUPS], command);
        wire_bytes(&p[LOOKUPS + 1], changes->lookups[i].answer);
        put_lookup(&p[LOOKUPS + 2], &changes->lookups[i]);
    }
}

/* What the batch has done to keys so far, if it drops any. */
struct key_history {
    bool needed;
    gesta_arena *arena;
    struct hashmap released; /* hashes */
    struct hashmap added;    /* by hash and aggregate: the item in its list */
};

static void note(struct key_history *history, struct hashmap *table, struct hashmap_key key,
                 size_t number)
{
    union hashmap_value *value = history->needed ? hashmap_put(table, history->arena, key) : NULL;
    if (value)
        value->number = number;
}

static void put_key(struct parameter *p, int32_t command, const struct change_key *key,
                    gesta_id holder, struct key_history *history)
{
    bool checked = key->change == KEY_CLAIM &&
                   !hashmap_find(&history->released, hashmap_key_for(key->hash, history));
    wire_int4(&p[KEYS + 1], (int32_t)key->change);
    wire_int4(&p[KEYS + 2], key->code);
    wire_id(&p[KEYS + 3], key->hash);
    wire_id(&p[KEYS + 4], checked ? key->hash : (gesta_id){0});
    /* Half of a keyed hash tells it from the others of a batch, as it does for its lock. */
    struct hashmap_key row = hashmap_key_for(holder, NULL);
    memcpy(&row.words[2], key->hash.bytes, sizeof row.words[2]);
    if (key->change == KEY_CLAIM || key->change == KEY_ENTER) {
        note(history, &history->added, row, p[KEYS].count);
        return;
    }
    const union hashmap_value *added = hashmap_find(&history->added, row);
    if (added) {
        wire_int4(&p[UNDOINGS], command);
        wire_int4(&p[UNDOINGS + 1], (int32_t)added->number);
    }
}

static bool drops_keys(const struct batch *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        const struct changeset *changes = &commit_of(batch->jobs[i])->changes;
        for (size_t k = 0; k < changes->key_count; k++)
            if (changes->keys[k].change == KEY_RELEASE || changes->keys[k].change == KEY_LEAVE)
                return true;
    }
    return false;
}

static void put_token(struct parameter *p, int32_t command, const struct change_token *token)
{
    wire_int4(&p[TOKENS], command);
    wire_id(&p[TOKENS + 1], token->hash);
    wire_id(&p[TOKENS + 2], token->request);
    wire_int8(&p[TOKENS + 3], token->keep_s);
    wire_text(&p[TOKENS + 4], token->reply_type);
    wire_json(&p[TOKENS + 5], token->reply.text, token->reply.size);
}

static void put_writes(struct parameter *p, int32_t command, const struct changeset *changes,
                       const struct sent *sent, struct key_history *history)
{
    int32_t first_aggregate = (int32_t)sent->aggregates_before + 1;
    if (changes->token.keep_s)
        put_token(p, command, &changes->token);
    for (size_t i = 0; i < changes->subject_count; i++) {
        const struct wrapped_key *key = &changes->subjects[i];
        wire_int4(&p[SUBJECTS], command);
        wire_id(&p[SUBJECTS + 1], key->subject);
        wire_bytes(&p[SUBJECTS + 2], (gesta_bytes){key->box, sizeof key->box});
    }
    for (size_t i = 0; i < changes->key_count; i++)
        if (changes->keys[i].change == KEY_RELEASE)
            note(history, &history->released, hashmap_key_for(changes->keys[i].hash, history), 1);
    for (size_t i = 0; i < changes->key_count; i++) {
        const struct change_key *key = &changes->keys[i];
        wire_int4(&p[KEYS], first_aggregate + (int32_t)key->aggregate);
        put_key(p, command, key, changes->aggregates[key->aggregate].id, history);
    }
    for (size_t i = 0; i < changes->event_count; i++) {
        const struct change_event *event = &changes->events[i];
        wire_int4(&p[EVENTS], first_aggregate + (int32_t)event->aggregate);
        wire_id(&p[EVENTS + 1], event->id);
        wire_int8(&p[EVENTS + 2], event->version);
        wire_text(&p[EVENTS + 3], event->type);
        wire_json(&p[EVENTS + 4], event->json.text, event->json.size);
        size_t origin_size = event->origin ? strlen(event->origin) : 0;
        wire_int4(&p[EVENTS + 5], (int32_t)(event->json.size + event->metadata.size + origin_size));
        if (event->metadata.text && (!i || event->metadata.text != event[-1].metadata.text))
            wire_json(&p[METADATA], event->metadata.text, event->metadata.size);
        wire_int4(&p[EVENTS + 6], event->metadata.text ? (int32_t)p[METADATA].count : 0);
        wire_text(&p[EVENTS + 7], event->subjects);
        wire_text(&p[EVENTS + 8], event->is_imported ? gesta_time_format(event->time).text : NULL);
        wire_json(&p[EVENTS + 9], event->origin, origin_size);
    }
}

static void put_type_once(struct parameter *p, gesta_arena *arena, struct hashmap *seen,
                          const char *type)
{
    union hashmap_value *times =
        hashmap_put(seen, arena, hashmap_key_for(gesta_id_from_name((gesta_id){0}, type), NULL));
    if (times && !times->number++)
        wire_text(&p[WHOLE_TYPES], type);
}

static void put_whole_types(struct parameter *p, gesta_arena *arena,
                            const struct changeset *changes)
{
    struct hashmap seen = {0};
    for (size_t i = 0; i < changes->aggregate_count; i++)
        if (!gesta_id_is_nil(changes->aggregates[i].new_head))
            put_type_once(p, arena, &seen, changes->aggregates[i].type);
    for (size_t i = 0; i < changes->erased_count; i++)
        if (strcmp(changes->erased[i].type, SUBJECT_LOCK_TYPE) != 0)
            put_type_once(p, arena, &seen, changes->erased[i].type);
}

static void put_batch(struct wire *wire, struct batch *batch, gesta_id attempt, struct sent *sent)
{
    struct parameter *p = wire_start(wire, PARAMETERS, KNOWN_CODES);
    wire_int4(&p[LIBRARY], LIBRARY_VERSION);
    wire_id(&p[STORE], batch->plan->store);
    wire_id(&p[ATTEMPT], attempt);
    wire_int4(&p[COMMANDS], (int32_t)batch->count);
    wire_bool(&p[WAIT], batch->blocks);
    if (!commit_of(batch->jobs[0])->raw)
        wire_int4(&p[KNOWN_CODES], 0); /* no row's code: an empty list would be NULL, for raw */
    for (size_t i = 0; !commit_of(batch->jobs[0])->raw && i < batch->plan->known_count; i++)
        wire_int4(&p[KNOWN_CODES], batch->plan->known_codes[i]);

    struct key_history history = {.needed = drops_keys(batch), .arena = &batch->arena};
    size_t follow = 0;
    for (size_t i = 0; i < batch->count; i++) {
        sent[i] = (struct sent){.aggregates_before = p[AGGREGATES].count,
                                .lookups_before = p[LOOKUPS].count,
                                .keys_before = p[KEYS].count,
                                .finding = FOUND_NOTHING};
        for (; follow < commit_batch_of(batch)->follow_count &&
               commit_batch_of(batch)->follows[follow].follower == i + 1;
             follow++)
            if (!sent[i].follow_count++)
                sent[i].follows = &commit_batch_of(batch)->follows[follow];
        put_conditions(p, (int32_t)i + 1, batch->jobs[i], &sent[i]);
        put_writes(p, (int32_t)i + 1, &commit_of(batch->jobs[i])->changes, &sent[i], &history);
    }

    size_t locks = commit_batch_of(batch)->uses.count;
    if (lock_set_is_by_type(&commit_of(batch->jobs[0])->locks)) {
        put_whole_types(p, &batch->arena, &commit_of(batch->jobs[0])->changes);
        locks = p[LOCKS].count;
    }
    wire_int4(&p[PERMITS],
              (int32_t)((locks + LOCKS_PER_PERMIT - 1 - FREE_LOCKS) / LOCKS_PER_PERMIT));
}

/* The server gives a slow statement up before the engine gives up on the server. */
static int32_t statement_ms_of(const struct batch *batch)
{
    bool is_slow = commit_of(batch->jobs[0])->is_slow ||
                   lock_set_is_by_type(&commit_of(batch->jobs[0])->locks);
    int64_t ms = is_slow ? batch->timeouts.silence_us / 1100 : BRIEF_STATEMENT_MS;
    return ms < INT32_MAX ? (int32_t)ms : INT32_MAX;
}

void commit_send(struct batch *batch, struct connection *connection)
{
    if (batch->engine)
        histogram_add(&batch->plan->monitor->commit_sizes, 1, batch->count);

    gesta_error error;
    struct sent *sent = arena_take(&batch->arena, batch->count * sizeof *sent);
    gesta_id attempt = connection->is_callers ? (gesta_id){0} : gesta_id_new();
    if (sent)
        put_batch(&connection->wire, batch, attempt, sent);
    if (!sent || batch->arena.failed) {
        error_no_memory(&error);
        verdicts_fail(batch, &error);
        return;
    }
    bool has_sql = commit_of(batch->jobs[0])->prepare_sql; /* which also follows the verdict */
    for (size_t i = 0; i < batch->count; i++)
        has_sql |= commit_of(batch->jobs[i])->changes.statement_count > 0;
    if (has_sql && !connection->is_callers)
        wire_int4(&connection->wire.parameters[STATEMENT_MS], statement_ms_of(batch));

    struct round_trip round_trip = {.frame = has_sql || connection->is_callers ? FRAME_BEGIN
                                                                               : FRAME_WHOLE,
                                    .timeouts = batch->timeouts,
                                    .function = "commit_batch",
                                    .is_scalar = true};
    gesta_status status = pipeline_run(connection, &round_trip, &error);
    if (status == GESTA_UNAVAILABLE && round_trip.frame == FRAME_WHOLE) {
        resolve_batch(batch, connection, attempt, &error);
    } else if (status) {
        verdicts_fail(batch, &error);
        if (lock_set_is_by_type(&commit_of(batch->jobs[0])->locks))
            batch->jobs[0]->not_before_us += TYPES_PAUSE_US;
    } else {
        gesta_bytes findings = column_bytes(round_trip.rows, 0, 0);
        verdicts_give(batch, findings, sent);
        commit_batch_of(batch)->has_listeners = verdicts_include(findings, FOUND_LISTENED);
        if (round_trip.frame == FRAME_BEGIN)
            commit_sql_finish(batch, connection, attempt,
                              verdicts_include(findings, FOUND_DEFERRED));
        PQclear(round_trip.rows);
    }
}
