/* No program that opens a store, or goes on writing to it, misreads its events. */
#include "tests/handlers/sets/tills.h"

static void assert_refused(struct fixture *fixture, gesta_domain *domain, const char *part)
{
    assert_null(start_within(fixture, domain, 0));
    assert_status(fixture->error.status, GESTA_INCOMPATIBLE, fixture->error);
    assert_contains(fixture->error.message, part);
}

static int64_t shape_count(struct fixture *fixture)
{
    return db_number(fixture->db, "SELECT count(*) FROM gesta.event_shape");
}

static void a_misfit_is_refused_and_disturbs_nobody(void **state)
{
    struct fixture *fixture = *state;
    gesta_store *old = start(fixture, version(&first_type));
    assert_pays(fixture, old, first, "rent", "Ok");
    assert_refused(fixture, version(&careless_type),
                   "stored events \"Paid\" of \"Till\" would be misread: Paid.memo: it is not "
                   "stored, while Paid.note is and would be ignored; if it was renamed add .was = "
                   "\"note\", and if it is new add .fallback = \"null\"");
    assert_refused(fixture, version(&strict_type), "could not be read: Paid.note");
    assert_refused(fixture, version(&settled_type), "has gone while \"Settled\" is new");
    assert_int_equal(shape_count(fixture), 1);
    assert_pays(fixture, old, first, "gas", "Ok");
}

static void a_program_that_would_misread_the_new_events_is_fenced(void **state)
{
    struct fixture *fixture = *state;
    gesta_store *old = start(fixture, version(&first_type));
    assert_pays(fixture, old, first, "rent", "Ok");
    gesta_store *next = start(fixture, version(&careful_type));
    assert_till(next, 1, "rent");
    assert_pays(fixture, old, first, "gas", "Incompatible");
    assert_contains(fixture->error.message, "has changed the events of \"Till\"");
    assert_pays(fixture, start(fixture, version(&careful_type)), careful, "oil", "Ok");
    assert_pays(fixture, next, careful, "tea", "Ok");
    assert_refused(fixture, version(&first_type), "a later program stores it as \"memo\"");

    gesta_unit *reader = NULL;
    assert_int_equal(gesta_unit_open(old, NULL, &reader, NULL), GESTA_OK);
    gesta_load(reader, &till_type, nth(1));
    assert_string_equal(fixture_flush(fixture, reader), "Incompatible");
    gesta_raw_event raw = {"Paid", "{\"cents\":1}"};
    assert_int_equal(gesta_raw_append(old, "Till", nth(2), 0, &raw, 1, NULL, NULL),
                     GESTA_INCOMPATIBLE);
}

static void no_program_takes_an_encrypted_text_for_a_plain_one(void **state)
{
    struct fixture *fixture = *state;
    gesta_store *old = start(fixture, version(&first_type));
    assert_pays(fixture, old, first, "rent", "Ok");
    gesta_store *next = start(fixture, version(&sealed_type));
    assert_till(next, 1, "rent");
    assert_pays(fixture, old, first, "gas", "Incompatible");
    assert_pays(fixture, next, sealed, "oil", "Ok");
    assert_till(start(fixture, version(&sealed_type)), 2, "oil");
    assert_refused(fixture, version(&first_type), "Paid.note: it is stored encrypted");
}

static void without_events_a_type_changes_freely_and_can_change_back(void **state)
{
    struct fixture *fixture = *state;
    gesta_store *old = start(fixture, version(&first_type));
    gesta_store *next = start(fixture, version(&careless_type));
    assert_pays(fixture, old, first, "rent", "Incompatible");
    gesta_store *back = start(fixture, version(&first_type));
    assert_pays(fixture, next, careless, "rent", "Incompatible");
    assert_pays(fixture, back, first, "rent", "Ok");
    assert_till(start(fixture, version(&first_type)), 1, "rent");
    assert_refused(fixture, version(&careless_type), "would be misread");
}

static void a_shape_that_returns_leaves_its_successor_nothing_unreadable(void **state)
{
    struct fixture *fixture = *state;
    start(fixture, version(&first_type));
    gesta_store *next = start(fixture, version(&strict_type));
    assert_pays(fixture, next, strict, "rent", "Ok");
    assert_pays(fixture, start(fixture, version(&first_type)), first, NULL, "Ok");
    assert_refused(fixture, version(&strict_type), "could not be read");
}

