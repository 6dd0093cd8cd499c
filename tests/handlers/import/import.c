/* Importing through a domain's rules. */
#include "tests/support/admin.h"
#include "tests/support/proxy.h"
#include "tests/support/works.h"

#include <stdlib.h>

#define JOINED(event, n, login) line_of(event, "Member", n, "Joined", "{'login':'" login "'}")
#define RENAMED(event, n, login) line_of(event, "Member", n, "Renamed", "{'login':'" login "'}")
#define MOVED(event, n, amount) line_of(event, "Wallet", n, "Moved", "{'amount':" #amount "}")

/* Members from `first` on, whose events and logins are numbered as they are. */
static const char *many_members(uint64_t first, uint64_t count)
{
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    for (uint64_t n = first; n < first + count; n++)
        (void)fputs(line_of(n, "Member", n, "Joined", text_of("{'login':'m%d'}", (int)n)), stream);
    assert_int_equal(fclose(stream), 0);
    const char *lines = text_of("%s", text);
    free(text);
    return lines;
}

static void keys_are_claimed_beside_a_running_program(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, JOIN(1, "ada"));
    const char *file = FILE_OF(JOINED(1, 2, "bob"), RENAMED(2, 1, "lovelace"), JOINED(3, 3, "ada"),
                               JOINED(1, 2, "bob"));
    assert_string_equal(ADMIN(fixture, 0, "import", file).out, "3 imported, 1 already there\n");
    assert_outcome(fixture, JOIN(4, "Bob"), "LoginTaken");
    assert_login(fixture, 1, "lovelace");
    assert_runs(fixture, RENAME(2, "robert"));
    assert_string_equal(ADMIN(fixture, 0, "import", file).out, "0 imported, 4 already there\n");
    ADMIN(fixture, 0, "verify");
}

static void an_export_comes_back_as_it_was_with_its_swaps(void **state)
{
    struct fixture *fixture = *state;
    gesta_store *source = fixture_open(fixture, (gesta_options){.schema = "source"});
    club_join_many(source, 1000);
    gesta_call call = {.metadata = "{\"by\": \"me\"}"};
    for (uint64_t n = 1; n <= 600; n++) /* so that one lies across each end of a unit or a page */
        assert_false(
            gesta_execute(source, GESTA_VALUE(swap, nth(n), nth(n + 1)), &call, NULL, NULL));
    gesta_store_close(source);

    const char *lines = lines_in(fixture, "source");
    const char *file = FILE_OF(MOVED(1, 1, 5), lines);
    assert_string_equal(ADMIN(fixture, 0, "import", "--dry-run", file).out,
                        "2201 to import, 0 already there, 0 bad\n");
    assert_string_equal(row_counts(fixture), "0 0 0");
    ADMIN(fixture, 0, "import", file);
    assert_string_equal(strchr(lines_in(fixture, "gesta"), '\n') + 1, lines);
    assert_int_equal(owner_of(fixture, LOGIN("m1")), 601);
    ADMIN(fixture, 0, "verify");
}

static gesta_domain *club_with_an_end(struct fixture *fixture)
{
    gesta_domain *domain = works_domain(fixture);
    gesta_final_event(domain, &member_type, &closed_type);
    fixture->store = fixture_open(fixture, (gesta_options){0});
    return domain;
}

static void a_bad_line_is_named_and_changes_nothing(void **state)
{
    struct fixture *fixture = *state;
    club_with_an_end(fixture);
    assert_runs(fixture, JOIN(1, "ada"));
    const char *good =
        text_of("%s%s", JOINED(1, 2, "bob"), line_of(2, "Member", 2, "Closed", "{}"));
    const char *const bad[][2] = {
        {JOINED(3, 3, "ADA"), text_of("LoginTaken: Member %s holds this key", ID(1))},
        {line_of(4, "Member", 4, "Joined", "{}"), "login: is missing"},
        {line_of(5, "Member", 1, "Renamd", "{}"), "does not know the type"},
        {line_of(6, "Membr", 1, "Joined", "{}"), "no aggregate type \"Membr\""},
        {RENAMED(7, 2, "robert"), "has had its final event"},
        {JOINED(8, 8, " "), "only white space"},
        {JOINED(1, 2, "other"), "stored with another type or other data"},
        {JOINED(1, 9, "bob"), "an event of another aggregate has its id"},
        {line_of(10, "Member", 1, "gesta:Odd", "{}"), "only the library writes"},
        {"{\"id\":\"1\"}\n", "specversion"}};

    const char *all = good;
    for (size_t i = 0; i < COUNT(bad); i++) {
        const char *said =
            ADMIN(fixture, 1, "import", FILE_OF(good, bad[i][0], MOVED(99, 1, 5))).err;
        assert_contains(said, "line 3: ");
        assert_contains(said, bad[i][1]);
        assert_string_equal(row_counts(fixture), "3 1 0");
        all = text_of("%s%s", all, bad[i][0]);
    }

    size_t count = 0;
    const char *const *listed = text_lines(
        ADMIN(fixture, 1, "import", "--dry-run", FILE_OF(all, MOVED(99, 1, 5))).out, &count);
    assert_int_equal(count, COUNT(bad) + 1);
    for (size_t i = 0; i < COUNT(bad); i++) {
        assert_contains(listed[i], text_of("line %zu: ", i + 3));
        assert_contains(listed[i], bad[i][1]);
    }
    assert_contains(listed[COUNT(bad)], "1 to import, 2 already there, 10 bad");
    assert_string_equal(row_counts(fixture), "3 1 0");
    assert_runs(fixture, RENAME(1, "lovelace"));
}

