/* Who holds the keys of constraints, line by line through a page of an import.
 *
 * A commit is judged by its net effect, so a log may show two holders of one key for a while:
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

/* Lines count from 1. */
struct tenure {
    const struct set *set;
    struct key_holder holder;
    size_t from;  /* 0 if the store had it so */
    size_t until; /* 0 while it lasts */
    struct tenure *next;
};

struct contested_key {
    gesta_id hash;
    struct key_holder stored;
    struct tenure *tenures; /* in order */
};

/* A zeroed one is ready once it has its arena, whose `failed` tells of a lack of memory. */
struct tenures {
    gesta_arena *arena;
    struct contested_key **keys;
    size_t count;
    struct hashmap by_hash;
};

/* Finds or adds a key. NULL when out of memory. */
struct contested_key *tenures_key(struct tenures *tenures, gesta_id hash);

/* For an aggregate that waits for the key in a clash, once that has its `stored` holder. It keeps
 * the key from newcomers as a holder does. */
void tenures_wait(struct tenures *tenures, gesta_id hash, struct key_holder holder);

/* In the order of the lines, once every key has its `stored` holder. */
void tenures_claim(struct tenures *tenures, gesta_id hash, const struct set *set,
                   struct key_holder holder, size_t line);
void tenures_release(struct tenures *tenures, gesta_id hash, struct key_holder holder, size_t line);

/* Who has the key at the end. Any other claim that still lasts is lost. */
struct key_holder tenures_winner(const struct contested_key *key);
bool tenure_is_lost(const struct contested_key *key, const struct tenure *tenure);

/* For each line from 0 to `lines`: how many keys have several holders after it, not counting lost
 * claims. NULL when out of memory. */
const int *tenures_overlaps(const struct tenures *tenures, size_t lines);

#endif
