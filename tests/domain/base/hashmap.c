#include "tests/support/random.h"
#include "tests/support/test.h"

#include "domain/base/hashmap.h"

static void an_empty_table_finds_and_removes_nothing(UNUSED void **state)
{
    struct hashmap table = {0};
    hashmap_remove(&table, hashmap_key_of(NULL, 0));
    assert_null(hashmap_find(&table, hashmap_key_of(NULL, 0)));
    assert_int_equal(table.count, 0);
}

static void one_id_under_two_tags_is_two_keys(UNUSED void **state)
{
    gesta_arena arena = {0};
    struct hashmap table = {0};
    gesta_id id = {{1}};
    hashmap_put(&table, &arena, hashmap_key_for(id, &arena))->pointer = &id;
    assert_ptr_equal(hashmap_get(&table, hashmap_key_for(id, &arena)), &id);
    assert_null(hashmap_get(&table, hashmap_key_for(id, &table)));
    arena_free(&arena);
}

static void random_puts_and_removes_agree_with_an_array(UNUSED void **state)
{
    gesta_arena arena = {0};
    struct hashmap table = {0};
    size_t model[140] = {0};
    uint64_t seed = 1;
    for (size_t step = 1; step < 5000; step++) {
        size_t n = random_below(&seed, COUNT(model));
        if (random_below(&seed, 5) < 2) {
            hashmap_remove(&table, hashmap_key_of(NULL, n));
            model[n] = 0;
        } else {
            union hashmap_value *value = hashmap_put(&table, &arena, hashmap_key_of(NULL, n));
            assert_int_equal(value->number, model[n]);
            value->number = model[n] = step;
        }
        size_t count = 0;
        for (size_t i = 0; i < COUNT(model); i++) {
            const union hashmap_value *value = hashmap_find(&table, hashmap_key_of(NULL, i));
            assert_int_equal(value ? value->number : 0, model[i]);
            count += model[i] != 0;
        }
        assert_int_equal(table.count, count);
    }
    arena_free(&arena);
}

static void putting_a_key_that_is_there_takes_no_memory(UNUSED void **state)
{
    gesta_arena arena = {0};
    struct hashmap table = {0};
    for (size_t n = 0; n < 100; n++) {
        const union hashmap_value *added = hashmap_put(&table, &arena, hashmap_key_of(NULL, n));
        size_t capacity = table.capacity;
        assert_ptr_equal(hashmap_put(&table, &arena, hashmap_key_of(NULL, n)), added);
        assert_int_equal(table.capacity, capacity);
    }
    arena_free(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_empty_table_finds_and_removes_nothing),
        cmocka_unit_test(one_id_under_two_tags_is_two_keys),
        cmocka_unit_test(putting_a_key_that_is_there_takes_no_memory),
        cmocka_unit_test(random_puts_and_removes_agree_with_an_array),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
