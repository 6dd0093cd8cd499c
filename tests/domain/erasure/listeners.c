/* Which listeners hear of an erasure, and what they are given. */
#include "tests/support/crowd.h"
#include "tests/support/program.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

static char heard[256]; /* by workers */
static pthread_mutex_t hearing = PTHREAD_MUTEX_INITIALIZER;

static void hear(const char *name)
{
    pthread_mutex_lock(&hearing);
    size_t used = strlen(heard);
    (void)snprintf(heard + used, sizeof heard - used, "%s;", gesta_is_erased(name) ? "-" : name);
    pthread_mutex_unlock(&hearing);
}

/* Hears "Person 3 of 1" for subject 1's event on person 3, and then any order's address. */
static gesta_status note_erasure(UNUSED gesta_unit *unit, const gesta_event *event)
{
    const struct gesta_forgotten *forgotten = GESTA_AS(event->body, gesta_forgotten);
    if (!forgotten)
        return GESTA_OK;

    char line[100];
    (void)snprintf(line, sizeof line, "%s %d of %d", event->aggregate->name,
                   event->aggregate_id.bytes[15], forgotten->subject.bytes[15]);
    hear(line);
    if (event->state && event->aggregate == &purchase_type)
        hear(((const struct purchase *)event->state)->address);
    return GESTA_OK;
}

static void open_listening(struct fixture *fixture, gesta_subscription subscription)
{
    subscription.name = "ears";
    subscription.listener = subscription.listener ? subscription.listener : note_erasure;
    gesta_subscribe(crowd_domain(fixture), &subscription);
    fixture->store = fixture_open(fixture, (gesta_options){0});
    *heard = '\0';
}

/* Person 1 has an order and is mentioned by person 3, subject 2 has only an order, and 4 nothing.
 */
static void assert_hears(struct fixture *fixture, gesta_subscription subscription,
                         const char *expected)
{
    open_listening(fixture, subscription);
    assert_runs(fixture, DO(CREATE, 1, .name = "ada"));
    assert_runs(fixture, DO(ORDER, 1, 7, "Main St"));
    assert_runs(fixture, DO(MENTION, 3, 1, "Countess"));
    assert_runs(fixture, DO(ORDER, 2, 8, "High St"));
    const uint64_t subjects[] = {1, 2, 4, 1};
    for (size_t i = 0; i < COUNT(subjects); i++)
        assert_runs(fixture, DO(FORGET, subjects[i]));

    if (!subscription.at_flush) {
        gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
        assert_catches_up(fixture, "ears");
        gesta_worker_stop(worker);
    }
    assert_string_equal(heard, expected);
    gesta_store_close(fixture->store);
    fixture->store = NULL;
    db_run(fixture->db, "DROP SCHEMA gesta CASCADE");
}

static void assert_both_hear(struct fixture *fixture, gesta_subscription subscription,
                             const char *expected)
{
    assert_hears(fixture, subscription, expected);
    subscription.at_flush = true;
    assert_hears(fixture, subscription, expected);
}

#define STREAM(n) "gesta:Subject " #n " of " #n ";"

static void a_listener_hears_once_of_every_subject_whatever_its_aggregates(void **state)
{
    struct fixture *fixture = *state;
    assert_both_hear(fixture, (gesta_subscription){0}, "Person 1 of 1;" STREAM(2) STREAM(4));
    assert_both_hear(fixture, (gesta_subscription){.aggregates = GESTA_TYPES(&purchase_type)},
                     STREAM(1) STREAM(2) STREAM(4));
    assert_both_hear(
        fixture,
        (gesta_subscription){.aggregates = GESTA_TYPES(&wallet_type),
                             .events = GESTA_TYPES(&moved_type, &gesta_forgotten_type)},
        STREAM(1) STREAM(2) STREAM(4));
}

static void a_listener_with_states_gets_each_that_has_lost_a_text(void **state)
{
    struct fixture *fixture = *state;
    gesta_subscription orders = {.aggregates = GESTA_TYPES(&purchase_type),
                                 .events = GESTA_TYPES(&placed_type, &gesta_forgotten_type),
                                 .needs_state = true};
    assert_both_hear(fixture, orders, "Order 7 of 1;-;Order 8 of 2;-;");
    orders.aggregates = GESTA_TYPES(&purchase_type, &gesta_subject_type);
    assert_both_hear(fixture, orders,
                     "Order 7 of 1;-;" STREAM(1) "Order 8 of 2;-;" STREAM(2) STREAM(4));
}

