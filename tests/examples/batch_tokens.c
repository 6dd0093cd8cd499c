/* Tokens on the lines of `accounts batch`. */
#include "tests/support/accounts.h"
#include "tests/support/test.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

/* `token` is JSON. */
static const char *with_token(const char *token, const char *line)
{
    return text_of("{\"token\":%s,%s\n", token, line + 1);
}

static const char *swap_line(unsigned first, unsigned second)
{
    return text_of("{\"command\":\"SwapLogins\",\"first\":\"%s\",\"second\":\"%s\"}",
                   accounts_id(first), accounts_id(second));
}

static struct program *start_batch(const struct test_db *db, const char *input)
{
    return program_start((struct launch){.argv = ACCOUNTS(db, "batch"), .input = input});
}

static int64_t count_events(struct test_db *db)
{
    return db_number(db, "SELECT count(*) FROM %s.event", getenv("GESTA_SCHEMA"));
}

static void lines_with_tokens_give_the_same_in_one_batch_and_one_by_one(void **state)
{
    const char *close_ada = "{\"command\":\"CloseByLogin\",\"login\":\"ada\"}";
    const char *cases[][2] = {
        {with_token("\"a\"", accounts_create_line(1, "ada")), "Ok"},
        {with_token("\"a\"", accounts_create_line(1, "ada")), "Ok"},
        {with_token("\"a\"", accounts_create_line(2, "bob")), "TokenMismatch"},
        {with_token("\"a\"", close_ada), "TokenMismatch"},
        {with_token("null", accounts_create_line(1, "ada")), "AlreadyExists"},
        {with_token("\"A\"", accounts_create_line(2, "ADA")), "LoginNotUnique"},
        {with_token("\"A\"", accounts_create_line(2, "bob")), "Ok"},
        {with_token("\"swap\"", swap_line(1, 2)), "Ok"},
        {with_token("\"swap\"", swap_line(1, 2)), "Ok"},
        {with_token("\"close\"", close_ada), "Ok"},
        {with_token("\"b\"", accounts_create_line(3, "ada")), "Ok"},
        {"{ \"login\": \"\\u0061da\", \"token\": \"close\", \"command\": \"CloseByLogin\" }\n",
         "Ok"},
        {with_token("\"c\"", accounts_create_line(4, "ada")), "LoginNotUnique"},
        {with_token("\"nothing to do\"", swap_line(1, 1)), "Ok"},
        {with_token("\"nothing to do\"", close_ada), "TokenMismatch"},
    };
    const char *input = "";
    for (size_t i = 0; i < COUNT(cases); i++)
        input = text_of("%s%s", input, cases[i][0]);
    size_t count;
    const char **results = text_lines(program_finish(start_batch(*state, input))->out, &count);
    assert_int_equal(count, COUNT(cases));
    assert_int_equal(count_events(*state), 6);

    accounts_use_new_schema();
    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_string_equal(accounts_outcome(results[i]), cases[i][1]);
        struct program *alone = program_finish(start_batch(*state, cases[i][0]));
        assert_exit(alone, strcmp(cases[i][1], "Ok") != 0);
        assert_string_equal(alone->out, text_of("%s\n", results[i]));
    }
    assert_int_equal(count_events(*state), 6);
}

static void a_bad_token_is_a_bad_line(void **state)
{
    const char *tokens[] = {
        "7", "[]", "\"\"", "\"a\\u0000b\"", "\"a\",\"token\":\"b\"", text_of("\"%060000d\"", 0)};
    for (size_t i = 0; i < COUNT(tokens); i++) {
        const char *line = with_token(tokens[i], accounts_create_line(1, "ada"));
        const char *out = assert_exit(program_finish(start_batch(*state, line)), 1)->out;
        assert_contains(out, "\"Invalid\",\"message\":\"line 1: ");
        assert_contains(out, "token");
    }
    assert_int_equal(count_events(*state), 0);
}

enum {
    ACCOUNT_COUNT = 200
};

/* Each account is created and then swaps logins with the one before, so the first login travels to
 * the last account only if each line runs once, in order. */
static const char *relay_lines(void)
{
    static char input[512 * ACCOUNT_COUNT];
    char *end = input;
    for (unsigned n = 0; n < ACCOUNT_COUNT; n++) {
        end = stpcpy(end, with_token(text_of("\"create %u\"", n),
                                     accounts_create_line(n, text_of("user%u", n))));
        if (n > 0)
            end = stpcpy(end, with_token(text_of("\"swap %u\"", n), swap_line(n - 1, n)));
    }
    return input;
}

static void a_killed_batch_can_be_run_again_even_by_several_processes(void **state)
{
    const char *input = relay_lines();
    struct program *killed = start_batch(*state, input);
    program_await(killed, OK_LINE);
    assert_int_equal(kill(killed->pid, SIGKILL), 0);
    program_finish(killed);

    struct program *runs[3];
    for (size_t i = 0; i < COUNT(runs); i++)
        runs[i] = start_batch(*state, input);
    for (size_t i = 0; i < COUNT(runs); i++) {
        size_t count;
        text_lines(assert_exit(program_finish(runs[i]), 0)->out, &count);
        assert_int_equal(count, 2 * ACCOUNT_COUNT - 1);
    }
    assert_int_equal(count_events(*state), 3 * ACCOUNT_COUNT - 2);
    assert_contains(RUN_ACCOUNTS(*state, "show", "user0")->out, accounts_id(ACCOUNT_COUNT - 1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ACCOUNTS_TEST(lines_with_tokens_give_the_same_in_one_batch_and_one_by_one),
        ACCOUNTS_TEST(a_bad_token_is_a_bad_line),
        ACCOUNTS_TEST(a_killed_batch_can_be_run_again_even_by_several_processes),
    };
    return cmocka_run_group_tests(tests, db_setup, db_teardown);
}
