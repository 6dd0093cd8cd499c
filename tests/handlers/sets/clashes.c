/* A constraint that is in force although stored aggregates share some of its keys. */
#include "tests/support/admin.h"
#include "tests/support/past.h"

#include <stdatomic.h>
#include <stdio.h>

#define LEAVE(n) GESTA_VALUE(leave, nth(n))
#define SWAP(a, b) GESTA_VALUE(swap, nth(a), nth(b))
#define MOVE(n, team) GESTA_VALUE(move, nth(n), team)

static int64_t clash_count(struct fixture *fixture)
{
    return db_number(fixture->db, "SELECT count(*) FROM gesta.set_clash");
}

/* Members 1, 2 and 3 all have the login "ada", and 4 has "di". */
static void accept_three_adas(struct fixture *fixture)
{
    PAST(fixture, JOIN(1, "ada"), JOIN(2, "ADA"), JOIN(3, "Ada"), JOIN(4, "di"));
    past_accept(fixture);
    assert_int_equal(owner_of(fixture, LOGIN("ada")), 1);
}

static void opening_is_refused_until_the_clashes_are_accepted(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, JOIN(1, "ada"));
    past_insert(fixture, 2, "Joined", "{\"login\":\"ADA\"}");
    assert_status(past_open(fixture, (gesta_options){0}), GESTA_INCOMPATIBLE, fixture->error);
    assert_contains(fixture->error.message, "add --accept, or set gesta_options.accept_faults");

    const char *clash =
        text_of("clash: UniqueLogin: Member %s and Member %s\n", id_text(1), id_text(2));
    assert_contains(past_admin(fixture, 1, WORDS("backfill")), clash);
    past_admin(fixture, 2, WORDS("backfill", "--force"));
    assert_status(past_open(fixture, (gesta_options){0}), GESTA_INCOMPATIBLE, fixture->error);

    assert_contains(past_admin(fixture, 0, WORDS("backfill", "--accept")), clash);
    assert_status(past_open(fixture, (gesta_options){.no_backfill = true}), GESTA_OK,
                  fixture->error);
    assert_outcome(fixture, JOIN(3, "ada"), "LoginTaken");
}

static void clashes_stay_visible_until_they_are_gone(void **state)
{
    struct fixture *fixture = *state;
    accept_three_adas(fixture);
    assert_runs(fixture, RENAME(2, "bob"));

    assert_contains(past_admin(fixture, 1, WORDS("backfill")), "clashes: 1;");
    if (!fixture->db->citus)
        assert_contains(past_admin(fixture, 1, WORDS("verify")),
                        text_of("misheld: UniqueLogin: Member %s", id_text(3)));
    assert_string_equal(status_at(fixture, "set_fault_count"), "1");
    assert_contains(
        assert_exit(RUN(gesta_program, "--dsn", fixture->db->dsn, "status"), 0)->out,
        text_of("UniqueLogin  enforced  clash  Member     %s  %s\n", id_text(3), id_text(1)));

    assert_runs(fixture, LEAVE(1));
    past_admin(fixture, 0, WORDS("backfill"));
    if (!fixture->db->citus)
        past_admin(fixture, 0, WORDS("verify"));
    assert_string_equal(status_at(fixture, "set_faults"), "[]");
}

static void a_loser_lets_go_without_freeing_the_holders_key(void **state)
{
    struct fixture *fixture = *state;
    accept_three_adas(fixture);

    assert_runs(fixture, RENAME(2, "bob"));
    assert_runs(fixture, LEAVE(3));
    assert_int_equal(clash_count(fixture), 0);
    assert_int_equal(owner_of(fixture, LOGIN("ada")), 1);
    assert_outcome(fixture, JOIN(5, "ada"), "LoginTaken");
    assert_outcome(fixture, RENAME(2, "ada"), "LoginTaken");
}

static void the_key_passes_to_a_loser_that_another_process_has_cached(void **state)
{
    struct fixture *fixture = *state;
    accept_three_adas(fixture);
    gesta_store *other = fixture_open(fixture, (gesta_options){0});
    assert_string_equal(run_on(other, MOVE(2, "red")), "Ok");
    assert_string_equal(run_on(other, RENAME(3, "ADA ")), "Ok");
    assert_int_equal(clash_count(fixture), 2);

    assert_runs(fixture, RENAME(1, "eve"));
    assert_int_equal(owner_of(fixture, LOGIN("ada")), 2);
    assert_outcome(fixture, RENAME(1, "ada"), "LoginTaken");
    assert_string_equal(run_on(other, RENAME(2, "bob")), "Ok");
    assert_int_equal(owner_of(fixture, LOGIN("ada")), 3);
    assert_string_equal(run_on(other, LEAVE(3)), "Ok");
    assert_runs(fixture, JOIN(5, "ada"));
    gesta_store_close(other);
}

