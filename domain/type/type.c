#include "domain/type/type.h"

#include "domain/base/error.h"
#include "domain/type/duplicate.h"
#include "domain/type/field.h"
#include "domain/type/layout.h"

#include <endian.h>
#include <sodium.h>
#include <utf8proc.h>

size_t family_place(struct family *family, const gesta_type *type)
{
    size_t place = 0;
    while (place < family->count && family->types[place] != type)
        place++;
    if (place == family->count && place < MAX_FAMILY_TYPES)
        family->types[family->count++] = type;
    return place;
}

gesta_status type_check_name(const char *what, const char *name, gesta_error *error)
{
    if (!name || !*name)
        return error_set(error, GESTA_INVALID, "%s needs a name", what);
    if (strnlen(name, GESTA_MAX_NAME_BYTES + 1) > GESTA_MAX_NAME_BYTES)
        return error_set(error, GESTA_INVALID, "%s has a name of more than %d bytes; shorten it",
                         what, GESTA_MAX_NAME_BYTES);
    for (const char *at = name; *at;) {
        utf8proc_int32_t c = 0;
        utf8proc_ssize_t size = utf8proc_iterate((const utf8proc_uint8_t *)at, -1, &c);
        if (size <= 0 || utf8proc_category(c) == UTF8PROC_CATEGORY_CC)
            return error_set(error, GESTA_INVALID,
                             "%s has the name \"%s\"; use UTF-8 without control characters", what,
                             name);
        at += size;
    }
    return GESTA_OK;
}

static bool is_integer(const gesta_field *field)
{
    return field->kind == GESTA_KIND_SIGNED || field->kind == GESTA_KIND_UNSIGNED;
}

static bool size_suits_kind(const gesta_field *field)
{
    static const size_t sizes[] = {
        [GESTA_KIND_BOOL] = sizeof(bool),       [GESTA_KIND_DOUBLE] = sizeof(double),
        [GESTA_KIND_TEXT] = sizeof(char *),     [GESTA_KIND_ID] = sizeof(gesta_id),
        [GESTA_KIND_TIME] = sizeof(gesta_time), [GESTA_KIND_BYTES] = sizeof(gesta_bytes),
        [GESTA_KIND_JSON] = sizeof(gesta_json)};
    size_t size = field->size;
    if (field->kind == GESTA_KIND_STRUCT)
        return size > 0;
    if (is_integer(field))
        return size == 1 || size == 2 || size == 4 || size == 8;
    if (field->kind == GESTA_KIND_TEXT && field->shape == GESTA_SHAPE_OPTIONAL)
        return size == 1;
    return (size_t)field->kind <= GESTA_KIND_JSON && size == sizes[field->kind];
}

/* The mistake and its cure, or NULL. */
static const char *field_fault(const gesta_field *field)
{
    if (field->kind == GESTA_KIND_UNSUPPORTED)
        return "its C type cannot be stored; use double for a float, const char * for an array of "
               "char, int8_t for a char, gesta_bytes for binary data, and GESTA_OPTIONAL or "
               "GESTA_LIST for a pointer";
    if (field->kind == GESTA_KIND_TEXT && field->shape == GESTA_SHAPE_OPTIONAL && field->size > 1)
        return "an optional text is a const char * that may be NULL; drop one *, or use GESTA_LIST";
    if (!size_suits_kind(field) || (size_t)field->shape > GESTA_SHAPE_LIST)
        return "its kind, shape and size disagree; use GESTA_FIELD, GESTA_OPTIONAL or GESTA_LIST";
    if (field->kind == GESTA_KIND_STRUCT && !field->of)
        return "a struct needs its own table; add .of = &TAG_type";
    if (field->kind != GESTA_KIND_STRUCT && field->of)
        return "only a struct of your own takes .of; remove it";
    if (field->of && field->of->size != field->size)
        return ".of describes a struct of another size; give the table of this member's struct";
    if (field->names && !is_integer(field))
        return "only an enum or an integer takes .names; remove it";
    if (field->names && !field->names[0])
        return ".names is empty; list the names of 0, 1, 2 and so on, then NULL";
    if (field->match && (field->kind != GESTA_KIND_TEXT || field->shape == GESTA_SHAPE_LIST))
        return "only a text is GESTA_EXACT or GESTA_FOLDED; use GESTA_FIELD or GESTA_OPTIONAL";
    if ((size_t)field->match > GESTA_FOLDED)
        return "its matching is unknown; use GESTA_EXACT or GESTA_FOLDED";
    if (field->personal && field->kind != GESTA_KIND_TEXT)
        return "only a text can be personal; keep the value as text, or mark a struct's texts";
    if (field->subject && !field->personal && !field->of)
        return "only a personal text or a struct takes .subject; add .personal = true";
    return NULL;
}

