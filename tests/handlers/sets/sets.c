/* Constraints and indexes, through the repository. */
#include "tests/support/fixture.h"

#include <stdio.h>

static void add(gesta_unit *unit, uint64_t n, const char *login, const char *email)
{
    gesta_emit(unit, gesta_create(unit, &member_type, nth(n)),
               GESTA_VALUE(joined, .login = login, .email = email));
}

static void change(gesta_unit *unit, uint64_t n, gesta_value event)
{
    gesta_emit(unit, gesta_load(unit, &member_type, nth(n)), event);
}

static const char *flush_one(struct fixture *fixture, uint64_t n, gesta_value event)
{
    gesta_unit *unit = fixture_unit(fixture);
    change(unit, n, event);
    return fixture_flush(fixture, unit);
}

static void two_new_aggregates_cannot_share_a_key_in_one_flush(void **state)
{
    struct fixture *fixture = *state;
    gesta_unit *unit = fixture_unit(fixture);
    add(unit, 1, "ada", "same@a");
    add(unit, 2, "bob", "SAME@a");
    assert_string_equal(fixture_flush(fixture, unit), "EmailTaken");
    assert_string_equal(row_counts(fixture), "0 0 0");
}

static void an_aggregate_may_claim_its_own_key_again(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, JOIN(1, "ada"));
    assert_string_equal(flush_one(fixture, 1, NAMED(aliased, "ADA")), "Ok");
    assert_runs(fixture, RENAME(1, "Ada"));
    assert_string_equal(row_counts(fixture), "3 1 0");
}

static void only_the_net_change_of_a_flush_counts(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, JOIN(1, "ada"));
    assert_runs(fixture, JOIN(2, "bob"));
    assert_runs(fixture, GESTA_VALUE(swap, nth(1), nth(2)));
    assert_login(fixture, 1, "bob");
    assert_login(fixture, 2, "ada");

    gesta_unit *unit = fixture_unit(fixture);
    add(unit, 3, "bob", NULL);
    change(unit, 1, GESTA_EMPTY(closed));
    assert_string_equal(fixture_flush(fixture, unit), "Ok");
    assert_login(fixture, 3, "bob");

    unit = fixture_unit(fixture);
    change(unit, 2, NAMED(renamed, "bob")); /* taken, but only on the way */
    change(unit, 2, NAMED(renamed, "ada"));
    assert_string_equal(fixture_flush(fixture, unit), "Ok");
    assert_login(fixture, 2, "ada");
    assert_string_equal(row_counts(fixture), "8 2 0");
}

static void an_aggregate_holds_many_keys_of_a_set(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, JOIN(1, "ada"));
    assert_string_equal(flush_one(fixture, 1, NAMED(aliased, "countess")), "Ok");
    assert_string_equal(flush_one(fixture, 1, NAMED(aliased, "lovelace")), "Ok");
    assert_outcome(fixture, JOIN(2, "Countess"), "LoginTaken");
    assert_string_equal(flush_one(fixture, 1, NAMED(unaliased, "countess")), "Ok");
    assert_runs(fixture, JOIN(2, "Countess"));
    assert_string_equal(flush_one(fixture, 1, NAMED(unaliased, "countess")), "Ok");
    assert_login(fixture, 2, "Countess"); /* not the first one's to drop */
    assert_int_equal(owner_of(fixture, LOGIN("lovelace")), 1);

    gesta_store *cold = fixture_open(fixture, (gesta_options){0});
    assert_string_equal(run_on(cold, RENAME(1, "byron")), "Ok");
    gesta_store_close(cold);
    assert_int_equal(owner_of(fixture, LOGIN("lovelace")), 0);
    assert_int_equal(owner_of(fixture, LOGIN("ada")), 0);
    assert_login(fixture, 1, "byron");
}

static void spellings_of_one_login_meet_in_claims_and_look_ups(void **state)
{
    struct fixture *fixture = *state;
    const char *const pairs[][2] = {{"Jos\u00e9", "jose\u0301"},
                                    {"Stra\u00dfe", "STRASSE"},
                                    {"\uff41\uff44\uff41", "Ada"},
                                    {"b\u200bob", "bob"},
                                    {"eve ", "eve"},
                                    {"IRIS", "iris"}};
    for (uint64_t i = 0; i < COUNT(pairs); i++) {
        assert_runs(fixture, JOIN(i + 1, pairs[i][0]));
        assert_outcome(fixture, JOIN(100, pairs[i][1]), "LoginTaken");
        assert_int_equal(owner_of(fixture, LOGIN(pairs[i][1])), i + 1);
    }
    assert_outcome(fixture, JOIN(100, " \u200b"), "Invalid");
    assert_contains(fixture->error.message, "login");
}

