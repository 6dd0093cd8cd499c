/* An aggregate's taking or giving up one key of a set. */
#ifndef DOMAIN_MODEL_KEY_CHANGE_H
#define DOMAIN_MODEL_KEY_CHANGE_H

#include <gesta/type.h>

/* The numbers are those of sql/functions/commit/commit_batch.sql. */
enum key_change {
    KEY_RELEASE = 1, /* of a constraint */
    KEY_CLAIM,
    KEY_LEAVE, /* of an index */
    KEY_ENTER
};

struct change_key {
    gesta_id hash;
    size_t aggregate; /* a place in a changeset's list */
    int32_t code;     /* of the set */
    enum key_change change;
};

static inline bool key_is_added(const struct change_key *key)
{
    return key->change == KEY_CLAIM || key->change == KEY_ENTER;
}

#endif
