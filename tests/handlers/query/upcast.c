/* Every reader of stored events sees current types. */
#include "tests/handlers/sets/tills.h"
#include "tests/support/plant.h"

#include <stdio.h>

static void times_ten(void *to, const void *from, UNUSED gesta_arena *arena)
{
    const struct paid *old = from;
    *(struct paid *)to = (struct paid){10 * old->cents, {old->note}};
}

static gesta_domain *with_upcaster(gesta_domain *domain)
{
    gesta_upcast(domain, &till_type, &first_type, &settled_type, times_ten);
    return domain;
}

static bool add_up(void *context, const gesta_record *record, UNUSED const gesta_type *aggregate,
                   gesta_value event)
{
    if (event.type == &settled_type && strcmp(record->type, "Paid") == 0)
        *(int64_t *)context += ((const struct paid *)event.data)->cents;
    return true;
}

static void old_events_are_read_but_cannot_be_emitted(void **state)
{
    struct fixture *fixture = *state;
    gesta_store *old = start(fixture, version(&first_type));
    gesta_store *next = start(fixture, with_upcaster(version(&settled_type)));
    assert_pays(fixture, old, first, "rent", "Ok");
    assert_till(next, 10, "rent");
    assert_pays(fixture, next, settled, "gas", "Ok");
    assert_till(next, 11, "gas");
    assert_pays(fixture, next, first, "oil", "Misuse");
    assert_contains(fixture->error.message, "\"Paid\" is an old event type; emit \"Settled\"");

    int64_t cents = 0;
    assert_int_equal(gesta_log_read(next, &(gesta_cursor){0}, NULL, add_up, &cents, NULL),
                     GESTA_OK);
    assert_int_equal(cents, 10);
}

static gesta_status note_down(gesta_unit *unit, const gesta_event *event)
{
    gesta_value body = event->body.type == &settled_type ? event->body : (gesta_value){0};
    return gesta_sql(unit, "INSERT INTO seen VALUES ($1, $2)", body, 1, NULL);
}

/* Another aggregate type, which still writes the old name. */
static const gesta_type drawer_type = {
    "Drawer", sizeof(struct till),
    (const gesta_field[]){GESTA_FIELD(till, cents), GESTA_OPTIONAL(till, note)}, 2};

static void a_subscription_gets_the_old_names_of_its_own_events(void **state)
{
    struct fixture *fixture = *state;
    db_run(fixture->db, "CREATE TABLE seen (cents bigint, note text)");
    assert_pays(fixture, start(fixture, version(&first_type)), first, "rent", "Ok");
    gesta_domain *domain = version(&settled_type);
    gesta_aggregate(domain, &drawer_type, till_apply, GESTA_TYPES(&first_type));
    pooler_stop(fixture->db); /* for the rebuild */
    gesta_subscribe(domain, &(gesta_subscription){.name = "seen",
                                                  .listener = note_down,
                                                  .events = GESTA_TYPES(&settled_type),
                                                  .tables = GESTA_NAMES("seen")});
    gesta_store *store = start(fixture, with_upcaster(domain));
    plant_event(fixture->db, "Drawer", nth(1), (gesta_raw_event){"Paid", "{\"cents\":500}"});
    assert_pays(fixture, store, settled, "gas", "Ok");

    gesta_worker *worker = NULL;
    assert_int_equal(gesta_worker_start(store, NULL, &worker, NULL), GESTA_OK);
    gesta_status status = gesta_subscription_wait(store, "seen", NULL, &fixture->error);
    gesta_worker_stop(worker);
    assert_status(status, GESTA_OK, fixture->error);
    assert_int_equal(db_number(fixture->db, "SELECT sum(cents) FROM seen"), 11);
    db_run(fixture->db, "DELETE FROM seen");
    assert_status(gesta_rebuild(store, "seen", NULL, NULL, NULL, &fixture->error), GESTA_OK,
                  fixture->error);
    assert_int_equal(db_number(fixture->db, "SELECT sum(cents) FROM seen"), 11);
}

static void await_snapshot(struct fixture *fixture, const char *part)
{
    char query[200];
    (void)snprintf(query, sizeof query,
                   "SELECT EXISTS (SELECT FROM gesta.snapshot WHERE state::text LIKE '%%%s%%')",
                   part);
    db_await(fixture->db, query);
}

static void a_snapshot_does_not_outlive_a_fallback(void **state)
{
    struct fixture *fixture = *state;
    assert_string_equal(
        pay_in(fixture, start(fixture, version(&first_type)), &first_type, NULL, 1000), "Ok");
    await_snapshot(fixture, ":1000}");
    assert_till(start(fixture, version(&filled_type)), 1000, "a");
    await_snapshot(fixture, ":\"a\"");
    assert_till(start(fixture, version(&refilled_type)), 1000, "b");
}

static void a_snapshot_does_not_outlive_a_rename_that_becomes_an_upcaster(void **state)
{
    struct fixture *fixture = *state;
    assert_string_equal(
        pay_in(fixture, start(fixture, version(&first_type)), &first_type, "n", 1000), "Ok");
    await_snapshot(fixture, ":1000,");
    db_run(fixture->db, "DELETE FROM gesta.snapshot");
    gesta_domain *domain = version(&settled_type);
    gesta_event_was(domain, &till_type, &settled_type, "Paid");
    assert_till(start(fixture, domain), 1000, "n");
    await_snapshot(fixture, ":1000,");
    assert_till(start(fixture, with_upcaster(version(&settled_type))), 10000, "n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TILL_TEST(old_events_are_read_but_cannot_be_emitted),
        TILL_TEST(a_subscription_gets_the_old_names_of_its_own_events),
        TILL_TEST(a_snapshot_does_not_outlive_a_fallback),
        TILL_TEST(a_snapshot_does_not_outlive_a_rename_that_becomes_an_upcaster),
    };
    return RUN_FIXTURE_TESTS(tests);
}
