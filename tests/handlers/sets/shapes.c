/* No program that opens a store, or goes on writing to it, misreads its events. */
#include "tests/handlers/sets/tills.h"

static void assert_refused(struct site *site, gesta_domain *domain, const char *part)
{
    assert_null(start_within(site, domain, 0));
    assert_status(site->error.status, GESTA_INCOMPATIBLE, site->error);
    assert_contains(site->error.message, part);
}

static int64_t shape_count(struct site *site)
{
    return db_number(site->db, "SELECT count(*) FROM gesta.event_shape");
}

static void a_misfit_is_refused_and_disturbs_nobody(void **state)
{
    struct site *site = *state;
    gesta_store *old = start(site, version(&first_type));
    assert_pays(site, old, first, "rent", "Ok");
    assert_refused(site, version(&careless_type),
                   "stored events \"Paid\" of \"Till\" would be misread: Paid.memo: it is not "
                   "stored, while Paid.note is and would be ignored; if it was renamed add .was = "
                   "\"note\", and if it is new add .fallback = \"null\"");
    assert_refused(site, version(&strict_type), "could not be read: Paid.note");
    assert_refused(site, version(&settled_type), "has gone while \"Settled\" is new");
    assert_int_equal(shape_count(site), 1);
    assert_pays(site, old, first, "gas", "Ok");
}

static void a_program_that_would_misread_the_new_events_is_fenced(void **state)
{
    struct site *site = *state;
    gesta_store *old = start(site, version(&first_type));
    assert_pays(site, old, first, "rent", "Ok");
    gesta_store *next = start(site, version(&careful_type));
    assert_till(next, 1, "rent");
    assert_pays(site, old, first, "gas", "Incompatible");
    assert_contains(site->error.message, "has changed the events of \"Till\"");
    assert_pays(site, start(site, version(&careful_type)), careful, "oil", "Ok");
    assert_pays(site, next, careful, "tea", "Ok");
    assert_refused(site, version(&first_type), "a later program stores it as \"memo\"");

    gesta_unit *reader = NULL;
    assert_int_equal(gesta_unit_open(old, NULL, &reader, NULL), GESTA_OK);
    gesta_load(reader, &till_type, nth(1));
    assert_string_equal(site_flush(site, reader), "Incompatible");
    gesta_raw_event raw = {"Paid", "{\"cents\":1}"};
    assert_int_equal(gesta_raw_append(old, "Till", nth(2), 0, &raw, 1, NULL, NULL),
                     GESTA_INCOMPATIBLE);
}

static void no_program_takes_an_encrypted_text_for_a_plain_one(void **state)
{
    struct site *site = *state;
    gesta_store *old = start(site, version(&first_type));
    assert_pays(site, old, first, "rent", "Ok");
    gesta_store *next = start(site, version(&sealed_type));
    assert_till(next, 1, "rent");
    assert_pays(site, old, first, "gas", "Incompatible");
    assert_pays(site, next, sealed, "oil", "Ok");
    assert_till(start(site, version(&sealed_type)), 2, "oil");
    assert_refused(site, version(&first_type), "Paid.note: it is stored encrypted");
}

static void without_events_a_type_changes_freely_and_can_change_back(void **state)
{
    struct site *site = *state;
    gesta_store *old = start(site, version(&first_type));
    gesta_store *next = start(site, version(&careless_type));
    assert_pays(site, old, first, "rent", "Incompatible");
    gesta_store *back = start(site, version(&first_type));
    assert_pays(site, next, careless, "rent", "Incompatible");
    assert_pays(site, back, first, "rent", "Ok");
    assert_till(start(site, version(&first_type)), 1, "rent");
    assert_refused(site, version(&careless_type), "would be misread");
}

static void a_shape_that_returns_leaves_its_successor_nothing_unreadable(void **state)
{
    struct site *site = *state;
    start(site, version(&first_type));
    gesta_store *next = start(site, version(&strict_type));
    assert_pays(site, next, strict, "rent", "Ok");
    assert_pays(site, start(site, version(&first_type)), first, NULL, "Ok");
    assert_refused(site, version(&strict_type), "could not be read");
}

static void an_old_program_that_only_fails_runs_on_and_restarts(void **state)
{
    struct site *site = *state;
    gesta_store *old = start(site, version(&strict_type));
    gesta_store *next = start(site, version(&first_type));
    assert_pays(site, old, strict, "rent", "Ok");
    assert_pays(site, next, first, "gas", "Ok");
    assert_pays(site, start(site, version(&strict_type)), strict, "oil", "Ok");
    assert_pays(site, next, first, NULL, "Ok");
    assert_pays(site, old, strict, "tea", "Incompatible");
    assert_contains(site->error.message, "note: is missing");
    assert_int_equal(shape_count(site), 2);
}

static void a_fence_waits_for_an_unfinished_commit_and_sees_its_events(void **state)
{
    struct site *site = *state;
    gesta_store *old = start(site, version(&first_type));
    PGconn *transaction = db_connect(site->db);
    db_run_on(transaction, "BEGIN");
    gesta_unit *unit = NULL;
    assert_int_equal(gesta_unit_open(old, &(gesta_call){.transaction = transaction}, &unit, NULL),
                     0);
    gesta_emit(unit, gesta_get(unit, &till_type, nth(1)),
               (gesta_value){&first_type, &(struct paid){1, {"rent"}}});
    assert_string_equal(site_flush(site, unit), "Ok");
    assert_null(start_within(site, version(&careless_type), 700));
    assert_status(site->error.status, GESTA_BUSY, site->error);
    db_run_on(transaction, "COMMIT");
    PQfinish(transaction);
    assert_refused(site, version(&careless_type), "would be misread");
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
    struct site *site = *state;
    gesta_store *old = start(site, version(&first_type));
    gesta_options options = {.dsn = site->db->dsn, .schema = "gesta"};
    assert_status(gesta_backfill(version(&careful_type), &options, NULL, NULL, NULL, &site->error),
                  GESTA_OK, site->error);
    assert_pays(site, old, first, "rent", "Ok");
    assert_status(gesta_backfill(version(&careless_type), &options, NULL, NULL, NULL, &site->error),
                  GESTA_INCOMPATIBLE, site->error);

    gesta_domain *domain = version(&careful_type);
    gesta_index(domain, &till_type, &by_cents_type);
    gesta_on_state(domain, &till_type, index_cents, GESTA_TYPES(&by_cents_type));
    options.no_backfill = true;
    gesta_store *store = NULL;
    assert_status(gesta_store_open(domain, &options, &store, &site->error), GESTA_INCOMPATIBLE,
                  site->error);
    assert_pays(site, old, first, "gas", "Ok");
    assert_pays(site, start(site, domain), careful, "oil", "Ok");
}

static void open_one(void *context, size_t n)
{
    const struct site *site = context;
    gesta_options options = {.dsn = site->db->dsn, .schema = "gesta", .connections = 2};
    if (gesta_store_open(programs[n + 1].domain, &options, &programs[n + 1].store, NULL))
        programs[n + 1].store = NULL;
}

static void copies_that_start_together_do_not_fence_each_other(void **state)
{
    const size_t copies = 6;
    struct site *site = *state;
    start(site, version(&first_type));
    for (size_t i = 0; i < copies; i++)
        version(&careful_type);
    in_threads(copies, open_one, site);
    for (size_t i = 1; i <= copies; i++) {
        assert_non_null(programs[i].store);
        assert_pays(site, programs[i].store, careful, "rent", "Ok");
    }
    assert_int_equal(shape_count(site), 2);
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
    return RUN_SITE_TESTS(tests);
}
