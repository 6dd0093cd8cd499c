#include "lib/ops/locks.h"

#include <endian.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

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

static size_t merge_repeats(struct lock *locks, size_t count)
{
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
    return kept;
}

bool lock_set_make(struct lock_set *set, const struct changeset *changes, gesta_id store,
                   gesta_arena *arena)
{
    bool has_token = changes->token.keep_s;
    size_t count = changes->aggregate_count + changes->lookup_count + changes->key_count +
                   changes->subject_count + changes->erased_count + has_token;
    struct lock *lock = set->items = arena_take(arena, count * sizeof *lock);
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
    set->count = merge_repeats(set->items, (size_t)(lock - set->items));
    return true;
}
