/* What a store counts, and its Prometheus text. */
#include "tests/support/program.h"
#include "tests/support/proxy.h"
#include "tests/support/works.h"

#include <regex.h>
#include <stdlib.h>

static const char *page_of(gesta_store *store)
{
    char *text = NULL;
    assert_false(gesta_metrics_text(store, &text, NULL));
    const char *kept = text_of("%s", text);
    free(text);
    return kept;
}

/* -1 if there is no such series. */
static double value_of(gesta_store *store, const char *series)
{
    const char *start = text_of("\ngesta_%s ", series);
    const char *line = strstr(page_of(store), start);
    return line ? strtod(line + strlen(start), NULL) : -1;
}
#define assert_metric(fixture, series, value) \
    assert_int_equal((int64_t)value_of((fixture)->store, series), value)
#define COMMANDS(type, outcome) "commands_total{type=\"" type "\",outcome=\"" outcome "\"}"

static void every_calling_style_is_counted_once(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, JOIN(1, "ada"));
    gesta_result results[3];
    const gesta_value batch[] = {JOIN(2, "bob"), JOIN(3, "ada"), RENAME(9, "cy")};
    assert_int_equal(gesta_execute_batch(fixture->store, batch, 3, NULL, results), 2);
    gesta_queue *queue = NULL;
    assert_false(gesta_queue_open(fixture->store, NULL, &queue, NULL));
    assert_false(gesta_queue_submit(queue, JOIN(4, "di"), NULL, NULL, NULL));
    gesta_queue_close(queue);
    gesta_call call = {.transaction = db_connect(fixture->db)};
    db_run_on(call.transaction, "BEGIN");
    assert_string_equal(run_with(fixture, call, JOIN(5, "ed")), "Ok");
    assert_string_equal(run_with(fixture, call, JOIN(6, "bob")), "LoginTaken");
    PQfinish(call.transaction);
    gesta_unit *unit = fixture_unit(fixture);
    gesta_send(unit, JOIN(7, "flo"), NULL, NULL);
    gesta_send(unit, JOIN(8, "di"), NULL, NULL);
    assert_string_equal(fixture_flush(fixture, unit), "Ok");
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    db_await(fixture->db, "SELECT bool_and(state = 'done') FROM gesta.scheduled_command");
    gesta_worker_stop(worker);
    for (int i = 0; i < 2; i++)
        assert_int_equal(gesta_raw_append(fixture->store, "Raw", nth(1), 0,
                                          &(gesta_raw_event){"E", "{}"}, 1, NULL, NULL),
                         i ? GESTA_CONFLICT : GESTA_OK);
    assert_outcome(fixture, LOGIN("no command"), "Misuse");

    assert_metric(fixture, COMMANDS("Join", "Ok"), 5);
    assert_metric(fixture, COMMANDS("Join", "Refused"), 3);
    assert_metric(fixture, "command_duration_seconds_count{type=\"Join\"}", 8);
    assert_true(value_of(fixture->store, "command_duration_seconds_sum{type=\"Join\"}") > 0);
    assert_metric(fixture, COMMANDS("Rename", "NotFound"), 1);
    assert_metric(fixture, COMMANDS("", "Ok"), 2);
    assert_metric(fixture, COMMANDS("", "Conflict"), 1);
    assert_metric(fixture, COMMANDS("", "Misuse"), 1);
    assert_metric(fixture, "command_duration_seconds_count{type=\"\"}", 4);
    assert_metric(fixture, "conflicts_total{type=\"\"}", 1);
    assert_metric(fixture, "violations_total{constraint=\"UniqueLogin\"}", 3);
    assert_metric(fixture, "violations_total{constraint=\"UniqueEmail\"}", 0);
    assert_metric(fixture, "violations_total{constraint=\"ByTeam\"}", -1);
}

static void the_cache_conflicts_and_round_trips_are_counted(void **state)
{
    struct fixture *fixture = *state;
    for (int i = 0; i < 3; i++)
        assert_runs(fixture, PAY(0, 1, 1));
    assert_metric(fixture, "cache_misses_total", 1);
    assert_metric(fixture, "cache_hits_total", 2);
    assert_metric(fixture, "batch_size_bucket{kind=\"commit\",le=\"1\"}", 3);
    assert_metric(fixture, "batch_size_sum{kind=\"read\"}", 1);
    assert_int_equal(balance_of(fixture->store, 1), 3);
    assert_metric(fixture, "cache_hits_total", 3);
    assert_metric(fixture, "conflicts_total{type=\"Pay\"}", 0);

    gesta_store *other = fixture_open(fixture, (gesta_options){0});
    assert_string_equal(run_on(other, PAY(0, 1, 1)), "Ok");
    gesta_store_close(other);
    assert_runs(fixture, PAY(0, 1, 1));
    assert_metric(fixture, "conflicts_total{type=\"Pay\"}", 1);
    assert_metric(fixture, COMMANDS("Pay", "Ok"), 4);
}

static void add_up_outcomes(void *context, const gesta_sample *sample)
{
    if (strcmp(sample->name, "gesta_commands_total") == 0)
        *(double *)context += sample->value;
}

static void pay_and_read(void *context, size_t number)
{
    for (int i = 0; i < 50; i++) {
        run_on(context, PAY(0, 1 + number % 2, 1));
        gesta_metrics_read(context, add_up_outcomes, &(double){0});
    }
}

static void no_count_is_lost_between_threads(void **state)
{
    struct fixture *fixture = *state;
    in_threads(8, pay_and_read, fixture->store);
    double total = 0;
    gesta_metrics_read(fixture->store, add_up_outcomes, &total);
    assert_int_equal((int)total, 400);
    assert_metric(fixture, "command_duration_seconds_bucket{type=\"Pay\",le=\"+Inf\"}", 400);
}

