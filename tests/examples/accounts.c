/* The accounts example's actions, one process each. */
#include "tests/support/accounts.h"
#include "tests/support/test.h"

#include <stdio.h>
#include <stdlib.h>

static const char *register_account(const struct test_db *db, const char *login, const char *email)
{
    struct program *run = assert_exit(RUN_ACCOUNTS(db, "register", "--", login, email), 0);
    assert_int_equal(strlen(run->out), 37);
    return text_of("%.36s", run->out);
}

static const char *account_line(const char *id, const char *login, const char *email)
{
    return text_of("{\"id\":\"%s\",\"login\":\"%s\",\"email\":\"%s\"}\n", id, login, email);
}

static const char *show(const struct test_db *db, const char *login)
{
    return assert_exit(RUN_ACCOUNTS(db, "show", "--", login), 0)->out;
}

static void assert_refused(struct program *run, const char *name)
{
    assert_contains(assert_exit(run, 1)->err, text_of("accounts: %s: ", name));
    assert_string_equal(run->out, "");
}

static void an_account_is_found_and_protected_in_any_spelling(void **state)
{
    const char *id = register_account(*state, "Straße", "ada@example.com");
    assert_string_equal(show(*state, "ＳＴＲＡＳＳＥ "),
                        account_line(id, "Straße", "ada@example.com"));
    assert_refused(RUN_ACCOUNTS(*state, "register", "strasse", "b@example.com"), "LoginNotUnique");
    assert_refused(RUN_ACCOUNTS(*state, "register", "bob", "ADA@example.com"), "EmailNotUnique");
    assert_refused(RUN_ACCOUNTS(*state, "show", "bob"), "NoSuchLogin");
}

static void a_rename_frees_the_old_login(void **state)
{
    const char *id = register_account(*state, "ada", "ada@example.com");
    assert_exit(RUN_ACCOUNTS(*state, "rename", "ADA", "countess"), 0);
    assert_string_equal(show(*state, "countess"), account_line(id, "countess", "ada@example.com"));
    assert_refused(RUN_ACCOUNTS(*state, "rename", "ada", "x"), "NoSuchLogin");
    register_account(*state, "ada", "other@example.com");
    assert_refused(RUN_ACCOUNTS(*state, "rename", "countess", "ada"), "LoginNotUnique");
    assert_contains(assert_exit(RUN_ACCOUNTS(*state, "admin", "show", id, "1"), 0)->out,
                    "\"login\":\"ada\"");
    assert_contains(assert_exit(RUN_ACCOUNTS(*state, "admin", "verify"), 0)->out, "aggregates: 2,");
    assert_contains(assert_exit(RUN_ACCOUNTS(*state, "admin", "verify", "--typo"), 2)->err,
                    "Subcommands:");
}

static void closing_frees_every_key(void **state)
{
    register_account(*state, "ada", "ada@example.com");
    assert_exit(RUN_ACCOUNTS(*state, "close", "ada"), 0);
    assert_refused(RUN_ACCOUNTS(*state, "close", "ada"), "NoSuchLogin");
    assert_string_equal(assert_exit(RUN_ACCOUNTS(*state, "list", "example.com"), 0)->out, "");
    register_account(*state, "ada", "ada@example.com");
}

static void a_list_has_all_of_one_domain_in_the_order_of_ids(void **state)
{
    enum {
        MEMBERS = 1000
    };
    char *input = NULL;
    size_t size;
    FILE *lines = open_memstream(&input, &size);
    for (unsigned n = MEMBERS; n > 0; n--)
        fprintf(lines, "%s\n", accounts_create_line(n, text_of("user%u", n)));
    assert_int_equal(fclose(lines), 0);
    assert_exit(program_run((struct launch){.argv = ACCOUNTS(*state, "batch"), .input = input}), 0);
    free(input);
    register_account(*state, "stranger", "\"a@example.com\"@example.org");

    size_t count;
    struct program *run = assert_exit(RUN_ACCOUNTS(*state, "list", "EXAMPLE.com"), 0);
    const char **listed = text_lines(run->out, &count);
    assert_int_equal(count, MEMBERS);
    for (unsigned n = 1; n <= MEMBERS; n++)
        assert_contains(listed[n - 1], text_of("%s\",\"login\":\"user%u\"", accounts_id(n), n));
    assert_contains(assert_exit(RUN_ACCOUNTS(*state, "list", "@example.org"), 0)->out, "stranger");
    assert_contains(assert_exit(RUN_ACCOUNTS(*state, "list", "a@example.org"), 2)->err, "a domain");
}

static void a_login_stays_text_on_a_terminal(void **state)
{
    const char *login = "-\033[2J\n\x7f\xc2\x9b\"\\é😀\xe2\x80\xae!\xe2\x80\xac";
    const char *escaped = "-\\u001b[2J\\u000a\\u007f\\u009b\\\"\\\\é😀\\u202e!\\u202c";
    const char *id = register_account(*state, login, "ada@example.com");
    assert_string_equal(show(*state, login), account_line(id, escaped, "ada@example.com"));
}

