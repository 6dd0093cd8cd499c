/* Sets that are added, changed, rehashed and retired over stored events. */
#include "tests/support/program.h"
#include "tests/support/works.h"

#include <stdatomic.h>
#include <stdio.h>

struct program_version {
    gesta_domain *domain;
    gesta_store *store;
};

static gesta_status try_open(struct fixture *fixture, struct program_version *version,
                             gesta_options options)
{
    options.dsn = fixture->db->dsn;
    gesta_store_close(version->store);
    return gesta_store_open(version->domain, &options, &version->store, &fixture->error);
}

static struct program_version deploy(struct fixture *fixture, gesta_domain *domain)
{
    struct program_version version = {domain, NULL};
    assert_status(try_open(fixture, &version, (gesta_options){0}), GESTA_OK, fixture->error);
    return version;
}

static void withdraw(struct program_version version)
{
    gesta_store_close(version.store);
    gesta_domain_free(version.domain);
}

static gesta_domain *revised(uint32_t revision)
{
    gesta_domain *domain = club_new();
    gesta_revision(domain, &unique_login_type, revision);
    return domain;
}

static void opening_builds_new_sets_and_then_refuses_older_writers(void **state)
{
    struct fixture *fixture = *state;
    struct program_version old = deploy(fixture, club_without_sets());
    assert_string_equal(run_on(old.store, JOIN(1, "ada", "a@x", "red")), "Ok");
    assert_string_equal(run_on(old.store, JOIN(2, "ada", "b@x", "red")), "Ok");
    assert_string_equal(run_on(old.store, RENAME(2, "bob")), "Ok");
    assert_string_equal(run_on(old.store, JOIN(3, "bob", "a@x")), "Ok");
    assert_string_equal(run_on(old.store, GESTA_VALUE(leave, nth(3))), "Ok");
    struct program_version fresh = {fixture->domain, NULL};
    assert_status(try_open(fixture, &fresh, (gesta_options){.no_backfill = true}),
                  GESTA_INCOMPATIBLE, fixture->error);
    assert_contains(fixture->error.message, "constraint \"UniqueLogin\" is new");

    fixture->store = fixture_open(fixture, (gesta_options){0});
    assert_string_equal(row_counts(fixture), "5 4 2");
    assert_login(fixture, 2, "bob");
    assert_outcome(fixture, JOIN(5, "ADA"), "LoginTaken");
    assert_runs(fixture, RENAME(1, "eve"));
    assert_runs(fixture, JOIN(5, "ADA"));
    assert_string_equal(run_on(old.store, JOIN(6, "eve")), "Incompatible");
    assert_status(try_open(fixture, &old, (gesta_options){0}), GESTA_OK, fixture->error);
    assert_string_equal(run_on(old.store, JOIN(6, "eve")), "Incompatible");
    withdraw(old);
}

struct scene {
    struct fixture *fixture;
    gesta_store *old;
    char clashes[128];
    int pages, abandon_at;
    int64_t first_position;
    atomic_int faults;
};

static bool note_clash(void *context, const gesta_type *key, gesta_ref first, gesta_ref second)
{
    struct scene *scene = context;
    size_t used = strlen(scene->clashes);
    int a = first.id.bytes[15];
    int b = second.id.bytes[15];
    (void)snprintf(scene->clashes + used, sizeof scene->clashes - used, "%s %d %d;", key->name,
                   a < b ? a : b, a < b ? b : a);
    return first.type == &member_type && second.type == &member_type;
}

static gesta_status backfill(struct scene *scene, gesta_progress *progress)
{
    struct fixture *fixture = scene->fixture;
    *scene->clashes = '\0';
    return gesta_backfill(fixture->domain, &(gesta_options){.dsn = fixture->db->dsn}, progress,
                          note_clash, scene, &fixture->error);
}

/* A duplicate of an aggregate that the build has passed. */
static bool write_behind(void *context, UNUSED int64_t position, UNUSED int64_t last)
{
    struct scene *scene = context;
    return scene->pages++ || strcmp(run_on(scene->old, JOIN(5, "cy")), "Ok") == 0;
}

