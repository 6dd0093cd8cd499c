/* Short ways to call the JSON codec. Results live in `scratch`. */
#ifndef TESTS_DOMAIN_JSON_CODEC_H
#define TESTS_DOMAIN_JSON_CODEC_H

#include "tests/domain/type/sample.h"

#include "domain/json/json.h"

static gesta_arena scratch;

static inline int free_scratch(UNUSED void **state)
{
    arena_free(&scratch);
    return 0;
}

/* Members to test one at a time, each left out unless it is set. */
struct any {
    const bool *flag;
    const int8_t *i8;
    const uint8_t *u8;
    const int32_t *i32;
    const uint32_t *u32;
    const int64_t *i64;
    const uint64_t *u64;
    const enum colour *colour;
    const double *real;
    const char *text;
    const gesta_id *id;
    const gesta_time *time;
    const gesta_bytes *bytes;
    const gesta_json *json;
};
static GESTA_TYPE(any, "Any", GESTA_OPTIONAL(any, flag), GESTA_OPTIONAL(any, i8),
                  GESTA_OPTIONAL(any, u8), GESTA_OPTIONAL(any, i32), GESTA_OPTIONAL(any, u32),
                  GESTA_OPTIONAL(any, i64), GESTA_OPTIONAL(any, u64),
                  GESTA_OPTIONAL(any, colour, .names = colours), GESTA_OPTIONAL(any, real),
                  GESTA_OPTIONAL(any, text), GESTA_OPTIONAL(any, id), GESTA_OPTIONAL(any, time),
                  GESTA_OPTIONAL(any, bytes), GESTA_OPTIONAL(any, json));

static inline struct json_text text_of(const char *text)
{
    return (struct json_text){text, strlen(text)};
}

static inline const char *encoded(gesta_value value, enum json_mode mode)
{
    gesta_error error;
    struct json_text json;
    assert_status(json_encode(&scratch, value, mode, SIZE_MAX, &json, &error), GESTA_OK, error);
    assert_int_equal(strlen(json.text), json.size);
    return json.text;
}

static inline gesta_value decoded(const gesta_type *type, const char *text, enum json_mode mode)
{
    gesta_error error;
    void *data = NULL;
    assert_status(json_decode(&scratch, type, text_of(text), mode, &data, &error), GESTA_OK, error);
    return (gesta_value){type, data};
}

static inline const char *recoded(const gesta_type *type, const char *text)
{
    return encoded(decoded(type, text, JSON_EVENT), JSON_EVENT);
}

/* `depth` arrays, one within the other. */
static inline const char *nested_arrays(size_t depth)
{
    char *text = gesta_arena_alloc(&scratch, depth * 2 + 1);
    memset(text, '[', depth);
    memset(text + depth, ']', depth);
    return text;
}

#endif
