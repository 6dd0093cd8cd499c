/* Batches and queues. */
#include "tests/support/fixture.h"
#include "tests/support/proxy.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    COMMANDS = 500
};

union order {
    struct join join;
    struct rename rename;
    struct swap swap;
    struct move move;
    struct leave leave;
    struct pay pay;
};

/* Few ids and fewer logins, so that most commands depend on recent ones. */
static gesta_value random_command(uint64_t *seed, uint32_t ids, union order *order)
{
    static const char *const words[] = {"a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l",
                                        "A", "m", "n", "o", "p", "q", "r", "s", "t", "u", "v", " "};
    gesta_id one = nth(1 + random_below(seed, ids));
    gesta_id two = nth(random_below(seed, ids));
    const char *login = words[random_below(seed, COUNT(words))];
    const char *email = words[random_below(seed, COUNT(words))];
    size_t kind = random_below(seed, 24);
    if (kind < 5) {
        order->join = (struct join){one, login, kind % 2 ? email : NULL,
                                    words[random_below(seed, 2)], kind < 2};
        return (gesta_value){&join_type, order};
    }
    if (kind < 9) {
        order->rename = (struct rename){one, login};
        return (gesta_value){&rename_type, order};
    }
    if (kind < 12) {
        order->swap = (struct swap){one, two};
        return (gesta_value){kind == 11 ? &leave_type : &swap_type, order};
    }
    if (kind >= 20) {
        order->move = (struct move){one, words[random_below(seed, 2)]};
        return (gesta_value){&move_type, order};
    }
    order->pay = (struct pay){kind < 15 ? nth(0) : two, one, (int64_t)random_below(seed, 9)};
    return (gesta_value){&pay_type, order};
}

static char *contents(struct fixture *fixture, const char *schema)
{
    return strdup(
        db_text(fixture->db,
                "SELECT concat((SELECT string_agg(concat(aggregate_id, version, type, data), "
                "' ' ORDER BY aggregate_type, aggregate_id, version) FROM %s.event), "
                "(SELECT string_agg(concat(code, aggregate_id), ' ' ORDER BY code, aggregate_id) "
                "FROM (TABLE %s.set_constraint UNION ALL TABLE %s.set_secondary_index) s))",
                schema, schema, schema));
}

static void assert_same_result(size_t place, gesta_result *got, gesta_result *wanted)
{
    if (strcmp(got->error.message, wanted->error.message) != 0)
        fail_msg("command %zu gave \"%s\" in a batch and \"%s\" alone", place, got->error.message,
                 wanted->error.message);
    assert_int_equal(got->error.status, wanted->error.status);
    assert_ptr_equal(got->reply.type, wanted->reply.type);
    if (got->reply.type)
        assert_memory_equal(got->reply.data, wanted->reply.data, sizeof(struct wallet));
    gesta_value_free(got->reply);
    gesta_value_free(wanted->reply);
}

/* Two stores take turns, so that each meets a cache that the other has outdated. */
static void compare_with_one_at_a_time(struct fixture *fixture, uint64_t seed, uint32_t ids,
                                       gesta_options options)
{
    static union order orders[COMMANDS];
    static gesta_value commands[COMMANDS];
    static gesta_result results[COMMANDS];
    gesta_store *stores[] = {fixture_open(fixture, options), fixture_open(fixture, options)};
    gesta_store *alone = fixture_open(fixture, (gesta_options){.schema = "alone"});
    for (size_t i = 0; i < COMMANDS; i++)
        commands[i] = random_command(&seed, ids, &orders[i]);
    size_t failures = 0;
    for (size_t part = 0; part < 4; part++)
        failures += gesta_execute_batch(stores[part % 2], &commands[part * COMMANDS / 4],
                                        COMMANDS / 4, NULL, &results[part * COMMANDS / 4]);
    assert_in_range(failures, COMMANDS / 10, COMMANDS * 9 / 10);
    for (size_t i = 0; i < COMMANDS; i++) {
        gesta_result wanted;
        failures -=
            gesta_execute(alone, commands[i], NULL, &wanted.reply, &wanted.error) != GESTA_OK;
        assert_same_result(i, &results[i], &wanted);
    }
    assert_int_equal(failures, 0);
    char *wanted = contents(fixture, "alone");
    char *got = contents(fixture, "gesta");
    assert_string_equal(got, wanted);
    free(wanted);
    free(got);
    gesta_store_close(stores[0]);
    gesta_store_close(stores[1]);
    gesta_store_close(alone);
    db_run(fixture->db, "DROP SCHEMA gesta, alone CASCADE");
}

