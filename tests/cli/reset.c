/* `gesta reset` and what it would repeat, and `gesta assign`. */
#include "tests/support/tables.h"
#include "tests/support/transfer.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define SETUP                                                                         \
    .setups = GESTA_NAMES(MAKE_LINE "; CREATE TABLE payout (n int);"                  \
                                    "CREATE FUNCTION pay() RETURNS void LANGUAGE sql" \
                                    "  AS 'INSERT INTO payout VALUES (1)'")

enum deed {
    NOTHING,
    SEND,
    EMIT,
    WRITE
};

/* A deposit's amount says what else to do. */
static gesta_status add_and_do(gesta_unit *unit, const gesta_event *event)
{
    int64_t deed = GESTA_AS(event->body, moved)->amount;
    if (deed == SEND)
        gesta_send(unit, PAY(0, 2, 100), NULL, NULL);
    if (deed == EMIT)
        gesta_emit(unit, gesta_get(unit, &member_type, nth(1)), NAMED(renamed, "ada"));
    gesta_sql(unit, deed == WRITE ? "SELECT pay()" : "SELECT FROM payout", (gesta_value){0},
              GESTA_ANY_ROWS, NULL);
    return add_line(unit, event);
}

static bool is_reset(struct fixture *fixture)
{
    return db_number(fixture->db, "SELECT bool_and(fresh)::int FROM gesta.subscription");
}

static void assert_needs_yes(struct fixture *fixture, const char *name, const char *reason)
{
    struct program *refused =
        program_run((struct launch){.argv = GESTA(fixture, "reset", name), .input = "y\n"});
    assert_contains(assert_exit(refused, 1)->err, reason);
    assert_contains(refused->err, "--yes");
    assert_false(is_reset(fixture));

    assert_exit(RUN_GESTA(fixture, "reset", "--yes", name), 0);
    assert_true(is_reset(fixture));
}

static void a_projection_needs_yes_once_it_has_done_more_than_keep_its_tables(void **state)
{
    struct fixture *fixture = *state;
    const char *const reasons[] = {
        [SEND] = "has sent commands", [EMIT] = "has emitted events", [WRITE] = "does not list"};
    for (enum deed deed = SEND; deed <= WRITE; deed++) {
        db_run(fixture->db, "DROP SCHEMA IF EXISTS gesta CASCADE");
        pooler_renew(fixture->db);
        RELEASE(fixture, SETUP, .projection = {.listener = add_and_do, .parts = 2});
        assert_runs(fixture, PAY(0, 1, NOTHING));
        assert_works(fixture, "lines");
        assert_exit(RUN_GESTA(fixture, "reset", "lines"), 0);

        assert_runs(fixture, PAY(0, 1, deed));
        assert_works(fixture, "lines");
        assert_needs_yes(fixture, "lines", reasons[deed]);

        /* Neither the reset nor another number of parts makes the store forget. */
        RELEASE(fixture, SETUP, .projection = {.listener = add_line, .parts = 3});
        assert_works(fixture, "lines");
        assert_needs_yes(fixture, "lines", reasons[deed]);
    }
}

static gesta_status do_nothing(UNUSED gesta_unit *unit, UNUSED const gesta_event *event)
{
    return GESTA_OK;
}

static gesta_status wait_for_queue(UNUSED gesta_unit *unit)
{
    return GESTA_OK;
}

static void a_projection_that_waits_for_something_outside_needs_yes(void **state)
{
    struct fixture *fixture = *state;
    RELEASE(fixture, SETUP);
    assert_runs(fixture, PAY(0, 1, 1));
    assert_works(fixture, "lines");
    RELEASE(fixture, SETUP, .projection = {.end_batch = wait_for_queue});
    assert_works(fixture, "lines");
    assert_needs_yes(fixture, "lines", "may do more than keep tables");
}

static void run_mailer_and_index(struct fixture *fixture)
{
    gesta_domain *domain = works_domain(fixture);
    gesta_subscribe(domain, &(gesta_subscription){.name = "mailer", .listener = do_nothing});
    gesta_eventually(domain, &by_team_type, NULL);
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    assert_runs(fixture, JOIN(1, "ada", .team = "red"));
    assert_catches_up(fixture, "mailer");
    assert_catches_up(fixture, "set:ByTeam");
    gesta_worker_stop(worker);
}

static void a_listener_without_tables_needs_yes_and_an_index_does_not(void **state)
{
    struct fixture *fixture = *state;
    run_mailer_and_index(fixture);
    assert_exit(RUN_GESTA(fixture, "reset", "set:ByTeam"), 0);
    assert_needs_yes(fixture, "mailer", "may do more than keep tables");
}

