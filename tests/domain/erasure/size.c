/* Aggregates with more keys, and subjects with more aggregates, than one flush may add. */
#include "tests/support/crowd.h"
#include "tests/support/program.h"

enum {
    MANY = 2500,
    AT_ONCE = 250
};

struct by_mention {
    const char *name;
};
static GESTA_TYPE(by_mention, "ByMention", GESTA_KEY(by_mention, name, GESTA_EXACT));

static gesta_status add_mention(gesta_sets *sets, const gesta_event *event)
{
    return gesta_set_insert(sets, GESTA_VALUE(by_mention, GESTA_AS(event->body, crowd)->all->name));
}

static gesta_domain *wire_mentions(struct fixture *fixture)
{
    gesta_domain *domain = crowd_domain(fixture);
    gesta_index(domain, &human_type, &by_mention_type);
    gesta_on_event(domain, &human_type, &crowd_type, add_mention);
    return domain;
}

/* Does a deed with `count` different names: all to its own aggregate, or each to another. */
static void repeat(struct fixture *fixture, struct deed deed, uint64_t count, bool spreads)
{
    if (!fixture->store)
        fixture->store = fixture_open(fixture, (gesta_options){0});
    for (uint64_t done = 0; done < count;) {
        gesta_unit *unit = fixture_unit(fixture);
        for (uint64_t end = done + AT_ONCE; done < end; done++) {
            deed.name = text_of("n%d", (int)done);
            if (spreads)
                *(deed.what == ORDER ? &deed.other : &deed.person) = 100 + done;
            crowd_act(unit, &deed);
        }
        assert_string_equal(fixture_flush(fixture, unit), "Ok");
    }
}

static int64_t entries(struct fixture *fixture)
{
    return db_number(fixture->db, "SELECT count(*) FROM gesta.set_secondary_index");
}

static void an_aggregate_with_many_keys_is_deleted_or_forgotten(void **state)
{
    struct fixture *fixture = *state;
    wire_mentions(fixture);
    repeat(fixture, (struct deed){MENTION, 1, .other = 1}, MANY, false);
    repeat(fixture, (struct deed){MENTION, 2, .other = 2}, MANY, false);
    assert_runs(fixture, DO(KILL, 1));
    assert_int_equal(entries(fixture), MANY);
    assert_runs(fixture, DO(FORGET, 2));
    assert_int_equal(entries(fixture), 0);
}

static void so_it_is_in_an_eventual_set(void **state)
{
    struct fixture *fixture = *state;
    gesta_eventually(wire_mentions(fixture), &by_mention_type, NULL);
    repeat(fixture, (struct deed){MENTION, 1, .other = 1}, GESTA_MAX_FLUSH_ITEMS + AT_ONCE, false);
    assert_runs(fixture, DO(MENTION, 2, 2, "bob"));
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){.lease_ms = 10000});
    assert_catches_up(fixture, "set:ByMention");
    assert_runs(fixture, DO(KILL, 1));
    assert_catches_up(fixture, "set:ByMention");
    gesta_worker_stop(worker);
    assert_int_equal(entries(fixture), 1);
}

static void a_subject_with_many_aggregates_is_forgotten(void **state)
{
    struct fixture *fixture = *state;
    wire_mentions(fixture);
    repeat(fixture, (struct deed){MENTION, .other = 1}, MANY, true);
    repeat(fixture, (struct deed){ORDER, .person = 1}, MANY, true);
    assert_runs(fixture, DO(FORGET, 1));
    assert_int_equal(entries(fixture), 0);
    assert_int_equal(
        db_number(fixture->db, "SELECT count(*) FROM gesta.event WHERE type = 'gesta:Redacted'"),
        2 * MANY);
    assert_name(fixture->store, 100 + MANY - 1, GESTA_ERASED, 0);
}

static void a_large_commit_and_the_users_of_its_types_wait_for_each_other(void **state)
{
    struct fixture *fixture = *state;
    wire_mentions(fixture);
    repeat(fixture, (struct deed){MENTION, 1, .other = 1}, GESTA_MAX_FLUSH_ITEMS + AT_ONCE, false);
    PGconn *connection = db_connect(fixture->db);
    gesta_call joined = {.transaction = connection};

    db_run_on(connection, "BEGIN");
    assert_string_equal(run_with(fixture, joined, DO(MENTION, 2, 2, "n1")), "Ok");
    assert_string_not_equal(run_within(fixture, 1000, DO(KILL, 1)), "Ok");
    db_run_on(connection, "ROLLBACK");
    assert_int_equal(entries(fixture), GESTA_MAX_FLUSH_ITEMS + AT_ONCE);

    db_run_on(connection, "BEGIN");
    assert_string_equal(run_with(fixture, joined, DO(FORGET, 1)), "Ok");
    assert_runs(fixture, DO(ORDER, 2, 7, "Main St"));
    assert_string_not_equal(run_within(fixture, 300, DO(MENTION, 2, 2, "n1")), "Ok");
    db_run_on(connection, "COMMIT");
    PQfinish(connection);
    assert_runs(fixture, DO(MENTION, 2, 2, "n1"));
}

static void adding_keys_still_has_a_limit(void **state)
{
    struct fixture *fixture = *state;
    wire_mentions(fixture);
    fixture->store = fixture_open(fixture, (gesta_options){0});
    gesta_unit *unit = fixture_unit(fixture);
    for (int i = 0; i < GESTA_MAX_FLUSH_ITEMS; i++)
        crowd_act(unit, &(struct deed){MENTION, 1, 1, text_of("n%d", i)});
    assert_string_equal(fixture_flush(fixture, unit), "Invalid");
    assert_contains(fixture->error.message, "added keys");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BARE_TEST(an_aggregate_with_many_keys_is_deleted_or_forgotten),
        BARE_TEST(so_it_is_in_an_eventual_set),
        BARE_TEST(a_subject_with_many_aggregates_is_forgotten),
        BARE_TEST(a_large_commit_and_the_users_of_its_types_wait_for_each_other),
        BARE_TEST(adding_keys_still_has_a_limit),
    };
    return RUN_FIXTURE_TESTS(tests);
}
