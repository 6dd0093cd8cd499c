#include "tests/domain/type/sample.h"

#include "domain/type/value.h"

static void assert_unwalkable(gesta_value value, bool strict, const char *message)
{
    gesta_error error;
    size_t size = 0;
    assert_status(value_measure(value, strict, &size, &error), GESTA_INVALID, error);
    assert_contains(error.message, message);
}

static void a_blank_value_has_no_null_where_one_is_not_allowed(UNUSED void **state)
{
    struct sample blank;
    memset(&blank, 0xff, sizeof blank);
    value_blank(&sample_type, &blank);
    assert_samples_equal(&blank, &(struct sample){.text = "", .json = {"null"}, .line = {"", 0}});
    assert_true(value_is_covered((gesta_value){&sample_type, &blank}));
}

static void a_copy_takes_exactly_what_was_measured(UNUSED void **state)
{
    uint64_t seed = 1;
    for (int i = 0; i < 500; i++) {
        gesta_arena source = {0};
        gesta_value value = {&sample_type, random_sample(&seed, &source)};
        size_t size = 0;
        assert_int_equal(value_measure(value, true, &size, NULL), GESTA_OK);
        void *block = arena_take(&source, size);
        gesta_arena exact = arena_over(block, size);
        assert_ptr_equal(value_copy(&exact, value), block);
        assert_null(exact.blocks);
        assert_ptr_equal(exact.next, exact.end);
        arena_free(&source);
    }
}

static void a_clone_outlives_its_source(UNUSED void **state)
{
    for (uint64_t i = 0; i < 200; i++) {
        gesta_arena arena = {0};
        gesta_value source = {&sample_type, random_sample(&(uint64_t){i << 32}, &arena)};
        gesta_value clone;
        assert_int_equal(value_clone(source, true, &clone, NULL), GESTA_OK);
        arena_reset(&arena);
        assert_non_null(gesta_arena_alloc(&arena, (size_t)(arena.end - arena.next)));
        assert_samples_equal(GESTA_AS(clone, sample), random_sample(&(uint64_t){i << 32}, &arena));
        gesta_value_free(clone);
        arena_free(&arena);
    }
}

static void a_null_text_is_refused_only_when_strict(UNUSED void **state)
{
    const struct line lines[] = {{"a", 1}, {NULL, 2}};
    gesta_value value = GESTA_VALUE(sample, .text = "", .json = {"1"}, .line = {"", 0},
                                    .lines = lines, .line_count = 2);
    assert_unwalkable(value, true, "lines[1].sku: is NULL");
    gesta_value clone;
    assert_int_equal(value_clone(value, false, &clone, NULL), GESTA_OK);
    assert_null(GESTA_AS(clone, sample)->lines[1].sku);
    gesta_value_free(clone);
}

static void lengths_without_data_are_refused(UNUSED void **state)
{
    assert_unwalkable(GESTA_VALUE(sample, .tag_count = 2), false, "tags: is NULL");
    assert_unwalkable(GESTA_VALUE(sample, .bytes = {NULL, 2}), false, "bytes: is NULL");
    assert_unwalkable(GESTA_VALUE(sample, .tags = colours, .tag_count = SIZE_MAX), false,
                      "tags: a length");
    assert_unwalkable(GESTA_EMPTY(line), false, "Line has fields");
}

static void nesting_is_bounded_so_a_cycle_is_refused(UNUSED void **state)
{
    struct node chain[GESTA_MAX_DEPTH + 1] = {0};
    for (size_t i = 0; i < GESTA_MAX_DEPTH; i++)
        chain[i].next = &chain[i + 1];
    size_t size = 0;
    assert_int_equal(value_measure((gesta_value){&node_type, chain + 1}, true, &size, NULL),
                     GESTA_OK);
    assert_unwalkable((gesta_value){&node_type, chain}, true, "nested more than 64");
    struct node loop = {&loop, &loop, 1};
    assert_unwalkable((gesta_value){&node_type, &loop}, true, "cycle");
}

static void a_byte_outside_every_field_is_noticed_at_any_depth(UNUSED void **state)
{
    struct line lines[2];
    value_blank(&line_type, &lines[0]);
    value_blank(&line_type, &lines[1]);
    struct sample sample;
    value_blank(&sample_type, &sample);
    sample.lines = lines;
    sample.line_count = 2;
    assert_true(value_is_covered((gesta_value){&sample_type, &sample}));
    ((char *)lines)[sizeof lines - 1] = 1;
    assert_false(value_is_covered((gesta_value){&sample_type, &sample}));
}

static void a_value_is_seen_only_as_its_own_type_even_without_fields(UNUSED void **state)
{
    gesta_value value = GESTA_VALUE(line, .price = 3);
    assert_int_equal(GESTA_AS(value, line)->price, 3);
    assert_null(GESTA_AS(value, sample));
    assert_null(gesta_value_as((gesta_value){0}, NULL));
    assert_non_null(gesta_value_as(GESTA_EMPTY(closed), &closed_type));
    assert_int_equal(value_clone(GESTA_EMPTY(closed), true, &value, NULL), GESTA_OK);
    assert_non_null(gesta_value_as(value, &closed_type));
    gesta_value_free(value);
    gesta_value_free((gesta_value){0});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_blank_value_has_no_null_where_one_is_not_allowed),
        cmocka_unit_test(a_copy_takes_exactly_what_was_measured),
        cmocka_unit_test(a_clone_outlives_its_source),
        cmocka_unit_test(a_null_text_is_refused_only_when_strict),
        cmocka_unit_test(lengths_without_data_are_refused),
        cmocka_unit_test(nesting_is_bounded_so_a_cycle_is_refused),
        cmocka_unit_test(a_byte_outside_every_field_is_noticed_at_any_depth),
        cmocka_unit_test(a_value_is_seen_only_as_its_own_type_even_without_fields),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
