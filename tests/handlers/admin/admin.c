/* The subcommands that an application gets from gesta_admin(). */
#include "tests/support/admin.h"
#include "tests/support/works.h"

#include <stdatomic.h>
#include <stdlib.h>

static void verify_names_each_kind_of_fault(void **state)
{
    struct fixture *fixture = *state;
    skip_on_citus(fixture);
    for (uint64_t n = 1; n <= 5; n++)
        assert_runs(fixture, JOIN(n, text_of("m%d", (int)n), NULL, "red"));
    assert_runs(fixture, RENAME(1, "ada"));
    assert_string_equal(ADMIN(fixture, 0, "verify").out,
                        "sets: 3, aggregates: 5, keys: 10, faults: 0\n");
    db_run(fixture->db,
           "DELETE FROM gesta.set_secondary_index WHERE aggregate_id = '%s';"
           "UPDATE gesta.set_constraint SET aggregate_id = '%s' WHERE aggregate_id = '%s';"
           "DELETE FROM gesta.event WHERE aggregate_id = '%s';"
           "UPDATE gesta.event SET data = '{}' WHERE aggregate_id = '%s'",
           ID(1), ID(3), ID(2), ID(4), ID(5));
    const char *out = ADMIN(fixture, 1, "verify").out;
    assert_contains(out, text_of("missing: ByTeam: Member %s at version 2 wants ", ID(1)));
    assert_contains(out, text_of("misheld: UniqueLogin: Member %s at version 1 wants ", ID(2)));
    assert_contains(out, text_of(", which Member %s holds\n", ID(3)));
    assert_contains(out, text_of("surplus: UniqueLogin: Member %s at version 1 holds ", ID(3)));
    assert_contains(out, text_of("surplus: ByTeam: Member %s at version 0 holds ", ID(4)));
    assert_contains(out, text_of("unreadable: event 1 (\"Joined\") of Member %s: login", ID(5)));
    assert_contains(out, "faults: 6\n");
}

enum {
    MEMBERS = 2200
};

struct scene {
    struct fixture *fixture;
    atomic_bool is_over;
    struct said said;
};

static void verify_or_write(void *context, size_t number)
{
    struct scene *scene = context;
    for (int i = 0; !number && i < 2 && !scene->said.code; i++)
        scene->said = admin_of(scene->fixture, scene->fixture->domain, WORDS("verify"));
    if (!number)
        scene->is_over = true;
    for (uint64_t seed = number; !scene->is_over;) {
        gesta_id member = nth(1 + random_below(&seed, MEMBERS));
        gesta_id other = nth(1 + random_below(&seed, MEMBERS));
        run_on(scene->fixture->store, seed % 2 ? GESTA_VALUE(swap, member, other)
                                               : GESTA_VALUE(move, member, seed % 3 ? "a" : "b"));
    }
}

static void writers_cause_no_false_alarm_and_no_page_is_left_out(void **state)
{
    struct fixture *fixture = *state;
    skip_on_citus(fixture);
    gesta_eventually(works_domain(fixture), &by_team_type, NULL);
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    club_join_many(fixture->store, MEMBERS);
    struct scene scene = {.fixture = fixture};
    in_threads(3, verify_or_write, &scene);
    assert_contains(admin_expect(scene.said, 0).out, "aggregates: 2200,");
    assert_catches_up(fixture, "set:ByTeam");
    gesta_worker_stop(worker);
    db_run(fixture->db, "DELETE FROM gesta.set_secondary_index");
    assert_contains(ADMIN(fixture, 1, "verify").out, "keys: 2200, faults: 2200\n");
}

static gesta_status put_up_with(UNUSED gesta_unit *unit, UNUSED const gesta_event *event,
                                UNUSED gesta_ref holder)
{
    return GESTA_OK;
}

static void lag_and_lost_claims_in_an_eventual_set_are_no_faults(void **state)
{
    struct fixture *fixture = *state;
    skip_on_citus(fixture);
    gesta_eventually(works_domain(fixture), &unique_login_type, put_up_with);
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    assert_runs(fixture, JOIN(1, "ada"));
    assert_runs(fixture, JOIN(2, "ada"));
    assert_runs(fixture, JOIN(3, "cy"));
    assert_catches_up(fixture, "set:UniqueLogin");
    gesta_worker_stop(worker);
    assert_runs(fixture, RENAME(3, "di"));
    const char *out = ADMIN(fixture, 0, "verify").out;
    assert_contains(out, text_of("unsettled: UniqueLogin: Member %s", ID(2)));
    assert_contains(out, "has yet to catch up: 1\n");
    db_run(fixture->db, "DELETE FROM gesta.set_constraint");
    assert_contains(ADMIN(fixture, 1, "verify").out,
                    text_of("missing: UniqueLogin: Member %s", ID(1)));
}

