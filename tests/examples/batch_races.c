/* `accounts batch` against other processes, and against its own lines run one at a time. */
#include "examples/accounts/account.h"
#include "tests/support/accounts.h"
#include "tests/support/test.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    RACERS = 8,
    LOGINS = 2000,
    RANDOM_LINES = 1500
};

static gesta_store *open_schema(const struct test_db *db, gesta_domain *domain, const char *schema)
{
    gesta_store *store;
    gesta_error error;
    assert_status(gesta_store_open(
                      domain, &(gesta_options){.dsn = db->dsn, .schema = schema, .no_cache = true},
                      &store, &error),
                  GESTA_OK, error);
    return store;
}

static bool copy_event(void *db, const gesta_record *record, UNUSED const gesta_type *aggregate,
                       gesta_value event)
{
    char *json = NULL;
    assert_false(gesta_value_to_json(event, &json, NULL));
    db_run(db, "INSERT INTO plain VALUES ('%s', %d, '%s', '%s')",
           gesta_id_format(record->aggregate_id).text, (int)record->version, record->type, json);
    free(json);
    return true;
}

/* Fills the table `plain` with the schema's events, decrypted. */
static void decrypt(struct test_db *db, const char *schema)
{
    gesta_domain *domain = account_domain_new();
    gesta_store *store = open_schema(db, domain, schema);
    db_run(db, "DROP TABLE IF EXISTS plain; CREATE TEMP TABLE plain (aggregate_id uuid, version "
               "int, type text, data json)");
    assert_false(gesta_log_read(store, &(gesta_cursor){0}, NULL, copy_event, db, NULL));
    gesta_store_close(store);
    gesta_domain_free(domain);
}

/* Racers go in pairs through four orders, so that they meet both head on and side by side. */
static unsigned login_at(unsigned racer, unsigned line)
{
    static const unsigned strides[] = {1, LOGINS - 1, 7, 1013};
    return line * strides[racer / 2] % LOGINS;
}

static struct program *start_racer(const struct test_db *db, unsigned racer)
{
    char *input = NULL;
    size_t size;
    FILE *lines = open_memstream(&input, &size);
    for (unsigned line = 0; line < LOGINS; line++) {
        const char *login = text_of("%s%u", racer % 2 ? "USER" : "user", login_at(racer, line));
        fprintf(lines, "%s\n", accounts_create_line(racer * LOGINS + line, login));
    }
    assert_int_equal(fclose(lines), 0);
    struct program *run =
        program_start((struct launch){.argv = ACCOUNTS(db, "batch"), .input = input});
    free(input);
    return run;
}

static void eight_processes_racing_for_logins_give_one_winner_each(void **state)
{
    struct test_db *db = *state;
    const char *schema = accounts_use_new_schema();
    struct program *racers[RACERS];
    for (unsigned racer = 0; racer < RACERS; racer++)
        racers[racer] = start_racer(db, racer);

    const char *winners[LOGINS] = {0};
    for (unsigned racer = 0; racer < RACERS; racer++) {
        size_t count;
        const char **results = text_lines(program_finish(racers[racer])->out, &count);
        assert_string_equal(racers[racer]->err, "");
        assert_int_equal(count, LOGINS);
        assert_exit(racers[racer], strstr(racers[racer]->out, "false") ? 1 : 0);
        for (unsigned line = 0; line < LOGINS; line++) {
            if (strcmp(results[line], OK_LINE) != 0) {
                assert_string_equal(accounts_outcome(results[line]), "LoginNotUnique");
                continue;
            }
            assert_null(winners[login_at(racer, line)]);
            winners[login_at(racer, line)] = accounts_id(racer * LOGINS + line);
        }
    }

    size_t count;
    decrypt(db, schema);
    const char **stored =
        text_lines(db_text(db, "SELECT string_agg(aggregate_id || E'\\n', ''"
                               " ORDER BY substr(data->>'login', 5)::int) FROM plain"),
                   &count);
    assert_int_equal(count, LOGINS);
    for (size_t login = 0; login < LOGINS; login++) {
        assert_non_null(winners[login]);
        assert_string_equal(stored[login], winners[login]);
    }
    assert_int_equal(db_number(db, "SELECT count(*) FROM %s.set_constraint", schema), 2 * LOGINS);
    assert_int_equal(db_number(db, "SELECT count(*) FROM %s.set_secondary_index", schema), LOGINS);
}

static unsigned draw(unsigned *seed, unsigned bound)
{
    *seed = *seed * 1664525 + 1013904223;
    return (*seed >> 16) % bound;
}