static void a_batch_equals_its_commands_one_at_a_time(void **state)
{
    const char *rounds = getenv("GESTA_TEST_ROUNDS");
    const gesta_options options[] = {
        {0}, {.no_cache = true}, {.cache_bytes = 4000, .connections = 2}};
    for (uint32_t seed = 0; seed < (rounds ? strtoul(rounds, NULL, 10) : 6); seed++)
        compare_with_one_at_a_time(*state, seed, seed % 2 ? 12 : 60, options[seed % 3]);
}

static void commands_on_one_aggregate_commit_together(void **state)
{
    struct fixture *fixture = *state;
    static gesta_value commands[3000];
    static gesta_result results[COUNT(commands)];
    gesta_value pay = PAY(0, 1, 1);
    for (size_t i = 0; i < COUNT(commands); i++)
        commands[i] = pay;
    assert_int_equal(gesta_execute_batch(fixture->store, commands, COUNT(commands), NULL, results),
                     0);
    for (size_t i = 0; i < COUNT(commands); i++) {
        assert_int_equal(GESTA_AS(results[i].reply, wallet)->balance, i + 1);
        gesta_value_free(results[i].reply);
    }
    assert_in_range(db_number(fixture->db, "SELECT count(DISTINCT recorded_at) FROM gesta.event"),
                    1, COUNT(commands) / 2);
}

/* Each round leaves and enters the same index rows, and passes the logins on. */
static void keys_that_pass_from_command_to_command_commit_together(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, JOIN(1, "a", .team = "red"));
    assert_runs(fixture, JOIN(2, "b"));
    const gesta_value round[] = {
        GESTA_VALUE(move, nth(1), "blue"), RENAME(1, "c"), RENAME(2, "a"),
        GESTA_VALUE(swap, nth(1), nth(2)), RENAME(2, "b"), GESTA_VALUE(move, nth(1), "red")};
    static gesta_value commands[100 * COUNT(round)];
    static gesta_result results[COUNT(commands)];
    for (size_t i = 0; i < COUNT(commands); i++)
        commands[i] = round[i % COUNT(round)];
    assert_int_equal(gesta_execute_batch(fixture->store, commands, COUNT(commands), NULL, results),
                     0);
    assert_string_equal(row_counts(fixture), "702 2 1");
    assert_login(fixture, 1, "a");
    assert_login(fixture, 2, "b");
    int64_t count = 0;
    assert_int_equal(gesta_query_count(fixture->store, TEAM("red"), NULL, &count, NULL), GESTA_OK);
    assert_int_equal(count, 1);
    assert_in_range(db_number(fixture->db, "SELECT count(DISTINCT recorded_at) FROM gesta.event"),
                    1, COUNT(commands) / 2);
}

static void a_blocked_command_fails_alone_in_its_batch(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, JOIN(1, "ada"));
    PGconn *blocker = block_key(fixture, LOGIN("blocked"));
    const gesta_value commands[] = {RENAME(1, "blocked"), JOIN(2, "bob"), RENAME(1, "eve"),
                                    JOIN(3, "ada"),       JOIN(4, "eve"), JOIN(5, "blocked"),
                                    JOIN(6, "zed")};
    const char *const outcomes[] = {"Busy", "Ok", "Ok", "Ok", "LoginTaken", "Busy", "Ok"};
    gesta_result results[COUNT(commands)];
    assert_int_equal(gesta_execute_batch(fixture->store, commands, COUNT(commands),
                                         &(gesta_call){.timeout_ms = 700}, results),
                     3);
    for (size_t i = 0; i < COUNT(commands); i++)
        assert_string_equal(gesta_error_name(&results[i].error), outcomes[i]);
    PQfinish(blocker);
}