static const char *hand_ada_to_4(struct fixture *fixture, uint64_t first, uint64_t last)
{
    gesta_unit *unit = fixture_unit(fixture);
    gesta_emit(unit, gesta_load(unit, &member_type, nth(4)), NAMED(renamed, "ada"));
    for (uint64_t n = first; n <= last; n++)
        gesta_emit(unit, gesta_load(unit, &member_type, nth(n)), GESTA_EMPTY(closed));
    return fixture_flush(fixture, unit);
}

static void one_command_hands_the_key_on_only_if_all_let_go(void **state)
{
    struct fixture *fixture = *state;
    accept_three_adas(fixture);

    assert_outcome(fixture, SWAP(1, 4), "LoginTaken");
    assert_outcome(fixture, SWAP(2, 4), "LoginTaken");
    assert_string_equal(hand_ada_to_4(fixture, 1, 2), "LoginTaken");
    assert_string_equal(hand_ada_to_4(fixture, 2, 3), "LoginTaken");
    assert_int_equal(clash_count(fixture), 2);

    assert_string_equal(hand_ada_to_4(fixture, 1, 3), "Ok");
    assert_int_equal(owner_of(fixture, LOGIN("ada")), 4);
    assert_int_equal(clash_count(fixture), 0);
}

enum {
    MEMBERS = 48,
    SHARED_LOGINS = 16, /* three members have each at first */
    LOGINS = 64,
    COMMANDS = 400
};

static const char *login_text(size_t login)
{
    static char texts[LOGINS][8];
    if (!*texts[login])
        (void)snprintf(texts[login], sizeof texts[login], "l%d", (int)login);
    return texts[login];
}

static void accept_a_crowd(struct fixture *fixture)
{
    struct join joins[MEMBERS];
    gesta_value commands[MEMBERS];
    for (size_t i = 0; i < MEMBERS; i++) {
        joins[i] = (struct join){.id = nth(i + 1), .login = login_text(i % SHARED_LOGINS)};
        commands[i] = (gesta_value){&join_type, &joins[i]};
    }
    past_run(fixture, commands, MEMBERS);
    past_accept(fixture);
}

/* What renames do one at a time. Members are numbered from 1. */
struct model {
    size_t logins[MEMBERS + 1];
    uint64_t holders[LOGINS];
};

static bool model_rename(struct model *model, uint64_t member, size_t login)
{
    size_t old = model->logins[member];
    if (login == old || model->holders[login])
        return login == old;

    model->logins[member] = login;
    model->holders[login] = member;
    if (model->holders[old] == member) {
        model->holders[old] = 0;
        for (uint64_t heir = MEMBERS; heir; heir--)
            if (model->logins[heir] == old)
                model->holders[old] = heir;
    }
    return true;
}

static void a_batch_gives_what_its_commands_give_one_at_a_time(void **state)
{
    struct fixture *fixture = *state;
    accept_a_crowd(fixture);

    /* The unique index would fail a batch that let a duplicate in, and have it go again in pieces.
     * Without the index, it is the batch's own checks that are tested. */
    if (!fixture->db->citus)
        db_run(fixture->db, "ALTER TABLE gesta.set_constraint DROP CONSTRAINT set_constraint_pkey;"
                            "CREATE INDEX ON gesta.set_constraint (hash)");

    struct model model = {0};
    for (uint64_t n = MEMBERS; n; n--) {
        model.logins[n] = (n - 1) % SHARED_LOGINS;
        model.holders[model.logins[n]] = n;
    }

    /* Every other command goes for the login that the one before would give up. */
    static struct rename renames[COMMANDS];
    static gesta_value commands[COMMANDS];
    static gesta_result results[COMMANDS];
    bool succeeds[COMMANDS];
    uint64_t seed = 11;
    for (size_t i = 0, given_up = 0; i < COMMANDS; i++) {
        uint64_t member = 1 + random_below(&seed, MEMBERS);
        size_t login = i % 2 ? given_up : random_below(&seed, LOGINS);
        given_up = model.logins[member];
        renames[i] = (struct rename){nth(member), login_text(login)};
        commands[i] = (gesta_value){&rename_type, &renames[i]};
        succeeds[i] = model_rename(&model, member, login);
    }

    assert_true(gesta_execute_batch(fixture->store, commands, COMMANDS, NULL, results) > 0);
    for (size_t i = 0; i < COMMANDS; i++)
        assert_string_equal(gesta_error_name(&results[i].error), succeeds[i] ? "Ok" : "LoginTaken");
    for (size_t login = 0; login < LOGINS; login++)
        assert_int_equal(owner_of(fixture, LOGIN(login_text(login))), model.holders[login]);
}

