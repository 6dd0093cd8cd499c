#include "lib/engine/job.h"

#include "domain/base/clock.h"
#include "domain/base/error.h"

#include <endian.h>
#include <errno.h>
#include <libpq-fe.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

enum {
    BURST_US = 100000
};

struct job *job_new(enum job_kind kind)
{
    struct job *job = malloc(sizeof *job);
    if (!job)
        return NULL;
    memset(job, 0, offsetof(struct job, error));
    error_clear(&job->error);
    job->kind = kind;
    job->max_batch_size =
        kind == JOB_LOG || kind == JOB_CALL; /* these are statements of their own */
    return job;
}

struct job *job_for_commit(const struct changeset *changes, gesta_arena *arena)
{
    struct job *job = job_new(JOB_COMMIT);
    if (!job) {
        arena_free(arena);
        return NULL;
    }
    job->changes = *changes;
    job->arena = *arena;
    *arena = (gesta_arena){0};
    return job;
}

struct job *job_for_question(const struct changeset *changes)
{
    struct job *job = job_new(JOB_COMMIT);
    if (!job)
        return NULL;
    gesta_arena *arena = &job->arena;
    struct changeset *asked = &job->changes;
    *asked = (struct changeset){
        .aggregates = arena_copy(arena, changes->aggregates,
                                 changes->aggregate_count * sizeof *asked->aggregates),
        .aggregate_count = changes->aggregate_count,
        .lookups =
            arena_copy(arena, changes->lookups, changes->lookup_count * sizeof *asked->lookups),
        .lookup_count = changes->lookup_count,
        .keys = arena_copy(arena, changes->keys, changes->key_count * sizeof *asked->keys),
        .key_count = changes->key_count};
    for (size_t i = 0; !arena->failed && i < asked->lookup_count; i++)
        asked->lookups[i].answer.data =
            arena_copy(arena, asked->lookups[i].answer.data, asked->lookups[i].answer.size);
    job->max_batch_size = 1; /* or its keys would be written along with another's */
    return job;
}

struct job *job_for_stream(const char *type, gesta_id id, int64_t after)
{
    struct job *job = job_new(JOB_READ);
    if (job && ARENA_PUSH(&job->arena, job->needs.streams, job->needs.stream_count))
        job->needs.streams[0] =
            (struct stream_need){.type = arena_text(&job->arena, type, strlen(type)),
                                 .id = id,
                                 .after = after,
                                 .limit = PAGE_EVENTS,
                                 .whole = true};
    return job;
}

void job_free(struct job *job)
{
    if (!job)
        return;
    PQclear(job->rows);
    arena_free(&job->arena);
    free(job);
}

bool job_lost_lease(const struct job *job)
{
    for (size_t i = 0; i < job->objection_count; i++)
        if (job->objections[i].finding == FOUND_STALE_LOOKUP &&
            job->changes.lookups[job->objections[i].item].kind == LOOKUP_LEASE)
            return true;
    return false;
}

void job_fail(struct job *job, const gesta_error *error)
{
    error_copy(&job->error, error);
    job->verdict = VERDICT_FAILED;
}

int64_t pace(int64_t *debt_us, int64_t items, int64_t most_us)
{
    int64_t now_us = time_monotonic_us();
    *debt_us =
        (*debt_us > now_us ? *debt_us : now_us) + (items < most_us / 1000 ? 1000 * items : most_us);
    return *debt_us - BURST_US;
}

int64_t backoff_us(unsigned tries, uint32_t longest_us)
{
    uint32_t span_us = tries < 20 && 200U << tries < longest_us ? 200U << tries : longest_us;
    return span_us / 4 + randombytes_uniform(span_us - span_us / 4);
}

bool poll_pause(unsigned tries, uint32_t longest_us, int64_t deadline_us)
{
    int64_t now_us = time_monotonic_us();
    int64_t until_us = now_us + backoff_us(tries, longest_us);
    struct timespec until = timespec_of(until_us < deadline_us ? until_us : deadline_us);
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR)
        continue;
    return now_us < deadline_us;
}

/* Every process must give a thing the same lock: see docs/format.md. */
int64_t lock_key(const uint8_t *hash)
{
    uint64_t key = 0;
    memcpy(&key, hash, sizeof key);
    return (int64_t)be64toh(key);
}

int64_t aggregate_lock(gesta_id store, const struct change_aggregate *aggregate)
{
    uint8_t name[sizeof aggregate->id + GESTA_MAX_NAME_BYTES];
    size_t size = strnlen(aggregate->type, GESTA_MAX_NAME_BYTES);
    memcpy(name, aggregate->id.bytes, sizeof aggregate->id);
    memcpy(name + sizeof aggregate->id, aggregate->type, size);
    uint8_t hash[crypto_shorthash_siphash24_BYTES];
    crypto_shorthash_siphash24(hash, name, sizeof aggregate->id + size, store.bytes);
    return lock_key(hash);
}

