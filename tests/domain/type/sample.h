/* A type with every kind and shape of field, a recursive one, and seeded random values. */
#ifndef TESTS_DOMAIN_TYPE_SAMPLE_H
#define TESTS_DOMAIN_TYPE_SAMPLE_H

#include "tests/support/random.h"
#include "tests/support/test.h"

#include "domain/base/arena.h"

#include <math.h>

enum colour {
    RED,
    GREEN,
    BLUE
};
static const char *const colours[] = {"red", "green", "blue", NULL};

struct line {
    const char *sku;
    int32_t price;
};
static GESTA_TYPE(line, "Line", GESTA_FIELD(line, sku), GESTA_FIELD(line, price));

struct sample {
    bool flag;
    int8_t tiny;
    uint16_t small;
    enum colour colour;
    int64_t large;
    double ratio;
    const char *text;
    gesta_id id;
    gesta_time time;
    gesta_bytes bytes;
    gesta_json json;
    struct line line;
    const char *note;
    const int32_t *limit;
    const struct line *gift;
    const struct line *lines;
    size_t line_count;
    const char *const *tags;
    size_t tag_count;
};
static GESTA_TYPE(sample, "Sample", GESTA_FIELD(sample, flag), GESTA_FIELD(sample, tiny),
                  GESTA_FIELD(sample, small), GESTA_FIELD(sample, colour, .names = colours),
                  GESTA_FIELD(sample, large), GESTA_FIELD(sample, ratio), GESTA_FIELD(sample, text),
                  GESTA_FIELD(sample, id), GESTA_FIELD(sample, time), GESTA_FIELD(sample, bytes),
                  GESTA_FIELD(sample, json), GESTA_FIELD(sample, line, .of = &line_type),
                  GESTA_OPTIONAL(sample, note), GESTA_OPTIONAL(sample, limit),
                  GESTA_OPTIONAL(sample, gift, .of = &line_type),
                  GESTA_LIST(sample, lines, line_count, .of = &line_type),
                  GESTA_LIST(sample, tags, tag_count));

struct node {
    const struct node *next;
    const struct node *children;
    size_t child_count;
};
static const gesta_type node_type;
static GESTA_TYPE(node, "Node", GESTA_OPTIONAL(node, next, .of = &node_type),
                  GESTA_LIST(node, children, child_count, .of = &node_type));

UNUSED static GESTA_EMPTY_TYPE(closed, "Closed");

static inline const char *random_text(uint64_t *seed, gesta_arena *arena)
{
    static const char *const pieces[] = {"a", " ", "\"", "\\", "\n", "\x01", "é", "😀", "\\u0000"};
    char *text = gesta_arena_alloc(arena, 128);
    for (size_t n = random_below(seed, 12), size = 0; n > 0; n--)
        size = (size_t)(stpcpy(text + size, pieces[random_below(seed, COUNT(pieces))]) - text);
    return text;
}

static inline struct line *random_lines(uint64_t *seed, gesta_arena *arena, size_t count)
{
    struct line *lines = gesta_arena_alloc(arena, count * sizeof *lines);
    for (size_t i = 0; i < count; i++) {
        lines[i].sku = random_text(seed, arena);
        lines[i].price = (int32_t)random_next(seed);
    }
    return lines;
}

static inline struct sample *random_sample(uint64_t *seed, gesta_arena *arena)
{
    static const char *const jsons[] = {"null", "\"\\u0000\"", "[0.1,-7]", "{\"b\":{},\"a\":true}"};
    struct sample *s = ARENA_NEW(arena, struct sample);
    s->flag = random_below(seed, 2);
    s->tiny = (int8_t)random_next(seed);
    s->small = (uint16_t)random_next(seed);
    s->colour = (enum colour)random_below(seed, 3);
    s->large = (int64_t)random_next(seed);
    do
        memcpy(&s->ratio, &(uint64_t){random_next(seed)}, sizeof s->ratio);
    while (!isfinite(s->ratio));
    s->text = random_text(seed, arena);
    uint64_t noise[] = {random_next(seed), random_next(seed)};
    memcpy(s->id.bytes, noise, sizeof noise);
    s->time.unix_us = (int64_t)random_next(seed) / 200;
    s->bytes = (gesta_bytes){arena_copy(arena, noise, sizeof noise), random_below(seed, 17)};
    s->json.text = jsons[random_below(seed, COUNT(jsons))];
    s->line = *random_lines(seed, arena, 1);
    s->note = random_below(seed, 2) ? random_text(seed, arena) : NULL;
    s->limit = random_below(seed, 2) ? &s->line.price : NULL;
    s->gift = random_below(seed, 2) ? random_lines(seed, arena, 1) : NULL;
    s->line_count = random_below(seed, 4);
    s->lines = random_lines(seed, arena, s->line_count);
    s->tag_count = random_below(seed, 4);
    s->tags = colours;
    return s;
}

static inline void assert_lines_equal(const struct line *a, const struct line *b, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        assert_string_equal(a[i].sku, b[i].sku);
        assert_int_equal(a[i].price, b[i].price);
    }
}

static inline void assert_samples_equal(const struct sample *a, const struct sample *b)
{
    assert_memory_equal(a, b, offsetof(struct sample, text));
    assert_string_equal(a->text, b->text);
    assert_true(gesta_id_equal(a->id, b->id));
    assert_int_equal(a->time.unix_us, b->time.unix_us);
    assert_int_equal(a->bytes.size, b->bytes.size);
    assert_memory_equal(a->bytes.data, b->bytes.data, a->bytes.size);
    assert_string_equal(a->json.text, b->json.text);
    assert_lines_equal(&a->line, &b->line, 1);
    assert_string_equal(a->note ? a->note : "absent", b->note ? b->note : "absent");
    assert_int_equal(a->limit ? *a->limit : INT64_MAX, b->limit ? *b->limit : INT64_MAX);
    assert_int_equal(!a->gift, !b->gift);
    assert_lines_equal(a->gift, b->gift, a->gift && b->gift);
    assert_int_equal(a->line_count, b->line_count);
    assert_lines_equal(a->lines, b->lines, a->line_count);
    assert_int_equal(a->tag_count, b->tag_count);
    for (size_t i = 0; i < a->tag_count && i < b->tag_count; i++)
        assert_string_equal(a->tags[i], b->tags[i]);
}

#endif
