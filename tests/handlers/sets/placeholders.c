/* Stored aggregates whose keys cannot be made, and versions of Unicode. */
#include "tests/support/past.h"

#include <utf8proc.h>

/* U+50000, in a plane that no version of Unicode uses. */
#define UNASSIGNED "\xf1\x90\x80\x80"

static const char *emit_to(struct fixture *fixture, uint64_t member, gesta_value event)
{
    gesta_unit *unit = fixture_unit(fixture);
    gesta_emit(unit, gesta_load(unit, &member_type, nth(member)), event);
    return fixture_flush(fixture, unit);
}

static void assert_refused(struct fixture *fixture, const char *cause)
{
    assert_status(past_open(fixture, (gesta_options){0}), GESTA_INCOMPATIBLE, fixture->error);
    assert_contains(fixture->error.message, cause);
}

static void a_build_names_each_value_that_cannot_be_a_key(void **state)
{
    struct fixture *fixture = *state;
    const char *too_long = text_of("%*s", GESTA_MAX_KEY_BYTES + 1, "x");
    PAST(fixture, JOIN(1, "ada" UNASSIGNED), JOIN(2, " "), JOIN(3, " "),
         JOIN(4, "di", NULL, too_long), JOIN(5, " "), RENAME(5, "eve"));

    assert_refused(fixture, "has a value that cannot be a key");
    assert_contains(fixture->error.message, "(faults in all: 4)");
    const char *listed = past_admin(fixture, 1, WORDS("backfill"));
    for (uint64_t n = 1; n <= 4; n++)
        assert_contains(listed, text_of("unfit: %s: Member %s has",
                                        n < 4 ? "UniqueLogin" : "ByTeam", id_text(n)));
    assert_contains(listed, "clashes: 0, other faults: 4;");
}

static void such_a_value_may_be_kept_or_given_up_but_not_taken(void **state)
{
    struct fixture *fixture = *state;
    PAST(fixture, JOIN(1, " "), JOIN(2, "bob", " "));
    past_accept(fixture);
    assert_string_equal(status_at(fixture, "set_faults,0,fault"), "unfit");

    assert_runs(fixture, RENAME(2, "rob"));
    assert_string_equal(emit_to(fixture, 2, GESTA_VALUE(readdressed, "  ")), "Invalid");
    assert_outcome(fixture, JOIN(3, " "), "Invalid");
    assert_string_equal(status_at(fixture, "set_fault_count"), "2");
    if (!fixture->db->citus)
        assert_contains(past_admin(fixture, 1, WORDS("verify")),
                        text_of("unfit: UniqueEmail: Member %s", id_text(2)));

    assert_string_equal(emit_to(fixture, 1, NAMED(unaliased, " ")), "Ok");
    assert_string_equal(emit_to(fixture, 2, GESTA_VALUE(readdressed, "b@x")), "Ok");
    assert_string_equal(status_at(fixture, "set_fault_count"), "0");
    past_admin(fixture, 0, WORDS(fixture->db->citus ? "backfill" : "verify"));
}

static void an_unreadable_aggregate_keeps_its_earlier_keys_and_lets_the_others_work(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, JOIN(1, "ada"));
    assert_runs(fixture, RENAME(1, "eve"));
    past_insert(fixture, 1, "Renamde", "{\"login\":\"fay\"}");
    past_insert(fixture, 2, "Joined", "{}");

    assert_refused(fixture, "cannot be replayed");
    assert_contains(fixture->error.message, "--accept");
    const char *listed = past_admin(fixture, 0, WORDS("backfill", "--accept"));
    assert_contains(
        listed, text_of("unreadable: UniqueLogin: Member %s: event 3 (\"Renamde\")", id_text(1)));
    assert_contains(listed, text_of("unreadable: UniqueLogin: Member %s: event 1", id_text(2)));

    assert_status(past_open(fixture, (gesta_options){.no_backfill = true}), GESTA_OK,
                  fixture->error);
    assert_outcome(fixture, RENAME(1, "gus"), "Incompatible");
    assert_outcome(fixture, JOIN(3, "eve"), "LoginTaken");
    assert_runs(fixture, JOIN(3, "ada"));
    assert_string_equal(status_at(fixture, "set_faults,0,fault"), "unreadable");
}

static void learn_to_read_the_typo(struct fixture *fixture)
{
    gesta_store_close(fixture->store);
    fixture->store = NULL;
    gesta_event_was(works_domain(fixture), &member_type, &renamed_type, "Renamde");
}

static void a_program_that_can_read_it_builds_the_sets_again(void **state)
{
    struct fixture *fixture = *state;
    works_domain(fixture);
    PAST(fixture, JOIN(1, "ada"));
    past_insert(fixture, 1, "Renamde", "{\"login\":\"fay\"}");
    past_accept(fixture);

    learn_to_read_the_typo(fixture);
    assert_status(past_open(fixture, (gesta_options){0}), GESTA_OK, fixture->error);
    assert_outcome(fixture, JOIN(2, "fay"), "LoginTaken");
    assert_runs(fixture, JOIN(2, "ada"));
    assert_string_equal(status_at(fixture, "set_fault_count"), "0");
}

static void it_does_not_go_on_with_a_build_that_could_not_read_it(void **state)
{
    struct fixture *fixture = *state;
    works_domain(fixture);
    PAST(fixture, JOIN(1, "ada"));
    past_insert(fixture, 1, "Renamde", "{\"login\":\"fay\"}");
    assert_refused(fixture, "cannot be replayed");

    learn_to_read_the_typo(fixture);
    assert_status(past_open(fixture, (gesta_options){0}), GESTA_OK, fixture->error);
    assert_outcome(fixture, JOIN(2, "fay"), "LoginTaken");
}

