#include "domain/crypto/key_hash.h"

#include "domain/base/error.h"
#include "domain/crypto/fold.h"
#include "domain/type/field.h"
#include "domain/type/value.h"

#include <gesta/personal.h>

#include <endian.h>
#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>

/* The first byte of all that is hashed with a secret. */
enum {
    SECRET_CHECK = 0,
    ENCODING_VERSION = 1,
    GENERATION = 2,
    PLACEHOLDER = 3
};

/* A placeholder starts with these 7 bytes, and then has its kind of fault. */
static const char placeholder_prefix[] = "no key:";
enum {
    PREFIX_BYTES = sizeof placeholder_prefix - 1
};

struct part_kind {
    uint8_t tag;
    const char *description; /* NULL for what cannot be a part */
};

static struct part_kind kind_of(const gesta_field *field)
{
    switch (field->kind) {
    case GESTA_KIND_BOOL:
        return (struct part_kind){'b', "bool"};
    case GESTA_KIND_SIGNED:
    case GESTA_KIND_UNSIGNED:
        return field->names ? (struct part_kind){'e', "enum"} : (struct part_kind){'i', "integer"};
    case GESTA_KIND_TEXT:
        return field->match == GESTA_FOLDED ? (struct part_kind){'f', "folded text"}
                                            : (struct part_kind){'x', "exact text"};
    case GESTA_KIND_ID:
        return (struct part_kind){'u', "id"};
    case GESTA_KIND_TIME:
        return (struct part_kind){'t', "time"};
    case GESTA_KIND_BYTES:
        return (struct part_kind){'y', "bytes"};
    default:
        return (struct part_kind){0, NULL};
    }
}

struct key_secret key_secret_derive(const uint8_t salt[32], gesta_bytes secret)
{
    struct key_secret derived;
    crypto_generichash(derived.bytes, sizeof derived.bytes, secret.data, secret.size, salt, 32);
    return derived;
}

struct key_secret key_secret_of_generation(const struct key_secret *secret, uint32_t generation)
{
    struct key_secret derived = *secret;
    uint8_t message[5] = {GENERATION};
    memcpy(message + 1, &(uint32_t){htobe32(generation)}, 4);
    if (generation)
        crypto_generichash(derived.bytes, sizeof derived.bytes, message, sizeof message,
                           secret->bytes, sizeof secret->bytes);
    return derived;
}

gesta_id key_secret_check(const struct key_secret *secret)
{
    gesta_id check;
    crypto_generichash(check.bytes, sizeof check.bytes, &(uint8_t){SECRET_CHECK}, 1, secret->bytes,
                       sizeof secret->bytes);
    return check;
}

/* The mistake and its cure, or NULL. */
static const char *part_fault(const gesta_field *field)
{
    if (field->shape == GESTA_SHAPE_LIST)
        return "a list cannot be part of a key; insert one key for each item";
    if (field->kind == GESTA_KIND_STRUCT)
        return "a struct cannot be part of a key; make its members parts";
    if (field->kind == GESTA_KIND_DOUBLE)
        return "a double cannot be part of a key; scale it to an integer";
    if (field->kind == GESTA_KIND_JSON)
        return "JSON cannot be part of a key, as one value has many spellings; make its members "
               "parts";
    if (field->kind == GESTA_KIND_TEXT && field->match == GESTA_NO_MATCH)
        return "a text in a key must say how it compares; declare it with GESTA_KEY_TEXT or "
               "GESTA_KEY, and GESTA_EXACT or GESTA_FOLDED";
    return NULL;
}

gesta_status key_check_type(const gesta_type *type, gesta_error *error)
{
    if (!type->field_count)
        return error_set(error, GESTA_MISUSE, "%s: a key needs a part; add a field", type->name);
    for (size_t i = 0; i < type->field_count; i++) {
        const char *fault = part_fault(&type->fields[i]);
        if (fault)
            return error_set(error, GESTA_MISUSE, "%s.%s: %s", type->name, type->fields[i].name,
                             fault);
    }
    return GESTA_OK;
}