static gesta_status check_enum(const gesta_field *field, gesta_error *error)
{
    for (int64_t i = 0; field->names[i]; i++) {
        if (type_check_name("an enum value", field->names[i], error) != GESTA_OK)
            return GESTA_MISUSE;
        if (i > field_max(field))
            return error_set(error, GESTA_MISUSE,
                             ".names has more names than the member has values; widen the member");
        for (int64_t j = 0; j < i; j++)
            if (strcmp(field->names[i], field->names[j]) == 0)
                return error_set(error, GESTA_MISUSE,
                                 ".names has \"%s\" twice; give each value its own name",
                                 field->names[i]);
    }
    return GESTA_OK;
}

const gesta_field *type_field_named(const gesta_type *type, const char *name)
{
    for (size_t i = 0; i < type->field_count; i++)
        if (type->fields[i].name && strcmp(type->fields[i].name, name) == 0)
            return &type->fields[i];
    return NULL;
}

bool type_is_personal(const gesta_type *type)
{
    struct family family = {{type}, 1};
    for (size_t i = 0; i < family.count; i++) {
        for (size_t k = 0; k < family.types[i]->field_count; k++) {
            const gesta_field *field = &family.types[i]->fields[k];
            if (field->personal)
                return true;
            if (field->of)
                family_place(&family, field->of);
        }
    }
    return false;
}

static gesta_status check_field(const gesta_type *type, const gesta_field *field,
                                gesta_error *error)
{
    const char *fault = field_fault(field);
    if (fault)
        return error_set(error, GESTA_MISUSE, "%s", fault);
    const gesta_field *subject = field->subject ? type_field_named(type, field->subject) : NULL;
    if (field->subject &&
        (!subject || subject->kind != GESTA_KIND_ID || subject->shape != GESTA_SHAPE_ONE))
        return error_set(error, GESTA_MISUSE,
                         ".subject must name a GESTA_FIELD of this struct that is a gesta_id");
    for (const gesta_field *earlier = type->fields; earlier < field; earlier++)
        if (strcmp(earlier->name, field->name) == 0)
            return error_set(error, GESTA_MISUSE, "it is listed twice; remove one");
    return field->names ? check_enum(field, error) : GESTA_OK;
}

static gesta_status check_former_name(const gesta_type *type, const gesta_field *field,
                                      gesta_error *error)
{
    if (field->was && type_check_name(".was", field->was, error) != GESTA_OK)
        return GESTA_MISUSE;
    for (size_t i = 0; field->was && i < type->field_count; i++) {
        const gesta_field *other = &type->fields[i];
        bool is_taken = strcmp(other->name, field->was) == 0 ||
                        (other != field && field_answers_to(other, field->was));
        if (is_taken)
            return error_set(error, GESTA_MISUSE,
                             ".was is \"%s\", which field %s is read from; to reuse a name, make a "
                             "new version with gesta_upcast()",
                             field->was, other->name);
    }
    return GESTA_OK;
}