static void clashes_are_listed_and_nothing_is_enforced_until_they_are_gone(void **state)
{
    struct fixture *fixture = *state;
    struct program_version old = deploy(fixture, club_without_sets());
    struct scene scene = {fixture, .old = old.store};
    const char *const logins[] = {"ada", "ADA", "cy", "di"};
    for (uint64_t n = 1; n <= 4; n++)
        assert_string_equal(run_on(old.store, JOIN(n, logins[n - 1], n > 2 ? "x@x" : NULL)), "Ok");
    assert_int_equal(backfill(&scene, write_behind), GESTA_INCOMPATIBLE);
    assert_string_equal(scene.clashes, "UniqueLogin 1 2;UniqueLogin 3 5;UniqueEmail 3 4;");
    struct program_version fresh = {fixture->domain, NULL};
    assert_status(try_open(fixture, &fresh, (gesta_options){0}), GESTA_INCOMPATIBLE,
                  fixture->error);
    assert_contains(fixture->error.message, "faults in all: 3");

    assert_string_equal(run_on(old.store, RENAME(1, "eve")), "Ok");
    assert_string_equal(run_on(old.store, GESTA_VALUE(leave, nth(3))), "Ok");
    assert_status(backfill(&scene, NULL), GESTA_OK, fixture->error);
    assert_string_equal(run_on(old.store, JOIN(6, "eve")), "Ok");
    assert_status(try_open(fixture, &fresh, (gesta_options){0}), GESTA_INCOMPATIBLE,
                  fixture->error);
    assert_string_equal(run_on(old.store, RENAME(6, "fay")), "Ok");
    fixture->store = fixture_open(fixture, (gesta_options){0});
    assert_login(fixture, 2, "ADA");
    assert_login(fixture, 5, "cy");
    assert_int_equal(owner_of(fixture, GESTA_VALUE(unique_email, "x@x")), 4);
    assert_string_equal(row_counts(fixture), "9 6 0");
    withdraw(old);
}

static bool count_pages(void *context, int64_t position, UNUSED int64_t last)
{
    struct scene *scene = context;
    scene->first_position = scene->pages ? scene->first_position : position;
    return ++scene->pages != scene->abandon_at;
}

static void a_build_that_was_cut_short_goes_on_where_it_stopped(void **state)
{
    struct fixture *fixture = *state;
    struct program_version old = deploy(fixture, club_without_sets());
    club_join_many(old.store, 4400);
    struct scene scene = {fixture, .abandon_at = 1};
    assert_int_equal(backfill(&scene, count_pages), GESTA_FAILED);
    int64_t stopped_at = scene.first_position;
    assert_in_range(stopped_at, 1, 4399);
    scene = (struct scene){.fixture = fixture};
    assert_status(backfill(&scene, count_pages), GESTA_OK, fixture->error);
    assert_true(scene.first_position > stopped_at);
    fixture->store = fixture_open(fixture, (gesta_options){0});
    assert_string_equal(row_counts(fixture), "4400 4400 4400");
    withdraw(old);
}

static void open_or_write(void *context, size_t number)
{
    struct scene *scene = context;
    uint64_t seed = number << 32;
    if (number < 3) {
        struct program_version fresh = {revised(1), NULL};
        gesta_error error;
        if (gesta_store_open(fresh.domain, &(gesta_options){.dsn = scene->fixture->db->dsn},
                             &fresh.store, &error))
            scene->faults += fputs(error.message, stderr) + 1;
        withdraw(fresh);
    }
    for (const char *outcome = "";
         number >= 3 && strcmp(outcome, "Incompatible") != 0 && !scene->faults;) {
        char login[24];
        (void)snprintf(login, sizeof login, "m%d", (int)random_below(&seed, 6000));
        uint64_t member = 1 + random_below(&seed, 4400);
        outcome =
            run_on(scene->old, seed % 3 ? RENAME(member, login)
                                        : GESTA_VALUE(swap, nth(member), nth(1 + seed % 4400)));
    }
}

static void a_rolling_deploy_changes_a_set_beside_the_old_version_and_never_back(void **state)
{
    struct fixture *fixture = *state;
    struct program_version old = deploy(fixture, revised(0));
    club_join_many(old.store, 4400);
    struct scene scene = {fixture, .old = old.store};
    in_threads(6, open_or_write, &scene);
    assert_int_equal(scene.faults, 0);
    struct program_version fresh = deploy(fixture, revised(1));
    struct fixture view = {.db = fixture->db, .store = fresh.store};
    assert_true(db_number(fixture->db, "SELECT count(*) FROM gesta.event") > 4400);
    assert_int_equal(db_number(fixture->db, "SELECT count(*) FROM gesta.set_constraint"), 4400);
    PGresult *changed =
        PQexec(fixture->db->admin,
               "SELECT DISTINCT ON (aggregate_id) aggregate_id, data ->> 'login' FROM gesta.event "
               "WHERE version > 1 ORDER BY aggregate_id, version DESC");
    for (int row = 0; row < PQntuples(changed); row++)
        assert_string_equal(
            gesta_id_format(nth(owner_of(&view, LOGIN(PQgetvalue(changed, row, 1))))).text,
            PQgetvalue(changed, row, 0));
    PQclear(changed);

    assert_status(try_open(fixture, &old, (gesta_options){0}), GESTA_INCOMPATIBLE, fixture->error);
    assert_contains(fixture->error.message, "a newer program has changed \"UniqueLogin\"");
    assert_false(gesta_retire(fresh.store, "UniqueLogin", NULL, NULL));
    assert_status(try_open(fixture, &old, (gesta_options){0}), GESTA_OK, fixture->error);
    assert_int_equal(db_number(fixture->db, "SELECT count(*) FROM gesta.set_constraint"), 4400);
    withdraw(fresh);
    withdraw(old);
}

