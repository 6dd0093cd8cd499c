/* Settings of a server, a database or a role that must change no result. */
#include "tests/support/program.h"
#include "tests/support/server.h"
#include "tests/support/works.h"

static void set_for_new_sessions(struct fixture *fixture, const char *const *settings)
{
    for (; *settings; settings++)
        db_run(fixture->db, "ALTER DATABASE %s SET %s", fixture->db->name, *settings);
    pooler_renew(fixture->db);
}

#define ODD_FORMATS                                                                               \
    WORDS("TimeZone = 'Europe/Amsterdam'", "DateStyle = 'German, DMY'",                           \
          "IntervalStyle = sql_standard", "extra_float_digits = -10", "bytea_output = escape",    \
          "standard_conforming_strings = off", "array_nulls = off", "transform_null_equals = on", \
          "quote_all_identifiers = on")

/* An expression that each of those would change, and its value under PostgreSQL's defaults. */
#define SAMPLE                                                                                     \
    "concat_ws(' | ', timestamptz '2024-03-31 23:30Z'::date, date '01/02/2020', interval '26 h', " \
    "0.123456789::float8, decode('00', 'hex'), 'a\\b', ('{NULL}'::text[])[1] IS NULL, "            \
    "(1 = NULL) IS NULL, quote_ident('a'))"
#define SAMPLE_VALUE "2024-03-31 | 2020-01-02 | 26:00:00 | 0.123456789 | \\x00 | a\\b | t | t | a"

struct row {
    gesta_time at;
    const char *sample;
};
static GESTA_TYPE(row, "Row", GESTA_FIELD(row, at), GESTA_FIELD(row, sample));

static void keep_row(void *kept, gesta_value row)
{
    const struct row *given = GESTA_AS(row, row);
    *(struct row *)kept = (struct row){given->at, text_of("%s", given->sample)};
}

/* Gives the sample, and checks on the way that times come back as they were sent. */
static const char *query_sample(struct fixture *fixture)
{
    const char *last = NULL;
    const char *const times[] = {"1935-06-01T00:00:00Z", "9999-12-31T23:59:59.999999Z",
                                 "0001-01-01T00:00:00Z"};
    for (size_t i = 0; i < COUNT(times); i++) {
        gesta_time at;
        assert_true(gesta_time_parse(times[i], &at));
        struct row got = {0};
        assert_status(gesta_query_sql(fixture->store,
                                      "SELECT $1::timestamptz AS at, $2 || " SAMPLE " AS sample",
                                      GESTA_VALUE(row, at, ""), &row_type, NULL, keep_row, &got,
                                      &fixture->error),
                      GESTA_OK, fixture->error);
        assert_int_equal(got.at.unix_us, at.unix_us);
        last = got.sample;
    }
    return last;
}

static void a_query_gives_the_same_under_any_settings(void **state)
{
    struct fixture *fixture = *state;
    set_for_new_sessions(fixture, ODD_FORMATS);
    fixture->store = fixture_open(fixture, (gesta_options){0});
    assert_string_equal(query_sample(fixture), SAMPLE_VALUE);
}

static gesta_status add_sample(gesta_unit *unit, UNUSED void *argument)
{
    return gesta_sql(unit, "INSERT INTO sample VALUES (" SAMPLE ")", (gesta_value){0}, 1, NULL);
}

static void setups_and_statements_write_the_same_under_any_settings(void **state)
{
    struct fixture *fixture = *state;
    set_for_new_sessions(fixture, ODD_FORMATS);
    gesta_sql_setup(works_domain(fixture), "sample",
                    "CREATE TABLE sample AS SELECT " SAMPLE " AS text");
    fixture->store = fixture_open(fixture, (gesta_options){0});
    assert_runs(fixture, SCRIPT(add_sample, NULL));

    /* The application's own transaction has its settings back afterwards. */
    PGconn *own = db_connect(fixture->db);
    db_run_on(own, "BEGIN; SET LOCAL TimeZone = 'Asia/Tokyo'");
    assert_string_equal(
        run_with(fixture, (gesta_call){.transaction = own}, SCRIPT(add_sample, NULL)), "Ok");
    assert_string_equal(PQparameterStatus(own, "TimeZone"), "Asia/Tokyo");
    assert_string_equal(PQparameterStatus(own, "standard_conforming_strings"), "off");
    db_run_on(own, "COMMIT");
    assert_string_equal(PQparameterStatus(own, "TimeZone"), "Europe/Amsterdam");
    PQfinish(own);

    assert_int_equal(db_number(fixture->db, "SELECT count(*) FROM gesta.sample"), 3);
    assert_string_equal(
        db_text(fixture->db, "SELECT string_agg(DISTINCT text, '; ') FROM gesta.sample"),
        SAMPLE_VALUE);
}

