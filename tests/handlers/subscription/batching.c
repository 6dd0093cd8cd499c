/* A listener's batch gives what its events give one at a time. Each deposit in a wallet stands for
 * a deed, which the listener does to the club's members. */
#include "tests/support/program.h"
#include "tests/support/works.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MEMBERS = 6,
    DEEDS = 120,
    SEEDS = 3
};

static atomic_int batches;

static gesta_status count_batch(UNUSED gesta_unit *unit)
{
    batches++;
    return GESTA_OK;
}

static int64_t amount_of(const gesta_event *event)
{
    return GESTA_AS(event->body, moved)->amount;
}

/* The club, whose members can be deleted, with a listener to its wallets that parks what fails. */
static void prepare(struct fixture *fixture, gesta_listener *listener)
{
    gesta_domain *domain = works_domain(fixture);
    gesta_final_event(domain, &member_type, &closed_type);
    gesta_subscribe(domain, &(gesta_subscription){.name = "deeds",
                                                  .listener = listener,
                                                  .aggregates = GESTA_TYPES(&wallet_type),
                                                  .attempts = 1,
                                                  .retry_ms = 1,
                                                  .parks = true,
                                                  .end_batch = count_batch});
    db_run(fixture->db, "DROP SCHEMA IF EXISTS gesta CASCADE");
    pooler_renew(fixture->db);
    fixture->store = fixture_open(fixture, (gesta_options){0});
    batches = 0;
}

/* Deposits 1 to `count`, each in a wallet of its own unless `wallet` names one for all. */
static void deposit(struct fixture *fixture, int64_t count, uint64_t wallet)
{
    gesta_unit *unit = fixture_unit(fixture);
    for (int64_t n = 1; n <= count; n++)
        gesta_emit(unit, gesta_get(unit, &wallet_type, nth(wallet ? wallet : (uint64_t)n)),
                   GESTA_VALUE(moved, .amount = n));
    assert_string_equal(fixture_flush(fixture, unit), "Ok");
}

static void work_off(struct fixture *fixture)
{
    gesta_worker *worker =
        works_start(fixture, (gesta_worker_options){.lease_ms = 5000, .no_commands = true});
    assert_status(gesta_subscription_wait(fixture->store, "deeds",
                                          &(gesta_call){.timeout_ms = 200000}, &fixture->error),
                  GESTA_OK, fixture->error);
    db_await(fixture->db, "SELECT NOT EXISTS (SELECT FROM gesta.parked_event WHERE retry)");
    gesta_worker_stop(worker);
}

static const char *parked(struct fixture *fixture)
{
    return db_text(fixture->db,
                   "SELECT coalesce(string_agg(right(aggregate_id::text, 2) || ' ' || error,"
                   "  E'\\n' ORDER BY aggregate_id), '') FROM gesta.parked_event");
}

static gesta_status note(gesta_unit *unit, int64_t number)
{
    return gesta_sql(unit, "INSERT INTO line (amount, wallet) VALUES ($1, $2)",
                     GESTA_VALUE(moved, .amount = number), 1, NULL);
}

static const gesta_reason other_reason = {"OtherReason", "the deed's own reason"};
static uint64_t deed_seed;

static void look_around(gesta_unit *unit, const char *login, const char *team, gesta_id after)
{
    gesta_id page[2] = {0};
    size_t found = gesta_members(unit, TEAM(team), after, page, COUNT(page));
    note(unit, (int64_t)found * 100 + (int64_t)page[0].bytes[15] * 10 + page[1].bytes[15]);
    note(unit, gesta_count(unit, TEAM(team)));
    note(unit, gesta_owner(unit, LOGIN(login)).id.bytes[15]);
    note(unit, gesta_owner(unit, GESTA_VALUE(unique_email, login)).id.bytes[15]);
}