static void an_old_program_that_only_fails_runs_on_and_restarts(void **state)
{
    struct fixture *fixture = *state;
    gesta_store *old = start(fixture, version(&strict_type));
    gesta_store *next = start(fixture, version(&first_type));
    assert_pays(fixture, old, strict, "rent", "Ok");
    assert_pays(fixture, next, first, "gas", "Ok");
    assert_pays(fixture, start(fixture, version(&strict_type)), strict, "oil", "Ok");
    assert_pays(fixture, next, first, NULL, "Ok");
    assert_pays(fixture, old, strict, "tea", "Incompatible");
    assert_contains(fixture->error.message, "note: is missing");
    assert_int_equal(shape_count(fixture), 2);
}

static void a_fence_waits_for_an_unfinished_commit_and_sees_its_events(void **state)
{
    struct fixture *fixture = *state;
    gesta_store *old = start(fixture, version(&first_type));
    PGconn *transaction = db_connect(fixture->db);
    db_run_on(transaction, "BEGIN");
    gesta_unit *unit = NULL;
    assert_int_equal(gesta_unit_open(old, &(gesta_call){.transaction = transaction}, &unit, NULL),
                     0);
    gesta_emit(unit, gesta_get(unit, &till_type, nth(1)),
               (gesta_value){&first_type, &(struct paid){1, {"rent"}}});
    assert_string_equal(fixture_flush(fixture, unit), "Ok");
    assert_null(start_within(fixture, version(&careless_type), 700));
    assert_status(fixture->error.status, GESTA_BUSY, fixture->error);
    db_run_on(transaction, "COMMIT");
    PQfinish(transaction);
    assert_refused(fixture, version(&careless_type), "would be misread");
}

struct by_cents {
    int64_t cents;
};
static GESTA_TYPE(by_cents, "ByCents", GESTA_FIELD(by_cents, cents));

static gesta_status index_cents(gesta_sets *sets, const void *state)
{
    return gesta_set_insert(sets, GESTA_VALUE(by_cents, ((const struct till *)state)->cents));
}

static void a_program_that_only_builds_or_fails_to_open_fences_nobody(void **state)
{
    struct fixture *fixture = *state;
    gesta_store *old = start(fixture, version(&first_type));
    gesta_options options = {.dsn = fixture->db->dsn, .schema = "gesta"};
    assert_status(
        gesta_backfill(version(&careful_type), &options, NULL, NULL, NULL, &fixture->error),
        GESTA_OK, fixture->error);
    assert_pays(fixture, old, first, "rent", "Ok");
    assert_status(
        gesta_backfill(version(&careless_type), &options, NULL, NULL, NULL, &fixture->error),
        GESTA_INCOMPATIBLE, fixture->error);

    gesta_domain *domain = version(&careful_type);
    gesta_index(domain, &till_type, &by_cents_type);
    gesta_on_state(domain, &till_type, index_cents, GESTA_TYPES(&by_cents_type));
    options.no_backfill = true;
    gesta_store *store = NULL;
    assert_status(gesta_store_open(domain, &options, &store, &fixture->error), GESTA_INCOMPATIBLE,
                  fixture->error);
    assert_pays(fixture, old, first, "gas", "Ok");
    assert_pays(fixture, start(fixture, domain), careful, "oil", "Ok");
}

static void open_one(void *context, size_t n)
{
    const struct fixture *fixture = context;
    gesta_options options = {.dsn = fixture->db->dsn, .schema = "gesta", .connections = 2};
    if (gesta_store_open(programs[n + 1].domain, &options, &programs[n + 1].store, NULL))
        programs[n + 1].store = NULL;
}

static void copies_that_start_together_do_not_fence_each_other(void **state)
{
    const size_t copies = 6;
    struct fixture *fixture = *state;
    start(fixture, version(&first_type));
    for (size_t i = 0; i < copies; i++)
        version(&careful_type);
    in_threads(copies, open_one, fixture);
    for (size_t i = 1; i <= copies; i++) {
        assert_non_null(programs[i].store);
        assert_pays(fixture, programs[i].store, careful, "rent", "Ok");
    }
    assert_int_equal(shape_count(fixture), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TILL_TEST(a_misfit_is_refused_and_disturbs_nobody),
        TILL_TEST(a_program_that_would_misread_the_new_events_is_fenced),
        TILL_TEST(no_program_takes_an_encrypted_text_for_a_plain_one),
        TILL_TEST(without_events_a_type_changes_freely_and_can_change_back),
        TILL_TEST(a_shape_that_returns_leaves_its_successor_nothing_unreadable),
        TILL_TEST(an_old_program_that_only_fails_runs_on_and_restarts),
        TILL_TEST(a_fence_waits_for_an_unfinished_commit_and_sees_its_events),
        TILL_TEST(a_program_that_only_builds_or_fails_to_open_fences_nobody),
        TILL_TEST(copies_that_start_together_do_not_fence_each_other),
    };
    return RUN_FIXTURE_TESTS(tests);
}