const char *key_describe(gesta_arena *arena, const gesta_type *type)
{
    size_t capacity = 1;
    for (size_t i = 0; i < type->field_count; i++)
        capacity += strlen(type->fields[i].name) + sizeof ",  folded text";
    char *text = gesta_arena_alloc(arena, capacity);
    for (size_t i = 0; text && i < type->field_count; i++) {
        size_t size = strlen(text);
        (void)snprintf(text + size, capacity - size, "%s%s %s", i ? ", " : "", type->fields[i].name,
                       kind_of(&type->fields[i]).description);
    }
    return text;
}

static gesta_status put(crypto_generichash_state *state, uint8_t tag, const void *data, size_t size)
{
    uint8_t head[5] = {tag};
    memcpy(head + 1, &(uint32_t){htobe32((uint32_t)size)}, 4);
    crypto_generichash_update(state, head, sizeof head);
    if (size)
        crypto_generichash_update(state, data, size);
    return GESTA_OK;
}

static gesta_status put_number(crypto_generichash_state *state, uint8_t tag, int64_t number)
{
    return put(state, tag, &(uint64_t){htobe64((uint64_t)number)}, sizeof number);
}

static gesta_status put_bytes(crypto_generichash_state *state, uint8_t tag, gesta_bytes bytes,
                              gesta_error *error)
{
    if (bytes.size > GESTA_MAX_KEY_BYTES)
        return error_set(error, GESTA_INVALID, "is longer than %d bytes", GESTA_MAX_KEY_BYTES);
    if (bytes.size && !bytes.data)
        return error_set(error, GESTA_INVALID, "is NULL but has a length of %zu", bytes.size);
    return put(state, tag, bytes.data, bytes.size);
}

static gesta_status put_text(crypto_generichash_state *state, const gesta_field *field,
                             const char *text, gesta_error *error)
{
    if (!text)
        return error_set(error, GESTA_INVALID, "is NULL; set it, or declare it with GESTA_KEY");
    if (field->match == GESTA_FOLDED) {
        struct folded folded;
        gesta_status status = fold_text(text, &folded, error);
        return status == GESTA_OK ? put(state, kind_of(field).tag, folded.text, folded.size)
                                  : status;
    }
    size_t size = strnlen(text, GESTA_MAX_KEY_BYTES + 1);
    if (size <= GESTA_MAX_KEY_BYTES && !text_is_utf8(text, size))
        return error_set(error, GESTA_INVALID, "is not valid UTF-8");
    return put_bytes(state, kind_of(field).tag, (gesta_bytes){text, size}, error);
}

static gesta_status put_integer(crypto_generichash_state *state, const gesta_field *field,
                                int64_t number, gesta_error *error)
{
    if (!field->names)
        return put_number(state, kind_of(field).tag, number);
    const char *name = field_enum_name(field, number);
    if (!name)
        return error_set(error, GESTA_INVALID, "%" PRId64 " has no name", number);
    return put(state, kind_of(field).tag, name, strlen(name));
}

static gesta_status put_part(crypto_generichash_state *state, const gesta_field *field,
                             const char *item, gesta_error *error)
{
    uint8_t tag = kind_of(field).tag;
    gesta_time time;
    gesta_bytes bytes;
    switch (field->kind) {
    case GESTA_KIND_BOOL:
        return put(state, tag, &(uint8_t){*item != 0}, 1);
    case GESTA_KIND_TEXT:
        return put_text(state, field, load_pointer(item), error);
    case GESTA_KIND_ID:
        return put(state, tag, item, sizeof(gesta_id));
    case GESTA_KIND_TIME:
        memcpy(&time, item, sizeof time);
        return put_number(state, tag, time.unix_us);
    case GESTA_KIND_BYTES:
        memcpy(&bytes, item, sizeof bytes);
        return put_bytes(state, tag, bytes, error);
    default:
        return put_integer(state, field, field_load_integer(field, item), error);
    }
}

static bool is_absent(const gesta_field *field, const void *data)
{
    struct items items = field_items(field, data);
    return !items.count ||
           (field->kind == GESTA_KIND_TEXT && gesta_is_erased(load_pointer(items.first)));
}