static struct program *answer_at_terminal(struct fixture *fixture, const char *answer)
{
    int terminal = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    assert_true(terminal >= 0 && !grantpt(terminal) && !unlockpt(terminal));
    char name[64];
    assert_false(ptsname_r(terminal, name, sizeof name));

    struct program *program = program_start((struct launch){
        .argv = WORDS("sh", "-c", "exec \"$0\" reset mailer --dsn \"$1\" <\"$2\" 2>&1",
                      gesta_program, fixture->db->dsn, name)});
    program_await(program, "Reset it? [y/N] ");
    assert_int_equal(write(terminal, answer, strlen(answer)), strlen(answer));
    program_finish(program);
    close(terminal);
    return program;
}

static void at_a_terminal_it_asks(void **state)
{
    struct fixture *fixture = *state;
    run_mailer_and_index(fixture);
    const char *fresh = "SELECT fresh::int FROM gesta.subscription WHERE name = 'mailer'";
    assert_contains(assert_exit(answer_at_terminal(fixture, "\n"), 1)->out, "nothing was reset");
    assert_int_equal(db_number(fixture->db, "%s", fresh), 0);
    assert_exit(answer_at_terminal(fixture, "y\n"), 0);
    assert_int_equal(db_number(fixture->db, "%s", fresh), 1);
}

static void assign_gives_a_table_away_or_names_what_is_wrong(void **state)
{
    struct fixture *fixture = *state;
    RELEASE(fixture, .has_no_projection = true);
    db_run(fixture->db, "CREATE TABLE \"Odd; name\" ()");
    const char *owner = "SELECT concat(home, ' ', projection) FROM gesta.gesta_table";
    assert_exit(RUN_GESTA(fixture, "assign", "public.\"Odd; name\"", "it's"), 0);
    assert_string_equal(db_text(fixture->db, "%s", owner), "public it's");
    assert_exit(RUN_GESTA(fixture, "assign", "\"Odd; name\""), 0);
    assert_string_equal(db_text(fixture->db, "%s", owner), "public ");

    assert_contains(assert_exit(RUN_GESTA(fixture, "assign", "typo", "lines"), 1)->err,
                    "no table typo");
    assert_contains(assert_exit(RUN_GESTA(fixture, "assign", "event", "lines"), 1)->err,
                    "library's");
    const char *bad =
        assert_exit(RUN_GESTA(fixture, "assign", "password=hunter2", "lines"), 2)->err;
    assert_contains(bad, "as in SQL");
    assert_null(strstr(bad, "hunter"));
}

/* Gives the command that the last refusal suggests to a shell, as an operator would. */
static void paste_suggestion(struct fixture *fixture)
{
    const char *start = strstr(fixture->error.message, "`gesta ");
    assert_non_null(start);
    start += strlen("`gesta ");
    const char *line = text_of("exec \"$0\" %.*s --dsn \"$1\"", (int)strcspn(start, "`"), start);
    assert_exit(RUN("sh", "-c", line, gesta_program, fixture->db->dsn), 0);
}

static void the_commands_that_refusals_suggest_can_be_pasted(void **state)
{
    struct fixture *fixture = *state;
    db_run(fixture->db, "CREATE TABLE \"My Lines\" AS SELECT 1");
    struct release first = {
        .projection = {"Ada's $lines", do_nothing, .tables = GESTA_NAMES("My Lines")}};
    struct release second = first;
    second.projection.name = "new lines";

    assert_status(release_try(fixture, first), GESTA_OK, fixture->error);
    assert_runs(fixture, PAY(0, 1, 1));
    assert_refused(fixture, release_work(fixture, first.projection.name), "has rows");
    paste_suggestion(fixture);
    assert_works(fixture, first.projection.name);

    assert_refused(fixture, release_try(fixture, second), "belongs to");
    paste_suggestion(fixture);
    assert_status(release_try(fixture, second), GESTA_OK, fixture->error);

    assert_refused(fixture, assign(fixture, "\"My Lines\"", first.projection.name),
                   "has run while");
    paste_suggestion(fixture);
    assert_true(is_reset(fixture));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TABLES_TEST(a_projection_needs_yes_once_it_has_done_more_than_keep_its_tables),
        TABLES_TEST(a_projection_that_waits_for_something_outside_needs_yes),
        TABLES_TEST(a_listener_without_tables_needs_yes_and_an_index_does_not),
        TABLES_TEST(at_a_terminal_it_asks),
        TABLES_TEST(assign_gives_a_table_away_or_names_what_is_wrong),
        TABLES_TEST(the_commands_that_refusals_suggest_can_be_pasted),
    };
    unsetenv("GESTA_SCHEMA");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
