/* An erasure frees the keys that are made of erased data, and no others. */
#include "tests/support/crowd.h"
#include "tests/support/program.h"

struct unique_number {
    int64_t number;
};
struct by_address {
    const char *address;
};
struct unique_digest {
    gesta_id digest;
};
static GESTA_TYPE(unique_number, "UniqueNumber", GESTA_FIELD(unique_number, number));
static GESTA_TYPE(by_address, "ByAddress", GESTA_KEY(by_address, address, GESTA_EXACT));
static GESTA_TYPE(unique_digest, "UniqueDigest", GESTA_FIELD(unique_digest, digest));
static const gesta_reason number_taken = {"NumberTaken", NULL};
static const gesta_reason digest_taken = {"DigestTaken", NULL};

static gesta_status add_address(gesta_sets *sets, const gesta_event *event)
{
    const struct purchase *placed = event->body.data;
    return gesta_set_insert(sets, GESTA_VALUE(by_address, placed->address));
}

/* The digest does not show that it was made of a personal text. */
static gesta_status hold_number_and_digest(gesta_sets *sets, const void *state)
{
    const struct purchase *order = state;
    gesta_set_insert(sets, GESTA_VALUE(unique_number, order->number));
    return gesta_set_insert(sets,
                            GESTA_VALUE(unique_digest, gesta_id_from_name(nth(1), order->address)));
}

static gesta_domain *wire_orders(struct fixture *fixture)
{
    gesta_domain *domain = crowd_domain(fixture);
    gesta_index(domain, &purchase_type, &by_address_type);
    gesta_on_event(domain, &purchase_type, &placed_type, add_address);
    gesta_constraint(domain, &purchase_type, &unique_number_type, &number_taken);
    gesta_constraint(domain, &purchase_type, &unique_digest_type, &digest_taken);
    gesta_on_state(domain, &purchase_type, hold_number_and_digest,
                   GESTA_TYPES(&unique_number_type, &unique_digest_type));
    return domain;
}

static void open_orders(struct fixture *fixture)
{
    wire_orders(fixture);
    fixture->store = fixture_open(fixture, (gesta_options){0});
}

/* "number:digests:addresses", the rows that the orders have. */
static const char *keys_held(struct fixture *fixture)
{
    return db_text(
        fixture->db,
        "SELECT concat_ws(':', count(*) FILTER (WHERE name = 'UniqueNumber'), count(*) FILTER "
        "(WHERE name = 'UniqueDigest'), count(*) FILTER (WHERE name = 'ByAddress')) "
        "FROM (SELECT code FROM gesta.set_constraint UNION ALL SELECT code FROM "
        "gesta.set_secondary_index OFFSET 0) k JOIN gesta.set_registry USING (code)");
}

/* Order 9 has had the addresses of customers 1 and 2, and has that of 2 now. */
static void place_orders(struct fixture *fixture)
{
    assert_runs(fixture, DO(ORDER, 1, 7, "Main St"));
    assert_runs(fixture, DO(ORDER, 1, 8, "Side St"));
    assert_runs(fixture, DO(ORDER, 1, 9, "Old St"));
    assert_runs(fixture, DO(ORDER, 2, 9, "High St"));
}

static void rebuild_sets(struct fixture *fixture)
{
    gesta_domain *domain = wire_orders(fixture);
    gesta_revision(domain, &by_address_type, 1);
    gesta_revision(domain, &unique_number_type, 1);
    gesta_revision(domain, &unique_digest_type, 1);
    assert_status(gesta_backfill(domain, &(gesta_options){.dsn = fixture->db->dsn}, NULL, NULL,
                                 NULL, &fixture->error),
                  GESTA_OK, fixture->error);
    fixture->store = fixture_open(fixture, (gesta_options){0});
}

static void every_aggregate_frees_just_the_keys_of_that_subject(void **state)
{
    struct fixture *fixture = *state;
    open_orders(fixture);
    place_orders(fixture);
    assert_string_equal(keys_held(fixture), "3:3:4");

    assert_runs(fixture, DO(FORGET, 1));
    assert_string_equal(keys_held(fixture), "3:1:1");
    assert_int_equal(owner_of(fixture, GESTA_VALUE(unique_number, 7)), 7);
    assert_keys_agree(fixture);
    assert_outcome(fixture, DO(ORDER, 3, 10, "High St"), "DigestTaken");
    assert_runs(fixture, DO(ORDER, 3, 10, "Main St"));

    /* Two orders that live on with erased addresses have no key in common. */
    assert_runs(fixture, DO(ORDER, 1, 7, GESTA_ERASED));
    assert_runs(fixture, DO(ORDER, 1, 8, GESTA_ERASED));
    assert_string_equal(keys_held(fixture), "4:2:2");
    rebuild_sets(fixture);
    assert_string_equal(keys_held(fixture), "4:2:2");
}