static void rivals_for_a_key_are_refused_together(void **state)
{
    struct fixture *fixture = *state;
    struct proxy *proxy = proxy_start(fixture->db);
    gesta_store *store = fixture_open(fixture, (gesta_options){.dsn = proxy_dsn(proxy)});
    assert_runs(fixture, JOIN(9999, "eve", .email = "taken"));
    static struct join joins[2000];
    static gesta_value commands[COUNT(joins)];
    static gesta_result results[COUNT(joins)];
    for (size_t i = 0; i < COUNT(joins); i++) {
        joins[i] =
            (struct join){.id = nth(i + 1), .login = "ada", .email = i == 50 ? NULL : "taken"};
        commands[i] = (gesta_value){&join_type, &joins[i]};
    }
    assert_int_equal(gesta_execute_batch(store, commands, COUNT(joins), NULL, results),
                     COUNT(joins) - 1);
    for (size_t i = 0; i < COUNT(joins); i++)
        assert_string_equal(gesta_error_name(&results[i].error), i < 50    ? "EmailTaken"
                                                                 : i == 50 ? "Ok"
                                                                           : "LoginTaken");
    assert_in_range(proxy_calls(proxy), 2, COUNT(joins) / 2);
    gesta_store_close(store);
    proxy_stop(proxy);
}

static void a_slow_commit_does_not_use_up_the_next_commands_turn(void **state)
{
    struct fixture *fixture = *state;
    skip_on_citus(fixture);
    assert_runs(fixture, PAY(0, 1, 1));
    db_run(fixture->db, "CREATE FUNCTION gesta.dawdle() RETURNS trigger LANGUAGE plpgsql AS "
                        "'BEGIN PERFORM pg_sleep(1.5); RETURN NULL; END';"
                        "CREATE TRIGGER dawdle AFTER INSERT ON gesta.event FOR EACH ROW "
                        "WHEN (NEW.version = 2) EXECUTE FUNCTION gesta.dawdle()");
    gesta_queue *queue = NULL;
    gesta_call call = {.timeout_ms = 500};
    gesta_result result;
    assert_int_equal(
        gesta_queue_open(fixture->store, &(gesta_queue_options){.ordered = true}, &queue, NULL), 0);
    assert_int_equal(gesta_queue_submit(queue, PAY(0, 1, 1), &call, "Unknown", NULL), 0);
    db_await(fixture->db,
             "SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND "
             "datname = current_database()");
    assert_int_equal(gesta_queue_submit(queue, PAY(0, 2, 1), &call, "Ok", NULL), 0);
    while (gesta_queue_next(queue, true, &result)) {
        assert_string_equal(gesta_error_name(&result.error), result.tag);
        gesta_value_free(result.reply);
    }
    gesta_queue_close(queue);
}

static gesta_status note_heavily(gesta_unit *unit, void *most_bytes)
{
    static char note[200000];
    memset(note, 'x', sizeof note - 1);
    if (heap_bytes() > *(size_t *)most_bytes)
        *(size_t *)most_bytes = heap_bytes();
    return gesta_emit(unit, gesta_get(unit, &wallet_type, nth(1)), GESTA_VALUE(moved, 1, note));
}

static void a_batch_of_large_commands_holds_only_some_at_a_time(void **state)
{
    struct fixture *fixture = *state;
    static gesta_value commands[400];
    static gesta_result results[COUNT(commands)];
    size_t limit = heap_bytes() + (48 << 20);
    size_t most_bytes = 0;
    gesta_value command = SCRIPT(note_heavily, &most_bytes);
    for (size_t i = 0; i < COUNT(commands); i++)
        commands[i] = command;
    assert_int_equal(gesta_execute_batch(fixture->store, commands, COUNT(commands), NULL, results),
                     0);
    assert_int_equal(balance_of(fixture->store, 1), COUNT(commands));
    assert_in_range(most_bytes, 0, limit);
}

static gesta_queue *open_queue(struct fixture *fixture, gesta_queue_options options)
{
    gesta_queue *queue = NULL;
    assert_status(gesta_queue_open(fixture->store, &options, &queue, &fixture->error), GESTA_OK,
                  fixture->error);
    return queue;
}

static void submit(gesta_queue *queue, gesta_value command, const gesta_call *call, const char *tag)
{
    gesta_error error;
    assert_status(gesta_queue_submit(queue, command, call, (void *)tag, &error), GESTA_OK, error);
}

