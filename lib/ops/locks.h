/* The advisory locks that a commit takes on the server. The batcher goes by the same list to find
 * the commits that overlap. Every process must give a thing the same lock: see docs/format.md. */
#ifndef LIB_OPS_LOCKS_H
#define LIB_OPS_LOCKS_H

#include "domain/unit/changeset.h"

#define NO_ITEM SIZE_MAX

/* Two uses of a lock clash unless both are LOCK_READ or both LOCK_ADD. */
enum lock_mode {
    LOCK_READ = 1,
    LOCK_ADD = 2, /* entering or leaving an index's key */
    LOCK_WRITE = LOCK_READ | LOCK_ADD
};

struct lock {
    int64_t key;
    enum lock_mode mode;
    bool shared;     /* on the server, which has only two modes */
    bool is_of_type; /* a lock on the commit's aggregate types would do in its place */
    bool looked_up, released, claimed; /* of a key; a key that moves is released, then claimed */
    size_t aggregate;                  /* its place in the changeset, or NO_ITEM for a key */
};

/* Sorted by key, each key once. */
struct lock_set {
    struct lock *items;
    size_t count;
};

/* Lists the locks of a changeset, in the arena. False when out of memory. */
bool lock_set_make(struct lock_set *set, const struct changeset *changes, gesta_id store,
                   gesta_arena *arena);

/* Whether there are too many for the server's lock table. Such a commit goes alone, and locks the
 * types that it writes in place of their aggregates and keys. */
static inline bool lock_set_is_by_type(const struct lock_set *set)
{
    return set->count > GESTA_MAX_FLUSH_ITEMS;
}

/* The advisory lock of a thing with this hash. */
int64_t lock_key(const uint8_t *hash);
int64_t aggregate_lock(gesta_id store, const struct change_aggregate *aggregate);
int64_t subject_lock(gesta_id store, gesta_id subject);

#endif
