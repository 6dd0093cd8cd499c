/* Stored aggregates whose keys cannot be made, and versions of Unicode. */
#include "tests/support/past.h"

#include <utf8proc.h>

/* U+50000, in a plane that no version of Unicode uses. */
#define UNASSIGNED "\xf1\x90\x80\x80"

static const char *emit_to(struct site *site, uint64_t member, gesta_value event)
{
    gesta_unit *unit = site_unit(site);
    gesta_emit(unit, gesta_load(unit, &member_type, nth(member)), event);
    return site_flush(site, unit);
}

static void assert_refused(struct site *site, const char *cause)
{
    assert_status(past_open(site, (gesta_options){0}), GESTA_INCOMPATIBLE, site->error);
    assert_contains(site->error.message, cause);
}

static void a_build_names_each_value_that_cannot_be_a_key(void **state)
{
    struct site *site = *state;
    const char *too_long = text_of("%*s", GESTA_MAX_KEY_BYTES + 1, "x");
    PAST(site, JOIN(1, "ada" UNASSIGNED), JOIN(2, " "), JOIN(3, " "), JOIN(4, "di", NULL, too_long),
         JOIN(5, " "), RENAME(5, "eve"));

    assert_refused(site, "has a value that cannot be a key");
    assert_contains(site->error.message, "(faults in all: 4)");
    const char *listed = past_admin(site, 1, WORDS("backfill"));
    for (uint64_t n = 1; n <= 4; n++)
        assert_contains(listed, text_of("unfit: %s: Member %s has",
                                        n < 4 ? "UniqueLogin" : "ByTeam", id_text(n)));
    assert_contains(listed, "clashes: 0, other faults: 4;");
}

static void such_a_value_may_be_kept_or_given_up_but_not_taken(void **state)
{
    struct site *site = *state;
    PAST(site, JOIN(1, " "), JOIN(2, "bob", " "));
    past_accept(site);
    assert_string_equal(status_at(site, "set_faults,0,fault"), "unfit");

    assert_runs(site, RENAME(2, "rob"));
    assert_string_equal(emit_to(site, 2, GESTA_VALUE(readdressed, "  ")), "Invalid");
    assert_outcome(site, JOIN(3, " "), "Invalid");
    assert_string_equal(status_at(site, "set_fault_count"), "2");
    if (!site->db->citus)
        assert_contains(past_admin(site, 1, WORDS("verify")),
                        text_of("unfit: UniqueEmail: Member %s", id_text(2)));

    assert_string_equal(emit_to(site, 1, NAMED(unaliased, " ")), "Ok");
    assert_string_equal(emit_to(site, 2, GESTA_VALUE(readdressed, "b@x")), "Ok");
    assert_string_equal(status_at(site, "set_fault_count"), "0");
    past_admin(site, 0, WORDS(site->db->citus ? "backfill" : "verify"));
}

static void an_unreadable_aggregate_keeps_its_earlier_keys_and_lets_the_others_work(void **state)
{
    struct site *site = *state;
    assert_runs(site, JOIN(1, "ada"));
    assert_runs(site, RENAME(1, "eve"));
    past_insert(site, 1, "Renamde", "{\"login\":\"fay\"}");
    past_insert(site, 2, "Joined", "{}");

    assert_refused(site, "cannot be replayed");
    assert_contains(site->error.message, "--accept");
    const char *listed = past_admin(site, 0, WORDS("backfill", "--accept"));
    assert_contains(
        listed, text_of("unreadable: UniqueLogin: Member %s: event 3 (\"Renamde\")", id_text(1)));
    assert_contains(listed, text_of("unreadable: UniqueLogin: Member %s: event 1", id_text(2)));

    assert_status(past_open(site, (gesta_options){.no_backfill = true}), GESTA_OK, site->error);
    assert_outcome(site, RENAME(1, "gus"), "Incompatible");
    assert_outcome(site, JOIN(3, "eve"), "LoginTaken");
    assert_runs(site, JOIN(3, "ada"));
    assert_string_equal(status_at(site, "set_faults,0,fault"), "unreadable");
}

static void learn_to_read_the_typo(struct site *site)
{
    gesta_store_close(site->store);
    site->store = NULL;
    gesta_event_was(works_domain(site), &member_type, &renamed_type, "Renamde");
}

static void a_program_that_can_read_it_builds_the_sets_again(void **state)
{
    struct site *site = *state;
    works_domain(site);
    PAST(site, JOIN(1, "ada"));
    past_insert(site, 1, "Renamde", "{\"login\":\"fay\"}");
    past_accept(site);

    learn_to_read_the_typo(site);
    assert_status(past_open(site, (gesta_options){0}), GESTA_OK, site->error);
    assert_outcome(site, JOIN(2, "fay"), "LoginTaken");
    assert_runs(site, JOIN(2, "ada"));
    assert_string_equal(status_at(site, "set_fault_count"), "0");
}