static void do_one_thing(gesta_unit *unit, uint64_t *seed)
{
    static const char *const logins[] = {"a", "b", "c", "d", "e", "f", "g", "h", "i"};
    gesta_id id = nth(1 + random_below(seed, MEMBERS));
    const char *login = logins[random_below(seed, COUNT(logins))];
    const char *team = random_below(seed, 3) ? "red" : "blue";
    const struct member *member = gesta_get(unit, &member_type, id);
    int64_t version = gesta_version(unit, member);

    size_t kind = random_below(seed, 40);
    if (kind < 12)
        look_around(unit, login, team, nth(random_below(seed, 3)));
    else if (kind < 14)
        note(unit, version * 1000 + *member->login);
    else if (kind < 17)
        gesta_expect(unit, &member_type, id, version);
    else if (kind < 18 && !version)
        gesta_create(unit, &member_type, id);
    else if (kind < 20)
        gesta_load(unit, &member_type, id);
    else if (kind < 22)
        gesta_on_violation(unit, &unique_login_type, &other_reason);
    else if (kind < 24)
        gesta_send(unit, PAY(0, 1, version), &(gesta_schedule){.name = login}, NULL);
    else if (kind < 25)
        gesta_cancel(unit, login);
    else if (kind < 32 || !version)
        gesta_emit(unit, member, GESTA_VALUE(joined, login, NULL, team));
    else if (kind < 34)
        gesta_emit(unit, member, NAMED(aliased, login));
    else if (kind < 36)
        gesta_emit(unit, member, NAMED(unaliased, login));
    else if (kind < 39 || random_below(seed, 3))
        gesta_emit(unit, member, GESTA_VALUE(readdressed, login));
    else
        gesta_emit(unit, member, GESTA_EMPTY(closed));
}

static gesta_status do_at_random(gesta_unit *unit, const gesta_event *event)
{
    uint64_t seed = deed_seed * 1000000 + (uint64_t)amount_of(event) * 1000;
    for (size_t things = 1 + random_below(&seed, 2); things; things--)
        do_one_thing(unit, &seed);
    return gesta_unit_status(unit, NULL);
}

/* All that the deeds have left: what they saw, emitted and sent, and which failed with what. */
static const char *outcome(struct fixture *fixture)
{
    const char *seen = text_of("%s", amounts(fixture));
    const char *failed = text_of("%s", parked(fixture));
    const char *emitted = text_of(
        "%s", db_text(fixture->db,
                      "SELECT string_agg(concat(right(aggregate_id::text, 1), type, data), ' '"
                      "  ORDER BY position) FROM gesta.event WHERE aggregate_type = 'Member'"));
    const char *sent = text_of(
        "%s", db_text(fixture->db, "SELECT concat(string_agg(name || (command ->> 'amount'),"
                                   "  ' ' ORDER BY name)) FROM gesta.scheduled_command"));
    return text_of("%s\n%s\n%s\n%s\n%s", seen, failed, emitted, sent, row_counts(fixture));
}

/* Each deed is done, or parked, before the next is there to be read. */
static void deliver_one_at_a_time(struct fixture *fixture)
{
    gesta_worker *worker =
        works_start(fixture, (gesta_worker_options){.lease_ms = 5000, .no_commands = true});
    for (int64_t n = 1; n <= DEEDS; n++) {
        assert_runs(fixture, PAY(0, (uint64_t)n, n));
        assert_catches_up(fixture, "deeds");
    }
    gesta_worker_stop(worker);
}

static void random_deeds_end_the_same_in_batches_as_one_at_a_time(void **state)
{
    struct fixture *fixture = *state;
    const char *given = getenv("GESTA_TEST_SEED");
    uint64_t first = given ? strtoull(given, NULL, 10) : 1;
    uint64_t seeds = fixture->db->citus ? 1 : SEEDS; /* its commits are slower */
    for (deed_seed = first; deed_seed < first + seeds; deed_seed++) {
        prepare(fixture, do_at_random);
        deliver_one_at_a_time(fixture);
        const char *alone = outcome(fixture);

        prepare(fixture, do_at_random);
        deposit(fixture, DEEDS, 0);
        work_off(fixture);
        const char *batched = outcome(fixture);
        if (strcmp(alone, batched) != 0)
            fail_msg("seed %" PRIu64 " gave\n%s\nand not\n%s", deed_seed, batched, alone);
    }
}

static atomic_bool is_mended;

static gesta_status book_one_of_three(gesta_unit *unit, UNUSED const gesta_event *event)
{
    if (!is_mended)
        return GESTA_FAILED;
    if (gesta_count(unit, TEAM("red")) >= 3)
        return GESTA_OK;

    gesta_id id = gesta_new_id(unit);
    return gesta_emit(unit, gesta_create(unit, &member_type, id),
                      GESTA_VALUE(joined, gesta_id_format(id).text, NULL, "red"));
}

static void a_limit_holds_within_one_batch(void **state)
{
    struct fixture *fixture = *state;
    is_mended = true;
    prepare(fixture, book_one_of_three);
    deposit(fixture, 20, 0);
    work_off(fixture);
    assert_string_equal(row_counts(fixture), "23 3 3");
}

