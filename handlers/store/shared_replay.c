#include "handlers/store/shared_replay.h"

#include "domain/base/clock.h"

#include <assert.h>
#include <stdlib.h>

enum {
    TURN_US = 200000,
    /* Abandoned replays are kept up to these limits; the latest always is. */
    MAX_ABANDONED = 256,
    MAX_ABANDONED_BYTES = 64 << 20
};

struct shared_replay {
    struct shared_replays *table;
    struct hashmap_key key;
    size_t users;
    struct shared_replay *next_abandoned;

    struct progress parked; /* empty while it is taken */
    int64_t version;        /* that it has reached */
    bool is_taken;
    const void *fetcher; /* the user who has the turn, or NULL */
    int64_t turn_ends_us;

    bool is_finished; /* and then no longer in the table */
    struct aggregate *result;
};

void progress_free(struct progress *progress)
{
    aggregate_release(progress->aggregate);
    replay_free(&progress->replay);
    progress->aggregate = NULL;
    progress->is_replaying = false;
}

static void remove_from_table(struct shared_replay *shared)
{
    hashmap_remove(&shared->table->unfinished, shared->key);
    shared->table->count--;
}

static void discard(struct shared_replay *shared)
{
    assert(!shared->users && !shared->is_taken);
    if (!shared->is_finished)
        remove_from_table(shared);
    progress_free(&shared->parked);
    aggregate_release(shared->result);
    free(shared);
}

static void discard_from(struct shared_replay **link)
{
    while (*link) {
        struct shared_replay *shared = *link;
        *link = shared->next_abandoned;
        discard(shared);
    }
}

void shared_replays_init(struct shared_replays *table)
{
    *table = (struct shared_replays){.mutex = PTHREAD_MUTEX_INITIALIZER};
}

void shared_replays_free(struct shared_replays *table)
{
    discard_from(&table->abandoned);
    assert(!table->count);
    arena_free(&table->arena);
    pthread_mutex_destroy(&table->mutex);
}

static struct shared_replay *add(struct shared_replays *table, struct hashmap_key key)
{
    struct shared_replay *shared = calloc(1, sizeof *shared);
    union hashmap_value *place =
        shared ? hashmap_put(&table->unfinished, &table->arena, key) : NULL;
    if (!place) {
        free(shared);
        return NULL;
    }
    shared->table = table;
    shared->key = key;
    place->pointer = shared;
    table->count++;
    return shared;
}

static void abandon(struct shared_replay *shared)
{
    shared->next_abandoned = shared->table->abandoned;
    shared->table->abandoned = shared;

    struct shared_replay **link = &shared->next_abandoned;
    size_t bytes = shared->parked.replay.arena.size;
    for (size_t kept = 1; *link && kept < MAX_ABANDONED; kept++) {
        bytes += (*link)->parked.replay.arena.size;
        if (bytes > MAX_ABANDONED_BYTES)
            break;
        link = &(*link)->next_abandoned;
    }
    discard_from(link);
}

static void adopt(struct shared_replay *shared)
{
    struct shared_replay **link = &shared->table->abandoned;
    while (*link != shared)
        link = &(*link)->next_abandoned;
    *link = shared->next_abandoned;
}

struct shared_replay *shared_replay_join(struct shared_replays *table, struct hashmap_key key,
                                         bool start)
{
    if (!start && !table->count)
        return NULL;

    pthread_mutex_lock(&table->mutex);
    struct shared_replay *shared = hashmap_get(&table->unfinished, key);
    if (shared && !shared->users)
        adopt(shared);
    if (!shared && start)
        shared = add(table, key);
    if (shared)
        shared->users++;
    pthread_mutex_unlock(&table->mutex);
    return shared;
}

void shared_replay_leave(struct shared_replay *shared, const void *user)
{
    struct shared_replays *table = shared->table;
    pthread_mutex_lock(&table->mutex);
    if (shared->fetcher == user)
        shared->fetcher = NULL;

    shared->users--;
    if (!shared->users && shared->parked.is_replaying)
        abandon(shared);
    else if (!shared->users)
        discard(shared);
    pthread_mutex_unlock(&table->mutex);
}

static void give_turn(struct shared_replay *shared, const void *user)
{
    shared->fetcher = user;
    shared->turn_ends_us = time_monotonic_us() + TURN_US;
}

static bool is_turn_free(const struct shared_replay *shared, const void *user)
{
    if (shared->is_taken)
        return false;
    return !shared->fetcher || shared->fetcher == user ||
           time_monotonic_us() >= shared->turn_ends_us;
}

enum replay_step shared_replay_next(struct shared_replay *shared, const void *user, int64_t *after,
                                    struct aggregate **result)
{
    enum replay_step step = REPLAY_WAIT;
    pthread_mutex_lock(&shared->table->mutex);
    if (shared->is_finished) {
        *result = aggregate_retain(shared->result);
        step = REPLAY_FINISHED;
    } else if (*after > shared->version) { /* it has a better start */
        step = REPLAY_FETCH;
    } else if (is_turn_free(shared, user)) {
        give_turn(shared, user);
        if (shared->parked.is_replaying)
            *after = shared->version;
        step = REPLAY_FETCH;
    }
    pthread_mutex_unlock(&shared->table->mutex);
    return step;
}

bool shared_replay_take(struct shared_replay *shared, int64_t after, int64_t from,
                        struct progress *progress)
{
    pthread_mutex_lock(&shared->table->mutex);
    bool may_take = !shared->is_finished && !shared->is_taken && from >= shared->version;
    if (may_take && shared->parked.is_replaying && after == shared->version) {
        progress_free(progress);
        *progress = shared->parked;
        shared->parked = (struct progress){0};
    }
    if (may_take) {
        progress_free(&shared->parked);
        shared->version = from;
        shared->is_taken = true;
    }
    pthread_mutex_unlock(&shared->table->mutex);
    return may_take;
}

void shared_replay_park(struct shared_replay *shared, const void *user, struct progress *progress)
{
    pthread_mutex_lock(&shared->table->mutex);
    assert(shared->is_taken);
    shared->is_taken = false;
    shared->version = 0;
    if (progress->is_replaying) {
        shared->version = progress->replay.now.version;
        shared->parked = *progress;
        *progress = (struct progress){aggregate_retain(progress->aggregate), .is_replaying = false};
    }
    give_turn(shared, user);
    pthread_mutex_unlock(&shared->table->mutex);
}

void shared_replay_finish(struct shared_replay *shared, struct aggregate *result)
{
    pthread_mutex_lock(&shared->table->mutex);
    assert(shared->is_taken);
    remove_from_table(shared);
    shared->is_taken = false;
    shared->is_finished = true;
    shared->result = aggregate_retain(result);
    pthread_mutex_unlock(&shared->table->mutex);
}