static void it_does_not_go_on_with_a_build_that_could_not_read_it(void **state)
{
    struct site *site = *state;
    works_domain(site);
    PAST(site, JOIN(1, "ada"));
    past_insert(site, 1, "Renamde", "{\"login\":\"fay\"}");
    assert_refused(site, "cannot be replayed");

    learn_to_read_the_typo(site);
    assert_status(past_open(site, (gesta_options){0}), GESTA_OK, site->error);
    assert_outcome(site, JOIN(2, "fay"), "LoginTaken");
}

static const char *unicode_of_logins(struct site *site)
{
    return db_text(site->db, "SELECT array_to_string(unicode, '.') FROM gesta.set_registry "
                             "WHERE name = 'UniqueLogin' AND state = 'enforced'");
}

static void a_library_with_an_older_unicode_is_refused(void **state)
{
    struct site *site = *state;
    works_domain(site);
    assert_status(past_open(site, (gesta_options){0}), GESTA_OK, site->error);
    assert_runs(site, JOIN(1, "ada"));
    assert_string_equal(unicode_of_logins(site), utf8proc_unicode_version());

    db_run(site->db, "UPDATE gesta.set_registry SET unicode = '{100, 0, 0}'");
    assert_refused(site, "folded under Unicode 100.0.0");
    gesta_revision(works_domain(site), &unique_login_type, 1);
    assert_refused(site, "upgrade utf8proc");

    /* That is the way back. The index has no folded text, and so does not mind. */
    assert_exit(RUN(gesta_program, "--dsn", site->db->dsn, "retire", "UniqueLogin"), 0);
    assert_exit(RUN(gesta_program, "--dsn", site->db->dsn, "retire", "UniqueEmail"), 0);
    assert_status(past_open(site, (gesta_options){0}), GESTA_OK, site->error);
    assert_outcome(site, JOIN(2, "ada"), "LoginTaken");
}

static void opening_records_a_newer_unicode_and_building_or_looking_does_not(void **state)
{
    struct site *site = *state;
    assert_runs(site, JOIN(1, "ada"));
    db_run(site->db, "UPDATE gesta.set_registry SET unicode = '{9, 0, 0}'");

    past_admin(site, 0, WORDS("backfill"));
    past_admin(site, 0, WORDS("show", id_text(1)));
    if (!site->db->citus)
        past_admin(site, 0, WORDS("verify"));
    assert_string_equal(unicode_of_logins(site), "9.0.0");
    assert_status(past_open(site, (gesta_options){.no_backfill = true}), GESTA_OK, site->error);
    assert_string_equal(unicode_of_logins(site), utf8proc_unicode_version());
}

/* The stored login is changed, as if it were the same one with its character now assigned. */
static void a_newer_unicode_claims_the_keys_that_an_older_could_not_make(void **state)
{
    struct site *site = *state;
    PAST(site, JOIN(1, UNASSIGNED));
    past_accept(site);
    db_run(site->db, "UPDATE gesta.set_registry SET unicode = '{9, 0, 0}'");
    assert_status(past_open(site, (gesta_options){.no_backfill = true}), GESTA_OK, site->error);

    db_run(site->db, "UPDATE gesta.set_registry SET unicode = '{9, 0, 0}'");
    db_run(site->db, "UPDATE gesta.event SET data = '{\"login\":\"anna\"}'");
    assert_status(past_open(site, (gesta_options){0}), GESTA_OK, site->error);
    assert_outcome(site, JOIN(2, "anna"), "LoginTaken");
    assert_string_equal(status_at(site, "set_fault_count"), "0");
}

static gesta_status ignore_loser(UNUSED gesta_unit *unit, UNUSED const gesta_event *event,
                                 UNUSED gesta_ref holder)
{
    return GESTA_OK;
}

static void a_newer_unicode_takes_an_eventual_set_from_older_workers(void **state)
{
    struct site *site = *state;
    gesta_eventually(works_domain(site), &unique_login_type, ignore_loser);
    site->store = site_open(site, (gesta_options){0});
    assert_runs(site, JOIN(1, "ada"));
    db_run(site->db, "UPDATE gesta.set_registry SET unicode = '{9, 0, 0}'");

    struct site newer = {.db = site->db, .domain = site->domain};
    newer.store = site_open(&newer, (gesta_options){0});
    assert_runs(&newer, JOIN(2, "bob"));
    gesta_worker *older = works_start(site, (gesta_worker_options){0});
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
        SITE_TEST(an_unreadable_aggregate_keeps_its_earlier_keys_and_lets_the_others_work),
        SITE_TEST(opening_records_a_newer_unicode_and_building_or_looking_does_not),
        BARE_TEST(a_newer_unicode_claims_the_keys_that_an_older_could_not_make),
        BARE_TEST(a_library_with_an_older_unicode_is_refused),
        BARE_TEST(a_program_that_can_read_it_builds_the_sets_again),
        BARE_TEST(it_does_not_go_on_with_a_build_that_could_not_read_it),
        BARE_TEST(a_newer_unicode_takes_an_eventual_set_from_older_workers),
    };
    return RUN_SITE_TESTS(tests);
}