/* Installs the store, and records a time zone and the order day, month, year. */
static void record_zone(struct fixture *fixture, const char *zone)
{
    assert_int_equal(gesta_schema_migrate(&(gesta_options){.dsn = fixture->db->dsn}, NULL),
                     GESTA_OK);
    db_run(fixture->db, "UPDATE gesta.gesta_store SET time_zone = '%s', date_style = 'ISO, DMY'",
           zone);
}

static void a_query_runs_in_the_stores_time_zone(void **state)
{
    struct fixture *fixture = *state;
    const char *const days[][2] = {{"Europe/Amsterdam", "2024-04-01 | 2020-02-01"},
                                   {"America/New_York", "2024-03-31 | 2020-02-01"}};
    for (size_t i = 0; i < COUNT(days); i++) {
        record_zone(fixture, days[i][0]);
        gesta_store_close(fixture->store);
        fixture->store = fixture_open(fixture, (gesta_options){0});
        assert_contains(query_sample(fixture), days[i][1]);
    }
}

static gesta_status project_sample(gesta_unit *unit, UNUSED const gesta_event *event)
{
    return gesta_sql(unit, "INSERT INTO projected VALUES (" SAMPLE ")", (gesta_value){0}, 1, NULL);
}

static void every_kind_of_statement_runs_in_the_stores_time_zone(void **state)
{
    struct fixture *fixture = *state;
    record_zone(fixture, "Asia/Tokyo");
    gesta_domain *domain = works_domain(fixture);
    gesta_sql_setup(domain, "sample",
                    "CREATE TABLE sample AS SELECT " SAMPLE " AS text;"
                    "CREATE TABLE projected (text text)");
    gesta_subscription projection = *LINES(.listener = project_sample);
    projection.tables = WORDS("projected");
    gesta_subscribe(domain, &projection);
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    assert_runs(fixture, SCRIPT(add_sample, NULL));
    assert_runs(fixture, PAY(0, 1, 1));
    assert_catches_up(fixture, "lines");
    gesta_worker_stop(worker);

    PGconn *own = db_connect(fixture->db);
    db_run_on(own, "BEGIN; SET LOCAL TimeZone = 'America/Lima'");
    assert_string_equal(
        run_with(fixture, (gesta_call){.transaction = own}, SCRIPT(add_sample, NULL)), "Ok");
    assert_string_equal(PQparameterStatus(own, "TimeZone"), "America/Lima");
    db_run_on(own, "COMMIT");
    PQfinish(own);

    const char *count = "SELECT count(*) FROM (TABLE gesta.sample UNION ALL TABLE gesta.projected) "
                        "rows WHERE starts_with(text, '2024-04-01 | 2020-02-01')";
    assert_int_equal(db_number(fixture->db, "%s", count), 4);

    gesta_store *direct = fixture_open(fixture, (gesta_options){.dsn = fixture->db->direct_dsn});
    assert_status(gesta_rebuild(direct, "lines", NULL, NULL, NULL, &fixture->error), GESTA_OK,
                  fixture->error);
    gesta_store_close(direct);
    assert_int_equal(db_number(fixture->db, "%s", count), 4);
}

static void a_time_zone_that_does_not_exist_is_refused_at_open(void **state)
{
    struct fixture *fixture = *state;
    record_zone(fixture, "Europe/Atlantis");
    gesta_options options = {.dsn = fixture->db->dsn};
    assert_status(
        gesta_store_open(works_domain(fixture), &options, &fixture->store, &fixture->error),
        GESTA_FAILED, fixture->error);
    assert_contains(fixture->error.message, "gesta_store");
    assert_contains(fixture->error.message, "Europe/Atlantis");
}

static void install_format_1(struct fixture *fixture, const char *then_sql)
{
    db_run(fixture->db, "DO $$ BEGIN CREATE ROLE gesta_teller LOGIN;"
                        "EXCEPTION WHEN duplicate_object THEN END $$");
    assert_exit(RUN("psql", "-Xq1", "-d", fixture->db->direct_dsn, "-v", "ON_ERROR_STOP=on", "-f",
                    text_of("%s/tests/upgrade/format1.dump", SOURCE_DIR), "-c", then_sql),
                0);
}

