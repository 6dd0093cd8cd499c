/* Projections get past erased texts, whatever their columns are. */
#include "tests/support/crowd.h"
#include "tests/support/program.h"

struct resident {
    gesta_id id;
    const char *name, *born, *postcode, *email, *phone;
};
struct row {
    gesta_id id;
};
static GESTA_TYPE(resident, "Resident", GESTA_FIELD(resident, id),
                  GESTA_FIELD(resident, name, .personal = true),
                  GESTA_FIELD(resident, born, .personal = true),
                  GESTA_FIELD(resident, postcode, .personal = true),
                  GESTA_FIELD(resident, email, .personal = true),
                  GESTA_FIELD(resident, phone, .personal = true));
static const gesta_type house_type = {"House", sizeof(struct row),
                                      (const gesta_field[]){GESTA_FIELD(row, id)}, 1};
static GESTA_TYPE(row, "Row", GESTA_FIELD(row, id));
static const gesta_reason too_many = {"TooMany", NULL};

static void ignore(UNUSED void *state, UNUSED gesta_value event, UNUSED gesta_arena *arena)
{
}

static gesta_status move_in(gesta_unit *unit, void *argument)
{
    const struct resident *resident = argument;
    return gesta_emit(unit, gesta_create(unit, &house_type, resident->id),
                      (gesta_value){&resident_type, resident});
}
#define MOVE_IN(n, email) \
    SCRIPT(move_in, (&(struct resident){nth(n), "Ada", "1815-12-10", "W1", email, "+44"}))

static gesta_status project(gesta_unit *unit, const gesta_event *event)
{
    const struct gesta_forgotten *forgotten = GESTA_AS(event->body, gesta_forgotten);
    if (forgotten)
        return gesta_sql(unit, "DELETE FROM resident WHERE id = $1",
                         GESTA_VALUE(row, forgotten->subject), 1, NULL);
    return gesta_sql(unit, "INSERT INTO resident VALUES ($1, $2, $3, $4, $5, $6)", event->body, 1,
                     NULL);
}

static void open_with_table(struct fixture *fixture, gesta_subscription subscription,
                            const char *table)
{
    gesta_domain *domain = crowd_domain(fixture);
    gesta_aggregate(domain, &house_type, ignore, GESTA_TYPES(&resident_type));
    gesta_sql_setup(domain, "resident", table);
    gesta_sql_constraint(domain, "once", &too_many);
    subscription.name = "residents";
    subscription.listener = project;
    subscription.aggregates = GESTA_TYPES(&house_type);
    subscription.tables = GESTA_NAMES("resident");
    gesta_subscribe(domain, &subscription);
    fixture->store = fixture_open(fixture, (gesta_options){0});

    assert_runs(fixture, MOVE_IN(1, "a@x"));
    assert_runs(fixture, MOVE_IN(2, "b@x"));
    assert_runs(fixture, MOVE_IN(3, "c@x"));
    assert_runs(fixture, DO(FORGET, 1));
    assert_runs(fixture, DO(FORGET, 2));
    assert_runs(fixture, DO(FORGET, 9)); /* who has no row */
}

static void open_residents(struct fixture *fixture, gesta_subscription subscription)
{
    open_with_table(
        fixture, subscription,
        "CREATE TABLE resident (id uuid CONSTRAINT once UNIQUE, name text NOT NULL, born date, "
        "postcode varchar(8), email text NOT NULL UNIQUE, phone text CHECK (phone LIKE '+%'))");
}

#define WHOLE "Ada,1815-12-10,W1,c@x,+44"
#define BLANK GESTA_ERASED "," GESTA_ERASED

static void assert_rows(struct fixture *fixture, const char *expected)
{
    assert_string_equal(
        db_text(fixture->db,
                "SELECT string_agg(concat_ws(',', left(name, 9), to_char(born, 'YYYY-MM-DD'), "
                "postcode, left(email, 9), phone), ' ' ORDER BY id) FROM gesta.resident"),
        expected);
}

static void rebuild(struct fixture *fixture, gesta_progress *progress)
{
    struct fixture direct = *fixture;
    gesta_store *store = fixture_open(&direct, (gesta_options){.dsn = fixture->db->direct_dsn});
    assert_status(gesta_rebuild(store, "residents", progress, fixture, NULL, &fixture->error),
                  GESTA_OK, fixture->error);
    gesta_store_close(store);
}