static void backfill_lists_every_clash_and_looking_changes_nothing(void **state)
{
    struct fixture *fixture = *state;
    skip_on_citus(fixture);
    db_run(fixture->db, "DROP SCHEMA IF EXISTS gesta CASCADE");
    ADMIN(fixture, 3, "verify");
    assert_int_equal(db_number(fixture->db, "SELECT count(to_regnamespace('gesta'))"), 0);
    struct fixture old = {.db = fixture->db, .domain = club_without_sets()};
    old.store = fixture_open(&old, (gesta_options){0});
    for (uint64_t n = 1; n <= 3; n++)
        assert_runs(&old, JOIN(n, "ada"));
    struct said said = ADMIN(fixture, 1, "backfill");
    assert_string_equal(said.out, text_of("clash: UniqueLogin: Member %s and Member %s\n"
                                          "clash: UniqueLogin: Member %s and Member %s\n"
                                          "clashes: 2; put them right, and run this again\n",
                                          ID(1), ID(2), ID(1), ID(3)));
    assert_string_equal(said.err, "100%: position 3 of 3\n"
                                  "if no program can open the store to do that, add --accept\n");
    assert_runs(&old, RENAME(2, "bob"));
    assert_runs(&old, RENAME(3, "cy"));
    ADMIN(fixture, 0, "backfill");
    assert_contains(ADMIN(fixture, 1, "verify").out, "unbuilt: ");
    assert_runs(&old, RENAME(3, "di"));
    gesta_store_close(old.store);
    gesta_domain_free(old.domain);
}

static const char *declarations(struct fixture *fixture)
{
    return text_of("%s",
                   db_text(fixture->db, "SELECT concat(ARRAY(SELECT r FROM gesta.set_registry r),"
                                        "              ARRAY(SELECT s FROM gesta.event_shape s))"));
}

static void looking_with_a_newer_version_shuts_no_older_one_out(void **state)
{
    struct fixture *fixture = *state;
    skip_on_citus(fixture);
    works_domain(fixture);
    struct fixture old = {.db = fixture->db, .domain = club_without_sets()};
    old.store = fixture_open(&old, (gesta_options){0});
    assert_runs(&old, PAY(0, 1, 5));
    const char *before = declarations(fixture);

    /* No member is stored, so opening would put the new sets in force at once. */
    assert_string_equal(ADMIN(fixture, 0, "verify").out,
                        "sets: 3, aggregates: 0, keys: 0, faults: 0\n");
    assert_contains(ADMIN(fixture, 0, "show", ID(1)).out, "\"balance\":5");
    assert_string_equal(declarations(fixture), before);
    assert_runs(&old, JOIN(1, "ada"));

    gesta_store_close(old.store);
    gesta_domain_free(old.domain);
}

static void rebuild_repairs_a_projection_and_names_those_there_are(void **state)
{
    struct fixture *fixture = *state;
    gesta_subscribe(works_domain(fixture), LINES(.listener = add_line, .at_flush = true));
    fixture->store = fixture_open(fixture, (gesta_options){0});
    assert_runs(fixture, PAY(0, 1, 7));
    db_run(fixture->db, "DELETE FROM line");
    assert_contains(ADMIN(fixture, 2, "rebuild", "line").err, "lines\n");
    assert_contains(ADMIN(fixture, 0, "rebuild", "lines").err, "100%");
    assert_string_equal(amounts(fixture), "7");
}

static void show_gives_a_past_state_in_which_text_stays_text(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, JOIN(1, "zoë", "\x1b[2J\x7f\xc2\x9b\xe2\x81\xa9\xf3\xa0\x80\x81\n"));
    assert_runs(fixture, RENAME(1, "eve"));
    assert_runs(fixture, PAY(0, 1, 5));
    const char *out = ADMIN(fixture, 0, "show", ID(1), "1").out;
    assert_contains(out, text_of("{\"type\":\"Member\",\"id\":\"%s\",\"version\":1,\"state\":{"
                                 "\"login\":\"zoë\",",
                                 ID(1)));
    assert_contains(out, "\"\\u001B[2J\\u007f\\u009b\\u2069\\udb40\\udc01\\n\"");
    assert_contains(out, "\"state\":{\"balance\":5}}\n");
    assert_contains(ADMIN(fixture, 0, "show", ID(1)).out,
                    "\"version\":2,\"state\":{\"login\":\"eve\"");
    assert_contains(ADMIN(fixture, 1, "show", ID(1), "3").err, "is only at version 2");
    ADMIN(fixture, 1, "show", ID(2));
}

static void bad_words_and_a_failed_write_are_failures(void **state)
{
    struct fixture *fixture = *state;
    const char *const *bad[] = {WORDS(NULL),
                                WORDS("secret"),
                                WORDS("verify", "secret"),
                                WORDS("show"),
                                WORDS("show", "secret"),
                                WORDS("show", ID(1), "0"),
                                WORDS("show", ID(1), "1x"),
                                WORDS("show", ID(1), "99999999999999999999"),
                                WORDS("rebuild")};
    for (size_t i = 0; i < COUNT(bad); i++)
        assert_null(
            strstr(admin_expect(admin_of(fixture, fixture->domain, bad[i]), 2).err, "secret"));
    FILE *full = fopen("/dev/full", "we");
    assert_int_equal(gesta_admin(fixture->domain, NULL, 1, (char *[]){"help"}, full, full), 3);
    (void)fclose(full);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(verify_names_each_kind_of_fault),
        BARE_TEST(writers_cause_no_false_alarm_and_no_page_is_left_out),
        BARE_TEST(lag_and_lost_claims_in_an_eventual_set_are_no_faults),
        BARE_TEST(backfill_lists_every_clash_and_looking_changes_nothing),
        BARE_TEST(looking_with_a_newer_version_shuts_no_older_one_out),
        BARE_TEST(rebuild_repairs_a_projection_and_names_those_there_are),
        FIXTURE_TEST(show_gives_a_past_state_in_which_text_stays_text),
        BARE_TEST(bad_words_and_a_failed_write_are_failures),
    };
    return RUN_FIXTURE_TESTS(tests);
}
