/* How `accounts batch` reads its input and gives its results. */
#include "tests/support/accounts.h"
#include "tests/support/test.h"

#include <stdlib.h>

static struct program *run_batch(const struct test_db *db, const char *input)
{
    return program_run((struct launch){.argv = ACCOUNTS(db, "batch"), .input = input});
}

static struct program *start_batch(const struct test_db *db)
{
    return program_start((struct launch){.argv = ACCOUNTS(db, "batch"), .keeps_input_open = true});
}

static int64_t count_events(struct test_db *db)
{
    return db_number(db, "SELECT count(*) FROM %s.event", getenv("GESTA_SCHEMA"));
}

static void no_input_is_a_success(void **state)
{
    assert_string_equal(assert_exit(run_batch(*state, ""), 0)->out, "");
    assert_string_equal(assert_exit(run_batch(*state, "\xef\xbb\xbf\r\n\n"), 0)->out, "");
}

static void each_result_is_durable_and_comes_before_more_input(void **state)
{
    struct program *batch = start_batch(*state);
    program_write(batch, text_of("%s\n{\"command\":", accounts_create_line(1, "ada")));
    program_await(batch, OK_LINE "\n");
    assert_int_equal(count_events(*state), 1);
    program_write(batch, "\"Nonsense\"}\n");
    program_await(batch, "line 2: ");
    program_write(batch, text_of("%s\n", accounts_create_line(2, "ADA")));
    program_await(batch, "LoginNotUnique");
    assert_exit(program_finish(batch), 1);
}

static void a_bad_line_is_named_in_its_place_and_the_rest_go_on(void **state)
{
    const struct {
        const char *line;
        const char *error;
        const char *cause;
    } cases[] = {
        {"register ada", "Invalid", "JSON"},
        {"[1]", "Invalid", "object"},
        {"{\"command\":\"CloseAccount\"", "Invalid", "JSON"},
        {"[", "Invalid", "one whole JSON object"},
        {text_of("%s,", accounts_create_line(999, "x")), "Invalid", "nothing around it"},
        {"{\"id\":1}\r{\"id\":2}\r", "Invalid", "CR alone"},
        {"{command:1}", "Invalid", "not valid JSON at byte"},
        {"{\"id\":1}", "Invalid", "command"},
        {"{\"command\":\"Explode\"}", "Invalid", "Explode"},
        {"{\"command\":\"CloseAccount\"}", "Invalid", "id"},
        {"{\"command\":\"CloseAccount\",\"id\":\"7\"}", "Invalid", "UUID"},
        {"{\"command\":\"CloseByLogin\",\"login\":7}", "Invalid", "login"},
        {"{\"command\":\"CloseByLogin\",\"login\":\"a\",\"force\":true}", "Invalid", "force"},
        {accounts_create_line(999, "caf\xe9"), "Invalid", "not UTF-8"},
        {accounts_create_line(999, "a\\u0000b"), "Invalid", "login"},
        {accounts_create_line(999, "\\u200b"), "Invalid", "login"},
        {accounts_create_line(999, text_of("%0201d", 0)), "InvalidLogin", "200 bytes"},
        {accounts_create_line(999, text_of("%0200000d", 0)), "Invalid", "longer than 65536"},
    };
    const char *input = "";
    for (unsigned i = 0; i < COUNT(cases); i++)
        input = text_of("%s%s\n\n%s\n", input, cases[i].line,
                        accounts_create_line(i, text_of("user%u", i)));

    size_t count;
    const char **results = text_lines(assert_exit(run_batch(*state, input), 1)->out, &count);
    assert_int_equal(count, 2 * COUNT(cases));
    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_string_equal(accounts_outcome(results[2 * i]), cases[i].error);
        assert_contains(results[2 * i], text_of("\"line %zu: ", 3 * i + 1));
        assert_contains(strstr(results[2 * i], "\"line "), cases[i].cause);
        assert_string_equal(results[2 * i + 1], OK_LINE);
    }
    assert_int_equal(count_events(*state), COUNT(cases));
}

static void more_bad_lines_than_fit_in_flight_keep_their_order(void **state)
{
    enum {
        BAD_LINES = 5000
    };
    static char bad[2 * BAD_LINES + 1];
    for (size_t i = 0; i < sizeof bad - 1; i++)
        bad[i] = i % 2 ? '\n' : '?';
    const char *input =
        text_of("%s\n%s%s", accounts_create_line(1, "ada"), bad, accounts_create_line(2, "ada"));
    size_t count;
    const char **results = text_lines(assert_exit(run_batch(*state, input), 1)->out, &count);
    assert_int_equal(count, BAD_LINES + 2);
    assert_string_equal(results[0], OK_LINE);
    for (size_t i = 1; i <= BAD_LINES; i++)
        assert_contains(results[i], text_of("\"line %zu: ", i + 1));
    assert_string_equal(accounts_outcome(results[BAD_LINES + 1]), "LoginNotUnique");
}

static void files_are_read_as_people_save_them(void **state)
{
    const char *input = text_of("\xef\xbb\xbf%s\r\n\r\n \t\n  %s \r\n\xef\xbb\xbf%s",
                                accounts_create_line(1, "ada"), accounts_create_line(2, "bob"),
                                accounts_create_line(3, "cy"));
    assert_string_equal(assert_exit(run_batch(*state, input), 0)->out,
                        OK_LINE "\n" OK_LINE "\n" OK_LINE "\n");
    assert_int_equal(count_events(*state), 3);
}