static gesta_status check_former_names(const gesta_type *type, gesta_error *error)
{
    for (size_t i = 0; i < type->field_count; i++) {
        gesta_status status = check_former_name(type, &type->fields[i], error);
        if (status != GESTA_OK)
            return error_wrap(error, status, "%s.%s", type->name, type->fields[i].name);
    }
    return GESTA_OK;
}

static gesta_status check_table(const gesta_type *type, struct family *family, gesta_error *error)
{
    if (type_check_name("a type", type->name, error) != GESTA_OK)
        return error_wrap(error, GESTA_MISUSE, "in a field table");
    if (type->size > GESTA_MAX_STRUCT_BYTES)
        return error_set(error, GESTA_MISUSE,
                         "%s: the struct has %zu bytes and the limit is %d; move data into a list",
                         type->name, type->size, GESTA_MAX_STRUCT_BYTES);
    if (type->field_count && !type->fields)
        return error_set(error, GESTA_MISUSE, "%s: its fields are NULL; define it with GESTA_TYPE",
                         type->name);
    for (size_t i = 0; i < type->field_count; i++) {
        const gesta_field *field = &type->fields[i];
        if (type_check_name("a field", field->name, error) != GESTA_OK)
            return error_wrap(error, GESTA_MISUSE, "%s", type->name);
        if (check_field(type, field, error) != GESTA_OK)
            return error_wrap(error, GESTA_MISUSE, "%s.%s", type->name, field->name);
        if (field->of && family_place(family, field->of) == MAX_FAMILY_TYPES)
            return error_set(error, GESTA_MISUSE, "%s: it refers to more than %d types; split it",
                             family->types[0]->name, MAX_FAMILY_TYPES - 1);
    }
    return layout_check_overlaps(type, error);
}

gesta_status type_check_tables(const gesta_type *type, struct family *family, gesta_error *error)
{
    if (!type)
        return error_set(error, GESTA_MISUSE, "a type is NULL; pass &TAG_type");

    family->types[0] = type;
    family->count = 1;
    gesta_status status = duplicate_check(error);
    for (size_t i = 0; i < family->count && status == GESTA_OK; i++)
        status = check_table(family->types[i], family, error);
    for (size_t i = 0; i < family->count && status == GESTA_OK; i++)
        status = layout_check_gaps(family->types[i], error);
    for (size_t i = 0; i < family->count && status == GESTA_OK; i++)
        status = check_former_names(family->types[i], error);
    return status;
}

static void hash_number(crypto_generichash_state *hash, uint64_t number)
{
    number = htobe64(number);
    crypto_generichash_update(hash, (const uint8_t *)&number, sizeof number);
}

static void hash_name(crypto_generichash_state *hash, const char *name)
{
    crypto_generichash_update(hash, (const uint8_t *)name, strlen(name) + 1);
}

static void hash_field(crypto_generichash_state *hash, const gesta_field *field,
                       struct family *family)
{
    hash_name(hash, field->name);
    hash_number(hash, field->kind);
    hash_number(hash, field->shape);
    hash_number(hash, field->size);
    for (size_t i = 0; field->names && field->names[i]; i++)
        hash_name(hash, field->names[i]);
    hash_name(hash, "");
    hash_name(hash, field->was ? field->was : "");
    hash_name(hash, field->fallback ? field->fallback : "");
    if (field->of)
        hash_number(hash, family_place(family, field->of));
}

gesta_id type_fingerprint(const gesta_type *type, uint32_t revision)
{
    gesta_id id;
    crypto_generichash_state hash;
    crypto_generichash_init(&hash, NULL, 0, sizeof id.bytes);
    hash_number(&hash, revision);
    struct family family = {{type}, 1};
    for (size_t i = 0; i < family.count; i++) {
        const gesta_type *member = family.types[i];
        hash_name(&hash, member->name);
        hash_number(&hash, member->field_count);
        for (size_t j = 0; j < member->field_count; j++)
            hash_field(&hash, &member->fields[j], &family);
    }
    crypto_generichash_final(&hash, id.bytes, sizeof id.bytes);
    return id;
}
