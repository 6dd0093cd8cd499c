/* The orders example, as a program. */
#include "tests/support/server.h"
#include "tests/support/test.h"

#include <signal.h>

#define ORDERS(state, ...) \
    WORDS(text_of("%s/orders", PROGRAM_DIR), "--dsn", ((struct test_db *)(state))->dsn, __VA_ARGS__)
#define RUN_ORDERS(db, ...) program_run((struct launch){.argv = ORDERS(db, __VA_ARGS__)})

#define NO_WORKER_IS_LEFT                                                          \
    "SELECT count(*) = 1 FROM pg_stat_activity WHERE datname = current_database()" \
    " AND backend_type = 'client backend'"

static void the_demo_shows_each_ending_even_after_a_run_that_was_killed(void **state)
{
    struct test_db *db = *state;
    struct program *first =
        program_start((struct launch){.argv = ORDERS(db, "demo", "--schema", "My \"shop\"")});
    program_await(first, "Another worker resumes");
    kill(first->pid, SIGKILL);
    program_finish(first);
    db_await(db, NO_WORKER_IS_LEFT);

    struct program *run = assert_exit(RUN_ORDERS(db, "demo", "--schema", "My \"shop\""), 0);
    assert_string_equal(run->err, "");
    assert_contains(run->out, "-> confirmed\n");
    assert_contains(run->out, "-> cancelled: InsufficientFunds\n");
    assert_contains(run->out, "-> cancelled: OutOfStock\n");
    assert_contains(run->out, "-> cancelled: TimedOut\n");
    assert_contains(run->out, "orders: 14 placed, 1 confirmed, 3 cancelled\n");
    assert_contains(run->out, "stock:  38 available, 0 reserved, 12 sold\n"
                              "money:  buyer 80.00, seller 120.00\n");
    assert_contains(run->out, "rebuilt: 14 placed, 11 confirmed, 3 cancelled\n");

    assert_exit(RUN_ORDERS(db, "admin", "rebuild", "order counts", "--schema", "My \"shop\""), 0);
    db_run(db, "SET search_path = \"My \"\"shop\"\"\"");
    assert_string_equal(db_text(db, "SELECT string_agg(concat_ws(' ', placed, confirmed, "
                                    "cancelled), ', ') FROM order_count"),
                        "14 11 3, 14 11 3");
    assert_int_equal(db_number(db, "SELECT count(*) FROM event WHERE type = 'AccountDebited'"),
                     2 * (11 + 2)); /* the order that timed out was charged and refunded */
    db_await(db, NO_WORKER_IS_LEFT);
}

static void the_atomic_demo_spans_two_servers(UNUSED void **state)
{
    struct server *orders = server_create("max_prepared_transactions = 2");
    struct server *wallets = server_create("max_prepared_transactions = 2");
    struct program *run = assert_exit(
        RUN_ORDERS(&orders->db, "demo", "--atomic", "--wallet-dsn", wallets->db.dsn), 0);
    assert_contains(run->out, "-> InsufficientFunds\n");
    assert_contains(run->out, "are for 5 units and 50.00.\nMoney and stock add up.");
    assert_int_equal(
        db_number(&wallets->db, "SELECT count(*) FROM wallets.event WHERE type = 'AccountDebited'"),
        2);
    assert_int_equal(db_number(&orders->db, "SELECT count(*) FROM gesta.decision"), 2);
    assert_exit(RUN_ORDERS(&orders->db, "demo", "--atomic"), 0);

    /* A share that a dead coordinator left, for the gesta command to find. */
    const char *decider = text_of("%s", db_text(&orders->db, "SELECT id FROM gesta.gesta_store"));
    db_run(&wallets->db, "BEGIN; PREPARE TRANSACTION 'gesta:%s:%s:1:%s'",
           db_text(&wallets->db, "SELECT id FROM wallets.gesta_store"), decider, decider);
#define AT_WALLETS(...) \
    RUN(gesta_program, "--dsn", wallets->db.dsn, "--schema", "wallets", __VA_ARGS__)
    assert_contains(assert_exit(AT_WALLETS("status"), 0)->out, text_of("elsewhere  %s", decider));
    assert_contains(assert_exit(AT_WALLETS("recover"), 1)->err, "--peer-dsn");
    assert_string_equal(
        assert_exit(AT_WALLETS("recover", "--peer-dsn", orders->db.dsn, "--peer-schema", "gesta"),
                    0)
            ->out,
        "0 committed, 1 aborted, 0 still running\n");
    server_remove(orders);
    server_remove(wallets);
}

/* Has the server add 1 to a number in each event that meets a condition. */
static const char *complaint_after_forging(struct test_db *db, const char *field,
                                           const char *condition)
{
    assert_exit(RUN(gesta_program, "migrate", "--dsn", db->dsn), 0);
    db_run(db,
           "CREATE FUNCTION forge() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.data := "
           "jsonb_set(NEW.data::jsonb, '{%s}', to_jsonb((NEW.data ->> '%s')::int + 1)); "
           "RETURN NEW; END $$;"
           "CREATE TRIGGER forge BEFORE INSERT ON gesta.event FOR EACH ROW WHEN (%s) "
           "EXECUTE FUNCTION forge()",
           field, field, condition);
    return assert_exit(RUN_ORDERS(db, "demo"), 3)->err;
}

static void the_demo_fails_if_money_is_made(void **state)
{
    assert_string_equal(complaint_after_forging(*state, "cents", "NEW.data ->> 'from' <> ''"),
                        "orders: the money does not add up\n");
}

static void the_demo_fails_if_stock_is_made(void **state)
{
    assert_string_equal(complaint_after_forging(*state, "units", "NEW.type = 'StockReleased'"),
                        "orders: the stock does not add up\n");
}

static void the_command_line_has_the_usual_exit_codes(void **state)
{
    assert_contains(assert_exit(RUN_ORDERS(*state, "--help"), 0)->out, "Usage: orders");
    assert_string_equal(assert_exit(RUN_ORDERS(*state, "--version"), 0)->out,
                        "orders " GESTA_VERSION "\n");
    assert_contains(assert_exit(RUN_ORDERS(*state, "dmeo"), 2)->err, "expected demo");
    assert_contains(assert_exit(RUN_ORDERS(*state, "demo", "now"), 2)->err, "no operands");
    assert_contains(assert_exit(RUN_ORDERS(*state, "demo", "--fast"), 2)->err, "unknown option");
    assert_contains(assert_exit(RUN_ORDERS(*state, "demo", "--schema"), 2)->err, "needs a value");
    assert_contains(assert_exit(RUN_ORDERS(*state, "demo", "--schema="), 2)->err, "needs a name");
    assert_contains(assert_exit(RUN_ORDERS(*state, "demo", "--freeze"), 2)->err, "for a worker");

    const char *folder = scratch_create();
    struct program *run = RUN_ORDERS(*state, "demo", "--dsn", text_of("host=%s", folder));
    assert_contains(assert_exit(run, 3)->err, "orders: Unavailable: ");
    scratch_remove(folder);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, db_setup, db_teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_demo_shows_each_ending_even_after_a_run_that_was_killed),
        cmocka_unit_test(the_atomic_demo_spans_two_servers),
        TEST(the_demo_fails_if_money_is_made),
        TEST(the_demo_fails_if_stock_is_made),
        TEST(the_command_line_has_the_usual_exit_codes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
