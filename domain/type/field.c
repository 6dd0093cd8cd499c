#include "domain/type/field.h"

#include "domain/base/error.h"

#include <stdio.h>
#include <utf8proc.h>

enum {
    PATH_BYTES = 256 /* leaves half of a message for the cause */
};

/* Fills `text` from its end, so that a long path loses its outer steps. */
static const char *spell(const struct path *path, char text[PATH_BYTES])
{
    char *start = text + PATH_BYTES - 1;
    *start = '\0';
    for (; path; path = path->up) {
        char step[PATH_BYTES];
        int size = path->name ? snprintf(step, sizeof step, "%s%s", path->up ? "." : "", path->name)
                              : snprintf(step, sizeof step, "[%zu]", path->index);
        if (size < 0 || size + 2 > start - text)
            return memset(start - 2, '.', 2);
        start -= size;
        memcpy(start, step, (size_t)size);
    }
    return start;
}

void path_error(gesta_error *error, const struct path *path, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    error_vset(error, GESTA_INVALID, format, args);
    va_end(args);
    char text[PATH_BYTES];
    if (path)
        error_wrap(error, GESTA_INVALID, "%s", spell(path, text));
}

union integer {
    int8_t s8;
    int16_t s16;
    int32_t s32;
    int64_t s64;
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
};

int64_t field_load_integer(const gesta_field *field, const void *item)
{
    union integer n = {.s64 = 0};
    memcpy(&n, item, field->size);
    bool is_signed = field->kind == GESTA_KIND_SIGNED;
    switch (field->size) {
    case 1:
        return is_signed ? (int64_t)n.s8 : (int64_t)n.u8;
    case 2:
        return is_signed ? (int64_t)n.s16 : (int64_t)n.u16;
    case 4:
        return is_signed ? (int64_t)n.s32 : (int64_t)n.u32;
    default:
        return n.s64;
    }
}

void field_store_integer(const gesta_field *field, void *item, int64_t number)
{
    union integer n = {.s64 = number};
    if (field->size == 1)
        n.u8 = (uint8_t)number;
    else if (field->size == 2)
        n.u16 = (uint16_t)number;
    else if (field->size == 4)
        n.u32 = (uint32_t)number;
    memcpy(item, &n, field->size);
}

int64_t field_min(const gesta_field *field)
{
    return field->kind == GESTA_KIND_SIGNED ? -field_max(field) - 1 : 0;
}

int64_t field_max(const gesta_field *field)
{
    size_t bits = field->size * 8;
    if (field->kind == GESTA_KIND_SIGNED)
        bits--;
    return bits >= 63 ? INT64_MAX : ((int64_t)1 << bits) - 1;
}

const char *field_enum_name(const gesta_field *field, int64_t number)
{
    for (int64_t i = 0; field->names[i]; i++)
        if (i == number)
            return field->names[i];
    return NULL;
}

bool text_is_ascii(const char *text, size_t size)
{
    unsigned bits = 0;
    for (size_t i = 0; i < size; i++)
        bits |= (unsigned char)text[i];
    return bits < 0x80;
}

bool text_is_utf8(const char *text, size_t size)
{
    if (text_is_ascii(text, size))
        return true;
    const utf8proc_uint8_t *at = (const utf8proc_uint8_t *)text;
    for (const utf8proc_uint8_t *end = at + size; at < end;) {
        utf8proc_int32_t c = 0;
        utf8proc_ssize_t step = utf8proc_iterate(at, end - at, &c);
        if (step <= 0)
            return false;
        at += step;
    }
    return true;
}
