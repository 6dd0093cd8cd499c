#include "lib/ops/commit_arguments.h"

#include "lib/ops/read.h"
#include "lib/pg/id_array.h"
#include "lib/pg/version.h"

#include <string.h>

/* See sql/functions/commit/admit_batch.sql. */
enum {
    FREE_LOCKS = 32,
    LOCKS_PER_PERMIT = 128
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

static void put_locks(struct parameter *p, int32_t command, const struct lock_set *locks)
{
    bool is_by_type = lock_set_is_by_type(locks);
    for (size_t i = 0; i < locks->count; i++) {
        /* One always goes, since the server takes a command without locks to be only reading. */
        if (is_by_type && locks->items[i].is_of_type && i > 0)
            continue;
        wire_int4(&p[ARG_LOCK_COMMAND], command);
        wire_int8(&p[ARG_LOCK_KEY], locks->items[i].key);
        wire_bool(&p[ARG_LOCK_SHARED], locks->items[i].shared);
    }
}

static void put_conditions(struct parameter *p, int32_t command, const struct commit_job *commit,
                           const struct sent *sent)
{
    const struct changeset *changes = &commit->changes;

    /* One snapshot is enough for a job that only reads what has been committed. */
    if (commit->needs_locks || changeset_writes(changes) || builds(sent, NO_ITEM))
        put_locks(p, command, &commit->locks);

    for (size_t i = 0; i < sent->follow_count; i++) {
        wire_int4(&p[ARG_FOLLOW_COMMAND], command);
        wire_int4(&p[ARG_FOLLOW_LEADER], (int32_t)sent->follows[i].leader);
        wire_int4(&p[ARG_FOLLOW_KIND], (int32_t)sent->follows[i].kind);
    }
    for (size_t i = 0; i < changes->aggregate_count; i++) {
        const struct change_aggregate *aggregate = &changes->aggregates[i];
        wire_int4(&p[ARG_AGGREGATE_COMMAND], command);
        wire_text(&p[ARG_AGGREGATE_NAME], aggregate->type);
        wire_id(&p[ARG_AGGREGATE_KEY], aggregate->id);
        if (builds(sent, i))
            wire_no_int8(&p[ARG_AGGREGATE_VERSION]);
        else
            wire_int8(&p[ARG_AGGREGATE_VERSION], aggregate->version);
        wire_id(&p[ARG_AGGREGATE_HEAD], aggregate->head);
    }
    for (size_t i = 0; i < changes->lookup_count; i++) {
        wire_int4(&p[ARG_LOOKUP_COMMAND], command);
        wire_bytes(&p[ARG_LOOKUP_ANSWER], changes->lookups[i].answer);
        put_lookup(&p[ARG_LOOKUP_KIND], &changes->lookups[i]);
    }
}

/* What the batch has done to keys so far. It is `needed` only if the batch drops any. */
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
    wire_int4(&p[ARG_KEY_CHANGE], (int32_t)key->change);
    wire_int4(&p[ARG_KEY_CODE], key->code);
    wire_id(&p[ARG_KEY_HASH], key->hash);
    wire_id(&p[ARG_KEY_CHECKED], checked ? key->hash : (gesta_id){0});

    /* A row is its holder and its hash. Half of the hash is enough here, as it is for the lock. */
    struct hashmap_key row = hashmap_key_for(holder, NULL);
    memcpy(&row.words[2], key->hash.bytes, sizeof row.words[2]);
    if (key_is_added(key)) {
        note(history, &history->added, row, p[ARG_KEY_AGGREGATE].count);
        return;
    }
    const union hashmap_value *added = hashmap_find(&history->added, row);
    if (added) {
        wire_int4(&p[ARG_UNDO_COMMAND], command);
        wire_int4(&p[ARG_UNDO_KEY], (int32_t)added->number);
    }
}