static void a_listener_gets_no_type_that_it_cannot_expect(void **state)
{
    struct fixture *fixture = *state;
    assert_both_hear(fixture, (gesta_subscription){.events = GESTA_TYPES(&placed_type)}, "");
    assert_both_hear(fixture, (gesta_subscription){.aggregates = GESTA_TYPES(&wallet_type)}, "");
}

static void every_part_hears_if_other_aggregates_had_the_data(void **state)
{
    struct fixture *fixture = *state;
    open_listening(fixture, (gesta_subscription){.parts = 3});
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    assert_runs(fixture, DO(CREATE, 1, .name = "ada"));
    assert_runs(fixture, DO(FORGET, 1));
    assert_catches_up(fixture, "ears");
    assert_runs(fixture, DO(ORDER, 2, 7, "Main St"));
    assert_runs(fixture, DO(FORGET, 2));
    assert_catches_up(fixture, "ears");
    gesta_worker_stop(worker);
    assert_string_equal(heard, "Person 1 of 1;" STREAM(2) STREAM(2) STREAM(2));
}

static bool note_record(UNUSED void *context, const gesta_record *record,
                        const gesta_type *aggregate, gesta_value event)
{
    return !note_erasure(NULL, &(gesta_event){event, record->aggregate_id, .aggregate = aggregate});
}

static void a_reader_of_the_log_hears_of_a_subject_that_has_no_aggregate(void **state)
{
    struct fixture *fixture = *state;
    *heard = '\0';
    assert_runs(fixture, DO(ORDER, 2, 7, "Main St"));
    assert_string_equal(
        run_with(fixture, (gesta_call){.metadata = "{\"by\":\"clerk\"}"}, DO(FORGET, 2)), "Ok");
    assert_false(gesta_log_read(fixture->store, &(gesta_cursor){0}, NULL, note_record, NULL, NULL));
    assert_string_equal(heard, STREAM(2));
    assert_string_equal(db_text(fixture->db,
                                "SELECT string_agg(type || ' ' || (metadata ->> 'by'), "
                                "', ' ORDER BY position) FROM gesta.event"),
                        "gesta:Redacted clerk, gesta:Forgotten clerk");
}

static atomic_bool refuses;

static gesta_status take_note(gesta_unit *unit, const gesta_event *event)
{
    if (refuses && event->version == 2)
        return gesta_refuse_with(unit, &name_taken, "no %s",
                                 GESTA_AS(event->body, crowd)->all->name);
    hear(event->body.type == &gesta_forgotten_type ? "forgotten"
                                                   : ((const struct human *)event->state)->name);
    return GESTA_OK;
}

static void open_parking(struct fixture *fixture)
{
    refuses = false;
    open_listening(fixture, (gesta_subscription){.listener = take_note,
                                                 .aggregates = GESTA_TYPES(&human_type),
                                                 .needs_state = true,
                                                 .parks = true,
                                                 .attempts = 1});
}

static void a_parked_event_is_replayed_erased(void **state)
{
    struct fixture *fixture = *state;
    open_parking(fixture);
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    refuses = true;
    assert_runs(fixture, DO(CREATE, 1, .name = "ada"));
    assert_catches_up(fixture, "ears");
    assert_runs(fixture, DO(MENTION, 1, 1, "Lovelace"));
    assert_catches_up(fixture, "ears");
    gesta_worker_stop(worker);
    assert_contains(status_at(fixture, "parked_events,0,error"), "no Lovelace");
    assert_runs(fixture, DO(FORGET, 1));
    assert_nowhere(fixture, "Lovelace");
    refuses = false;
    worker = works_start(fixture, (gesta_worker_options){0});
    assert_false(gesta_retry(fixture->store, NULL, NULL, NULL, NULL));
    db_await(fixture->db, "SELECT count(*) = 0 FROM gesta.parked_event");
    assert_catches_up(fixture, "ears");
    gesta_worker_stop(worker);
    assert_string_equal(heard, "ada;-;forgotten;");
}

