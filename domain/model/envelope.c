#include "domain/model/envelope.h"

/* For subjects A, B and C an envelope is "A,B," and then a ciphertext that names C. */
enum {
    ID_BYTES = sizeof(gesta_id_text) - 1,
    LISTED_BYTES = ID_BYTES + 1
};

static bool join_keys(const struct exposure *exposure, struct cipher_key *key)
{
    for (size_t i = 0; i < exposure->count; i++) {
        const struct subject *subject = &exposure->subjects[i];
        if (subject->state != SUBJECT_KNOWN)
            return false;
        *key = i ? cipher_key_join(key, &subject->key) : subject->key;
    }
    return exposure->count && !exposure->has_others;
}

const char *envelope_encrypt(gesta_arena *arena, const struct exposure *exposure, const char *text)
{
    struct cipher_key key;
    if (!join_keys(exposure, &key))
        return NULL;

    size_t others = exposure->count - 1;
    const char *ciphertext = cipher_encrypt(arena, exposure->subjects[others].id, &key, text);
    size_t size = ciphertext ? strlen(ciphertext) + 1 : 0;
    char *envelope = ciphertext ? arena_take(arena, others * LISTED_BYTES + size) : NULL;
    if (!envelope)
        return NULL;

    char *next = envelope;
    for (size_t i = 0; i < others; i++, next += LISTED_BYTES) {
        memcpy(next, gesta_id_format(exposure->subjects[i].id).text, ID_BYTES);
        next[ID_BYTES] = ',';
    }
    memcpy(next, ciphertext, size);
    return envelope;
}

static bool read_listed(const char *text, gesta_id *subject)
{
    gesta_id_text id = {""};
    if (strnlen(text, LISTED_BYTES) < LISTED_BYTES || text[ID_BYTES] != ',')
        return false;
    memcpy(id.text, text, ID_BYTES);
    return gesta_id_parse(id.text, subject);
}

struct exposure envelope_subjects(gesta_arena *arena, const char *envelope)
{
    struct exposure exposure = {0};
    struct subject subject = {0};
    for (; read_listed(envelope, &subject.id); envelope += LISTED_BYTES)
        exposure_add(&exposure, arena, &subject);

    if (!cipher_subject_of(envelope, &subject.id))
        return (struct exposure){0};
    exposure_add(&exposure, arena, &subject);
    return exposure;
}

const char *envelope_decrypt(gesta_arena *arena, const struct exposure *exposure,
                             const char *envelope)
{
    struct cipher_key key;
    if (!join_keys(exposure, &key))
        return NULL;
    return cipher_decrypt(arena, &key, envelope + (exposure->count - 1) * LISTED_BYTES);
}
