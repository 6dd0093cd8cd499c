/* What a forked child may do with its parent's store. */
#include "handlers/store/store.h"
#include "tests/support/works.h"

#include <sys/wait.h>
#include <unistd.h>

struct heirlooms {
    gesta_store *store;
    gesta_worker *worker;
    gesta_queue *queue;
    gesta_unit *unit;
};

static bool is_refused(gesta_status status, const gesta_error *error)
{
    return status == GESTA_MISUSE && strstr(error->message, "the child must open its own");
}

/* The number of the first call that was not refused, or 0. */
static int try_everything(struct heirlooms parents)
{
    gesta_store *store = parents.store;
    gesta_error e;
    gesta_value pay = PAY(0, 1, 1000);
    gesta_result result;
    const bool refused[] = {
        is_refused(gesta_execute(store, pay, NULL, NULL, &e), &e),
        gesta_execute_batch(store, &pay, 1, NULL, &result) &&
            is_refused(result.error.status, &result.error),
        is_refused(
            gesta_query_state(store, &wallet_type, nth(1), NULL, NULL, &(gesta_value){0}, NULL, &e),
            &e),
        is_refused(gesta_raw_read(store, "Wallet", nth(1), 0,
                                  &(gesta_call){.source = GESTA_STANDBY}, keep_going, NULL, &e),
                   &e),
        is_refused(gesta_log_read_raw(store, &(gesta_cursor){0}, NULL, keep_going, NULL, &e), &e),
        is_refused(gesta_lease_acquire(store, &(gesta_lease){"job", "me", 1000, 0}, 0, NULL, &e),
                   &e),
        is_refused(gesta_subscription_wait(store, "lines", NULL, &e), &e),
        is_refused(gesta_rebuild(store, "lines", NULL, NULL, NULL, &e), &e),
        is_refused(gesta_worker_start(store, NULL, &(gesta_worker *){NULL}, &e), &e),
        is_refused(gesta_queue_open(store, NULL, &(gesta_queue *){NULL}, &e), &e),
        is_refused(gesta_queue_submit(parents.queue, pay, NULL, NULL, &e), &e),
        !gesta_queue_next(parents.queue, true, &result),
        is_refused(gesta_unit_flush(parents.unit, &e), &e),
    };
    gesta_unit_close(parents.unit);
    gesta_queue_close(parents.queue);
    gesta_worker_stop(parents.worker);
    gesta_store_close(store);
    for (size_t i = 0; i < COUNT(refused); i++)
        if (!refused[i])
            return (int)i + 1;
    return 0;
}

static void a_child_is_refused_and_its_parent_unharmed(void **state)
{
    struct fixture *fixture = *state;
    gesta_subscribe(works_domain(fixture), LINES(.listener = add_line));
    struct heirlooms mine = {.worker = works_start(fixture, (gesta_worker_options){0})};
    mine.store = fixture->store;
    assert_runs(fixture, PAY(0, 1, 1));
    assert_catches_up(fixture, "lines");
    mine.unit = fixture_unit(fixture);
    assert_int_equal(gesta_emit(mine.unit, gesta_get(mine.unit, &wallet_type, nth(2)),
                                GESTA_VALUE(moved, .amount = 2)),
                     GESTA_OK);
    assert_int_equal(gesta_queue_open(fixture->store, NULL, &mine.queue, NULL), GESTA_OK);
    assert_int_equal(gesta_queue_submit(mine.queue, PAY(0, 1, 4), NULL, NULL, NULL), GESTA_OK);

    pid_t child = fork();
    if (child == 0) {
        alarm(60);
        _exit(try_everything(mine));
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);

    gesta_result result;
    assert_true(gesta_queue_next(mine.queue, true, &result));
    assert_status(result.error.status, GESTA_OK, result.error);
    gesta_value_free(result.reply);
    gesta_queue_close(mine.queue);
    assert_string_equal(fixture_flush(fixture, mine.unit), "Ok");
    assert_catches_up(fixture, "lines");
    assert_string_equal(amounts(fixture), "1 4 2");
    assert_int_equal(counter_read(&fixture->store->monitor.losses), 0);
    gesta_worker_stop(mine.worker);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BARE_TEST(a_child_is_refused_and_its_parent_unharmed),
    };
    return RUN_FIXTURE_TESTS(tests);
}
