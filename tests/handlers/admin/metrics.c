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
#define assert_metric(site, series, value) \
    assert_int_equal((int64_t)value_of((site)->store, series), value)
#define COMMANDS(type, outcome) "commands_total{type=\"" type "\",outcome=\"" outcome "\"}"

static void every_calling_style_is_counted_once(void **state)
{
    struct site *site = *state;
    assert_runs(site, JOIN(1, "ada"));
    gesta_result results[3];
    const gesta_value batch[] = {JOIN(2, "bob"), JOIN(3, "ada"), RENAME(9, "cy")};
    assert_int_equal(gesta_execute_batch(site->store, batch, 3, NULL, results), 2);
    gesta_queue *queue = NULL;
    assert_false(gesta_queue_open(site->store, NULL, &queue, NULL));
    assert_false(gesta_queue_submit(queue, JOIN(4, "di"), NULL, NULL, NULL));
    gesta_queue_close(queue);
    gesta_call call = {.transaction = db_connect(site->db)};
    db_run_on(call.transaction, "BEGIN");
    assert_string_equal(run_with(site, call, JOIN(5, "ed")), "Ok");
    assert_string_equal(run_with(site, call, JOIN(6, "bob")), "LoginTaken");
    PQfinish(call.transaction);
    gesta_unit *unit = site_unit(site);
    gesta_send(unit, JOIN(7, "flo"), NULL, NULL);
    gesta_send(unit, JOIN(8, "di"), NULL, NULL);
    assert_string_equal(site_flush(site, unit), "Ok");
    gesta_worker *worker = works_start(site, (gesta_worker_options){0});
    db_await(site->db, "SELECT bool_and(state = 'done') FROM gesta.scheduled_command");
    gesta_worker_stop(worker);
    for (int i = 0; i < 2; i++)
        assert_int_equal(gesta_raw_append(site->store, "Raw", nth(1), 0,
                                          &(gesta_raw_event){"E", "{}"}, 1, NULL, NULL),
                         i ? GESTA_CONFLICT : GESTA_OK);
    assert_outcome(site, LOGIN("no command"), "Misuse");

    assert_metric(site, COMMANDS("Join", "Ok"), 5);
    assert_metric(site, COMMANDS("Join", "Refused"), 3);
    assert_metric(site, "command_duration_seconds_count{type=\"Join\"}", 8);
    assert_true(value_of(site->store, "command_duration_seconds_sum{type=\"Join\"}") > 0);
    assert_metric(site, COMMANDS("Rename", "NotFound"), 1);
    assert_metric(site, COMMANDS("", "Ok"), 2);
    assert_metric(site, COMMANDS("", "Conflict"), 1);
    assert_metric(site, COMMANDS("", "Misuse"), 1);
    assert_metric(site, "command_duration_seconds_count{type=\"\"}", 4);
    assert_metric(site, "conflicts_total{type=\"\"}", 1);
    assert_metric(site, "violations_total{constraint=\"UniqueLogin\"}", 3);
    assert_metric(site, "violations_total{constraint=\"UniqueEmail\"}", 0);
    assert_metric(site, "violations_total{constraint=\"ByTeam\"}", -1);
}

static void the_cache_conflicts_and_round_trips_are_counted(void **state)
{
    struct site *site = *state;
    for (int i = 0; i < 3; i++)
        assert_runs(site, PAY(0, 1, 1));
    assert_metric(site, "cache_misses_total", 1);
    assert_metric(site, "cache_hits_total", 2);
    assert_metric(site, "batch_size_bucket{kind=\"commit\",le=\"1\"}", 3);
    assert_metric(site, "batch_size_sum{kind=\"read\"}", 1);
    assert_int_equal(balance_of(site->store, 1), 3);
    assert_metric(site, "cache_hits_total", 3);
    assert_metric(site, "conflicts_total{type=\"Pay\"}", 0);

    gesta_store *other = site_open(site, (gesta_options){0});
    assert_string_equal(run_on(other, PAY(0, 1, 1)), "Ok");
    gesta_store_close(other);
    assert_runs(site, PAY(0, 1, 1));
    assert_metric(site, "conflicts_total{type=\"Pay\"}", 1);
    assert_metric(site, COMMANDS("Pay", "Ok"), 4);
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
    struct site *site = *state;
    in_threads(8, pay_and_read, site->store);
    double total = 0;
    gesta_metrics_read(site->store, add_up_outcomes, &total);
    assert_int_equal((int)total, 400);
    assert_metric(site, "command_duration_seconds_bucket{type=\"Pay\",le=\"+Inf\"}", 400);
}