static gesta_status claim_address(gesta_sets *sets, const gesta_event *event)
{
    return gesta_set_insert(sets, LOGIN(GESTA_AS(event->body, readdressed)->email));
}

static void a_new_handler_of_stored_events_rebuilds_their_sets(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, JOIN(1, "ada"));
    gesta_unit *unit = fixture_unit(fixture);
    gesta_emit(unit, gesta_load(unit, &member_type, nth(1)), GESTA_VALUE(readdressed, "a@x"));
    assert_string_equal(fixture_flush(fixture, unit), "Ok");
    gesta_domain *domain = club_new();
    gesta_on_event(domain, &member_type, &readdressed_type, claim_address);
    struct program_version fresh = deploy(fixture, domain);
    assert_string_equal(run_on(fresh.store, JOIN(2, "a@x")), "LoginTaken");
    assert_outcome(fixture, JOIN(2, "a@x"), "Incompatible");
    assert_string_equal(row_counts(fixture), "2 3 0");
    withdraw(fresh);
}

static void retired_sets_stop_their_programs_and_free_the_others(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, JOIN(1, "ada", "a@x", "red"));
    struct program_version fresh = deploy(fixture, club_without_sets());
    assert_int_equal(gesta_retire(fresh.store, "Joined", NULL, NULL), GESTA_NOT_FOUND);
    for (const char *const *name = GESTA_NAMES("UniqueLogin", "UniqueEmail", "ByTeam"); *name;
         name++) {
        assert_string_equal(run_on(fresh.store, JOIN(2, "ada")), "Incompatible");
        assert_false(gesta_retire(fresh.store, *name, NULL, NULL));
    }
    assert_string_equal(run_on(fresh.store, JOIN(2, "ada")), "Ok");
    assert_outcome(fixture, JOIN(3, "cy"), "Incompatible");
    assert_string_equal(row_counts(fixture), "2 0 0");
    withdraw(fresh);
}

static void sets_are_rehashed_under_a_new_secret(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, JOIN(1, "ada"));
    const char *before =
        text_of("%s", db_text(fixture->db, "SELECT hash FROM gesta.set_constraint"));
    gesta_bytes secret = {"0123456789abcdef", 16};
    struct program_version fresh = {fixture->domain, NULL};
    assert_status(
        try_open(fixture, &fresh,
                 (gesta_options){.secret = secret,
                                 .previous_secret = &(gesta_bytes){"0123456789abcdeF", 16}}),
        GESTA_INCOMPATIBLE, fixture->error);
    assert_status(try_open(fixture, &fresh,
                           (gesta_options){.secret = secret, .previous_secret = &(gesta_bytes){0}}),
                  GESTA_OK, fixture->error);
    assert_string_equal(run_on(fresh.store, JOIN(2, "ada")), "LoginTaken");
    assert_outcome(fixture, JOIN(2, "bob"), "Incompatible");
    assert_string_equal(row_counts(fixture), "1 1 0");
    assert_string_not_equal(db_text(fixture->db, "SELECT hash FROM gesta.set_constraint"), before);
    assert_status(try_open(fixture, &fresh, (gesta_options){0}), GESTA_INCOMPATIBLE,
                  fixture->error);
    assert_status(try_open(fixture, &fresh, (gesta_options){.secret = secret}), GESTA_OK,
                  fixture->error);
    gesta_store_close(fresh.store);
}

