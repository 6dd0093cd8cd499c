/* The hashes of keys. This encoding is part of the stored format: see docs/format.md. */
#ifndef DOMAIN_CRYPTO_KEY_HASH_H
#define DOMAIN_CRYPTO_KEY_HASH_H

#include "domain/base/arena.h"

#include <gesta/unit.h>

struct key_secret {
    uint8_t bytes[32];
};

/* From the store's random salt and the application's secret, which may be empty. */
struct key_secret key_secret_derive(const uint8_t salt[32], gesta_bytes secret);

/* What a set of this generation is hashed with. */
struct key_secret key_secret_of_generation(const struct key_secret *secret, uint32_t generation);

/* A value that can be stored to recognise the secret, and tells nothing of it. */
gesta_id key_secret_check(const struct key_secret *secret);

/* GESTA_MISUSE unless a type that passed type_check() can be a key. */
gesta_status key_check_type(const gesta_type *type, gesta_error *error);

/* The parts' names, kinds and matching, readably: "tenant id, login folded text". It changes when
 * the same arguments could hash differently, and not with an integer's width, a part becoming
 * optional, or more enum names. NULL when out of memory. */
const char *key_describe(gesta_arena *arena, const gesta_type *type);

/* Hashes a key, or gives the nil id if a part is absent. GESTA_INVALID names the part and cause,
 * without quoting the text. */
gesta_status key_hash(const struct key_secret *secret, gesta_value key, gesta_id *hash,
                      gesta_error *error);

/* A stored aggregate may need a key that cannot be computed. Its set then gets a placeholder
 * instead: a hash that nobody can claim or look up, and that records the fault for as long as the
 * aggregate holds it. sql/functions/sets/find_placeholders.sql knows these numbers. */
enum key_fault {
    KEY_SOUND,     /* a real key */
    KEY_UNFIT,     /* for a value that key_hash() refuses */
    KEY_UNREADABLE /* for the keys of an aggregate that cannot be replayed */
};

gesta_id key_placeholder_unfit(const struct key_secret *secret, gesta_ref owner, gesta_value key);
gesta_id key_placeholder_unreadable(const struct key_secret *secret, gesta_ref owner,
                                    const gesta_type *key);
enum key_fault key_fault_of(gesta_id hash);

/* Hashes a command by its name and its JSON. */
gesta_id key_hash_request(const struct key_secret *secret, const char *name, gesta_bytes json);

#endif