static void no_part_of_an_array_is_run(void **state)
{
    const char *ada = accounts_create_line(1, "ada"), *bob = accounts_create_line(2, "bob");
    const char *inputs[] = {text_of("[\n%s,\n%s\n]\n", ada, bob),
                            text_of("\xef\xbb\xbf\r\n [\r\n  %s,\r\n  %s\r\n]", ada, bob),
                            text_of("[%s,\n%s\n]\n", ada, bob),
                            text_of("[%s\n,\n%s\n]\n", ada, bob),
                            text_of("%s,\n%s\n", ada, bob),
                            text_of("```json\n[\n%s,\n%s\n]\n```\n", ada, bob),
                            text_of("{\"commands\": [\n%s,\n%s\n]}\n", ada, bob),
                            text_of("{\n\"commands\": [\n%s,\n%s\n]\n}\n", ada, bob)};
    for (size_t i = 0; i < COUNT(inputs); i++) {
        size_t count;
        const char **results =
            text_lines(assert_exit(run_batch(*state, inputs[i]), 1)->out, &count);
        assert_true(count >= 2);
        for (size_t k = *inputs[i] == '`'; k < count; k++)
            assert_contains(results[k], "such as an array, so none of it is run");
    }
    assert_int_equal(count_events(*state), 0);
}

static void utf16_is_named_as_the_cause(void **state)
{
    const char *line = accounts_create_line(1, "ada");
    char input[512] = "\xff\xfe";
    for (size_t i = 0; line[i]; i++)
        input[2 + 2 * i] = line[i];
    struct launch launch = {
        .argv = ACCOUNTS(*state, "batch"), .input = input, .input_size = 2 + 2 * strlen(line)};
    assert_contains(assert_exit(program_run(launch), 1)->out, "UTF-16, save it as UTF-8");
}

static void a_line_may_fill_the_limit_exactly(void **state)
{
    const char *input = text_of("%65536s\n%65537s\n%65536s", accounts_create_line(1, "ada"),
                                accounts_create_line(2, "bob"), accounts_create_line(3, "cy"));
    size_t count;
    const char **results = text_lines(assert_exit(run_batch(*state, input), 1)->out, &count);
    assert_int_equal(count, 3);
    assert_string_equal(results[0], OK_LINE);
    assert_contains(results[1], "line 2: the line is longer");
    assert_string_equal(results[2], OK_LINE);
}

static long peak_memory_kb(const struct program *program)
{
    const char *line = strstr(text_of_file(text_of("/proc/%d/status", program->pid)), "VmHWM:");
    assert_non_null(line);
    return line ? strtol(line + strlen("VmHWM:"), NULL, 10) : 0;
}

static void a_huge_line_takes_no_memory(void **state)
{
    struct program *batch = start_batch(*state);
    program_write(batch, text_of("%s\n", accounts_create_line(1, "ada")));
    program_await(batch, OK_LINE);
    long before_kb = peak_memory_kb(batch);
    const char *megabyte = text_of("%01048576d", 0);
    for (int i = 0; i < 64; i++)
        program_write(batch, megabyte);
    program_write(batch, text_of("\n%s\n", accounts_create_line(2, "ada")));
    program_await(batch, "LoginNotUnique");
    assert_in_range(peak_memory_kb(batch) - before_kb, 0, 16 * 1024);
    size_t count;
    text_lines(assert_exit(program_finish(batch), 1)->out, &count);
    assert_int_equal(count, 3);
}

static void a_stream_that_fails_exits_with_3(void **state)
{
    const struct test_db *db = *state;
    const char *cases[][2] = {{"exec \"$@\" >/dev/full", "cannot write"},
                              {"exec \"$@\" >&-", "cannot write"},
                              {"exec \"$@\" </", "cannot read"},
                              {"exec \"$@\" <&-", "cannot read"}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct launch launch = {.argv = WORDS("sh", "-c", cases[i][0], "sh", accounts_program,
                                              "--dsn", db->dsn, "batch"),
                                .input = accounts_create_line(1, "ada")};
        assert_contains(assert_exit(program_run(launch), 3)->err, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ACCOUNTS_TEST(no_input_is_a_success),
        ACCOUNTS_TEST(each_result_is_durable_and_comes_before_more_input),
        ACCOUNTS_TEST(a_bad_line_is_named_in_its_place_and_the_rest_go_on),
        ACCOUNTS_TEST(more_bad_lines_than_fit_in_flight_keep_their_order),
        ACCOUNTS_TEST(files_are_read_as_people_save_them),
        ACCOUNTS_TEST(no_part_of_an_array_is_run),
        ACCOUNTS_TEST(utf16_is_named_as_the_cause),
        ACCOUNTS_TEST(a_line_may_fill_the_limit_exactly),
        ACCOUNTS_TEST(a_huge_line_takes_no_memory),
        ACCOUNTS_TEST(a_stream_that_fails_exits_with_3),
    };
    return cmocka_run_group_tests(tests, db_setup, db_teardown);
}
