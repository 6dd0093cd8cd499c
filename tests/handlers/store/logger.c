/* What a store's logger is told. */
#include "tests/support/program.h"
#include "tests/support/proxy.h"
#include "tests/support/works.h"

#include "handlers/store/store.h"

#include <stdio.h>
#include <unistd.h>

/* Each line after a letter for its level. Holding the lock stalls the logger. */
static struct journal {
    pthread_mutex_t lock;
    char text[1 << 16];
} journal = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void write_down(void *context, gesta_level level, const char *line)
{
    struct journal *to = context;
    pthread_mutex_lock(&to->lock);
    size_t size = strlen(to->text);
    (void)snprintf(to->text + size, sizeof to->text - size, "%c %s\n", "IWE"[level], line);
    pthread_mutex_unlock(&to->lock);
}

static void open_logged(struct fixture *fixture, const char *dsn)
{
    *journal.text = '\0';
    fixture->store = fixture_open(
        fixture, (gesta_options){.dsn = dsn, .logger = write_down, .logger_context = &journal});
}

static const char *close_logged(struct fixture *fixture)
{
    gesta_store_close(fixture->store);
    fixture->store = NULL;
    return journal.text;
}

static void await_line(const char *part)
{
    bool found = false;
    for (int i = 0; i < 6000 && !found; i++, usleep(5000)) {
        pthread_mutex_lock(&journal.lock);
        found = strstr(journal.text, part);
        pthread_mutex_unlock(&journal.lock);
    }
    if (!found)
        fail_msg("expected \"%s\" in \"%s\"", part, journal.text);
}

static size_t count_of(const char *text, const char *part)
{
    size_t count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

static void ordinary_work_and_refusals_are_not_logged(void **state)
{
    struct fixture *fixture = *state;
    pooler_stop(fixture->db); /* which would be told */
    open_logged(fixture, NULL);
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    gesta_unit *unit = fixture_unit(fixture);
    gesta_send(unit, PAY(0, 1, 1), NULL, NULL);
    gesta_send(unit, PAY(2, 1, 1), NULL, NULL);
    assert_string_equal(fixture_flush(fixture, unit), "Ok");
    db_await(fixture->db, "SELECT bool_and(state = 'done') FROM gesta.scheduled_command");
    gesta_worker_stop(worker);
    assert_string_equal(close_logged(fixture), "");
}

static void lost_connections_and_answers_are_told_without_the_password(void **state)
{
    struct fixture *fixture = *state;
    struct proxy *proxy = proxy_start(fixture->db);
    open_logged(fixture, text_of("password=hunter2 %s", proxy_dsn(proxy)));
    proxy_spoil(proxy, FAULT_CUT_AFTER, 0, false);
    assert_runs(fixture, JOIN(1, "ada"));
    await_line("W lost a connection: ");
    await_line("I restored a connection\nI resolved a commit whose answer was lost: 1 of its 1 ");
    proxy_spoil(proxy, FAULT_CUT_AFTER, 0, true);
    assert_string_equal(run_within(fixture, 300, JOIN(2, "bob")), "Unknown");
    await_line("E a commit's answer was lost");
    proxy_refuse(proxy, false);
    assert_runs(fixture, JOIN(3, "cy"));
    const char *text = close_logged(fixture);
    proxy_stop(proxy);
    assert_int_equal(count_of(text, "W cannot connect"), 1);
    assert_int_equal(count_of(text, "I restored"), 2);
    assert_null(strstr(text, "hunter2"));
}

static gesta_status complain(gesta_unit *unit, const gesta_event *event UNUSED)
{
    return gesta_refuse_with(unit, &no_funds, "a\nb\033[2J%s", "%n");
}

static void a_parts_life_is_told_in_printable_lines(void **state)
{
    struct fixture *fixture = *state;
    gesta_subscribe(works_domain(fixture), LINES(.listener = complain, .attempts = 2));
    gesta_subscribe(
        fixture->domain,
        &(gesta_subscription){.name = "parks", .listener = complain, .attempts = 1, .parks = true});
    open_logged(fixture, NULL);
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){.owner = "me"});
    assert_runs(fixture, PAY(0, 1, 1));
    const char *event = text_of("%s", db_text(fixture->db, "SELECT id FROM gesta.event"));
    await_line("I subscription:lines/0: taken by me");
    await_line(
        text_of("W subscription:lines/0: attempt 1 at event %s failed: a b?[2J%%n\n", event));
    await_line(text_of("E subscription:lines/0: stopped at event %s: a b?[2J%%n\n", event));
    await_line(text_of("E subscription:parks/0: parked Wallet %s from version 1: a b",
                       gesta_id_format(nth(1)).text));
    db_run(fixture->db, "DELETE FROM gesta.lease WHERE name = 'subscription:lines/0'");
    await_line("W subscription:lines/0: lost");
    gesta_worker_stop(worker);
    assert_contains(close_logged(fixture), "I subscription:parks/0: handed over by me\n");
}