static bool drops_keys(const struct batch *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        const struct changeset *changes = &commit_of(batch->jobs[i])->changes;
        for (size_t k = 0; k < changes->key_count; k++)
            if (!key_is_added(&changes->keys[k]))
                return true;
    }
    return false;
}

static void put_token(struct parameter *p, int32_t command, const struct change_token *token)
{
    wire_int4(&p[ARG_TOKEN_COMMAND], command);
    wire_id(&p[ARG_TOKEN_HASH], token->hash);
    wire_id(&p[ARG_TOKEN_REQUEST], token->request);
    wire_int8(&p[ARG_TOKEN_KEEP_S], token->keep_s);
    wire_text(&p[ARG_TOKEN_REPLY_TYPE], token->reply_type);
    wire_json(&p[ARG_TOKEN_REPLY], token->reply.text, token->reply.size);
}

static void put_subject(struct parameter *p, int32_t command, const struct wrapped_key *key)
{
    wire_int4(&p[ARG_SUBJECT_COMMAND], command);
    wire_id(&p[ARG_SUBJECT_ID], key->subject);
    wire_bytes(&p[ARG_SUBJECT_KEY], (gesta_bytes){key->box, sizeof key->box});
}

/* `first_aggregate` is the place of the changeset's first aggregate in the batch's list. */
static void put_keys(struct parameter *p, int32_t command, const struct changeset *changes,
                     int32_t first_aggregate, struct key_history *history)
{
    /* Releases first, since a key may move between two aggregates of one changeset. */
    for (size_t i = 0; i < changes->key_count; i++)
        if (changes->keys[i].change == KEY_RELEASE)
            note(history, &history->released, hashmap_key_for(changes->keys[i].hash, history), 1);

    for (size_t i = 0; i < changes->key_count; i++) {
        const struct change_key *key = &changes->keys[i];
        wire_int4(&p[ARG_KEY_AGGREGATE], first_aggregate + (int32_t)key->aggregate);
        put_key(p, command, key, changes->aggregates[key->aggregate].id, history);
    }
}

/* Events have different numbers of subjects, so each one's list is sent as the text of an array. */
static void put_subjects(struct parameter *to, struct subject_ids subjects)
{
    if (!subjects.count) {
        wire_text(to, NULL);
        return;
    }

    _Alignas(16) char memory[256];
    gesta_arena arena = arena_over(memory, sizeof memory);
    wire_text(to, id_array(&arena, subjects.ids, subjects.count));
    to->failed |= arena.failed;
    arena_free(&arena);
}

static void put_events(struct parameter *p, const struct changeset *changes,
                       int32_t first_aggregate)
{
    for (size_t i = 0; i < changes->event_count; i++) {
        const struct change_event *event = &changes->events[i];
        wire_int4(&p[ARG_EVENT_AGGREGATE], first_aggregate + (int32_t)event->aggregate);
        wire_id(&p[ARG_EVENT_ID], event->id);
        wire_int8(&p[ARG_EVENT_VERSION], event->version);
        wire_text(&p[ARG_EVENT_TYPE], event->type);
        wire_json(&p[ARG_EVENT_DATA], event->json.text, event->json.size);
        size_t origin_size = event->origin ? strlen(event->origin) : 0;
        wire_int4(&p[ARG_EVENT_SIZE],
                  (int32_t)(event->json.size + event->metadata.size + origin_size));

        /* Neighbours with the same metadata refer to one copy of it. */
        bool is_repeat = i > 0 && event->metadata.text == event[-1].metadata.text;
        if (event->metadata.text && !is_repeat)
            wire_json(&p[ARG_METADATA_TEXT], event->metadata.text, event->metadata.size);
        wire_int4(&p[ARG_EVENT_METADATA],
                  event->metadata.text ? (int32_t)p[ARG_METADATA_TEXT].count : 0);

        put_subjects(&p[ARG_EVENT_SUBJECTS], event->subjects);
        wire_text(&p[ARG_EVENT_TIME],
                  event->is_imported ? gesta_time_format(event->time).text : NULL);
        wire_json(&p[ARG_EVENT_ORIGIN], event->origin, origin_size);
    }
}