static void a_limit_holds_when_parked_events_are_replayed(void **state)
{
    struct fixture *fixture = *state;
    is_mended = false;
    prepare(fixture, book_one_of_three);
    deposit(fixture, 20, 1);
    work_off(fixture);

    is_mended = true;
    assert_status(gesta_retry(fixture->store, NULL, NULL, NULL, &fixture->error), GESTA_OK,
                  fixture->error);
    work_off(fixture);
    assert_string_equal(parked(fixture), "");
    assert_string_equal(row_counts(fixture), "23 3 3");
}

static gesta_status borrow_a_login(gesta_unit *unit, const gesta_event *event)
{
    if (!is_mended)
        return GESTA_FAILED;

    const void *member = gesta_load(unit, &member_type, nth(2));
    return gesta_emit(unit, member,
                      amount_of(event) == 2 ? NAMED(aliased, "ada") : NAMED(unaliased, "ada"));
}

static void a_taken_key_is_refused_though_the_next_event_gives_it_back(void **state)
{
    struct fixture *fixture = *state;
    is_mended = true;
    prepare(fixture, borrow_a_login);
    assert_runs(fixture, JOIN(1, "ada"));
    assert_runs(fixture, JOIN(2, "bob"));
    deposit(fixture, 3, 0);
    work_off(fixture);
    assert_string_equal(parked(fixture),
                        "02 LoginTaken: another aggregate holds this key of \"UniqueLogin\"");
}

static void so_it_is_when_parked_events_are_replayed(void **state)
{
    struct fixture *fixture = *state;
    is_mended = false;
    prepare(fixture, borrow_a_login);
    assert_runs(fixture, JOIN(1, "ada"));
    assert_runs(fixture, JOIN(2, "bob"));
    deposit(fixture, 3, 1);
    work_off(fixture);

    is_mended = true;
    assert_status(gesta_retry(fixture->store, NULL, NULL, NULL, &fixture->error), GESTA_OK,
                  fixture->error);
    work_off(fixture);
    assert_contains(parked(fixture), "LoginTaken");
    assert_int_equal(db_number(fixture->db, "SELECT version FROM gesta.parked_event"), 2);
}

static gesta_status enrol_and_note(gesta_unit *unit, const gesta_event *event)
{
    char login[24];
    (void)snprintf(login, sizeof login, "m%" PRId64, amount_of(event));
    note(unit, amount_of(event));
    return gesta_emit(unit, gesta_get(unit, &member_type, nth(1)),
                      GESTA_VALUE(joined, login, NULL, "red"));
}

static void a_listener_that_emits_and_writes_keeps_its_large_batches(void **state)
{
    struct fixture *fixture = *state;
    prepare(fixture, enrol_and_note);
    assert_runs(fixture, JOIN(1, "ada"));
    db_run(fixture->db, "CREATE TABLE untouched (n int UNIQUE INITIALLY DEFERRED)");
    deposit(fixture, 500, 1);
    work_off(fixture);
    db_run(fixture->db, "DROP TABLE untouched");
    assert_login(fixture, 1, "m500");
    assert_int_equal(db_number(fixture->db, "SELECT count(*) FROM line"), 500);
    assert_true(batches < 50);
}

/* The second deposit repeats the first one's line, and the third takes the original away. */
static gesta_status repeat_then_mend(gesta_unit *unit, const gesta_event *event)
{
    if (amount_of(event) == 3)
        return gesta_sql(unit, "DELETE FROM line WHERE n = (SELECT min(n) FROM line)",
                         (gesta_value){0}, 1, NULL);
    return note(unit, amount_of(event) == 2 ? 1 : amount_of(event));
}

static void a_deferred_constraint_judges_each_event_alone(void **state)
{
    struct fixture *fixture = *state;
    prepare(fixture, repeat_then_mend);
    db_run(fixture->db, "ALTER TABLE line ADD CONSTRAINT once UNIQUE (amount) INITIALLY DEFERRED");
    deposit(fixture, 5, 0);
    work_off(fixture);
    assert_contains(parked(fixture), "02 ");
    assert_contains(parked(fixture), "\"once\"");
    assert_string_equal(amounts(fixture), "4 5");
}

struct person {
    const char *name;
};
static GESTA_TYPE(person, "Person", GESTA_FIELD(person, name));
struct baptised {
    const char *name;
};
static GESTA_TYPE(baptised, "Baptised", GESTA_FIELD(baptised, name, .personal = true));