struct doomed {
    int n;
};
static GESTA_TYPE(doomed, "Doomed", GESTA_FIELD(doomed, n));

static gesta_status on_doomed(gesta_unit *unit UNUSED, gesta_value command UNUSED)
{
    return GESTA_FAILED;
}

static void a_sent_commands_failure_and_its_parking_are_told(void **state)
{
    struct fixture *fixture = *state;
    pooler_stop(fixture->db); /* which would be told */
    gesta_on_command(works_domain(fixture), &doomed_type, on_doomed);
    open_logged(fixture, NULL);
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    gesta_id id;
    gesta_unit *unit = fixture_unit(fixture);
    gesta_send(unit, GESTA_VALUE(doomed, 1), NULL, &id);
    assert_string_equal(fixture_flush(fixture, unit), "Ok");
    await_line(text_of("W Doomed %s failed: the handler of", gesta_id_format(id).text));
    db_await(fixture->db, "WITH hurried AS (UPDATE gesta.scheduled_command SET try_at = now()"
                          "                 WHERE state = 'waiting' AND claims = 0) "
                          "SELECT state = 'parked' FROM gesta.scheduled_command");
    gesta_worker_stop(worker);
    const char *text = close_logged(fixture);
    assert_contains(text, text_of("E Doomed %s is parked: ", gesta_id_format(id).text));
    assert_int_equal(count_of(text, "\n"), 2);
}

static gesta_status step_fails(gesta_unit *unit UNUSED, const gesta_instance *instance UNUSED)
{
    return GESTA_FAILED;
}

static const gesta_step steps[] = {{.name = "first", .compensate = step_fails, .attempts = 1},
                                   {.name = "second", .run = step_fails, .attempts = 1}};
static const gesta_saga doomed_saga = {&doomed_type, steps, COUNT(steps)};

static void a_failed_step_and_a_stuck_saga_are_told(void **state)
{
    struct fixture *fixture = *state;
    gesta_declare_saga(works_domain(fixture), &doomed_saga);
    open_logged(fixture, NULL);
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    gesta_unit *unit = fixture_unit(fixture);
    gesta_saga_start(unit, &doomed_saga, nth(1), GESTA_VALUE(doomed, 1));
    assert_string_equal(fixture_flush(fixture, unit), "Ok");
    await_line(text_of("W saga:Doomed %s, step second failed: ", gesta_id_format(nth(1)).text));
    await_line(text_of("E saga:Doomed %s, step first is parked: ", gesta_id_format(nth(1)).text));
    gesta_worker_stop(worker);
}

static void a_stalled_logger_holds_nothing_up_and_learns_what_it_missed(void **state)
{
    struct fixture *fixture = *state;
    open_logged(fixture, NULL);
    pthread_mutex_lock(&journal.lock);
    for (int i = 0; i < 1000; i++)
        monitor_log(&fixture->store->monitor, GESTA_INFO, "line");
    const char *outcome = run(fixture, JOIN(1, "ada"));
    pthread_mutex_unlock(&journal.lock);
    assert_string_equal(outcome, "Ok");
    const char *text = close_logged(fixture);
    assert_contains(text, text_of("lines dropped: %zu\n", 1000 - count_of(text, "I line\n")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BARE_TEST(ordinary_work_and_refusals_are_not_logged),
        BARE_TEST(lost_connections_and_answers_are_told_without_the_password),
        BARE_TEST(a_stalled_logger_holds_nothing_up_and_learns_what_it_missed),
        BARE_TEST(a_parts_life_is_told_in_printable_lines),
        BARE_TEST(a_sent_commands_failure_and_its_parking_are_told),
        BARE_TEST(a_failed_step_and_a_stuck_saga_are_told)};
    return RUN_FIXTURE_TESTS(tests);
}