static void put_writes(struct parameter *p, int32_t command, const struct changeset *changes,
                       const struct sent *sent, struct key_history *history)
{
    int32_t first_aggregate = (int32_t)sent->aggregates_before + 1;
    if (changes->token.keep_s)
        put_token(p, command, &changes->token);
    for (size_t i = 0; i < changes->subject_count; i++)
        put_subject(p, command, &changes->subjects[i]);
    put_keys(p, command, changes, first_aggregate, history);
    put_events(p, changes, first_aggregate);
}

static void put_type_once(struct parameter *p, gesta_arena *arena, struct hashmap *seen,
                          const char *type)
{
    union hashmap_value *times =
        hashmap_put(seen, arena, hashmap_key_for(gesta_id_from_name((gesta_id){0}, type), NULL));
    if (!times || times->number)
        return;
    times->number = 1;
    wire_text(&p[ARG_WHOLE_TYPES], type);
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

/* A raw writer sends NULL. So does an empty list, which is why 0, the code of nothing, leads. */
static void put_known_codes(struct parameter *p, const struct engine_plan *plan)
{
    wire_int4(&p[ARG_KNOWN_CODES], 0);
    for (size_t i = 0; i < plan->known_count; i++)
        wire_int4(&p[ARG_KNOWN_CODES], plan->known_codes[i]);
}

/* Gives a job its run of the batch's follows, which starts at `*next`. */
static void take_follows(const struct commit_batch *commits, size_t place, size_t *next,
                         struct sent *sent)
{
    size_t first = *next;
    while (*next < commits->follow_count && commits->follows[*next].follower == place)
        ++*next;
    sent->follow_count = *next - first;
    sent->follows = sent->follow_count ? &commits->follows[first] : NULL;
}

void commit_arguments_put(struct wire *wire, struct batch *batch, gesta_id attempt,
                          struct sent *sent)
{
    const struct commit_batch *commits = commit_batch_of(batch);
    const struct commit_job *first = commit_of(batch->jobs[0]);
    struct parameter *p = wire_start(wire, ARGUMENTS, ARG_KNOWN_CODES);
    wire_int4(&p[ARG_LIBRARY], LIBRARY_VERSION);
    wire_id(&p[ARG_STORE], batch->plan->store);
    wire_id(&p[ARG_ATTEMPT], attempt);
    wire_int4(&p[ARG_COMMANDS], (int32_t)batch->count);
    wire_bool(&p[ARG_WAIT], batch->blocks);
    if (!first->raw)
        put_known_codes(p, batch->plan);

    struct key_history history = {.needed = drops_keys(batch), .arena = &batch->arena};
    size_t next_follow = 0;
    for (size_t i = 0; i < batch->count; i++) {
        const struct commit_job *commit = commit_of(batch->jobs[i]);
        sent[i] = (struct sent){.aggregates_before = p[ARG_AGGREGATE_COMMAND].count,
                                .lookups_before = p[ARG_LOOKUP_COMMAND].count,
                                .keys_before = p[ARG_KEY_AGGREGATE].count,
                                .finding = FOUND_NOTHING};
        take_follows(commits, i + 1, &next_follow, &sent[i]);
        put_conditions(p, (int32_t)i + 1, commit, &sent[i]);
        put_writes(p, (int32_t)i + 1, &commit->changes, &sent[i], &history);
    }
    assert(next_follow == commits->follow_count);

    size_t locks = commits->uses.count;
    if (lock_set_is_by_type(&first->locks)) {
        put_whole_types(p, &batch->arena, &first->changes);
        locks = p[ARG_LOCK_COMMAND].count;
    }
    size_t permits = (locks + LOCKS_PER_PERMIT - 1 - FREE_LOCKS) / LOCKS_PER_PERMIT;
    wire_int4(&p[ARG_PERMITS], (int32_t)permits);
}