static void apply_person(void *state, gesta_value event, UNUSED gesta_arena *arena)
{
    ((struct person *)state)->name = GESTA_AS(event, baptised)->name;
}

static gesta_status baptise_forget_recall(gesta_unit *unit, const gesta_event *event)
{
    if (amount_of(event) == 2)
        return gesta_forget(unit, nth(7));

    const struct person *person = gesta_get(unit, &person_type, nth(7));
    if (amount_of(event) == 1)
        return gesta_emit(unit, person, GESTA_VALUE(baptised, "Ada"));
    return note(unit, gesta_is_erased(person->name));
}

static void an_event_after_an_erasure_reads_the_erased_state(void **state)
{
    struct fixture *fixture = *state;
    gesta_domain *domain = works_domain(fixture);
    gesta_aggregate(domain, &person_type, apply_person, GESTA_TYPES(&baptised_type));
    gesta_subscribe(domain, &(gesta_subscription){.name = "deeds",
                                                  .listener = baptise_forget_recall,
                                                  .events = GESTA_TYPES(&moved_type)});
    fixture->store = fixture_open(fixture, (gesta_options){.secret = {"0123456789abcdef", 16}});
    deposit(fixture, 3, 0);
    work_off(fixture);
    assert_string_equal(amounts(fixture), "1");
}

struct person_name {
    const char *name;
};
static GESTA_TYPE(person_name, "PersonName", GESTA_KEY(person_name, name, GESTA_EXACT));

static gesta_status hold_name(gesta_sets *sets, const void *state)
{
    return gesta_set_insert(sets, GESTA_VALUE(person_name, ((const struct person *)state)->name));
}

/* In each pair of deposits, a newcomer takes a name that is held, and then one of the two is
 * forgotten: first the newcomer, and then the holder. */
static gesta_status take_name_then_forget(gesta_unit *unit, const gesta_event *event)
{
    int64_t n = amount_of(event);
    if (n % 2 == 0)
        return gesta_forget(unit, nth(n == 2 ? 11 : 7));
    return gesta_emit(unit, gesta_get(unit, &person_type, nth(10 + (uint64_t)n)),
                      GESTA_VALUE(baptised, "Ada"));
}

static void a_taken_key_is_refused_though_the_next_event_erases_it(void **state)
{
    struct fixture *fixture = *state;
    gesta_domain *domain = works_domain(fixture);
    gesta_aggregate(domain, &person_type, apply_person, GESTA_TYPES(&baptised_type));
    gesta_constraint(domain, &person_type, &person_name_type, &other_reason);
    gesta_on_state(domain, &person_type, hold_name, GESTA_TYPES(&person_name_type));
    gesta_subscribe(domain, &(gesta_subscription){.name = "deeds",
                                                  .listener = take_name_then_forget,
                                                  .events = GESTA_TYPES(&moved_type),
                                                  .attempts = 1,
                                                  .parks = true});
    fixture->store = fixture_open(fixture, (gesta_options){.secret = {"0123456789abcdef", 16}});
    gesta_unit *unit = fixture_unit(fixture);
    gesta_emit(unit, gesta_get(unit, &person_type, nth(7)), GESTA_VALUE(baptised, "Ada"));
    assert_string_equal(fixture_flush(fixture, unit), "Ok");

    for (int64_t n = 1; n <= 4; n++) {
        assert_runs(fixture, PAY(0, (uint64_t)n, n));
        if (n % 2 == 0)
            work_off(fixture);
    }
    assert_string_equal(parked(fixture), "01 the deed's own reason\n03 the deed's own reason");
    assert_int_equal(db_number(fixture->db, "SELECT count(*) FROM gesta.set_constraint"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BARE_TEST(a_limit_holds_within_one_batch),
        BARE_TEST(a_limit_holds_when_parked_events_are_replayed),
        BARE_TEST(a_taken_key_is_refused_though_the_next_event_gives_it_back),
        BARE_TEST(so_it_is_when_parked_events_are_replayed),
        BARE_TEST(a_listener_that_emits_and_writes_keeps_its_large_batches),
        BARE_TEST(a_deferred_constraint_judges_each_event_alone),
        BARE_TEST(an_event_after_an_erasure_reads_the_erased_state),
        BARE_TEST(a_taken_key_is_refused_though_the_next_event_erases_it),
        BARE_TEST(random_deeds_end_the_same_in_batches_as_one_at_a_time),
    };
    return RUN_FIXTURE_TESTS(tests);
}
