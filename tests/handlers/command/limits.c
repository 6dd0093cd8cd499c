/* Input far past a limit is refused without being read to its end or kept. */
#include "tests/support/fixture.h"

#include <stdlib.h>
#include <sys/mman.h>

enum {
    READABLE_BYTES = 2 * GESTA_MAX_EVENT_BYTES,
    GUARD_BYTES = 1 << 16,
    MOST_HEAP_BYTES = 3 * GESTA_MAX_FLUSH_BYTES
};

/* A text that ends in a page which cannot be read, in place of a NUL. */
static char *endless;

static int setup(void **state)
{
    endless = mmap(NULL, READABLE_BYTES + GUARD_BYTES, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(endless != MAP_FAILED);
    memset(stpcpy(endless, "SELECT "), 'x', READABLE_BYTES - strlen("SELECT "));
    assert_int_equal(mprotect(endless + READABLE_BYTES, GUARD_BYTES, PROT_NONE), 0);
    return fixture_group_setup(state);
}

static void expect_invalid(struct fixture *fixture, gesta_status status, const char *limit)
{
    assert_status(status, GESTA_INVALID, fixture->error);
    assert_contains(fixture->error.message, limit);
    assert_string_equal(row_counts(fixture), "0 0 0");
}

static void a_text_without_end_is_refused_wherever_it_is_given(void **state)
{
    struct fixture *fixture = *state;
    gesta_store *store = fixture->store;
    gesta_error *error = &fixture->error;
    const struct {
        gesta_call call;
        const char *limit;
    } calls[] = {{{.metadata = endless}, "16384"},
                 {{.token = endless}, "4096"},
                 {{.token = "t", .token_scope = endless}, "4096"},
                 {{.correlation_id = endless}, "200"}};
    for (size_t i = 0; i < COUNT(calls); i++)
        expect_invalid(fixture, gesta_execute(store, PAY(0, 1, 1), &calls[i].call, NULL, error),
                       calls[i].limit);
    expect_invalid(fixture, gesta_query_owner(store, LOGIN(endless), NULL, &(gesta_ref){0}, error),
                   "4096");
    expect_invalid(fixture, gesta_query_count(store, TEAM(endless), NULL, &(int64_t){0}, error),
                   "4096");
    expect_invalid(fixture,
                   gesta_lease_acquire(store, &(gesta_lease){.name = endless}, 0, NULL, error),
                   "200");
    expect_invalid(
        fixture,
        gesta_raw_append(store, "T", nth(1), 0, &(gesta_raw_event){"E", endless}, 1, NULL, error),
        "1048576");
    expect_invalid(
        fixture,
        gesta_command_parse(store, "Pay", endless, SIZE_MAX / 2, &(gesta_value){0}, NULL, error),
        "1048576");
}

enum glut {
    EVENT_TEXT,
    SQL_TEXT,
    PARAMETER_TEXT,
    EVENTS,
    EVENT_BYTES,
    AGGREGATES,
    LOOK_UPS,
    STATEMENTS,
    SENT_COMMANDS,
    GLUTS
};

static void stage(gesta_unit *unit, enum glut glut, uint64_t n, const char *large)
{
    const char *note = glut == EVENT_BYTES ? large : NULL;
    if (glut == EVENT_TEXT || glut == PARAMETER_TEXT)
        note = endless;
    if (glut == AGGREGATES)
        gesta_create(unit, &wallet_type, nth(n));
    else if (glut == LOOK_UPS)
        gesta_members(unit, TEAM("red"), nth(n), &(gesta_id){0}, 1);
    else if (glut == SENT_COMMANDS)
        gesta_send(unit, PAY(0, 1, 1), NULL, NULL);
    else if (glut == STATEMENTS || glut == SQL_TEXT || glut == PARAMETER_TEXT)
        gesta_sql(unit, glut == SQL_TEXT ? endless : "SELECT $1, $2", GESTA_VALUE(moved, 1, note),
                  1, NULL);
    else
        gesta_emit(unit, gesta_get(unit, &wallet_type, nth(1)), GESTA_VALUE(moved, 1, note));
}

static void a_unit_that_is_fed_without_end_fails_at_its_limit(void **state)
{
    static const char *const limits[GLUTS] = {
        "1048576",         "1048576",         "1048576",           "100000 events", "67108864",
        "1000 aggregates", "1000 aggregates", "100000 statements", "100000"};
    struct fixture *fixture = *state;
    char *large = strndup(endless, GESTA_MAX_EVENT_BYTES - 100);
    for (enum glut glut = 0; glut < GLUTS; glut++) {
        gesta_unit *unit = fixture_unit(fixture);
        size_t before = heap_bytes();
        for (uint64_t n = 1; !gesta_unit_status(unit, NULL); n++) {
            assert_in_range(n, 1, GESTA_MAX_FLUSH_EVENTS + 1);
            stage(unit, glut, n, large);
        }
        assert_in_range(heap_bytes(), 0, before + MOST_HEAP_BYTES);
        expect_invalid(fixture, gesta_unit_flush(unit, &fixture->error), limits[glut]);
        gesta_unit_close(unit);
    }
    free(large);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(a_text_without_end_is_refused_wherever_it_is_given),
        FIXTURE_TEST(a_unit_that_is_fed_without_end_fails_at_its_limit),
    };
    return cmocka_run_group_tests(tests, setup, fixture_group_teardown);
}
