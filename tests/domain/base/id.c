#include "tests/support/test.h"

#include "domain/base/clock.h"
#include "domain/base/id.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    SHARE = 2000
};

static int compare_ids(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(gesta_id));
}

static void assert_distinct_version_7(gesta_id *ids, size_t count)
{
    qsort(ids, count, sizeof *ids, compare_ids);
    for (size_t i = 0; i < count; i++) {
        assert_int_equal(ids[i].bytes[6] >> 4, 7);
        assert_int_equal(ids[i].bytes[8] >> 6, 2);
        assert_true(i == 0 || !gesta_id_equal(ids[i - 1], ids[i]));
    }
}

static void *make_ids(void *ids)
{
    for (size_t i = 0; i < SHARE; i++)
        ((gesta_id *)ids)[i] = gesta_id_new();
    return NULL;
}

/* It runs first, so that the threads also race to start the generator. */
static void threads_never_get_the_same_id(UNUSED void **state)
{
    static gesta_id ids[4 * SHARE];
    pthread_t threads[4];
    for (size_t i = 0; i < COUNT(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, make_ids, ids + i * SHARE), 0);
    for (size_t i = 0; i < COUNT(threads); i++)
        pthread_join(threads[i], NULL);
    assert_distinct_version_7(ids, COUNT(ids));
}

static void a_forked_child_does_not_repeat_its_parent(UNUSED void **state)
{
    gesta_id ids[3] = {gesta_id_new()};
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    pid_t child = fork();
    ids[1] = gesta_id_new();
    if (child == 0)
        _exit(write(ends[1], &ids[1], sizeof ids[1]) < 0);
    close(ends[1]);
    assert_int_equal(read(ends[0], &ids[2], sizeof ids[2]), sizeof ids[2]);
    close(ends[0]);
    waitpid(child, NULL, 0);
    assert_memory_not_equal(ids[1].bytes + 6, ids[2].bytes + 6, 10);
}

static void a_new_id_starts_with_the_time(UNUSED void **state)
{
    int64_t before_ms = time_now().unix_us / 1000;
    gesta_id id = gesta_id_new();
    int64_t time_ms = 0;
    for (size_t i = 0; i < 6; i++)
        time_ms = time_ms << 8 | id.bytes[i];
    assert_in_range(time_ms, before_ms, time_now().unix_us / 1000);
}

static void counting_on_carries_and_wraps_without_touching_the_time(UNUSED void **state)
{
    gesta_id id;
    assert_true(gesta_id_parse("018fcdfc-1234-7abc-bfff-fffffffffffe", &id));
    assert_true(gesta_id_equal(id_after(id, 0), id));
    gesta_id_text next = gesta_id_format(id_after(id, 258));
    assert_string_equal(next.text, "018fcdfc-1234-7abc-8000-000000000100");
}

static void derived_ids_are_fixed_distinct_and_keep_the_time(UNUSED void **state)
{
    gesta_id seed = gesta_id_new();
    gesta_id ids[1001] = {seed};
    for (uint32_t n = 0; n < 1000; n++) {
        ids[n + 1] = id_derive(n % 2 ? seed : id_after(seed, 1), n / 2);
        assert_memory_equal(ids[n + 1].bytes, seed.bytes, 6);
    }
    assert_true(gesta_id_equal(ids[2], id_derive(seed, 0)));
    assert_distinct_version_7(ids, COUNT(ids));
}

static void a_name_gives_its_version_5_id(UNUSED void **state)
{
    gesta_id dns;
    assert_true(gesta_id_parse("6BA7B810-9DAD-11D1-80B4-00C04FD430C8", &dns));
    gesta_id_text named = gesta_id_format(gesta_id_from_name(dns, "www.example.com"));
    assert_string_equal(named.text, "2ed6657d-e927-568b-95e1-2665a8aea6a2");
    assert_false(gesta_id_is_nil(gesta_id_from_name(dns, "")));
    assert_true(gesta_id_is_nil(gesta_id_from_name(dns, NULL)));
}

static void other_spellings_are_refused_and_leave_the_id_alone(UNUSED void **state)
{
    const char *const texts[] = {NULL,
                                 "",
                                 "6ba7b8109dad11d180b400c04fd430c8",
                                 "6ba7b810-9dad-11d1-80b4-00c04fd430c",
                                 "6ba7b810-9dad-11d1-80b4-00c04fd430c8 ",
                                 "+ba7b810-9dad-11d1-80b4-00c04fd430c8",
                                 "6ba7b810-9dad-11d1-80b4-00c04fd430cg",
                                 "6ba7b810-9dad-11d1-80b4-00c04fd430é"};
    for (size_t i = 0; i < COUNT(texts); i++) {
        gesta_id id = {{0}};
        assert_false(gesta_id_parse(texts[i], &id));
        assert_true(gesta_id_is_nil(id));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_never_get_the_same_id),
        cmocka_unit_test(a_forked_child_does_not_repeat_its_parent),
        cmocka_unit_test(a_new_id_starts_with_the_time),
        cmocka_unit_test(counting_on_carries_and_wraps_without_touching_the_time),
        cmocka_unit_test(derived_ids_are_fixed_distinct_and_keep_the_time),
        cmocka_unit_test(a_name_gives_its_version_5_id),
        cmocka_unit_test(other_spellings_are_refused_and_leave_the_id_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