int64_t subject_lock(gesta_id store, gesta_id subject)
{
    return aggregate_lock(store,
                          &(struct change_aggregate){.type = SUBJECT_LOCK_TYPE, .id = subject});
}

static int by_key(const void *a, const void *b)
{
    int64_t first = ((const struct lock *)a)->key;
    int64_t second = ((const struct lock *)b)->key;
    return (first > second) - (first < second);
}

static void merge_repeats(struct job *job, size_t count)
{
    struct lock *locks = job->locks;
    qsort(locks, count, sizeof *locks, by_key);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (kept && locks[kept - 1].key == locks[i].key) {
            locks[kept - 1].mode |= locks[i].mode;
            locks[kept - 1].shared &= locks[i].shared;
            locks[kept - 1].is_of_type &= locks[i].is_of_type;
            locks[kept - 1].looked_up |= locks[i].looked_up;
            locks[kept - 1].released |= locks[i].released;
            locks[kept - 1].claimed |= locks[i].claimed;
            locks[kept - 1].aggregate = NO_ITEM;
        } else {
            locks[kept++] = locks[i];
        }
    }
    job->lock_count = kept;
}

bool job_prepare(struct job *job, gesta_id store)
{
    if (job->arena.failed || job->kind != JOB_COMMIT)
        return !job->arena.failed;
    const struct changeset *changes = &job->changes;
    bool has_token = changes->token.keep_s;
    size_t count = changes->aggregate_count + changes->lookup_count + changes->key_count +
                   changes->subject_count + changes->erased_count + has_token;
    struct lock *lock = job->locks = arena_take(&job->arena, count * sizeof *lock);
    if (!lock)
        return false;
    for (size_t i = 0; i < changes->aggregate_count; i++) {
        bool read = gesta_id_is_nil(changes->aggregates[i].new_head);
        *lock++ = (struct lock){.key = aggregate_lock(store, &changes->aggregates[i]),
                                .mode = read ? LOCK_READ : LOCK_WRITE,
                                .shared = read,
                                .is_of_type = !read,
                                .aggregate = i};
    }
    /* An index's writers are the many, so they share its lock, and a reader shuts them out. */
    for (size_t i = 0; i < changes->lookup_count; i++)
        *lock++ = (struct lock){.key = changes->lookups[i].kind >= LOOKUP_SUBJECT
                                           ? subject_lock(store, changes->lookups[i].hash)
                                           : lock_key(changes->lookups[i].hash.bytes),
                                .mode = LOCK_READ,
                                .shared = changes->lookups[i].kind != LOOKUP_COUNT &&
                                          changes->lookups[i].kind != LOOKUP_MEMBERS,
                                .looked_up = true,
                                .aggregate = NO_ITEM};
    for (size_t i = 0; i < changes->key_count; i++) {
        enum key_change change = changes->keys[i].change;
        bool index = change == KEY_LEAVE || change == KEY_ENTER;
        *lock++ = (struct lock){.key = lock_key(changes->keys[i].hash.bytes),
                                .mode = index ? LOCK_ADD : LOCK_WRITE,
                                .shared = index,
                                .is_of_type = true,
                                .released = change == KEY_RELEASE,
                                .claimed = change == KEY_CLAIM,
                                .aggregate = NO_ITEM};
    }
    for (size_t i = 0; i < changes->subject_count; i++)
        *lock++ = (struct lock){.key = subject_lock(store, changes->subjects[i].subject),
                                .mode = LOCK_WRITE,
                                .looked_up = true,
                                .aggregate = NO_ITEM};
    for (size_t i = 0; i < changes->erased_count; i++)
        *lock++ =
            (struct lock){.key = aggregate_lock(store, &changes->erased[i]),
                          .mode = LOCK_WRITE,
                          .is_of_type = strcmp(changes->erased[i].type, SUBJECT_LOCK_TYPE) != 0,
                          .looked_up = true,
                          .aggregate = NO_ITEM};
    if (has_token)
        *lock++ = (struct lock){
            .key = lock_key(changes->token.hash.bytes), .mode = LOCK_WRITE, .aggregate = NO_ITEM};
    merge_repeats(job, (size_t)(lock - job->locks));

    /* An erasure's holders are checked before anything is written, so nothing may come first. */
    if (changes->erased_count || job_locks_types(job))
        job->max_batch_size = 1;
    return true;
}