/* As an event loop would: it looks only when the descriptor says so. */
static size_t poll_results(gesta_queue *queue, gesta_result *results)
{
    size_t count = 0;
    while (!count) {
        assert_int_equal(poll(&(struct pollfd){gesta_queue_fd(queue), POLLIN, 0}, 1, 20000), 1);
        count += gesta_queue_next(queue, false, results);
    }
    return count;
}

static void the_descriptor_announces_answers_failures_and_deadlines(void **state)
{
    struct fixture *fixture = *state;
    PGconn *blocker = block_key(fixture, LOGIN("blocked"));
    gesta_queue *queue = open_queue(fixture, (gesta_queue_options){0});
    gesta_result results[4];
    const gesta_value commands[] = {JOIN(1, "ada"), JOIN(2, NULL), JOIN(2, "blocked")};
    const char *const outcomes[] = {"Ok", "Invalid", "Busy"};
    for (size_t i = 0; i < COUNT(commands); i++) {
        submit(queue, commands[i], &(gesta_call){.timeout_ms = i == 2 ? 200 : 0}, outcomes[i]);
        assert_int_equal(poll_results(queue, results), 1);
        assert_string_equal(gesta_error_name(&results[0].error), results[0].tag);
        assert_int_equal(poll(&(struct pollfd){gesta_queue_fd(queue), POLLIN, 0}, 1, 0), 0);
    }

    for (int i = 0; i < 50; i++)
        submit(queue, JOIN(2, "ada"), NULL, NULL);
    for (int i = 0; i < 50; i++)
        assert_int_equal(poll_results(queue, results), 1);

    submit(queue, JOIN(2, "blocked"), NULL, "late");
    submit(queue, JOIN(3, "bob"), NULL, "early");
    assert_int_equal(poll_results(queue, results), 1);
    assert_string_equal(results[0].tag, "early");
    PQfinish(blocker);
    assert_true(gesta_queue_next(queue, true, &results[0]));
    assert_string_equal(results[0].tag, "late");
    assert_false(gesta_queue_next(queue, true, &results[0]));
    gesta_queue_close(queue);
}

static void a_full_queue_pushes_back_and_closing_finishes_it(void **state)
{
    struct fixture *fixture = *state;
    gesta_queue *queue = open_queue(fixture, (gesta_queue_options){.capacity = 3, .ordered = true});
    char login[] = "a";
    char metadata[] = "{\"a\":1}";
    for (uint64_t i = 1; i <= 3; i++, login[0]++, metadata[5]++)
        submit(queue, i == 1 ? JOIN(1, login) : RENAME(1, login),
               &(gesta_call){.metadata = metadata}, NULL);
    assert_status(gesta_queue_submit(queue, JOIN(9, "z"), NULL, NULL, &fixture->error), GESTA_BUSY,
                  fixture->error);
    gesta_result result;
    assert_true(gesta_queue_next(queue, true, &result));
    submit(queue, PAY(0, 1, 1), NULL, NULL);
    gesta_queue_close(queue);
    assert_string_equal(db_text(fixture->db,
                                "SELECT string_agg(concat(data->>'login', metadata->>'a'), "
                                "' ' ORDER BY type, version) FROM gesta.event"),
                        "a1  b2 c3");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BARE_TEST(a_batch_equals_its_commands_one_at_a_time),
        FIXTURE_TEST(commands_on_one_aggregate_commit_together),
        FIXTURE_TEST(keys_that_pass_from_command_to_command_commit_together),
        FIXTURE_TEST(a_blocked_command_fails_alone_in_its_batch),
        FIXTURE_TEST(rivals_for_a_key_are_refused_together),
        FIXTURE_TEST(a_slow_commit_does_not_use_up_the_next_commands_turn),
        FIXTURE_TEST(a_batch_of_large_commands_holds_only_some_at_a_time),
        FIXTURE_TEST(the_descriptor_announces_answers_failures_and_deadlines),
        FIXTURE_TEST(a_full_queue_pushes_back_and_closing_finishes_it),
    };
    return RUN_FIXTURE_TESTS(tests);
}
