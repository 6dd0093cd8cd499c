/* The accounts example with --eventual. */
#include "tests/support/accounts.h"
#include "tests/support/test.h"

#include <signal.h>

#define EVENTUAL(db, ...) RUN_ACCOUNTS(db, "--eventual", __VA_ARGS__)

static const char *register_account(const struct test_db *db, const char *login, const char *email)
{
    return text_of("%.36s", assert_exit(EVENTUAL(db, "register", login, email), 0)->out);
}

static struct program *start_worker(const struct test_db *db)
{
    return program_start((struct launch){.argv = ACCOUNTS(db, "--eventual", "work")});
}

static const char *stop_worker(struct program *worker)
{
    assert_int_equal(kill(worker->pid, SIGTERM), 0);
    return assert_exit(program_finish(worker), 0)->out;
}

static const char *run_line(const struct test_db *db, const char *line)
{
    struct launch launch = {.argv = ACCOUNTS(db, "--eventual", "batch"), .input = line};
    return accounts_outcome(text_lines(program_run(launch)->out, &(size_t){0})[0]);
}

static void a_duplicate_is_accepted_and_then_suspended_with_the_reason(void **state)
{
    const char *ada = register_account(*state, "ada", "ada@example.org");
    const char *twin = register_account(*state, "ADA", "byron@example.org");
    struct program *worker = start_worker(*state);
    const char *line = text_of("{\"id\":\"%s\",\"login\":\"ADA\",\"email\":\"byron@example.org\","
                               "\"suspended\":\"account %s had this login first\"}\n",
                               twin, ada);
    assert_string_equal(program_await(worker, "\n"), line);
    assert_contains(assert_exit(EVENTUAL(*state, "list", "example.org"), 0)->out, line);
    assert_contains(assert_exit(EVENTUAL(*state, "show", "ADA"), 0)->out, ada);

    register_account(*state, "byron", "byron@example.org");
    register_account(*state, "cy", "ADA@example.org");
    program_await(worker, text_of("%s had this e-mail address first", ada));
    assert_null(strstr(assert_exit(EVENTUAL(*state, "show", "byron"), 0)->out, "suspended"));

    assert_string_equal(
        run_line(*state,
                 text_of("{\"command\":\"ChangeLogin\",\"id\":\"%s\",\"login\":\"x\"}", twin)),
        "Suspended");
    assert_string_equal(
        run_line(*state, text_of("{\"command\":\"CloseAccount\",\"id\":\"%s\"}", twin)), "Ok");
    assert_contains(assert_exit(EVENTUAL(*state, "show", "ada"), 0)->out, ada);
    size_t count;
    text_lines(stop_worker(worker), &count);
    assert_int_equal(count, 2);
}

static void a_rename_and_a_double_clash_each_suspend_the_later_account_once(void **state)
{
    const char *schema = accounts_use_new_schema();
    register_account(*state, "bob", "bob@example.org");
    const char *ada = register_account(*state, "ada", "ada@example.org");
    const char *twin = register_account(*state, "ada", "ada@example.org");
    struct program *worker = start_worker(*state);
    program_await(worker, twin);
    assert_exit(EVENTUAL(*state, "rename", "bob", "Ada"), 0);
    program_await(worker, "bob@example.org");
    db_await(*state, text_of("SELECT bool_and(state = 'done') FROM %s.scheduled_command", schema));
    assert_contains(assert_exit(EVENTUAL(*state, "show", "ada"), 0)->out, ada);
    stop_worker(worker);
    assert_int_equal(
        db_number(*state, "SELECT count(*) FROM %s.event WHERE type = 'AccountSuspended'", schema),
        2);
}

static void a_look_up_without_a_worker_asks_for_one(void **state)
{
    register_account(*state, "ada", "ada@example.org");
    assert_contains(assert_exit(EVENTUAL(*state, "close", "ada"), 3)->err, "--eventual work");
    assert_contains(assert_exit(RUN_ACCOUNTS(*state, "work"), 2)->err, "needs --eventual");
}

static void a_schema_can_turn_immediate_but_not_eventual(void **state)
{
    register_account(*state, "ada", "ada@example.org");
    assert_exit(RUN_ACCOUNTS(*state, "register", "ada", "b@example.org"), 1);
    assert_contains(assert_exit(EVENTUAL(*state, "register", "ada", "b@example.org"), 3)->err,
                    "give another --schema");
}

static void by_default_each_mode_has_its_own_schema(void **state)
{
    const char *const *commands[] = {ACCOUNTS(*state, "--eventual", "register", "ada", "a@x"),
                                     ACCOUNTS(*state, "register", "ada", "a@x")};
    for (size_t i = 0; i < COUNT(commands); i++)
        assert_exit(program_run((struct launch){.argv = commands[i], .env = WORDS("GESTA_SCHEMA")}),
                    0);
    assert_int_equal(db_number(*state, "SELECT count(*) FROM gesta.event"), 1);
    assert_int_equal(db_number(*state, "SELECT count(*) FROM gesta_eventual.event"), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ACCOUNTS_TEST(a_duplicate_is_accepted_and_then_suspended_with_the_reason),
        cmocka_unit_test(a_rename_and_a_double_clash_each_suspend_the_later_account_once),
        ACCOUNTS_TEST(a_look_up_without_a_worker_asks_for_one),
        ACCOUNTS_TEST(a_schema_can_turn_immediate_but_not_eventual),
        cmocka_unit_test(by_default_each_mode_has_its_own_schema),
    };
    return cmocka_run_group_tests(tests, db_setup, db_teardown);
}