static void an_absent_value_claims_nothing_and_clearing_releases(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, JOIN(1, "ada"));
    assert_runs(fixture, JOIN(2, "bob"));
    assert_int_equal(owner_of(fixture, GESTA_VALUE(unique_email, NULL)), 0);
    assert_string_equal(flush_one(fixture, 1, GESTA_VALUE(readdressed, "x@a")), "Ok");
    assert_string_equal(flush_one(fixture, 2, GESTA_VALUE(readdressed, "x@a")), "EmailTaken");
    assert_string_equal(flush_one(fixture, 1, GESTA_VALUE(readdressed, NULL)), "Ok");
    assert_string_equal(flush_one(fixture, 2, GESTA_VALUE(readdressed, "x@a")), "Ok");
}

static void one_value_under_two_constraints_is_no_conflict(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, JOIN(1, "same", .email = "other", .team = "same"));
    assert_runs(fixture, JOIN(2, "other", .email = "same", .team = "same"));
    assert_string_equal(row_counts(fixture), "2 4 2");
}

/* A second domain: a composite key, shared by two aggregate types. */
struct pair {
    const char *tenant, *name;
};
static GESTA_TYPE(pair, "Pair", GESTA_KEY(pair, tenant, GESTA_EXACT),
                  GESTA_KEY(pair, name, GESTA_FOLDED));
static const gesta_field pair_fields[] = {GESTA_OPTIONAL(pair, tenant), GESTA_OPTIONAL(pair, name)};
static const gesta_type person_type = {"Person", sizeof(struct pair), pair_fields, 2};
static const gesta_type firm_type = {"Firm", sizeof(struct pair), pair_fields, 2};
static const gesta_type paired_type = {"Paired", sizeof(struct pair), pair_fields, 2};

static void apply_pair(void *state, gesta_value event, UNUSED gesta_arena *arena)
{
    *(struct pair *)state = *(const struct pair *)event.data;
}

static gesta_status pair_key(gesta_sets *sets, const void *state)
{
    return gesta_set_insert(sets, (gesta_value){&pair_type, state});
}

static const char *pair_up(struct fixture *fixture, const gesta_type *type, uint64_t n,
                           struct pair pair)
{
    gesta_unit *unit = fixture_unit(fixture);
    gesta_emit(unit, gesta_get(unit, type, nth(n)), (gesta_value){&paired_type, &pair});
    return fixture_flush(fixture, unit);
}

static void composite_keys_compare_part_by_part_across_aggregate_types(void **state)
{
    struct fixture *fixture = *state;
    gesta_domain *domain = gesta_domain_new(NULL);
    for (const gesta_type *const *type = GESTA_TYPES(&person_type, &firm_type); *type; type++) {
        gesta_aggregate(domain, *type, apply_pair, GESTA_TYPES(&paired_type));
        gesta_constraint(domain, *type, &pair_type,
                         *type == &firm_type ? &team_full : &login_taken);
        gesta_on_state(domain, *type, pair_key, GESTA_TYPES(&pair_type));
    }
    assert_status(gesta_store_open(domain, &(gesta_options){.dsn = fixture->db->dsn},
                                   &fixture->store, &fixture->error),
                  GESTA_OK, fixture->error);
    assert_string_equal(pair_up(fixture, &person_type, 1, (struct pair){"ab", "c"}), "Ok");
    assert_string_equal(pair_up(fixture, &person_type, 2, (struct pair){"a", "bc"}), "Ok");
    assert_string_equal(pair_up(fixture, &person_type, 3, (struct pair){"AB", "c"}), "Ok");
    assert_string_equal(pair_up(fixture, &person_type, 4, (struct pair){"ab", "C"}), "LoginTaken");
    assert_string_equal(pair_up(fixture, &person_type, 4, (struct pair){"ab", NULL}), "Ok");
    assert_string_equal(pair_up(fixture, &person_type, 5, (struct pair){"ab", NULL}), "Ok");

    /* The same id is another aggregate under another type. */
    assert_string_equal(pair_up(fixture, &firm_type, 1, (struct pair){"ab", "c"}), "TeamFull");
    assert_string_equal(pair_up(fixture, &firm_type, 1, (struct pair){"ab", "d"}), "Ok");
    gesta_ref owner;
    assert_status(gesta_query_owner(fixture->store, GESTA_VALUE(pair, "ab", "D"), NULL, &owner,
                                    &fixture->error),
                  GESTA_OK, fixture->error);
    assert_ptr_equal(owner.type, &firm_type);
    assert_int_equal(owner_of(fixture, GESTA_VALUE(pair, "ab", "c")), 1);
    gesta_store_close(fixture->store);
    fixture->store = NULL;
    gesta_domain_free(domain);
}