static void a_unit_frees_what_its_own_events_claimed_for_all_that_it_forgets(void **state)
{
    struct fixture *fixture = *state;
    open_orders(fixture);
    place_orders(fixture);
    gesta_unit *unit = fixture_unit(fixture);
    crowd_act(unit, &(struct deed){ORDER, 3, 10, "New St"});
    crowd_act(unit, &(struct deed){ORDER, 4, 7, "Far St"});
    for (uint64_t who = 1; who <= 3; who++)
        gesta_forget(unit, nth(who));
    crowd_act(unit, &(struct deed){ORDER, 4, 11, "Main St"});
    assert_string_equal(fixture_flush(fixture, unit), "Ok");
    assert_string_equal(keys_held(fixture), "5:2:2");
    assert_keys_agree(fixture);
}

static void an_erasure_waits_for_the_batch_that_it_builds_on(void **state)
{
    struct fixture *fixture = *state;
    open_orders(fixture);
    const gesta_value commands[] = {DO(CREATE, 1, .name = "ada"),
                                    DO(ORDER, 1, 7, "Main St"),
                                    DO(RENAME_TO, 1, .name = "eve"),
                                    DO(ORDER, 1, 7, "Side St"),
                                    DO(FORGET, 1),
                                    DO(ORDER, 2, 8, "Side St"),
                                    DO(CREATE, 2, .name = "eve")};
    gesta_result results[COUNT(commands)];
    assert_int_equal(gesta_execute_batch(fixture->store, commands, COUNT(commands), NULL, results),
                     0);
    assert_string_equal(keys_held(fixture), "2:1:1");
    assert_keys_agree(fixture);
}

static gesta_status never(UNUSED gesta_unit *unit, UNUSED const gesta_event *event,
                          UNUSED gesta_ref holder)
{
    return GESTA_FAILED;
}

static void eventual_sets_free_just_those_keys_too(void **state)
{
    struct fixture *fixture = *state;
    gesta_domain *domain = wire_orders(fixture);
    gesta_eventually(domain, &by_address_type, NULL);
    gesta_eventually(domain, &unique_number_type, never);
    gesta_eventually(domain, &unique_digest_type, never);
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    place_orders(fixture);
    for (int round = 0; round < 2; round++) {
        assert_catches_up(fixture, "set:ByAddress");
        assert_catches_up(fixture, "set:UniqueNumber");
        assert_catches_up(fixture, "set:UniqueDigest");
        assert_string_equal(keys_held(fixture), round ? "3:1:1" : "3:3:4");
        assert_runs(fixture, DO(FORGET, 1));
    }
    gesta_worker_stop(worker);
    assert_keys_agree(fixture);
}

static void a_set_that_is_being_built_ends_with_the_same_keys(void **state)
{
    struct fixture *fixture = *state;
    crowd_domain(fixture);
    fixture->store = fixture_open(fixture, (gesta_options){0});
    place_orders(fixture);
    struct fixture next = {.db = fixture->db};
    assert_false(gesta_backfill(wire_orders(&next), &(gesta_options){.dsn = fixture->db->dsn}, NULL,
                                NULL, NULL, NULL));
    gesta_domain_free(next.domain);
    assert_string_equal(keys_held(fixture), "3:3:4");

    assert_runs(fixture, DO(FORGET, 1));
    assert_string_equal(keys_held(fixture), "0:0:0");
    open_orders(fixture);
    assert_string_equal(keys_held(fixture), "3:1:1");
    assert_runs(fixture, DO(FORGET, 1));
    assert_string_equal(keys_held(fixture), "3:1:1");
}

/* Format 1 freed all the keys of the subject's own aggregate, and order 8 has taken its number. */
static void a_replay_frees_as_much_as_an_erasure_of_format_1_did(void **state)
{
    struct fixture *fixture = *state;
    open_orders(fixture);
    assert_runs(fixture, DO(ORDER, 1, 7, "Main St"));
    assert_runs(fixture, DO(ORDER, 7, 7, "Side St"));
    assert_runs(fixture, DO(FORGET, 7));
    db_run(fixture->db,
           "UPDATE gesta.event SET data = '{}', subjects = NULL WHERE aggregate_type = "
           "'Order' AND type = 'gesta:Forgotten';"
           "DELETE FROM gesta.set_constraint; DELETE FROM gesta.set_secondary_index");
    open_orders(fixture);
    gesta_unit *unit = fixture_unit(fixture);
    gesta_emit(unit, gesta_create(unit, &purchase_type, nth(8)),
               (gesta_value){&placed_type, &(struct purchase){nth(2), "High St", 7}});
    assert_string_equal(fixture_flush(fixture, unit), "Ok");
    assert_keys_agree(fixture);

    assert_runs(fixture, DO(FORGET, 1));
    assert_keys_agree(fixture);
    rebuild_sets(fixture);
    assert_string_equal(keys_held(fixture), "1:1:1");
}

static gesta_scenario *given_orders(gesta_domain *domain)
{
    gesta_scenario *scenario = gesta_scenario_new(domain);
    gesta_given(scenario, &human_type, nth(1),
                (gesta_value){&christened_type, &(struct human){"ada"}});
    gesta_given(scenario, &purchase_type, nth(7),
                (gesta_value){&placed_type, &(struct purchase){nth(1), "Main St", 8}});
    return scenario;
}