static void outdated_sets_answer_nobody_until_they_are_built_again(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, JOIN(1, "ada"));
    db_run(fixture->db,
           "SELECT gesta.outdate_sets('{Member}');"
           "INSERT INTO gesta.event (position, version, recorded_at, id, aggregate_id, size, "
           "aggregate_type, type, data)"
           "VALUES (nextval('gesta.event_position'), 1, now(), gen_random_uuid(), '%s', 15, "
           "'Member', 'Joined', '{\"login\":\"bob\"}')",
           gesta_id_format(nth(2)).text);
    gesta_ref owner;
    assert_int_equal(gesta_query_owner(fixture->store, LOGIN("bob"), NULL, &owner, NULL),
                     GESTA_INCOMPATIBLE);
    assert_outcome(fixture, JOIN(3, "bob"), "Incompatible");
    struct program_version ignorant = deploy(fixture, club_without_sets());
    assert_string_equal(run_on(ignorant.store, JOIN(3, "bob")), "Incompatible");
    struct program_version again = deploy(fixture, club_new());
    assert_string_equal(run_on(again.store, JOIN(3, "bob")), "LoginTaken");
    withdraw(again);
    withdraw(ignorant);
}

static void an_index_turns_eventual_whole_and_its_subscription_goes_on_from_there(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, JOIN(1, "ada", NULL, "red"));
    struct fixture next = {.db = fixture->db, .domain = club_new()};
    gesta_eventually(next.domain, &by_team_type, NULL);
    next.store = fixture_open(&next, (gesta_options){0});
    assert_string_equal(row_counts(fixture), "1 1 1");
    assert_string_equal(status_at(&next, "subscriptions,0,position"), "1");
    gesta_worker *worker = works_start(&next, (gesta_worker_options){0});
    assert_runs(&next, JOIN(2, "bob", NULL, "red"));
    assert_catches_up(&next, "set:ByTeam");
    assert_string_equal(row_counts(fixture), "2 2 2");

    /* The older worker, though senior, must leave the newer set to the newer. */
    struct fixture last = {.db = fixture->db, .domain = club_new()};
    gesta_eventually(last.domain, &by_team_type, NULL);
    gesta_revision(last.domain, &by_team_type, 1);
    last.store = fixture_open(&last, (gesta_options){0});
    assert_runs(&last, JOIN(3, "cy", NULL, "red"));
    assert_int_equal(
        gesta_subscription_wait(last.store, "set:ByTeam", &(gesta_call){.timeout_ms = 200}, NULL),
        GESTA_BUSY);
    gesta_worker_stop(worker);
    worker = works_start(&last, (gesta_worker_options){0});
    assert_catches_up(&last, "set:ByTeam");
    assert_string_equal(row_counts(fixture), "3 3 3");
    gesta_worker_stop(worker);
    withdraw((struct program_version){next.domain, next.store});
    withdraw((struct program_version){last.domain, last.store});
}

static gesta_domain *eventual_teams(uint32_t revision)
{
    gesta_domain *domain = club_new();
    gesta_eventually(domain, &by_team_type, NULL);
    gesta_revision(domain, &by_team_type, revision);
    return domain;
}

static void resetting_an_eventual_set_spares_the_one_that_is_built_beside_it(void **state)
{
    struct fixture *fixture = *state;
    struct fixture old = {.db = fixture->db, .domain = eventual_teams(0)};
    gesta_worker *worker = works_start(&old, (gesta_worker_options){0});
    assert_runs(&old, JOIN(1, "ada", NULL, "red"));
    assert_catches_up(&old, "set:ByTeam");
    struct fixture next = {.db = fixture->db, .domain = eventual_teams(1)};
    assert_false(gesta_backfill(next.domain, &(gesta_options){.dsn = fixture->db->dsn}, NULL, NULL,
                                NULL, NULL));
    assert_false(gesta_subscription_reset(old.store, "set:ByTeam", NULL, NULL));
    assert_catches_up(&old, "set:ByTeam");
    gesta_worker_stop(worker);
    next.store = fixture_open(&next, (gesta_options){0});
    int64_t count = 0;
    assert_false(gesta_query_count(next.store, TEAM("red"), NULL, &count, NULL));
    assert_int_equal(count, 1);
    gesta_domain *prompt = club_new();
    gesta_revision(prompt, &by_team_type, 2);
    withdraw(deploy(fixture, prompt));
    assert_int_equal(db_number(fixture->db, "SELECT count(*) FROM gesta.subscription"), 0);
    withdraw((struct program_version){old.domain, old.store});
    withdraw((struct program_version){next.domain, next.store});
}

struct by_note {
    const char *note;
};
static GESTA_TYPE(by_note, "ByNote", GESTA_KEY(by_note, note, GESTA_EXACT));

static gesta_status index_note(gesta_sets *sets, const gesta_event *event)
{
    return gesta_set_insert(sets, GESTA_VALUE(by_note, event->body.type->name));
}