/* A deposit of 1 renames the holder of "ada", 2 notes who has it then, and 3 has the former holder
 * take it back. */
static gesta_status hand_ada_on(gesta_unit *unit, const gesta_event *event)
{
    int64_t deed = GESTA_AS(event->body, moved)->amount;
    if (deed != 2)
        return gesta_emit(unit, gesta_load(unit, &member_type, nth(1)),
                          NAMED(renamed, deed == 1 ? "eve" : "ada"));

    gesta_ref owner = gesta_owner(unit, LOGIN("ada"));
    return gesta_sql(unit, "INSERT INTO line (amount, wallet) VALUES ($1, $2)",
                     GESTA_VALUE(moved, .amount = owner.id.bytes[15]), 1, NULL);
}

static void hand_on_and_then(struct fixture *fixture, int64_t deed)
{
    gesta_subscribe(works_domain(fixture),
                    &(gesta_subscription){.name = "deeds",
                                          .listener = hand_ada_on,
                                          .aggregates = GESTA_TYPES(&wallet_type),
                                          .attempts = 1,
                                          .parks = true});
    accept_three_adas(fixture);
    assert_runs(fixture, PAY(0, 1, 1));
    assert_runs(fixture, PAY(0, 2, deed));

    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    assert_catches_up(fixture, "deeds");
    gesta_worker_stop(worker);
}

static void a_listeners_batch_sees_the_key_pass_to_its_heir(void **state)
{
    struct fixture *fixture = *state;
    hand_on_and_then(fixture, 2);
    assert_string_equal(amounts(fixture), "2");
    assert_int_equal(db_number(fixture->db, "SELECT count(*) FROM gesta.parked_event"), 0);
}

static void a_listeners_batch_cannot_take_the_key_back_from_its_heir(void **state)
{
    struct fixture *fixture = *state;
    hand_on_and_then(fixture, 3);
    assert_int_equal(owner_of(fixture, LOGIN("ada")), 2);
    assert_contains(db_text(fixture->db, "SELECT error FROM gesta.parked_event"), "LoginTaken");
}

static const char *renamed_line(uint64_t member, const char *login)
{
    return line_of(member, "Member", member, "Renamed", text_of("{'login':'%s'}", login));
}

static void an_import_gets_the_key_only_once_all_have_let_go(void **state)
{
    struct fixture *fixture = *state;
    works_domain(fixture);
    accept_three_adas(fixture);
    const char *takes = renamed_line(4, "ada");
    const char *two_go = text_of("%s%s", renamed_line(1, "eve"), renamed_line(2, "bob"));
    const char *blame = text_of("line 1: LoginTaken: Member %s holds this key", ID(3));

    const char *file = FILE_OF(takes, two_go);
    assert_contains(ADMIN(fixture, 1, "import", "--dry-run", file).out, blame);
    assert_contains(ADMIN(fixture, 1, "import", file).err, blame);
    assert_int_equal(owner_of(fixture, LOGIN("ada")), 1);

    /* A dry run remembers from one page to the next who has let go. */
    const char *filler = "";
    for (uint64_t n = 0; n < 21; n++) {
        const char *hundred = "";
        for (uint64_t event = 100 * n + 100; event < 100 * n + 200; event++)
            hundred =
                text_of("%s%s", hundred, line_of(event, "Wallet", 1, "Moved", "{'amount':1}"));
        filler = text_of("%s%s", filler, hundred);
    }
    ADMIN(fixture, 1, "import", "--dry-run", FILE_OF(two_go, filler, takes));
    file = FILE_OF(two_go, filler, takes, renamed_line(3, "cy"));
    ADMIN(fixture, 0, "import", "--dry-run", file);
    ADMIN(fixture, 0, "import", file);
    assert_int_equal(owner_of(fixture, LOGIN("ada")), 4);
    assert_int_equal(clash_count(fixture), 0);
}

struct race {
    gesta_store *stores[3];
    atomic_int faults;
    atomic_int winners[SHARED_LOGINS];
};