/* Ids and keys come from windows that slide on, so lines keep meeting and accounts keep coming. */
static const char *random_line(unsigned *seed, unsigned line, unsigned width)
{
    unsigned first = line / 8;
    const char *id = accounts_id(first + draw(seed, width));
    const char *other_id = accounts_id(first + draw(seed, width));
    const char *spelling = draw(seed, 2) ? "Straße" : "STRASSE";
    const char *login = text_of("%s%u", spelling, first + draw(seed, width));
    unsigned other = first + draw(seed, width);
    switch (draw(seed, 12)) {
    case 0:
        return text_of("{\"command\":\"%sAccount\",\"id\":\"%s\"}", other % 2 ? "Close" : "Forget",
                       id);
    case 1:
        return text_of("{\"command\":\"CloseByLogin\",\"login\":\"%s\"}", login);
    case 2:
        return text_of(
            "{\"command\":\"RenameByLogin\",\"login\":\"%s\",\"new_login\":\"strasse%u\"}", login,
            other);
    case 3:
    case 4:
        return text_of("{\"command\":\"SwapLogins\",\"first\":\"%s\",\"second\":\"%s\"}", id,
                       other_id);
    case 5:
    case 6:
        return text_of("{\"command\":\"ChangeLogin\",\"id\":\"%s\",\"login\":\"%s\"}", id, login);
    case 7:
        return text_of("{\"command\":\"ChangeLogin\",\"id\":\"%s\"}", id);
    default:
        return text_of("{\"command\":\"CreateUserAccount\",\"id\":\"%s\",\"login\":\"%s\","
                       "\"email\":\"%u@example.com\"}",
                       id, login, other);
    }
}

static const char *execute_line(gesta_store *store, const char *line)
{
    gesta_value command;
    gesta_error error;
    if (gesta_command_parse(store, NULL, line, strlen(line), &command, NULL, &error) != GESTA_OK)
        return gesta_error_name(&error);
    gesta_status status = gesta_execute(store, command, NULL, NULL, &error);
    gesta_value_free(command);
    return status == GESTA_OK ? "Ok" : gesta_error_name(&error);
}

static void execute_singly(const struct test_db *db, const char **lines, const char **outcomes)
{
    gesta_domain *domain = account_domain_new();
    gesta_store *store = open_schema(db, domain, NULL);
    for (size_t i = 0; i < RANDOM_LINES; i++)
        outcomes[i] = execute_line(store, lines[i]);
    gesta_store_close(store);
    gesta_domain_free(domain);
}

/* Hashes differ from store to store, so of set rows only the holders are compared. */
static const char *contents(struct test_db *db, const char *schema)
{
    decrypt(db, schema);
    return text_of("%s", db_text(db,
                                 "SELECT string_agg(item, ' ' ORDER BY item) FROM ("
                                 " SELECT concat(aggregate_id, version, type, data) FROM plain"
                                 " UNION ALL SELECT 'c' || aggregate_id FROM %s.set_constraint"
                                 " UNION ALL SELECT 'i' || aggregate_id FROM %s.set_secondary_index"
                                 ") AS everything (item)",
                                 schema, schema));
}

static void assert_includes(const char **outcomes, const char *name)
{
    for (size_t i = 0; i < RANDOM_LINES; i++)
        if (strcmp(outcomes[i], name) == 0)
            return;
    fail_msg("no line gave %s, so the test is too weak", name);
}

static void assert_batch_equals_single_lines(struct test_db *db, unsigned seed, unsigned width)
{
    const char *lines[RANDOM_LINES];
    const char *expected[RANDOM_LINES];
    for (unsigned i = 0; i < RANDOM_LINES; i++)
        lines[i] = random_line(&seed, i, width);
    const char *singly = accounts_use_new_schema();
    execute_singly(db, lines, expected);
    const char *const *kinds = WORDS("Ok", "LoginNotUnique", "EmailNotUnique", "AlreadyExists",
                                     "AlreadyClosed", "NoSuchLogin", "NotFound", "Invalid");
    for (; *kinds; kinds++)
        assert_includes(expected, *kinds);

    const char *together = accounts_use_new_schema();
    struct program *batch =
        program_start((struct launch){.argv = ACCOUNTS(db, "batch"), .keeps_input_open = true});
    for (size_t i = 0; i < RANDOM_LINES; i++)
        program_write(batch, text_of("%s\n", lines[i]));
    size_t count;
    const char **results = text_lines(assert_exit(program_finish(batch), 1)->out, &count);
    assert_int_equal(count, RANDOM_LINES);
    for (size_t i = 0; i < RANDOM_LINES; i++)
        if (strcmp(accounts_outcome(results[i]), expected[i]) != 0)
            fail_msg("line %zu, %s, gave %s, not %s", i + 1, lines[i], results[i], expected[i]);
    assert_true(strcmp(contents(db, together), contents(db, singly)) == 0);
}

static void a_batch_of_lines_that_often_meet_equals_them_run_singly(void **state)
{
    assert_batch_equals_single_lines(*state, 1, 6);
}

static void a_batch_of_lines_that_seldom_meet_equals_them_run_singly(void **state)
{
    assert_batch_equals_single_lines(*state, 2, 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(eight_processes_racing_for_logins_give_one_winner_each),
        cmocka_unit_test(a_batch_of_lines_that_often_meet_equals_them_run_singly),
        cmocka_unit_test(a_batch_of_lines_that_seldom_meet_equals_them_run_singly),
    };
    return cmocka_run_group_tests(tests, db_setup, db_teardown);
}