static void an_index_is_paged_in_order_and_counted(void **state)
{
    struct fixture *fixture = *state;
    for (uint64_t i = 0; i < 25; i++) {
        char login[16];
        uint64_t n = i * 7 % 25 + 1;
        (void)snprintf(login, sizeof login, "m%d", (int)n);
        assert_runs(fixture, JOIN(n, login, .team = n == 25 ? "Red" : "red"));
    }
    assert_runs(fixture, GESTA_VALUE(leave, nth(24)));
    int64_t total = 0;
    assert_status(gesta_query_count(fixture->store, TEAM("red"), NULL, &total, &fixture->error),
                  GESTA_OK, fixture->error);
    assert_int_equal(total, 23);

    gesta_id ids[10];
    gesta_id after = {0};
    uint64_t seen = 0;
    for (size_t count = COUNT(ids); count == COUNT(ids); after = ids[COUNT(ids) - 1]) {
        assert_status(gesta_query_members(fixture->store, TEAM("red"), after, NULL, ids, COUNT(ids),
                                          &count, &fixture->error),
                      GESTA_OK, fixture->error);
        for (size_t i = 0; i < count; i++)
            assert_true(gesta_id_equal(ids[i], nth(++seen)));
    }
    assert_int_equal(seen, 23);
    size_t count = 1;
    assert_status(gesta_query_members(fixture->store, TEAM("red"), after, NULL, ids,
                                      GESTA_MAX_PAGE_IDS + 1, &count, &fixture->error),
                  GESTA_INVALID, fixture->error);
    assert_int_equal(count, 0);
}

static void look_ups_in_a_unit_are_conditions_of_its_flush(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, JOIN(1, "ada", .team = "red"));
    gesta_unit *units[4];
    for (size_t i = 0; i < COUNT(units); i++) {
        units[i] = fixture_unit(fixture);
        gesta_emit(units[i], gesta_get(units[i], &wallet_type, nth(i + 1)),
                   GESTA_VALUE(moved, .amount = 1));
    }
    gesta_id ids[5];
    assert_null(gesta_owner(units[0], LOGIN("bob")).type);
    assert_int_equal(gesta_count(units[1], TEAM("red")), 1);
    assert_int_equal(gesta_members(units[2], TEAM("red"), nth(0), ids, COUNT(ids)), 1);
    assert_ptr_equal(gesta_owner(units[3], LOGIN("ADA")).type, &member_type);
    assert_runs(fixture, JOIN(2, "bob", .team = "red"));
    for (size_t i = 0; i < COUNT(units); i++)
        assert_string_equal(fixture_flush(fixture, units[i]), i == 3 ? "Ok" : "Conflict");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(two_new_aggregates_cannot_share_a_key_in_one_flush),
        FIXTURE_TEST(an_aggregate_may_claim_its_own_key_again),
        FIXTURE_TEST(only_the_net_change_of_a_flush_counts),
        FIXTURE_TEST(an_aggregate_holds_many_keys_of_a_set),
        FIXTURE_TEST(spellings_of_one_login_meet_in_claims_and_look_ups),
        FIXTURE_TEST(an_absent_value_claims_nothing_and_clearing_releases),
        FIXTURE_TEST(one_value_under_two_constraints_is_no_conflict),
        BARE_TEST(composite_keys_compare_part_by_part_across_aggregate_types),
        FIXTURE_TEST(an_index_is_paged_in_order_and_counted),
        FIXTURE_TEST(look_ups_in_a_unit_are_conditions_of_its_flush),
    };
    return RUN_FIXTURE_TESTS(tests);
}
