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

/* Sorts the locks, and makes one of those with the same key. Gives how many are left. */
static size_t merge_repeats(struct lock *locks, size_t count)
{
    qsort(locks, count, sizeof *locks, by_key);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (!kept || locks[kept - 1].key != locks[i].key) {
            locks[kept++] = locks[i];
            continue;
        }
        struct lock *merged = &locks[kept - 1];
        merged->mode |= locks[i].mode;
        merged->shared &= locks[i].shared;
        merged->is_of_type &= locks[i].is_of_type;
        merged->looked_up |= locks[i].looked_up;
        merged->released |= locks[i].released;
        merged->claimed |= locks[i].claimed;
        merged->aggregate = NO_ITEM;
    }
    return kept;
}

static struct lock lock_of_aggregate(gesta_id store, const struct changeset *changes, size_t place)
{
    bool is_written = !gesta_id_is_nil(changes->aggregates[place].new_head);
    return (struct lock){.key = aggregate_lock(store, &changes->aggregates[place]),
                         .mode = is_written ? LOCK_WRITE : LOCK_READ,
                         .shared = !is_written,
                         .is_of_type = is_written,
                         .aggregate = place};
}

/* An index's key has many writers and few readers. So on the server the writers share its lock, and
 * a reader takes it alone: the reverse of all other locks. */
static struct lock lock_of_lookup(gesta_id store, const struct lookup *lookup)
{
    bool is_of_subject = lookup->kind == LOOKUP_SUBJECT || lookup->kind == LOOKUP_HOLDERS;
    bool is_of_index = lookup->kind == LOOKUP_COUNT || lookup->kind == LOOKUP_MEMBERS;
    return (struct lock){.key = is_of_subject ? subject_lock(store, lookup->hash)
                                              : lock_key(lookup->hash.bytes),
                         .mode = LOCK_READ,
                         .shared = !is_of_index,
                         .looked_up = true,
                         .aggregate = NO_ITEM};
}

static struct lock lock_of_key(const struct change_key *key)
{
    bool is_of_index = key->change == KEY_LEAVE || key->change == KEY_ENTER;
    return (struct lock){.key = lock_key(key->hash.bytes),
                         .mode = is_of_index ? LOCK_ADD : LOCK_WRITE,
                         .shared = is_of_index,
                         .is_of_type = true,
                         .released = key->change == KEY_RELEASE,
                         .claimed = key->change == KEY_CLAIM,
                         .aggregate = NO_ITEM};
}

/* It counts as looked up, so that the batcher lets no other commit overlap it. */
static struct lock exclusive_lock(int64_t key, bool is_of_type)
{
    return (struct lock){.key = key,
                         .mode = LOCK_WRITE,
                         .is_of_type = is_of_type,
                         .looked_up = true,
                         .aggregate = NO_ITEM};
}

bool lock_set_make(struct lock_set *set, const struct changeset *changes, gesta_id store,
                   gesta_arena *arena)
{
    size_t token_count = changes->token.keep_s ? 1 : 0;
    size_t count = changes->aggregate_count + changes->lookup_count + changes->key_count +
                   changes->subject_count + changes->erased_count + token_count;
    struct lock *locks = arena_take(arena, count * sizeof *locks);
    if (!locks)
        return false;

    struct lock *next = locks;
    for (size_t i = 0; i < changes->aggregate_count; i++)
        *next++ = lock_of_aggregate(store, changes, i);
    for (size_t i = 0; i < changes->lookup_count; i++)
        *next++ = lock_of_lookup(store, &changes->lookups[i]);
    for (size_t i = 0; i < changes->key_count; i++)
        *next++ = lock_of_key(&changes->keys[i]);
    for (size_t i = 0; i < changes->subject_count; i++)
        *next++ = exclusive_lock(subject_lock(store, changes->subjects[i].subject), false);
    for (size_t i = 0; i < changes->erased_count; i++) {
        bool is_subject = strcmp(changes->erased[i].type, SUBJECT_LOCK_TYPE) == 0;
        *next++ = exclusive_lock(aggregate_lock(store, &changes->erased[i]), !is_subject);
    }
    if (token_count)
        *next = (struct lock){
            .key = lock_key(changes->token.hash.bytes), .mode = LOCK_WRITE, .aggregate = NO_ITEM};

    *set = (struct lock_set){locks, merge_repeats(locks, count)};
    return true;
}