static void an_unfinished_erasure_keeps_no_worker_from_its_heartbeat(void **state)
{
    struct fixture *fixture = *state;
    open_parking(fixture);
    assert_runs(fixture, DO(CREATE, 1, .name = "ada"));
    PGconn *connection = db_connect(fixture->db);
    db_run_on(connection, "BEGIN");
    assert_string_equal(run_with(fixture, (gesta_call){.transaction = connection}, DO(FORGET, 2)),
                        "Ok");
    gesta_worker *worker = NULL;
    gesta_status status = gesta_worker_start(fixture->store, NULL, &worker, &fixture->error);
    if (!status)
        status = gesta_subscription_wait(fixture->store, "ears", &(gesta_call){.timeout_ms = 10000},
                                         &fixture->error);
    PQfinish(connection);
    gesta_worker_stop(worker);
    assert_status(status, GESTA_OK, fixture->error);
}

static gesta_store *eraser;

/* Takes so long over the first event that the rest of its page comes in another batch. */
static gesta_status dawdle(UNUSED gesta_unit *unit, const gesta_event *event)
{
    if (gesta_id_equal(event->aggregate_id, nth(2))) {
        run_on(eraser, DO(FORGET, 1));
        usleep(300000);
    }
    if (event->body.type == &gesta_forgotten_type)
        hear(((const struct human *)event->state)->name);
    return GESTA_OK;
}

static void a_page_that_was_read_before_an_erasure_leaves_no_state_behind(void **state)
{
    struct fixture *fixture = *state;
    open_listening(fixture, (gesta_subscription){.listener = dawdle, .needs_state = true});
    eraser = fixture_open(fixture, (gesta_options){0});
    assert_runs(fixture, DO(CREATE, 2, .name = "bob"));
    assert_runs(fixture, DO(CREATE, 1, .name = "ada"));
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    assert_catches_up(fixture, "ears");
    assert_catches_up(fixture, "ears"); /* with the erasure too */
    gesta_worker_stop(worker);
    gesta_store_close(eraser);
    assert_string_equal(heard, "-;");
}

static gesta_status hear_name(UNUSED gesta_unit *unit, const gesta_event *event)
{
    if (refuses)
        return GESTA_BUSY;
    hear(((const struct human *)event->state)->name);
    return GESTA_OK;
}

static void a_listener_that_lags_gets_no_cached_state_from_before_the_erasure(void **state)
{
    struct fixture *fixture = *state;
    refuses = false;
    open_listening(fixture,
                   (gesta_subscription){.listener = hear_name, .needs_state = true, .retry_ms = 1});
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    assert_runs(fixture, DO(MENTION, 3, 1, "Countess"));
    assert_catches_up(fixture, "ears");

    refuses = true;
    assert_runs(fixture, DO(KILL, 3));
    assert_runs(fixture, DO(FORGET, 1));
    db_run(fixture->db, "UPDATE gesta.subscription SET error = NULL");
    db_await(fixture->db, "SELECT error IS NOT NULL FROM gesta.subscription");
    db_run(fixture->db, "UPDATE gesta.subscription SET error = NULL");
    db_await(fixture->db,
             "SELECT error IS NOT NULL FROM gesta.subscription"); /* a try that began later */
    refuses = false;
    assert_catches_up(fixture, "ears");
    gesta_worker_stop(worker);
    assert_string_equal(heard, "Countess;-;-;");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BARE_TEST(a_listener_hears_once_of_every_subject_whatever_its_aggregates),
        BARE_TEST(a_listener_with_states_gets_each_that_has_lost_a_text),
        BARE_TEST(a_listener_gets_no_type_that_it_cannot_expect),
        BARE_TEST(every_part_hears_if_other_aggregates_had_the_data),
        CROWD_TEST(a_reader_of_the_log_hears_of_a_subject_that_has_no_aggregate),
        BARE_TEST(a_parked_event_is_replayed_erased),
        BARE_TEST(an_unfinished_erasure_keeps_no_worker_from_its_heartbeat),
        BARE_TEST(a_page_that_was_read_before_an_erasure_leaves_no_state_behind),
        BARE_TEST(a_listener_that_lags_gets_no_cached_state_from_before_the_erasure),
    };
    return RUN_FIXTURE_TESTS(tests);
}
