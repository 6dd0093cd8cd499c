/* Who holds the keys of constraints, line by line through a page of an import.
 *
 * A commit is checked by its net effect, so a log may show two holders of one key for a while:
 *
 *     line 1   A takes "bob"    B has it too
 *     line 2   B takes "ada"    and gives "bob" up
 *
 * Such lines are sound, but can only be committed together. A claim is lost if the key still has an
 * earlier holder at the end of the page. */
#ifndef DOMAIN_IMPORT_KEY_HOLDERS_H
#define DOMAIN_IMPORT_KEY_HOLDERS_H

#include "domain/model/registry.h"

struct key_holder {
    int32_t code; /* of the set, which tells the aggregate's type */
    gesta_id id;  /* nil for nobody */
};

/* The stretch of lines for which one aggregate has a key. Lines count from 1. */
struct ownership {
    const struct set *set;
    struct key_holder holder;
    size_t from;  /* 0 if the store had it so */
    size_t until; /* 0 until it is released */
    struct ownership *next;
};

struct contested_key {
    gesta_id hash;
    struct key_holder stored;
    struct ownership *ownerships; /* in order */
};

/* A zeroed one is ready once it has its arena, whose `failed` tells of a lack of memory. */
struct key_holders {
    gesta_arena *arena;
    struct contested_key **keys;
    size_t count;
    struct hashmap by_hash;
};

/* Finds or adds a key. NULL when out of memory. */
struct contested_key *key_holders_find(struct key_holders *holders, gesta_id hash);

/* For an aggregate that waits for the key in a clash, once that has its `stored` holder. It keeps
 * the key from newcomers as a holder does. */
void key_holders_wait(struct key_holders *holders, gesta_id hash, struct key_holder holder);

/* In the order of the lines, once every key has its `stored` holder. */
void key_holders_claim(struct key_holders *holders, gesta_id hash, const struct set *set,
                       struct key_holder holder, size_t line);
void key_holders_release(struct key_holders *holders, gesta_id hash, struct key_holder holder,
                         size_t line);

/* Who has the key at the end. Any other claim that has not been released is lost. */
struct key_holder key_holders_winner(const struct contested_key *key);
bool ownership_is_lost(const struct contested_key *key, const struct ownership *ownership);

/* For each line from 0 to `lines`: how many keys have several holders after it, not counting lost
 * claims. NULL when out of memory. */
const int *key_holders_overlaps(const struct key_holders *holders, size_t lines);

#endif