static void a_scenario_frees_the_same_keys(void **state)
{
    struct fixture *fixture = *state;
    gesta_domain *domain = wire_orders(fixture);
    gesta_scenario *scenario = given_orders(domain);
    gesta_when(scenario, DO(FORGET, 1));
    gesta_when(scenario, DO(CREATE, 2, .name = "ada"));
    gesta_when(scenario, DO(ORDER, 2, 9, "Main St"));
    gesta_when(scenario, DO(ORDER, 2, 8, "High St"));
    gesta_then(scenario, &human_type, nth(1), GESTA_EMPTY(gesta_forgotten));
    gesta_then(scenario, &human_type, nth(2),
               (gesta_value){&christened_type, &(struct human){"ada"}});
    gesta_then(scenario, &purchase_type, nth(9),
               (gesta_value){&placed_type, &(struct purchase){nth(2), "Main St", 9}});
    gesta_then_refused(scenario, &number_taken);
    assert_true(gesta_scenario_end(scenario, stderr));

    scenario = given_orders(domain);
    gesta_given(scenario, &human_type, nth(1), GESTA_EMPTY(gesta_forgotten));
    gesta_when(scenario, DO(READ, 1));
    gesta_then_reply(scenario, GESTA_VALUE(human, GESTA_ERASED));
    assert_true(gesta_scenario_end(scenario, stderr));
}

static gesta_status claim_last(gesta_sets *sets, const gesta_event *event)
{
    return gesta_set_update(sets,
                            GESTA_VALUE(unique_name, GESTA_AS(event->body, crowd)->all->name));
}

static void what_lives_on_is_still_held_to_its_constraints(void **state)
{
    struct fixture *fixture = *state;
    gesta_on_event(crowd_domain(fixture), &human_type, &crowd_type, claim_last);
    fixture->store = fixture_open(fixture, (gesta_options){0});
    assert_runs(fixture, DO(CREATE, 1, .name = "ada"));
    assert_runs(fixture, DO(CREATE, 2, .name = "bob"));
    assert_runs(fixture, DO(FORGET, 1));
    assert_outcome(fixture, DO(MENTION, 1, 7, "bob"), "NameTaken");
    assert_runs(fixture, DO(MENTION, 1, 7, "cy"));
    assert_outcome(fixture, DO(CREATE, 3, .name = "cy"), "NameTaken");
    assert_outcome(fixture, JOIN(1, GESTA_ERASED), "Invalid");
    gesta_unit *unit = fixture_unit(fixture);
    gesta_forget(unit, nth(2));
    assert_int_equal(crowd_act(unit, &(struct deed){MENTION, 2, 7, "di"}), GESTA_MISUSE);
    gesta_unit_close(unit);
}

static void a_set_that_waits_to_be_enforced_lets_the_key_go_too(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, DO(CREATE, 1, .name = "ada"));
    assert_runs(fixture, DO(CREATE, 2, .name = "bob"));
    struct fixture next = {.db = fixture->db};
    gesta_revision(crowd_domain(&next), &unique_name_type, 1);
    assert_false(gesta_backfill(next.domain, &(gesta_options){.dsn = fixture->db->dsn}, NULL, NULL,
                                NULL, NULL));
    gesta_domain_free(next.domain);
    assert_string_equal(row_counts(fixture), "2 4 0");
    assert_runs(fixture, DO(FORGET, 1));
    assert_string_equal(row_counts(fixture), "4 2 0");
}

static void an_erasure_in_the_midst_of_a_replay_is_no_fault_to_verify(void **state)
{
    struct fixture *fixture = *state;
    skip_on_citus(fixture);
    gesta_unit *unit = fixture_unit(fixture);
    for (int i = 0; i < 1200; i++)
        crowd_act(unit, &(struct deed){RENAME_TO, 1, .name = "Lovelace"});
    assert_string_equal(fixture_flush(fixture, unit), "Ok");
    crowd_meddler = fixture->store;
    assert_keys_agree(fixture);
    assert_string_equal(row_counts(fixture), "1202 0 0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BARE_TEST(every_aggregate_frees_just_the_keys_of_that_subject),
        BARE_TEST(a_unit_frees_what_its_own_events_claimed_for_all_that_it_forgets),
        BARE_TEST(an_erasure_waits_for_the_batch_that_it_builds_on),
        BARE_TEST(eventual_sets_free_just_those_keys_too),
        BARE_TEST(a_set_that_is_being_built_ends_with_the_same_keys),
        BARE_TEST(a_replay_frees_as_much_as_an_erasure_of_format_1_did),
        BARE_TEST(a_scenario_frees_the_same_keys),
        BARE_TEST(what_lives_on_is_still_held_to_its_constraints),
        CROWD_TEST(a_set_that_waits_to_be_enforced_lets_the_key_go_too),
        CROWD_TEST(an_erasure_in_the_midst_of_a_replay_is_no_fault_to_verify),
    };
    return RUN_FIXTURE_TESTS(tests);
}
