#include "tests/support/test.h"

#include "domain/base/arena.h"

static void allocations_are_aligned_zeroed_and_apart(UNUSED void **state)
{
    gesta_arena arena = {0};
    uint8_t *blocks[200];
    for (size_t i = 0; i < COUNT(blocks); i++) {
        blocks[i] = gesta_arena_alloc(&arena, i * i);
        assert_non_null(blocks[i]);
        assert_int_equal((uintptr_t)blocks[i] % 16, 0);
        for (size_t j = 0; j < i * i; j++)
            assert_int_equal(blocks[i][j], 0);
        memset(blocks[i], (int)i, i * i);
    }
    for (size_t i = 1; i < COUNT(blocks); i++)
        assert_true(blocks[i][0] == i && blocks[i][i * i - 1] == i);
    arena_free(&arena);
}

static void an_impossible_size_fails_until_the_reset(UNUSED void **state)
{
    gesta_arena arena = {0};
    assert_null(gesta_arena_alloc(&arena, SIZE_MAX));
    assert_null(gesta_arena_grow(&arena, NULL, 8, SIZE_MAX / 2));
    assert_non_null(gesta_arena_alloc(&arena, 1));
    assert_true(arena.failed);
    arena_reset(&arena);
    assert_false(arena.failed);
    arena_free(&arena);
}

static void a_reset_keeps_a_modest_block_but_not_a_huge_one(UNUSED void **state)
{
    gesta_arena arena = {0};
    void *first = arena_take(&arena, 100);
    arena_reset(&arena);
    assert_ptr_equal(arena_take(&arena, 100), first);
    assert_non_null(arena_take(&arena, 8 << 20));
    arena_reset(&arena);
    assert_int_equal(arena.size, 0);
}

static void borrowed_memory_is_used_first_and_never_freed(UNUSED void **state)
{
    _Alignas(16) char memory[32];
    gesta_arena arena = arena_over(memory, sizeof memory);
    assert_ptr_equal(arena_text(&arena, "abcdef", 3), memory);
    assert_ptr_equal(arena_take(&arena, 16), memory + 16);
    assert_null(arena.blocks);
    assert_non_null(arena_take(&arena, 1));
    assert_non_null(arena.blocks);
    arena_free(&arena);
    assert_string_equal(memory, "abc");
}

static void a_pushed_array_keeps_its_items(UNUSED void **state)
{
    gesta_arena arena = {0};
    size_t *items = NULL;
    size_t length = 0;
    for (size_t i = 0; i < 1000; i++) {
        *ARENA_PUSH(&arena, items, length) = i;
        assert_non_null(gesta_arena_alloc(&arena, 1));
    }
    assert_int_equal(length, 1000);
    for (size_t i = 0; i < length; i++)
        assert_int_equal(items[i], i);
    arena_free(&arena);
}

static void growing_a_list_takes_linear_memory_and_spares_its_source(UNUSED void **state)
{
    gesta_arena arena = {0};
    static const size_t source[] = {0, 1, 2};
    const size_t *list = source;
    for (size_t count = COUNT(source); count < 10000; count++) {
        size_t *grown = gesta_arena_grow(&arena, list, count, sizeof *list);
        assert_int_equal(grown[count], 0);
        grown[count] = count;
        list = grown;
    }
    for (size_t i = 0; i < 10000; i++)
        assert_int_equal(list[i], i);
    assert_true(arena.size < sizeof *list * 10000 * 16);
    arena_free(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(allocations_are_aligned_zeroed_and_apart),
        cmocka_unit_test(an_impossible_size_fails_until_the_reset),
        cmocka_unit_test(a_reset_keeps_a_modest_block_but_not_a_huge_one),
        cmocka_unit_test(borrowed_memory_is_used_first_and_never_freed),
        cmocka_unit_test(a_pushed_array_keeps_its_items),
        cmocka_unit_test(growing_a_list_takes_linear_memory_and_spares_its_source),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
