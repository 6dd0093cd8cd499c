/* The cryptography of personal data. Its encodings are part of the stored format: see
 * docs/format.md. */
#ifndef DOMAIN_CRYPTO_CIPHER_H
#define DOMAIN_CRYPTO_CIPHER_H

#include "domain/base/arena.h"

/* A subject's key, or what such keys are wrapped with. */
struct cipher_key {
    uint8_t bytes[32];
};

enum {
    WRAPPED_KEY_BYTES = 72 /* a nonce, the encrypted key and its tag */
};

/* As stored. `box` is all zeros once the subject has been forgotten. */
struct wrapped_key {
    gesta_id subject;
    uint8_t box[WRAPPED_KEY_BYTES];
};

/* The key that wraps subjects' keys. It depends only on the application's secret, which may be
 * empty, so wrapped keys stay valid when they are imported into another store. */
struct cipher_key cipher_wrapper(gesta_bytes secret);

struct cipher_key cipher_key_new(void);

/* A key that only someone with both of these can derive. */
struct cipher_key cipher_key_join(const struct cipher_key *first, const struct cipher_key *second);

struct wrapped_key cipher_wrap(const struct cipher_key *wrapper, gesta_id subject,
                               const struct cipher_key *key);
bool cipher_unwrap(const struct cipher_key *wrapper, const struct wrapped_key *wrapped,
                   struct cipher_key *key);
bool cipher_is_forgotten(const struct wrapped_key *wrapped);

/* NULL when out of memory. */
const char *cipher_encrypt(gesta_arena *arena, gesta_id subject, const struct cipher_key *key,
                           const char *text);

/* Whether a ciphertext starts here, and if so whose. More text may follow it. */
bool cipher_subject_of(const char *text, gesta_id *subject);

/* The next ciphertext within JSON, or NULL. */
const char *cipher_find(const char *json, gesta_id *subject);

/* NULL if it was not encrypted with this key, or when out of memory. */
const char *cipher_decrypt(gesta_arena *arena, const struct cipher_key *key,
                           const char *ciphertext);

/* A second text for which gesta_is_erased() holds, unlike GESTA_ERASED in its length and at both
 * ends. Only set handlers ever see it. */
#define ERASED_OTHERWISE "\xe2\x81\xa0(forgotten)"

#endif