static void text_that_is_no_login_is_refused_and_leaves_nothing(void **state)
{
    const char *email = "ada@example.com";
    assert_refused(RUN_ACCOUNTS(*state, "register", "", email), "InvalidLogin");
    assert_refused(RUN_ACCOUNTS(*state, "register", text_of("%0201d", 0), email), "InvalidLogin");
    assert_refused(RUN_ACCOUNTS(*state, "register", "  ", email), "Invalid");
    assert_refused(RUN_ACCOUNTS(*state, "register", "caf\xe9", email), "Invalid");
    assert_refused(RUN_ACCOUNTS(*state, "register", "ada", "example.com"), "InvalidEmail");
    assert_refused(RUN_ACCOUNTS(*state, "register", "ada", " @example.com"), "InvalidEmail");
    assert_refused(RUN_ACCOUNTS(*state, "register", "ada", "A <ada@example.com>"), "InvalidEmail");
    assert_refused(RUN_ACCOUNTS(*state, "show", "caf\xe9"), "Invalid");
    assert_int_equal(db_number(*state, "SELECT count(*) FROM %s.event", getenv("GESTA_SCHEMA")), 0);
    register_account(*state, text_of("%0200d", 0), email);
}

static void await_waiters(struct test_db *db, int count)
{
    db_await(db, text_of("SELECT count(*) >= %d FROM pg_stat_activity"
                         " WHERE datname = current_database() AND wait_event = 'advisory'",
                         count));
}

/* The swap has taken its locks and waits to write, so the close first finds the old owner. */
static void a_login_that_changes_hands_takes_the_command_with_it(void **state)
{
    struct test_db *db = *state;
    const char *ada = register_account(db, "admin", "ada@example.com");
    const char *bob = register_account(db, "bob", "bob@example.com");
    PGconn *blocker = db_connect(db);
    db_run_on(blocker, "SELECT pg_advisory_lock(1)");
    db_run(db,
           "CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql SET lock_timeout = 0 AS"
           " 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN NULL; END';"
           "CREATE TRIGGER hold AFTER INSERT ON %s.event EXECUTE FUNCTION hold()",
           getenv("GESTA_SCHEMA"));

    struct program *swap = program_start((struct launch){
        .argv = ACCOUNTS(db, "batch"),
        .input =
            text_of("{\"command\":\"SwapLogins\",\"first\":\"%s\",\"second\":\"%s\"}", ada, bob)});
    await_waiters(db, 1);
    struct program *closing =
        program_start((struct launch){.argv = ACCOUNTS(db, "close", "admin")});
    await_waiters(db, 2);
    PQfinish(blocker);

    assert_exit(program_finish(swap), 0);
    assert_exit(program_finish(closing), 0);
    assert_string_equal(show(db, "bob"), account_line(ada, "bob", "ada@example.com"));
    assert_refused(RUN_ACCOUNTS(db, "show", "admin"), "NoSuchLogin");
}

static void a_forgotten_account_leaves_nothing_in_a_dump(void **state)
{
    struct test_db *db = *state;
    register_account(db, "augusta", "countess@example.com");
    const char *other = register_account(db, "bob", "bob@example.com");
    assert_exit(RUN_ACCOUNTS(db, "rename", "augusta", "lovelace"), 0);
    assert_exit(RUN_ACCOUNTS(db, "forget", "LOVELACE"), 0);
    assert_refused(RUN_ACCOUNTS(db, "forget", "lovelace"), "NoSuchLogin");
    const char *dump = assert_exit(RUN("pg_dump", "-d", db->dsn), 0)->out;
    for (const char *const *word = WORDS("augusta", "lovelace", "countess"); *word; word++)
        assert_null(strcasestr(dump, *word));
    assert_int_equal(db_number(db,
                               "SELECT count(*) FROM %s.subject WHERE ltrim(key, '\\x00') <> ''",
                               getenv("GESTA_SCHEMA")),
                     1);
    assert_string_equal(assert_exit(RUN_ACCOUNTS(db, "list", "example.com"), 0)->out,
                        account_line(other, "bob", "bob@example.com"));
    register_account(db, "lovelace", "countess@example.com");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ACCOUNTS_TEST(an_account_is_found_and_protected_in_any_spelling),
        ACCOUNTS_TEST(a_rename_frees_the_old_login),
        ACCOUNTS_TEST(a_forgotten_account_leaves_nothing_in_a_dump),
        ACCOUNTS_TEST(closing_frees_every_key),
        ACCOUNTS_TEST(a_list_has_all_of_one_domain_in_the_order_of_ids),
        ACCOUNTS_TEST(a_login_stays_text_on_a_terminal),
        ACCOUNTS_TEST(text_that_is_no_login_is_refused_and_leaves_nothing),
        ACCOUNTS_TEST(a_login_that_changes_hands_takes_the_command_with_it),
    };
    return cmocka_run_group_tests(tests, db_setup, db_teardown);
}