static void a_worker_and_a_rebuild_store_what_each_column_takes(void **state)
{
    struct fixture *fixture = *state;
    open_residents(fixture,
                   (gesta_subscription){.events = GESTA_TYPES(&resident_type), .attempts = 1});
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    assert_catches_up(fixture, "residents");
    gesta_worker_stop(worker);
    assert_rows(fixture, BLANK " " BLANK " " WHOLE);

    db_run(fixture->db, "DELETE FROM gesta.resident");
    rebuild(fixture, NULL);
    assert_rows(fixture, BLANK " " BLANK " " WHOLE);
}

static void only_a_column_that_refuses_null_too_gets_a_blank_value(void **state)
{
    struct fixture *fixture = *state;
    open_with_table(fixture,
                    (gesta_subscription){.events = GESTA_TYPES(&resident_type), .attempts = 1},
                    "CREATE TABLE resident (id uuid, name varchar(8), born date NOT NULL, "
                    "postcode varchar(8) NOT NULL, email varchar(30) NOT NULL UNIQUE, "
                    "phone bigint NOT NULL)");
    const char *rows = "SELECT string_agg(format('%L %s %L %s %s', name, to_json(born), postcode, "
                       "left(email, 8), phone), ', ' ORDER BY id) FROM gesta.resident";
    const char *expected = "NULL \"-infinity\" '' [erased] 0, NULL \"-infinity\" '' [erased] 0, "
                           "'Ada' \"1815-12-10\" 'W1' c@x 44";
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    assert_catches_up(fixture, "residents");
    gesta_worker_stop(worker);
    assert_string_equal(db_text(fixture->db, "%s", rows), expected);

    db_run(fixture->db, "DELETE FROM gesta.resident");
    rebuild(fixture, NULL);
    assert_string_equal(db_text(fixture->db, "%s", rows), expected);
}

static void a_column_that_takes_no_stand_in_is_named(void **state)
{
    struct fixture *fixture = *state;
    open_with_table(fixture, (gesta_subscription){.at_flush = true},
                    "CREATE TABLE resident (id uuid, name text, born date NOT NULL, "
                    "postcode text, email text, phone text NOT NULL CHECK (phone LIKE '+%'))");
    gesta_store *store = fixture_open(fixture, (gesta_options){.dsn = fixture->db->direct_dsn});
    assert_int_equal(gesta_rebuild(store, "residents", NULL, NULL, NULL, &fixture->error),
                     GESTA_FAILED);
    assert_contains(fixture->error.message, "phone");
    gesta_store_close(store);
}

/* Writes while the rebuild is about to take its last step. */
static bool add_late_resident(void *context, int64_t position, int64_t last)
{
    struct fixture *fixture = context;
    if (position == last &&
        !db_number(fixture->db, "SELECT count(*) FROM gesta.subject WHERE id = '%s'",
                   gesta_id_format(nth(4)).text)) {
        assert_runs(fixture, MOVE_IN(4, "d@x"));
        assert_runs(fixture, DO(FORGET, 4));
    }
    return true;
}

static void a_projection_that_deletes_the_forgotten_is_rebuilt_as_it_was(void **state)
{
    struct fixture *fixture = *state;
    open_residents(fixture, (gesta_subscription){.at_flush = true});
    assert_rows(fixture, WHOLE);
    rebuild(fixture, add_late_resident);
    assert_rows(fixture, WHOLE);
}

static gesta_status insert_again(gesta_unit *unit, UNUSED void *argument)
{
    return project(unit,
                   &(gesta_event){.body = GESTA_VALUE(resident, nth(3), GESTA_ERASED, GESTA_ERASED,
                                                      "W1", GESTA_ERASED, "+44")});
}

static void a_refusal_that_no_erased_text_caused_stands(void **state)
{
    struct fixture *fixture = *state;
    open_residents(fixture, (gesta_subscription){.at_flush = true});
    assert_outcome(fixture, SCRIPT(insert_again, NULL), "TooMany");
    assert_rows(fixture, WHOLE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BARE_TEST(a_worker_and_a_rebuild_store_what_each_column_takes),
        BARE_TEST(only_a_column_that_refuses_null_too_gets_a_blank_value),
        BARE_TEST(a_column_that_takes_no_stand_in_is_named),
        BARE_TEST(a_projection_that_deletes_the_forgotten_is_rebuilt_as_it_was),
        BARE_TEST(a_refusal_that_no_erased_text_caused_stands),
    };
    return RUN_FIXTURE_TESTS(tests);
}