static gesta_status refuse_sevens(gesta_unit *unit, const gesta_event *event)
{
    return GESTA_AS(event->body, moved)->amount == 7 ? GESTA_FAILED : add_line(unit, event);
}

static void lag_is_known_without_a_worker_and_left_out_without_a_server(void **state)
{
    struct fixture *fixture = *state;
    gesta_subscribe(works_domain(fixture), LINES(.listener = refuse_sevens, .attempts = 1));
    struct proxy *proxy = proxy_start(fixture->db);
    fixture->store = fixture_open(fixture, (gesta_options){.dsn = proxy_dsn(proxy)});
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    assert_runs(fixture, PAY(0, 1, 1));
    assert_catches_up(fixture, "lines");
    assert_metric(fixture, "subscription_lag_positions{subscription=\"lines\"}", 0);
    assert_metric(fixture, "subscription_lag_seconds{subscription=\"lines\"}", 0);
    assert_runs(fixture, PAY(0, 1, 7));
    assert_runs(fixture, PAY(0, 1, 1));
    db_await(fixture->db, "SELECT stopped FROM gesta.subscription");
    gesta_worker_stop(worker);
    db_run(fixture->db, "SET session_replication_role = replica;"
                        "UPDATE gesta.event SET recorded_at = now() - interval '1 h';"
                        "RESET session_replication_role");
    assert_metric(fixture, "subscription_lag_positions{subscription=\"lines\"}", 2);
    assert_in_range(value_of(fixture->store, "subscription_lag_seconds{subscription=\"lines\"}"),
                    3600, 7200);
    assert_metric(fixture, "subscription_stopped_parts{subscription=\"lines\"}", 1);
    assert_metric(fixture, "subscription_parked_aggregates{subscription=\"lines\"}", 0);

    proxy_refuse(proxy, true);
    const char *page = page_of(fixture->store);
    assert_null(strstr(page, "gesta_subscription"));
    assert_contains(page, COMMANDS("Pay", "Ok") " 3\n");
    gesta_store_close(fixture->store);
    fixture->store = NULL;
    proxy_stop(proxy);
}

static void a_lost_answer_and_its_connection_are_counted(void **state)
{
    struct fixture *fixture = *state;
    struct proxy *proxy = proxy_start(fixture->db);
    fixture->store = fixture_open(fixture, (gesta_options){.dsn = proxy_dsn(proxy)});
    proxy_spoil(proxy, FAULT_CUT_AFTER, 0, false);
    assert_runs(fixture, JOIN(1, "ada"));
    assert_metric(fixture, "connections_lost_total", 1);
    assert_metric(fixture, "reconnections_total", 1);
    assert_metric(fixture, "lost_answers_total", 1);
    gesta_store_close(fixture->store);
    fixture->store = NULL;
    proxy_stop(proxy);
}

struct odd {
    int n;
};
static GESTA_TYPE(odd, "é\\\"} 1 #\\n", GESTA_FIELD(odd, n));

static gesta_status on_odd(gesta_unit *unit UNUSED, gesta_value command UNUSED)
{
    return GESTA_OK;
}

#define NAME "[a-zA-Z_][a-zA-Z0-9_]*"
#define LABEL NAME "=\"([^\"\\]|\\\\[\"\\n])*\""
#define LINE                                                                                \
    "^(# HELP " NAME " [^\\]+|# TYPE " NAME " (counter|gauge|histogram)|" NAME "(\\{" LABEL \
    "(," LABEL ")*\\})? [0-9]+(\\.[0-9]+)?)$"

static void the_text_keeps_to_the_format_whatever_the_names(void **state)
{
    struct fixture *fixture = *state;
    gesta_on_command(works_domain(fixture), &odd_type, on_odd);
    fixture_setup(state);
    assert_runs(fixture, GESTA_VALUE(odd, 1));
    assert_runs(fixture, JOIN(1, "ada"));
    assert_metric(fixture, COMMANDS("é\\\\\\\"} 1 #\\\\n", "Ok"), 1);

    regex_t grammar;
    assert_false(regcomp(&grammar, LINE, REG_EXTENDED | REG_NOSUB));
    const char *family = "none yet";
    double below = 0;
    char *rest = (char *)page_of(fixture->store);
    for (const char *line = strsep(&rest, "\n"); rest; line = strsep(&rest, "\n")) {
        if (regexec(&grammar, line, 0, NULL, 0) != 0)
            fail_msg("not in the format: %s", line);
        if (strncmp(line, "# TYPE ", 7) == 0) {
            family = text_of("%.*s", (int)strcspn(line + 7, " "), line + 7);
            assert_null(strstr(rest, text_of("# TYPE %s ", family)));
        }
        if (*line == '#')
            continue;
        assert_memory_equal(line, family, strlen(family));
        double value = strtod(strrchr(line, ' '), NULL);
        if (strstr(line, "_count{"))
            assert_true(value == below);
        if (strstr(line, "_bucket{"))
            assert_true(value >= below);
        if (!strstr(line, "_sum{"))
            below = strstr(line, "_bucket{") ? value : 0;
    }
    regfree(&grammar);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(every_calling_style_is_counted_once),
        FIXTURE_TEST(the_cache_conflicts_and_round_trips_are_counted),
        FIXTURE_TEST(no_count_is_lost_between_threads),
        BARE_TEST(lag_is_known_without_a_worker_and_left_out_without_a_server),
        BARE_TEST(a_lost_answer_and_its_connection_are_counted),
        BARE_TEST(the_text_keeps_to_the_format_whatever_the_names)};
    return RUN_FIXTURE_TESTS(tests);
}