static const char *unicode_of_logins(struct fixture *fixture)
{
    return db_text(fixture->db, "SELECT array_to_string(unicode, '.') FROM gesta.set_registry "
                                "WHERE name = 'UniqueLogin' AND state = 'enforced'");
}

static void a_library_with_an_older_unicode_is_refused(void **state)
{
    struct fixture *fixture = *state;
    works_domain(fixture);
    assert_status(past_open(fixture, (gesta_options){0}), GESTA_OK, fixture->error);
    assert_runs(fixture, JOIN(1, "ada"));
    assert_string_equal(unicode_of_logins(fixture), utf8proc_unicode_version());

    db_run(fixture->db, "UPDATE gesta.set_registry SET unicode = '{100, 0, 0}'");
    assert_refused(fixture, "folded under Unicode 100.0.0");
    gesta_revision(works_domain(fixture), &unique_login_type, 1);
    assert_refused(fixture, "upgrade utf8proc");

    /* That is the way back. The index has no folded text, and so does not mind. */
    assert_exit(RUN(gesta_program, "--dsn", fixture->db->dsn, "retire", "UniqueLogin"), 0);
    assert_exit(RUN(gesta_program, "--dsn", fixture->db->dsn, "retire", "UniqueEmail"), 0);
    assert_status(past_open(fixture, (gesta_options){0}), GESTA_OK, fixture->error);
    assert_outcome(fixture, JOIN(2, "ada"), "LoginTaken");
}

static void opening_records_a_newer_unicode_and_building_or_looking_does_not(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, JOIN(1, "ada"));
    db_run(fixture->db, "UPDATE gesta.set_registry SET unicode = '{9, 0, 0}'");

    past_admin(fixture, 0, WORDS("backfill"));
    past_admin(fixture, 0, WORDS("show", id_text(1)));
    if (!fixture->db->citus)
        past_admin(fixture, 0, WORDS("verify"));
    assert_string_equal(unicode_of_logins(fixture), "9.0.0");
    assert_status(past_open(fixture, (gesta_options){.no_backfill = true}), GESTA_OK,
                  fixture->error);
    assert_string_equal(unicode_of_logins(fixture), utf8proc_unicode_version());
}

/* The stored login is changed, as if it were the same one with its character now assigned. */
static void a_newer_unicode_claims_the_keys_that_an_older_could_not_make(void **state)
{
    struct fixture *fixture = *state;
    PAST(fixture, JOIN(1, UNASSIGNED));
    past_accept(fixture);
    db_run(fixture->db, "UPDATE gesta.set_registry SET unicode = '{9, 0, 0}'");
    assert_status(past_open(fixture, (gesta_options){.no_backfill = true}), GESTA_OK,
                  fixture->error);

    db_run(fixture->db, "UPDATE gesta.set_registry SET unicode = '{9, 0, 0}'");
    db_run(fixture->db, "UPDATE gesta.event SET data = '{\"login\":\"anna\"}'");
    assert_status(past_open(fixture, (gesta_options){0}), GESTA_OK, fixture->error);
    assert_outcome(fixture, JOIN(2, "anna"), "LoginTaken");
    assert_string_equal(status_at(fixture, "set_fault_count"), "0");
}

static gesta_status ignore_loser(UNUSED gesta_unit *unit, UNUSED const gesta_event *event,
                                 UNUSED gesta_ref holder)
{
    return GESTA_OK;
}

static void a_newer_unicode_takes_an_eventual_set_from_older_workers(void **state)
{
    struct fixture *fixture = *state;
    gesta_eventually(works_domain(fixture), &unique_login_type, ignore_loser);
    fixture->store = fixture_open(fixture, (gesta_options){0});
    assert_runs(fixture, JOIN(1, "ada"));
    db_run(fixture->db, "UPDATE gesta.set_registry SET unicode = '{9, 0, 0}'");

    struct fixture newer = {.db = fixture->db, .domain = fixture->domain};
    newer.store = fixture_open(&newer, (gesta_options){0});
    assert_runs(&newer, JOIN(2, "bob"));
    gesta_worker *older = works_start(fixture, (gesta_worker_options){0});
    gesta_status status = gesta_subscription_wait(newer.store, "set:UniqueLogin",
                                                  &(gesta_call){.timeout_ms = 500}, NULL);
    gesta_worker_stop(older);

    assert_int_equal(status, GESTA_BUSY);
    assert_int_equal(owner_of(&newer, LOGIN("ada")), 1);
    gesta_store_close(newer.store);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BARE_TEST(a_build_names_each_value_that_cannot_be_a_key),
        BARE_TEST(such_a_value_may_be_kept_or_given_up_but_not_taken),
        FIXTURE_TEST(an_unreadable_aggregate_keeps_its_earlier_keys_and_lets_the_others_work),
        FIXTURE_TEST(opening_records_a_newer_unicode_and_building_or_looking_does_not),
        BARE_TEST(a_newer_unicode_claims_the_keys_that_an_older_could_not_make),
        BARE_TEST(a_library_with_an_older_unicode_is_refused),
        BARE_TEST(a_program_that_can_read_it_builds_the_sets_again),
        BARE_TEST(it_does_not_go_on_with_a_build_that_could_not_read_it),
        BARE_TEST(a_newer_unicode_takes_an_eventual_set_from_older_workers),
    };
    return RUN_FIXTURE_TESTS(tests);
}
