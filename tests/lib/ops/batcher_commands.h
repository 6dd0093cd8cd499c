/* Random commands for the model's store, and running one of them on given states. */
#ifndef TESTS_LIB_OPS_BATCHER_COMMANDS_H
#define TESTS_LIB_OPS_BATCHER_COMMANDS_H

#include "tests/lib/ops/batcher_server.h"
#include "tests/support/random.h"

/* An aggregate after one of its events. The zeroed one has none. */
struct state {
    int64_t version, head;
    int64_t key, entry; /* that it holds, or 0 */
    uint64_t value;     /* a digest of all that its commands have read */
};

struct history {
    struct state states[4096]; /* by head, of every event that was ever made */
    int64_t last_event;
};

enum action {
    CREATE, /* refused if the aggregate exists; the others are refused if it does not */
    UPDATE,
    SWAP, /* of two aggregates' keys */
    QUERY,
    ACTIONS
};

struct command {
    enum action action;
    int64_t aggregate;
    int64_t other;      /* an aggregate that it also reads, or 0 */
    int64_t lookup;     /* a key that it looks up, or 0 */
    int64_t key, entry; /* that the aggregate is to hold, or 0 */
};

/* Gives 0 or a number from `first`, half of the time each. */
static inline int64_t perhaps(uint64_t *seed, int64_t first, size_t count)
{
    return random_below(seed, 2) ? first + (int64_t)random_below(seed, count) : 0;
}

static inline struct command random_command(uint64_t *seed)
{
    struct command command = {.action = (enum action)random_below(seed, ACTIONS)};
    command.aggregate = 1 + (int64_t)random_below(seed, AGGREGATES);
    command.key = perhaps(seed, 1, KEYS);
    command.entry = perhaps(seed, KEYS + 1, ENTRIES);
    if (command.action == CREATE) {
        command.key = command.key ? command.key : perhaps(seed, 1, KEYS);
        return command;
    }

    command.other = perhaps(seed, 1, AGGREGATES);
    if (command.other == command.aggregate)
        command.other = 0;
    if (random_below(seed, 2))
        command.lookup = perhaps(seed, 1, KEYS + ENTRIES);
    return command;
}

static inline uint64_t mix(uint64_t digest, uint64_t value)
{
    return (digest ^ value) * 0x100000001b3 + 1;
}

static inline void add_key(struct job *job, size_t place, enum key_change change, int64_t key)
{
    struct changeset *changes = &commit_of(job)->changes;
    if (key)
        *ARENA_PUSH(&job->arena, changes->keys, changes->key_count) =
            (struct change_key){.hash = id_of(key), .aggregate = place, .change = change};
}

static inline const struct state *load(struct job *job, const struct history *history,
                                       const int64_t *heads, int64_t aggregate)
{
    struct changeset *changes = &commit_of(job)->changes;
    const struct state *state = &history->states[heads[aggregate]];
    *ARENA_PUSH(&job->arena, changes->aggregates,
                changes->aggregate_count) = (struct change_aggregate){
        .type = "T", .id = id_of(aggregate), .version = state->version, .head = id_of(state->head)};
    return state;
}

/* Adds the event that takes the aggregate at this place to the keys and value of `after`. */
static inline void emit(struct job *job, struct history *history, size_t place,
                        const struct state *before, struct state after)
{
    after.version = before->version + 1;
    after.head = ++history->last_event;
    assert_true((size_t)after.head < COUNT(history->states));
    history->states[after.head] = after;

    struct changeset *changes = &commit_of(job)->changes;
    changes->aggregates[place].new_head = id_of(after.head);
    *ARENA_PUSH(&job->arena, changes->events, changes->event_count) = (struct change_event){
        .id = id_of(after.head), .aggregate = place, .version = after.version, .type = "E"};
    if (after.key != before->key) {
        add_key(job, place, KEY_RELEASE, before->key);
        add_key(job, place, KEY_CLAIM, after.key);
    }
    if (after.entry != before->entry) {
        add_key(job, place, KEY_LEAVE, before->entry);
        add_key(job, place, KEY_ENTER, after.entry);
    }
}

static inline int64_t look_up(struct job *job, const struct store *store, int64_t key)
{
    struct changeset *changes = &commit_of(job)->changes;
    gesta_id answer = id_of(store->holders[key]);
    *ARENA_PUSH(&job->arena, changes->lookups, changes->lookup_count) =
        (struct lookup){.kind = key > KEYS ? LOOKUP_MEMBERS : LOOKUP_OWNER,
                        .hash = id_of(key),
                        .answer = {arena_copy(&job->arena, &answer, sizeof answer), sizeof answer}};
    return store->holders[key];
}

/* Runs a command on the states with these heads, and on the store's keys. `*reply` is a digest of
 * all that it read, and never 0. */
static inline struct job *run_command(struct command command, struct history *history,
                                      const int64_t *heads, const struct store *store,
                                      uint64_t *reply)
{
    struct job *job = job_new(&commit_operation);
    assert_non_null(job);
    const struct state *own = load(job, history, heads, command.aggregate);
    const struct state *other = command.other ? load(job, history, heads, command.other) : NULL;
    uint64_t digest = mix(1, own->value);
    if (other)
        digest = mix(digest, other->value);
    if (command.lookup)
        digest = mix(digest, (uint64_t)look_up(job, store, command.lookup));

    /* A refusal to create must not depend on when it is made, or there would be no creates_only. */
    bool is_refused = (command.action == CREATE) == (own->version > 0);
    *reply = is_refused && command.action == CREATE ? 1 : digest | 2;
    if (is_refused || command.action == QUERY)
        return job;

    if (command.action == SWAP && other && other->version) {
        emit(job, history, 0, own, (struct state){.key = other->key, own->entry, digest});
        emit(job, history, 1, other, (struct state){.key = own->key, other->entry, digest + 1});
    } else {
        emit(job, history, 0, own, (struct state){.key = command.key, command.entry, digest});
    }
    commit_of(job)->creates_only = command.action == CREATE;
    return job;
}

/* The plain meaning of one changeset: its verdict if it is alone, and its effect if that is DONE.
 */
static inline enum verdict commit_alone(struct store *store, const struct changeset *changes)
{
    for (size_t i = 0; i < changes->aggregate_count; i++) {
        const struct change_aggregate *aggregate = &changes->aggregates[i];
        if (number_of(&aggregate->head) != store->head[number_of(&aggregate->id)])
            return VERDICT_STALE;
    }
    for (size_t i = 0; i < changes->lookup_count; i++) {
        const struct lookup *lookup = &changes->lookups[i];
        if (number_of(lookup->answer.data) != store->holders[number_of(&lookup->hash)])
            return VERDICT_STALE;
    }

    struct store after = *store;
    for (int adds = 0; adds <= 1; adds++) {
        for (size_t i = 0; i < changes->key_count; i++) {
            const struct change_key *key = &changes->keys[i];
            if (key_is_added(key) != adds)
                continue;
            if (key->change == KEY_CLAIM && after.holders[number_of(&key->hash)])
                return VERDICT_TAKEN;
            change_key(&after, key->change, number_of(&key->hash),
                       number_of(&changes->aggregates[key->aggregate].id));
        }
    }
    for (size_t i = 0; i < changes->event_count; i++) {
        const struct change_event *event = &changes->events[i];
        append_event(&after, number_of(&changes->aggregates[event->aggregate].id), event->version,
                     number_of(&event->id));
    }
    *store = after;
    return VERDICT_DONE;
}

#endif