gesta_status key_hash(const struct key_secret *secret, gesta_value key, gesta_id *hash,
                      gesta_error *error)
{
    const gesta_type *type = key.type;
    *hash = (gesta_id){{0}};
    if (value_check_data(key, error))
        return GESTA_INVALID;
    for (size_t i = 0; i < type->field_count; i++)
        if (is_absent(&type->fields[i], key.data))
            return GESTA_OK;

    crypto_generichash_state state;
    crypto_generichash_init(&state, secret->bytes, sizeof secret->bytes, sizeof hash->bytes);
    crypto_generichash_update(&state, &(uint8_t){ENCODING_VERSION}, 1);
    put(&state, 's', type->name, strlen(type->name));
    for (size_t i = 0; i < type->field_count; i++) {
        const gesta_field *field = &type->fields[i];
        const char *member = (const char *)key.data + field->offset;
        const char *item = field_is_indirect(field) ? load_pointer(member) : member;
        gesta_status status = put_part(&state, field, item, error);
        if (status != GESTA_OK)
            return error_wrap(error, status, "%s.%s", type->name, field->name);
    }
    crypto_generichash_final(&state, hash->bytes, sizeof hash->bytes);
    return GESTA_OK;
}

/* A part as it is in memory, whatever is wrong with it. */
static gesta_bytes raw_part(const gesta_field *field, const void *data)
{
    const char *item = field_items(field, data).first;
    gesta_bytes bytes = {item, field->size};
    if (!item)
        return (gesta_bytes){0};

    if (field->kind == GESTA_KIND_TEXT) {
        const char *text = load_pointer(item);
        bytes = (gesta_bytes){text, text ? strlen(text) : 0};
    } else if (field->kind == GESTA_KIND_BYTES) {
        memcpy(&bytes, item, sizeof bytes);
    }
    return bytes.data ? bytes : (gesta_bytes){0};
}

/* The owner is part of the hash, so that placeholders never clash. */
static gesta_id placeholder(const struct key_secret *secret, enum key_fault fault, gesta_ref owner,
                            gesta_value key)
{
    gesta_id hash;
    crypto_generichash_state state;
    crypto_generichash_init(&state, secret->bytes, sizeof secret->bytes, sizeof hash.bytes);
    crypto_generichash_update(&state, &(uint8_t){PLACEHOLDER}, 1);
    put(&state, 's', key.type->name, strlen(key.type->name));
    put(&state, 's', owner.type->name, strlen(owner.type->name));
    put(&state, 'u', owner.id.bytes, sizeof owner.id.bytes);
    for (size_t i = 0; key.data && i < key.type->field_count; i++) {
        gesta_bytes part = raw_part(&key.type->fields[i], key.data);
        put(&state, 'y', part.data, part.size);
    }
    crypto_generichash_final(&state, hash.bytes, sizeof hash.bytes);

    memcpy(hash.bytes, placeholder_prefix, PREFIX_BYTES);
    hash.bytes[PREFIX_BYTES] = (uint8_t)fault;
    return hash;
}

gesta_id key_placeholder_unfit(const struct key_secret *secret, gesta_ref owner, gesta_value key)
{
    return placeholder(secret, KEY_UNFIT, owner, key);
}

gesta_id key_placeholder_unreadable(const struct key_secret *secret, gesta_ref owner,
                                    const gesta_type *key)
{
    return placeholder(secret, KEY_UNREADABLE, owner, (gesta_value){key, NULL});
}

enum key_fault key_fault_of(gesta_id hash)
{
    uint8_t fault = hash.bytes[PREFIX_BYTES];
    bool is_placeholder = memcmp(hash.bytes, placeholder_prefix, PREFIX_BYTES) == 0 &&
                          (fault == KEY_UNFIT || fault == KEY_UNREADABLE);
    return is_placeholder ? (enum key_fault)fault : KEY_SOUND;
}

gesta_id key_hash_request(const struct key_secret *secret, const char *name, gesta_bytes json)
{
    gesta_id hash;
    crypto_generichash_state state;
    crypto_generichash_init(&state, secret->bytes, sizeof secret->bytes, sizeof hash.bytes);
    crypto_generichash_update(&state, &(uint8_t){ENCODING_VERSION}, 1);
    put(&state, 'c', name, strlen(name));
    put(&state, 'x', json.data, json.size);
    crypto_generichash_final(&state, hash.bytes, sizeof hash.bytes);
    return hash;
}
