#include "domain/crypto/cipher.h"

#include <gesta/personal.h>

#include <sodium.h>
#include <stdio.h>
#include <string.h>

#define MARK "sealed:" /* a ciphertext is this, its subject, a colon and its box in base64 */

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
static void encrypt_box(uint8_t *box, const void *plain, size_t size, gesta_id subject,
                        const struct cipher_key *key)
{
    randombytes_buf(box, NONCE_BYTES);
    crypto_aead_xchacha20poly1305_ietf_encrypt(box + NONCE_BYTES, NULL, plain, size, subject.bytes,
                                               sizeof subject, NULL, box, key->bytes);
}

static bool decrypt_box(void *plain, const uint8_t *box, size_t size, gesta_id subject,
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
    encrypt_box(wrapped.box, key, sizeof *key, subject, wrapper);
    return wrapped;
}

bool cipher_unwrap(const struct cipher_key *wrapper, const struct wrapped_key *wrapped,
                   struct cipher_key *key)
{
    return decrypt_box(key, wrapped->box, sizeof wrapped->box, wrapped->subject, wrapper);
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
    char *ciphertext = arena_take(arena, HEAD_BYTES + room);
    if (!box || !ciphertext)
        return NULL;

    encrypt_box(box, text, size, subject, key);
    (void)snprintf(ciphertext, HEAD_BYTES + 1, MARK "%s:", gesta_id_format(subject).text);
    sodium_bin2base64(ciphertext + HEAD_BYTES, room, box, OVERHEAD_BYTES + size, BASE64);
    return ciphertext;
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
    for (const char *at = strstr(json, MARK); at; at = strstr(at + 1, MARK))
        if (cipher_subject_of(at, subject))
            return at;
    return NULL;
}

const char *cipher_decrypt(gesta_arena *arena, const struct cipher_key *key, const char *ciphertext)
{
    gesta_id subject;
    if (!cipher_subject_of(ciphertext, &subject))
        return NULL;

    size_t length = strlen(ciphertext + HEAD_BYTES);
    size_t size = 0;
    uint8_t *box = arena_take(arena, length + 1);
    char *text = gesta_arena_alloc(arena, length + 1);
    if (!box || !text)
        return NULL;

    if (sodium_base642bin(box, length, ciphertext + HEAD_BYTES, length, NULL, &size, NULL,
                          BASE64) != 0)
        return NULL;
    return decrypt_box(text, box, size, subject, key) ? text : NULL;
}

bool gesta_is_erased(const char *text)
{
    return text && (strcmp(text, GESTA_ERASED) == 0 || strcmp(text, ERASED_OTHERWISE) == 0);
}