static void a_dry_run_remembers_earlier_pages_and_declares_nothing(void **state)
{
    struct fixture *fixture = *state;
    club_with_an_end(fixture);
    gesta_store_close(fixture->store);
    db_run(fixture->db, "DROP SCHEMA gesta CASCADE");
    assert_false(gesta_raw_open(&(gesta_options){.dsn = fixture->db->dsn}, &fixture->store, NULL));

    const char *file =
        FILE_OF(many_members(1, 3), line_of(9001, "Member", 3, "Closed", "{}"),
                many_members(4, 4500), JOINED(9002, 9002, "M1"), RENAMED(9003, 2, "free"),
                JOINED(9004, 9004, "m2"), RENAMED(9005, 3, "late"), many_members(1, 1));
    const char *said = ADMIN(fixture, 1, "import", "--dry-run", file).out;
    assert_contains(said, text_of("line 4505: LoginTaken: Member %s holds", ID(1)));
    assert_contains(said, text_of("line 4508: Member %s has had its final event", ID(3)));
    assert_contains(said, "4506 to import, 1 already there, 2 bad\n");
    assert_int_equal(db_number(fixture->db, "SELECT (SELECT count(*) FROM gesta.event_shape) + "
                                            "(SELECT count(*) FROM gesta.set_registry)"),
                     0);
}

static void projections_at_flush_and_eventual_sets_come_out_right(void **state)
{
    struct fixture *fixture = *state;
    gesta_domain *domain = works_domain(fixture);
    gesta_subscribe(domain, LINES(.listener = add_line, .at_flush = true));
    gesta_eventually(domain, &by_team_type, NULL);
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    db_run(fixture->db, "ALTER TABLE line ADD CHECK (amount <> 13)");

    const char *file = FILE_OF(line_of(1, "Member", 1, "Joined", "{'login':'ada','team':'red'}"),
                               MOVED(2, 1, 5), MOVED(3, 1, 7), MOVED(4, 2, 13), MOVED(5, 1, 9));
    for (int round = 0; round < 2; round++) {
        assert_contains(ADMIN(fixture, 1, "import", file).err, "line 4: ");
        assert_string_equal(amounts(fixture), "5 7");
    }
    assert_catches_up(fixture, "set:ByTeam");
    gesta_worker_stop(worker);
    assert_string_equal(row_counts(fixture), "3 1 1");
    ADMIN(fixture, 0, "verify");
}

static void other_types_go_in_unchecked_only_if_asked(void **state)
{
    struct fixture *fixture = *state;
    const char *file = FILE_OF(MOVED(1, 1, 5), line_of(2, "Note", 1, "N", "1"), MOVED(3, 1, 7));
    assert_contains(ADMIN(fixture, 1, "import", file).err, "--other-types");
    assert_string_equal(ADMIN(fixture, 0, "import", "--other-types", file).out,
                        "2 imported, 1 already there\n");
    assert_string_equal(db_text(fixture->db, "SELECT string_agg(type, ' ' ORDER BY position) "
                                             "FROM gesta.event"),
                        "Moved N Moved");
}

static gesta_status import_moves(gesta_store *store, uint64_t count, gesta_error *error)
{
    gesta_import *import = NULL;
    gesta_status status = gesta_import_open(store, NULL, &import, error);
    for (uint64_t n = 1; !status && n <= count; n++)
        status = gesta_import_add(import,
                                  &(gesta_record){nth(n), "Wallet", nth(1 + n % 50),
                                                  .type = "Moved", .json = "{\"amount\":1}"},
                                  error);
    if (!status)
        status = gesta_import_flush(import, error);
    gesta_import_close(import);
    return status;
}

