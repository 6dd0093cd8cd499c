/* Making an application's own tables, and reading them. */
#include "tests/support/fixture.h"

#include <stdatomic.h>

#define CREATE "CREATE TABLE note (id int, body text); INSERT INTO note VALUES (1, 'it''s')"
#define ALTER "ALTER TABLE note ADD at timestamptz DEFAULT '2024-05-31 09:30:00.25Z'"

static gesta_status open_with(const char *first, const char *second, gesta_options options,
                              gesta_error *error)
{
    gesta_domain *domain = gesta_domain_new(NULL);
    gesta_sql_setup(domain, "first", first);
    if (second)
        gesta_sql_setup(domain, "second", second);
    gesta_store *store = NULL;
    gesta_status status = gesta_store_open(domain, &options, &store, error);
    gesta_store_close(store);
    gesta_domain_free(domain);
    return status;
}
#define OPEN(fixture, first, second, ...)                                             \
    open_with(first, second, (gesta_options){.dsn = (fixture)->db->dsn, __VA_ARGS__}, \
              &(fixture)->error)

static atomic_int faults;

static void open_at_once(void *context, UNUSED size_t number)
{
    const struct fixture *fixture = context;
    faults += open_with(CREATE, ALTER, (gesta_options){.dsn = fixture->db->dsn}, NULL) != GESTA_OK;
}

static void setups_run_once_however_many_start(void **state)
{
    struct fixture *fixture = *state;
    in_threads(6, open_at_once, fixture);
    assert_int_equal(faults, 0);
    assert_int_equal(db_number(fixture->db, "SELECT count(at) FROM gesta.note"), 1);
    assert_status(OPEN(fixture, CREATE, NULL, ), GESTA_OK, fixture->error);
    assert_status(OPEN(fixture, CREATE, "SELECT", ), GESTA_INCOMPATIBLE, fixture->error);
    assert_contains(fixture->error.message, "setup \"second\": it has run with other SQL");
}

static void a_setup_that_fails_or_may_not_run_leaves_nothing(void **state)
{
    struct fixture *fixture = *state;
    assert_status(OPEN(fixture, CREATE "; SELECT 1 / 0", NULL, ), GESTA_FAILED, fixture->error);
    assert_contains(fixture->error.message, "setup \"first\"");
    assert_status(OPEN(fixture, CREATE "; COMMIT", NULL, ), GESTA_FAILED, fixture->error);
    assert_status(OPEN(fixture, NULL, NULL, ), GESTA_MISUSE, fixture->error);
    assert_status(OPEN(fixture, CREATE, NULL, .no_migrate = true), GESTA_OK, fixture->error);
    assert_int_equal(db_number(fixture->db, "SELECT count(to_regclass('gesta.note'))"), 0);
    assert_status(OPEN(fixture, CREATE, NULL, ), GESTA_OK, fixture->error);
    assert_int_equal(db_number(fixture->db, "SELECT count(*) FROM gesta.note"), 1);
}

struct note {
    int id;
    const char *body;
    const gesta_time *at;
};
static GESTA_TYPE(note, "Note", GESTA_FIELD(note, id), GESTA_OPTIONAL(note, body),
                  GESTA_OPTIONAL(note, at));

static void check_note(void *visits, gesta_value row)
{
    const struct note *note = GESTA_AS(row, note);
    assert_int_equal(note->id, ++*(int *)visits);
    if (note->body) {
        assert_string_equal(note->body, "it's");
        assert_string_equal(gesta_time_format(*note->at).text, "2024-05-31T09:30:00.250000Z");
    }
}

/* How many rows were visited, or the status negated. */
static int ask(struct fixture *fixture, const char *sql, gesta_value parameters,
               uint32_t timeout_ms)
{
    int visits = 0;
    gesta_status status = gesta_query_sql(fixture->store, sql, parameters, &note_type,
                                          &(gesta_call){.timeout_ms = timeout_ms}, check_note,
                                          &visits, &fixture->error);
    return status ? -(int)status : visits;
}
#define ASK(fixture, sql) ask(fixture, sql, (gesta_value){0}, 0)

static void rows_arrive_as_structs_or_the_cause_is_named(void **state)
{
    struct fixture *fixture = *state;
    assert_status(OPEN(fixture, CREATE, ALTER, ), GESTA_OK, fixture->error);
    assert_int_equal(ask(fixture,
                         "SELECT * FROM note WHERE id = $1 AND body = $2 AND at > $3 -- one\n;",
                         GESTA_VALUE(note, 1, "it's", &(gesta_time){0}), 0),
                     1);
    assert_int_equal(ASK(fixture, "SELECT generate_series(1, 10000) AS id"), 10000);
    assert_int_equal(ASK(fixture, "SELECT generate_series(1, 1e12) AS id"), -GESTA_INVALID);
    assert_int_equal(ASK(fixture, "SELECT 1 AS id, 2 AS r"), -GESTA_INVALID);
    assert_contains(fixture->error.message, "no field \"r\"");
    assert_int_equal(ASK(fixture, "SELECT $1::int AS id"), -GESTA_FAILED);
    assert_contains(fixture->error.message, "must use each of its 0 parameters");
    assert_int_equal(ASK(fixture, "SELECT NULL AS id"), -GESTA_INVALID);
    assert_int_equal(ASK(fixture, "DELETE FROM note RETURNING id"), -GESTA_FAILED);
    assert_int_equal(ASK(fixture, "SELECT nextval('lease_fence') AS id"), -GESTA_FAILED);
    assert_string_equal(fixture->error.sqlstate, "25006");
    assert_int_equal(ASK(fixture, "SELECT * FROM note"), 1);
}

static void a_slow_query_ends_at_its_deadline(void **state)
{
    struct fixture *fixture = *state;
    assert_int_equal(ASK(fixture, "SELECT 1 AS id"), 1);
    int outcome = ask(fixture, "SELECT 1 AS id FROM pg_sleep(600)", (gesta_value){0}, 200);
    assert_true(outcome == -GESTA_BUSY || outcome == -GESTA_UNAVAILABLE);
    db_await(fixture->db, "SELECT count(*) = 0 FROM pg_stat_activity"
                          " WHERE datname = current_database() AND wait_event = 'PgSleep'");
    assert_int_equal(ASK(fixture, "SELECT 1 AS id"), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {BARE_TEST(setups_run_once_however_many_start),
                                       BARE_TEST(a_setup_that_fails_or_may_not_run_leaves_nothing),
                                       FIXTURE_TEST(rows_arrive_as_structs_or_the_cause_is_named),
                                       FIXTURE_TEST(a_slow_query_ends_at_its_deadline)};
    return RUN_FIXTURE_TESTS(tests);
}