/* Threads 0 to 2 each take one of every login's three members away. The others want the logins. */
static void leave_or_join(void *context, size_t number)
{
    struct race *race = context;
    gesta_store *store = race->stores[number % 3];
    for (size_t login = 0; login < SHARED_LOGINS && !race->faults; login++) {
        uint64_t member = 1 + number * SHARED_LOGINS + login;
        const char *outcome = "LoginTaken";
        if (number < 3)
            outcome = run_on(store, LEAVE(member));
        while (number >= 3 && strcmp(outcome, "LoginTaken") == 0 && !race->winners[login] &&
               !race->faults)
            outcome = run_on(store, JOIN(member, login_text(login)));

        bool is_done = strcmp(outcome, "Ok") == 0;
        race->winners[login] += number >= 3 && is_done;
        race->faults += !is_done && (number < 3 || strcmp(outcome, "LoginTaken") != 0);
    }
}

static void newcomers_that_race_get_a_key_only_after_all_have_let_go(void **state)
{
    struct fixture *fixture = *state;
    accept_a_crowd(fixture);
    struct race race = {0};
    for (size_t i = 0; i < 3; i++)
        race.stores[i] = fixture_open(fixture, (gesta_options){0});

    in_threads(6, leave_or_join, &race);
    for (size_t i = 0; i < 3; i++)
        gesta_store_close(race.stores[i]);

    assert_int_equal(race.faults, 0);
    assert_int_equal(clash_count(fixture), 0);
    for (size_t login = 0; login < SHARED_LOGINS; login++) {
        uint64_t winner = owner_of(fixture, LOGIN(login_text(login)));
        assert_int_equal(race.winners[login], 1);
        assert_true(winner > MEMBERS);

        int64_t joined =
            db_number(fixture->db, "SELECT position FROM gesta.event WHERE aggregate_id = '%s'",
                      id_text(winner));
        for (uint64_t n = login + 1; n <= MEMBERS; n += SHARED_LOGINS)
            assert_true(joined > db_number(fixture->db,
                                           "SELECT max(position) FROM gesta.event "
                                           "WHERE aggregate_id = '%s'",
                                           id_text(n)));
    }
}

static void deleting_a_loser_or_the_holder_keeps_the_key_taken(void **state)
{
    struct fixture *fixture = *state;
    gesta_final_event(works_domain(fixture), &member_type, &closed_type);
    accept_three_adas(fixture);

    assert_runs(fixture, LEAVE(2));
    assert_int_equal(owner_of(fixture, LOGIN("ada")), 1);
    assert_runs(fixture, LEAVE(1));
    assert_int_equal(owner_of(fixture, LOGIN("ada")), 3);
    assert_int_equal(clash_count(fixture), 0);
}

static atomic_uint_fast64_t compensated, blamed;

static gesta_status note_loser(UNUSED gesta_unit *unit, const gesta_event *event, gesta_ref holder)
{
    compensated = event->aggregate_id.bytes[15];
    blamed = holder.id.bytes[15];
    return GESTA_OK;
}

static void an_eventual_constraint_passes_the_key_to_a_loser_too(void **state)
{
    struct fixture *fixture = *state;
    gesta_eventually(works_domain(fixture), &unique_login_type, note_loser);
    accept_three_adas(fixture);

    /* The worker meets the newcomer's claim when the holder has moved on, but its release is yet to
     * come. */
    assert_runs(fixture, RENAME(2, "bob"));
    assert_runs(fixture, JOIN(5, "ada"));
    assert_runs(fixture, RENAME(1, "eve"));
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    assert_catches_up(fixture, "set:UniqueLogin");
    gesta_worker_stop(worker);

    assert_int_equal(owner_of(fixture, LOGIN("ada")), 3);
    assert_int_equal(compensated, 5);
    assert_int_equal(blamed, 3);
    assert_int_equal(clash_count(fixture), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(opening_is_refused_until_the_clashes_are_accepted),
        BARE_TEST(clashes_stay_visible_until_they_are_gone),
        BARE_TEST(a_loser_lets_go_without_freeing_the_holders_key),
        BARE_TEST(the_key_passes_to_a_loser_that_another_process_has_cached),
        BARE_TEST(one_command_hands_the_key_on_only_if_all_let_go),
        BARE_TEST(a_batch_gives_what_its_commands_give_one_at_a_time),
        BARE_TEST(a_listeners_batch_sees_the_key_pass_to_its_heir),
        BARE_TEST(a_listeners_batch_cannot_take_the_key_back_from_its_heir),
        BARE_TEST(an_import_gets_the_key_only_once_all_have_let_go),
        BARE_TEST(newcomers_that_race_get_a_key_only_after_all_have_let_go),
        BARE_TEST(deleting_a_loser_or_the_holder_keeps_the_key_taken),
        BARE_TEST(an_eventual_constraint_passes_the_key_to_a_loser_too),
    };
    return RUN_FIXTURE_TESTS(tests);
}