struct race {
    struct fixture *fixture;
    gesta_error errors[3];
};

static void import_or_pay(void *context, size_t number)
{
    struct race *race = context;
    gesta_store *store = race->fixture->store;
    if (number)
        import_moves(store, 1500, &race->errors[number]);
    for (int i = 0; !number && i < 100 && !race->errors[0].status; i++)
        (void)!gesta_execute(store, PAY(0, 1, 1000), NULL, NULL, &race->errors[0]);
}

static void two_imports_beside_a_writer_store_each_event_once(void **state)
{
    struct race race = {.fixture = *state};
    in_threads(COUNT(race.errors), import_or_pay, &race);
    for (size_t i = 0; i < COUNT(race.errors); i++)
        assert_status(race.errors[i].status, GESTA_OK, race.errors[i]);
    assert_string_equal(row_counts(race.fixture), "1600 0 0");
    assert_int_equal(balance_of(race.fixture->store, 1), 100030);
}

/* The statement's own insert stands in for another import's commit: neither is in its snapshot. */
static void a_page_is_matched_in_one_snapshot(void **state)
{
    struct fixture *fixture = *state;
    assert_int_equal(
        db_number(fixture->db,
                  "WITH other AS (INSERT INTO gesta.imported_event (version, native, id) "
                  "               VALUES (1, 0, '%s') RETURNING id) "
                  "SELECT count(*) FILTER (WHERE match IS NULL) FROM other, gesta.find_imports("
                  "    '{Wallet}', ARRAY[other.id], '{1}', ARRAY[other.id], '{NULL}')",
                  ID(1)),
        1);
}

static void a_lost_answer_doubles_and_loses_nothing(void **state)
{
    struct fixture *fixture = *state;
    const enum fault faults[] = {FAULT_CUT_BEFORE, FAULT_CUT_AFTER};
    for (size_t i = 0; i < COUNT(faults); i++) {
        struct proxy *proxy = proxy_start(fixture->db);
        gesta_store *store = fixture_open(fixture, (gesta_options){.dsn = proxy_dsn(proxy)});
        proxy_aim(proxy, "note_imports");
        proxy_spoil(proxy, faults[i], 0, false);
        assert_status(import_moves(store, 10 * (i + 1), &fixture->error), GESTA_OK, fixture->error);
        assert_int_equal(proxy_faults(proxy), 1);
        gesta_store_close(store);
        proxy_stop(proxy);
        assert_string_equal(row_counts(fixture), text_of("%zu 0 0", 10 * (i + 1)));
    }
}

static void memory_does_not_grow_with_the_input(void **state)
{
    struct fixture *fixture = *state;
    gesta_store *store = fixture_open(fixture, (gesta_options){.no_cache = true});
    gesta_import *import = NULL;
    assert_false(gesta_import_open(store, NULL, &import, NULL));
    size_t early = 0;
    for (uint64_t n = 1; n <= 12000; n++) {
        const gesta_record record = {nth(n), "Wallet", nth(n), .type = "Moved",
                                     .json = "{\"amount\":1}"};
        assert_status(gesta_import_add(import, &record, &fixture->error), GESTA_OK, fixture->error);
        early = n == 4000 ? heap_bytes() : early;
    }
    assert_true(heap_bytes() <= early + (512 << 10));
    gesta_import_close(import);
    gesta_store_close(store);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(keys_are_claimed_beside_a_running_program),
        FIXTURE_TEST(an_export_comes_back_as_it_was_with_its_swaps),
        BARE_TEST(a_bad_line_is_named_and_changes_nothing),
        BARE_TEST(a_dry_run_remembers_earlier_pages_and_declares_nothing),
        BARE_TEST(projections_at_flush_and_eventual_sets_come_out_right),
        FIXTURE_TEST(other_types_go_in_unchecked_only_if_asked),
        FIXTURE_TEST(two_imports_beside_a_writer_store_each_event_once),
        FIXTURE_TEST(a_page_is_matched_in_one_snapshot),
        FIXTURE_TEST(a_lost_answer_doubles_and_loses_nothing),
        FIXTURE_TEST(memory_does_not_grow_with_the_input),
    };
    return RUN_PLAIN_FIXTURE_TESTS(tests);
}