/* Installs format 1, upgrades it, and gives what it then records. */
static const char *upgrade_after(struct fixture *fixture, const char *sql)
{
    install_format_1(fixture, sql);
    set_for_new_sessions(fixture, WORDS("TimeZone = 'Europe/Amsterdam'", "DateStyle = 'ISO, DMY'"));

    assert_status(gesta_schema_migrate(&(gesta_options){.dsn = fixture->db->dsn}, &fixture->error),
                  GESTA_OK, fixture->error);
    return db_text(fixture->db, "SELECT time_zone || '; ' || date_style FROM gesta.gesta_store");
}

static void an_upgraded_store_keeps_the_time_zone_of_its_database(void **state)
{
    assert_string_equal(upgrade_after(*state, "SELECT"), "Europe/Amsterdam; ISO, DMY");
}

static void an_upgraded_store_keeps_the_time_zone_of_the_role_that_writes_to_it(void **state)
{
    struct fixture *fixture = *state;
    const char *alter = "ALTER ROLE gesta_teller IN DATABASE";
    const char *name = fixture->db->name;
    const char *kept =
        upgrade_after(fixture, text_of("%s %s SET timezone = 'Asia/Tokyo'", alter, name));
    db_run(fixture->db, "%s %s RESET timezone", alter, name);
    assert_string_equal(kept, "Asia/Tokyo; ISO, DMY");
}

/* The upgrade takes longer than the open's timeout, which must not count against what follows. */
static void a_store_opens_after_a_long_upgrade(void **state)
{
    struct fixture *fixture = *state;
    install_format_1(
        fixture,
        "CREATE FUNCTION public.dawdle() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN "
        "IF nextval('public.steps') = 1 THEN PERFORM pg_sleep(2.5); END IF; END $$;"
        "CREATE SEQUENCE public.steps;"
        "CREATE EVENT TRIGGER dawdle ON ddl_command_end WHEN TAG IN ('ALTER TABLE') "
        "EXECUTE FUNCTION public.dawdle()");
    gesta_options options = {.dsn = fixture->db->dsn, .timeout_ms = 2000};
    assert_status(gesta_raw_open(&options, &fixture->store, &fixture->error), GESTA_OK,
                  fixture->error);
}

static bool count_record(void *count, UNUSED const gesta_record *record)
{
    ++*(int *)count;
    return true;
}

static void a_reload_of_the_default_isolation_level_disturbs_nothing(UNUSED void **state)
{
    struct server *server = server_create("");
    struct fixture *fixture = &(struct fixture){.db = &server->db};
    gesta_domain *domain = works_domain(fixture);
    gesta_subscribe(domain, LINES(.listener = add_line));
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    assert_runs(fixture, PAY(0, 1, 1));
    assert_catches_up(fixture, "lines");

    server_set(server, "default_transaction_isolation", "serializable");
    assert_runs(fixture, PAY(0, 1, 2));
    assert_catches_up(fixture, "lines");
    int events = 0;
    assert_status(gesta_log_read_raw(fixture->store, &(gesta_cursor){0}, NULL, count_record,
                                     &events, &fixture->error),
                  GESTA_OK, fixture->error);
    assert_int_equal(events, 2);
    gesta_lease lease = {"job", "me", 60000, 0};
    assert_status(gesta_lease_acquire(fixture->store, &lease, 0, NULL, &fixture->error), GESTA_OK,
                  fixture->error);

    gesta_worker_stop(worker);
    gesta_store_close(fixture->store);
    gesta_domain_free(domain);
    server_remove(server);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BARE_TEST(a_query_gives_the_same_under_any_settings),
        BARE_TEST(setups_and_statements_write_the_same_under_any_settings),
        BARE_TEST(a_query_runs_in_the_stores_time_zone),
        BARE_TEST(every_kind_of_statement_runs_in_the_stores_time_zone),
        BARE_TEST(a_time_zone_that_does_not_exist_is_refused_at_open),
        BARE_TEST(an_upgraded_store_keeps_the_time_zone_of_its_database),
        BARE_TEST(an_upgraded_store_keeps_the_time_zone_of_the_role_that_writes_to_it),
        BARE_TEST(a_store_opens_after_a_long_upgrade),
        BARE_TEST(a_reload_of_the_default_isolation_level_disturbs_nothing),
    };
    return RUN_PLAIN_FIXTURE_TESTS(tests);
}
