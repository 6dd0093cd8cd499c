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

static gesta_domain *wire_mentions(struct site *site)
{
    gesta_domain *domain = crowd_domain(site);
    gesta_index(domain, &human_type, &by_mention_type);
    gesta_on_event(domain, &human_type, &crowd_type, add_mention);
    return domain;
}

/* Does a deed with `count` different names: all to its own aggregate, or each to another. */
static void repeat(struct site *site, struct deed deed, uint64_t count, bool spreads)
{
    if (!site->store)
        site->store = site_open(site, (gesta_options){0});
    for (uint64_t done = 0; done < count;) {
        gesta_unit *unit = site_unit(site);
        for (uint64_t end = done + AT_ONCE; done < end; done++) {
            deed.name = text_of("n%d", (int)done);
            if (spreads)
                *(deed.what == ORDER ? &deed.other : &deed.person) = 100 + done;
            crowd_act(unit, &deed);
        }
        assert_string_equal(site_flush(site, unit), "Ok");
    }
}

static int64_t entries(struct site *site)
{
    return db_number(site->db, "SELECT count(*) FROM gesta.set_secondary_index");
}

static void an_aggregate_with_many_keys_is_deleted_or_forgotten(void **state)
{
    struct site *site = *state;
    wire_mentions(site);
    repeat(site, (struct deed){MENTION, 1, .other = 1}, MANY, false);
    repeat(site, (struct deed){MENTION, 2, .other = 2}, MANY, false);
    assert_runs(site, DO(KILL, 1));
    assert_int_equal(entries(site), MANY);
    assert_runs(site, DO(FORGET, 2));
    assert_int_equal(entries(site), 0);
}

static void so_it_is_in_an_eventual_set(void **state)
{
    struct site *site = *state;
    gesta_eventually(wire_mentions(site), &by_mention_type, NULL);
    repeat(site, (struct deed){MENTION, 1, .other = 1}, GESTA_MAX_FLUSH_ITEMS + AT_ONCE, false);
    assert_runs(site, DO(MENTION, 2, 2, "bob"));
    gesta_worker *worker = works_start(site, (gesta_worker_options){.lease_ms = 10000});
    assert_catches_up(site, "set:ByMention");
    assert_runs(site, DO(KILL, 1));
    assert_catches_up(site, "set:ByMention");
    gesta_worker_stop(worker);
    assert_int_equal(entries(site), 1);
}

static void a_subject_with_many_aggregates_is_forgotten(void **state)
{
    struct site *site = *state;
    wire_mentions(site);
    repeat(site, (struct deed){MENTION, .other = 1}, MANY, true);
    repeat(site, (struct deed){ORDER, .person = 1}, MANY, true);
    assert_runs(site, DO(FORGET, 1));
    assert_int_equal(entries(site), 0);
    assert_int_equal(
        db_number(site->db, "SELECT count(*) FROM gesta.event WHERE type = 'gesta:Redacted'"),
        2 * MANY);
    assert_name(site->store, 100 + MANY - 1, GESTA_ERASED, 0);
}

static void a_large_commit_and_the_users_of_its_types_wait_for_each_other(void **state)
{
    struct site *site = *state;
    wire_mentions(site);
    repeat(site, (struct deed){MENTION, 1, .other = 1}, GESTA_MAX_FLUSH_ITEMS + AT_ONCE, false);
    PGconn *connection = db_connect(site->db);
    gesta_call joined = {.transaction = connection};

    db_run_on(connection, "BEGIN");
    assert_string_equal(run_with(site, joined, DO(MENTION, 2, 2, "n1")), "Ok");
    assert_string_not_equal(run_within(site, 1000, DO(KILL, 1)), "Ok");
    db_run_on(connection, "ROLLBACK");
    assert_int_equal(entries(site), GESTA_MAX_FLUSH_ITEMS + AT_ONCE);

    db_run_on(connection, "BEGIN");
    assert_string_equal(run_with(site, joined, DO(FORGET, 1)), "Ok");
    assert_runs(site, DO(ORDER, 2, 7, "Main St"));
    assert_string_not_equal(run_within(site, 300, DO(MENTION, 2, 2, "n1")), "Ok");
    db_run_on(connection, "COMMIT");
    PQfinish(connection);
    assert_runs(site, DO(MENTION, 2, 2, "n1"));
}

static void adding_keys_still_has_a_limit(void **state)
{
    struct site *site = *state;
    wire_mentions(site);
    site->store = site_open(site, (gesta_options){0});
    gesta_unit *unit = site_unit(site);
    for (int i = 0; i < GESTA_MAX_FLUSH_ITEMS; i++)
        crowd_act(unit, &(struct deed){MENTION, 1, 1, text_of("n%d", i)});
    assert_string_equal(site_flush(site, unit), "Invalid");
    assert_contains(site->error.message, "added keys");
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
    return RUN_SITE_TESTS(tests);
}