static gesta_status refuse_sevens(gesta_unit *unit, const gesta_event *event)
{
    return GESTA_AS(event->body, moved)->amount == 7 ? GESTA_FAILED : add_line(unit, event);
}

static void lag_is_known_without_a_worker_and_left_out_without_a_server(void **state)
{
    struct site *site = *state;
    gesta_subscribe(works_domain(site), LINES(.listener = refuse_sevens, .attempts = 1));
    struct proxy *proxy = proxy_start(site->db);
    site->store = site_open(site, (gesta_options){.dsn = proxy_dsn(proxy)});
    gesta_worker *worker = works_start(site, (gesta_worker_options){0});
    assert_runs(site, PAY(0, 1, 1));
    assert_catches_up(site, "lines");
    assert_metric(site, "subscription_lag_positions{subscription=\"lines\"}", 0);
    assert_metric(site, "subscription_lag_seconds{subscription=\"lines\"}", 0);
    assert_runs(site, PAY(0, 1, 7));
    assert_runs(site, PAY(0, 1, 1));
    db_await(site->db, "SELECT stopped FROM gesta.subscription");
    gesta_worker_stop(worker);
    db_run(site->db, "SET session_replication_role = replica;"
                     "UPDATE gesta.event SET recorded_at = now() - interval '1 h';"
                     "RESET session_replication_role");
    assert_metric(site, "subscription_lag_positions{subscription=\"lines\"}", 2);
    assert_in_range(value_of(site->store, "subscription_lag_seconds{subscription=\"lines\"}"), 3600,
                    7200);
    assert_metric(site, "subscription_stopped_parts{subscription=\"lines\"}", 1);
    assert_metric(site, "subscription_parked_aggregates{subscription=\"lines\"}", 0);

    proxy_refuse(proxy, true);
    const char *page = page_of(site->store);
    assert_null(strstr(page, "gesta_subscription"));
    assert_contains(page, COMMANDS("Pay", "Ok") " 3\n");
    gesta_store_close(site->store);
    site->store = NULL;
    proxy_stop(proxy);
}

static void a_lost_answer_and_its_connection_are_counted(void **state)
{
    struct site *site = *state;
    struct proxy *proxy = proxy_start(site->db);
    site->store = site_open(site, (gesta_options){.dsn = proxy_dsn(proxy)});
    proxy_spoil(proxy, FAULT_CUT_AFTER, 0, false);
    assert_runs(site, JOIN(1, "ada"));
    assert_metric(site, "connections_lost_total", 1);
    assert_metric(site, "reconnections_total", 1);
    assert_metric(site, "lost_answers_total", 1);
    gesta_store_close(site->store);
    site->store = NULL;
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
    struct site *site = *state;
    gesta_on_command(works_domain(site), &odd_type, on_odd);
    site_setup(state);
    assert_runs(site, GESTA_VALUE(odd, 1));
    assert_runs(site, JOIN(1, "ada"));
    assert_metric(site, COMMANDS("é\\\\\\\"} 1 #\\\\n", "Ok"), 1);

    regex_t grammar;
    assert_false(regcomp(&grammar, LINE, REG_EXTENDED | REG_NOSUB));
    const char *family = "none yet";
    double below = 0;
    char *rest = (char *)page_of(site->store);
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
        SITE_TEST(every_calling_style_is_counted_once),
        SITE_TEST(the_cache_conflicts_and_round_trips_are_counted),
        SITE_TEST(no_count_is_lost_between_threads),
        BARE_TEST(lag_is_known_without_a_worker_and_left_out_without_a_server),
        BARE_TEST(a_lost_answer_and_its_connection_are_counted),
        BARE_TEST(the_text_keeps_to_the_format_whatever_the_names)};
    return RUN_SITE_TESTS(tests);
}