/* A new handler needs no build while none of its events is stored, so the set keeps its code. */
static void an_older_worker_leaves_an_eventual_set_to_one_that_has_its_new_handler(void **state)
{
    struct fixture *fixture = *state;
    struct fixture fixtures[2];
    for (size_t i = 0; i < 2; i++) {
        fixtures[i] = (struct fixture){.db = fixture->db, .domain = club_without_sets()};
        gesta_index(fixtures[i].domain, &member_type, &by_note_type);
        gesta_on_event(fixtures[i].domain, &member_type, &joined_type, index_note);
        gesta_eventually(fixtures[i].domain, &by_note_type, NULL);
    }
    gesta_on_event(fixtures[1].domain, &member_type, &renamed_type, index_note);
    gesta_worker *worker = works_start(&fixtures[0], (gesta_worker_options){0});
    assert_runs(&fixtures[0], JOIN(1, "ada"));
    assert_catches_up(&fixtures[0], "set:ByNote");
    fixtures[1].store = fixture_open(&fixtures[1], (gesta_options){0});
    assert_runs(&fixtures[1], RENAME(1, "eve"));
    gesta_status early = gesta_subscription_wait(fixtures[1].store, "set:ByNote",
                                                 &(gesta_call){.timeout_ms = 300}, NULL);
    gesta_worker_stop(worker);
    worker = works_start(&fixtures[1], (gesta_worker_options){0});
    assert_catches_up(&fixtures[1], "set:ByNote");
    gesta_worker_stop(worker);
    for (size_t i = 0; i < 2; i++)
        withdraw((struct program_version){fixtures[i].domain, fixtures[i].store});
    assert_string_equal(row_counts(fixture), "2 0 2");
    assert_int_equal(early, GESTA_BUSY);
}

static struct fixture *meddled;

static gesta_status change_secret_meanwhile(gesta_sets *sets, const gesta_event *event)
{
    struct fixture *fixture = meddled;
    meddled = NULL;
    if (fixture) {
        gesta_store_close(fixture->store);
        fixture->store =
            fixture_open(fixture, (gesta_options){.secret = {"0123456789abcdef", 16},
                                                  .previous_secret = &(gesta_bytes){0}});
    }
    return index_note(sets, event);
}

static void a_build_does_not_bring_back_a_secret_that_was_changed_meanwhile(void **state)
{
    struct fixture *fixture = *state;
    gesta_unit *unit = fixture_unit(fixture);
    gesta_emit(unit, gesta_get(unit, &wallet_type, nth(1)), GESTA_VALUE(moved, 1, "rent"));
    assert_string_equal(fixture_flush(fixture, unit), "Ok");
    struct program_version other = {club_without_sets(), NULL};
    gesta_index(other.domain, &wallet_type, &by_note_type);
    gesta_on_event(other.domain, &wallet_type, &moved_type, change_secret_meanwhile);
    meddled = fixture;
    assert_status(try_open(fixture, &other, (gesta_options){0}), GESTA_INCOMPATIBLE,
                  fixture->error);
    assert_contains(fixture->error.message, "the secret is not this store's");
    assert_status(try_open(fixture, &other, (gesta_options){.secret = {"0123456789abcdef", 16}}),
                  GESTA_OK, fixture->error);
    withdraw(other);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BARE_TEST(opening_builds_new_sets_and_then_refuses_older_writers),
        BARE_TEST(clashes_are_listed_and_nothing_is_enforced_until_they_are_gone),
        BARE_TEST(a_build_that_was_cut_short_goes_on_where_it_stopped),
        BARE_TEST(a_rolling_deploy_changes_a_set_beside_the_old_version_and_never_back),
        FIXTURE_TEST(a_new_handler_of_stored_events_rebuilds_their_sets),
        FIXTURE_TEST(retired_sets_stop_their_programs_and_free_the_others),
        FIXTURE_TEST(sets_are_rehashed_under_a_new_secret),
        FIXTURE_TEST(outdated_sets_answer_nobody_until_they_are_built_again),
        FIXTURE_TEST(an_index_turns_eventual_whole_and_its_subscription_goes_on_from_there),
        BARE_TEST(resetting_an_eventual_set_spares_the_one_that_is_built_beside_it),
        BARE_TEST(an_older_worker_leaves_an_eventual_set_to_one_that_has_its_new_handler),
        FIXTURE_TEST(a_build_does_not_bring_back_a_secret_that_was_changed_meanwhile),
    };
    return RUN_FIXTURE_TESTS(tests);
}
