#include "domain/crypto/cipher.h"

#include <sodium.h>
#include <stdio.h>
#include <string.h>

#define MARK "sealed:"

enum {
    MARK_BYTES = sizeof MARK - 1,
    ID_BYTES = sizeof(gesta_id_text) - 1,
    HEAD_BYTES = MARK_BYTES + ID_BYTES + 1,
    NONCE_BYTES = crypto_aead_xchacha20poly1305_ietf_NPUBBYTES,
    OVERHEAD_BYTES = NONCE_BYTES + crypto_aead_xchacha20poly1305_ietf_ABYTES,
    BASE64 = sodium_base64_VARIANT_URLSAFE_NO_PADDING
};

_Static_assert(sizeof(struct wrapped_key) ==
                   sizeof(gesta_id) + OVERHEAD_BYTES + sizeof(struct cipher_key),
               "wrapped keys are read and written as bytes");

/* A box is a random nonce and then the ciphertext, bound to its subject. */
static void close_box(uint8_t *box, const void *plain, size_t size, gesta_id subject,
                      const struct cipher_key *key)
{
    randombytes_buf(box, NONCE_BYTES);
    crypto_aead_xchacha20poly1305_ietf_encrypt(box + NONCE_BYTES, NULL, plain, size, subject.bytes,
                                               sizeof subject, NULL, box, key->bytes);
}

static bool open_box(void *plain, const uint8_t *box, size_t size, gesta_id subject,
                     const struct cipher_key *key)
{
    return size >= OVERHEAD_BYTES && crypto_aead_xchacha20poly1305_ietf_decrypt(
                                         plain, NULL, NULL, box + NONCE_BYTES, size - NONCE_BYTES,
                                         subject.bytes, sizeof subject, box, key->bytes) == 0;
}

struct cipher_key cipher_wrapper(gesta_bytes secret)
{
    static const uint8_t purpose[] = "gesta personal keys";
    struct cipher_key wrapper;
    crypto_generichash(wrapper.bytes, sizeof wrapper, secret.data, secret.size, purpose,
                       sizeof purpose - 1);
    return wrapper;
}

struct cipher_key cipher_key_new(void)
{
    struct cipher_key key;
    crypto_aead_xchacha20poly1305_ietf_keygen(key.bytes);
    return key;
}

struct cipher_key cipher_key_join(const struct cipher_key *first, const struct cipher_key *second)
{
    struct cipher_key joined;
    crypto_generichash(joined.bytes, sizeof joined, second->bytes, sizeof *second, first->bytes,
                       sizeof *first);
    return joined;
}

struct wrapped_key cipher_wrap(const struct cipher_key *wrapper, gesta_id subject,
                               const struct cipher_key *key)
{
    struct wrapped_key wrapped = {.subject = subject};
    close_box(wrapped.box, key, sizeof *key, subject, wrapper);
    return wrapped;
}

bool cipher_unwrap(const struct cipher_key *wrapper, const struct wrapped_key *wrapped,
                   struct cipher_key *key)
{
    return open_box(key, wrapped->box, sizeof wrapped->box, wrapped->subject, wrapper);
}

bool cipher_is_forgotten(const struct wrapped_key *wrapped)
{
    return sodium_is_zero(wrapped->box, sizeof wrapped->box);
}

const char *cipher_encrypt(gesta_arena *arena, gesta_id subject, const struct cipher_key *key,
                           const char *text)
{
    size_t size = strlen(text);
    size_t room = sodium_base64_ENCODED_LEN(OVERHEAD_BYTES + size, BASE64);
    uint8_t *box = arena_take(arena, OVERHEAD_BYTES + size);
    char *sealed = arena_take(arena, HEAD_BYTES + room);
    if (!box || !sealed)
        return NULL;
    close_box(box, text, size, subject, key);
    (void)snprintf(sealed, HEAD_BYTES + 1, MARK "%s:", gesta_id_format(subject).text);
    sodium_bin2base64(sealed + HEAD_BYTES, room, box, OVERHEAD_BYTES + size, BASE64);
    return sealed;
}

bool cipher_subject_of(const char *text, gesta_id *subject)
{
    gesta_id_text id = {""};
    if (strncmp(text, MARK, MARK_BYTES) != 0 || strnlen(text, HEAD_BYTES) < HEAD_BYTES ||
        text[HEAD_BYTES - 1] != ':')
        return false;
    memcpy(id.text, text + MARK_BYTES, ID_BYTES);
    return gesta_id_parse(id.text, subject);
}

const char *cipher_find(const char *json, gesta_id *subject)
{
    while ((json = strstr(json, MARK)) && !cipher_subject_of(json, subject))
        json++;
    return json;
}

const char *cipher_decrypt(gesta_arena *arena, const struct cipher_key *key, const char *sealed)
{
    gesta_id subject;
    if (!cipher_subject_of(sealed, &subject))
        return NULL;
    size_t length = strlen(sealed + HEAD_BYTES);
    size_t size = 0;
    uint8_t *box = arena_take(arena, length + 1);
    char *text = gesta_arena_alloc(arena, length + 1);
    return box && text &&
                   sodium_base642bin(box, length, sealed + HEAD_BYTES, length, NULL, &size, NULL,
                                     BASE64) == 0 &&
                   open_box(text, box, size, subject, key)
               ? text
               : NULL;
}
