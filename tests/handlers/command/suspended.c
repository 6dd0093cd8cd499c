/* Handlers that are suspended in a read: their deadlines, threads, processes and memory. */
#include "handlers/store/store.h"
#include "tests/support/fixture.h"
#include "tests/support/proxy.h"

#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static struct {
    int entered, left, most_suspended;
    int failed_reads;
    int moved; /* to another thread */
    int saw_signal_blocked;
    uint64_t next_wallet;
    long work_us;
} seen;

static int reset(void **state)
{
    memset(&seen, 0, sizeof seen);
    return fixture_setup(state);
}

static bool is_blocked(int signal)
{
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    return sigismember(&mask, signal);
}

static void work(void)
{
    if (seen.work_us)
        nanosleep(&(struct timespec){.tv_nsec = 1000 * seen.work_us}, NULL);
}

/* Reads a wallet that no other run has read. */
static gesta_status read_cold(gesta_unit *unit, UNUSED void *argument)
{
    pid_t thread = gettid();
    seen.entered++;
    if (seen.entered - seen.left > seen.most_suspended)
        seen.most_suspended = seen.entered - seen.left;

    work();
    const struct wallet *wallet = gesta_get(unit, &wallet_type, nth(++seen.next_wallet));
    work();

    seen.failed_reads += gesta_unit_status(unit, NULL) != GESTA_OK && wallet->balance == 0;
    seen.moved += gettid() != thread;
    seen.saw_signal_blocked += is_blocked(SIGUSR1);
    seen.left++;
    return GESTA_OK;
}

static gesta_queue *submit_many(gesta_store *store, gesta_value command, uint32_t count,
                                bool ordered, uint32_t timeout_ms)
{
    gesta_queue *queue = NULL;
    assert_int_equal(gesta_queue_open(store, &(gesta_queue_options){count, ordered}, &queue, NULL),
                     GESTA_OK);
    for (uint32_t i = 0; i < count; i++)
        assert_int_equal(
            gesta_queue_submit(queue, command, &(gesta_call){.timeout_ms = timeout_ms}, NULL, NULL),
            GESTA_OK);
    return queue;
}

/* Closes the queue, and gives how many of its results had this status. */
static size_t count_results(gesta_queue *queue, gesta_status status)
{
    size_t count = 0;
    for (gesta_result result; gesta_queue_next(queue, true, &result);) {
        count += result.error.status == status;
        gesta_value_free(result.reply);
    }
    gesta_queue_close(queue);
    return count;
}

static void a_handler_finishes_when_its_deadline_passes_or_its_queue_closes(void **state)
{
    struct fixture *fixture = *state;
    struct proxy *proxy = proxy_start(fixture->db);
    gesta_store *store = fixture_open(fixture, (gesta_options){.dsn = proxy_dsn(proxy)});
    proxy_refuse(proxy, true);

    for (int ordered = 0; ordered <= 1; ordered++) {
        memset(&seen, 0, sizeof seen);
        gesta_queue *queue = submit_many(store, SCRIPT(read_cold, NULL), 20, ordered, 200);
        assert_int_equal(seen.entered - seen.left, 20);
        assert_int_equal(count_results(queue, GESTA_UNAVAILABLE), 20);
        assert_int_equal(seen.failed_reads, 20);

        gesta_queue_close(submit_many(store, SCRIPT(read_cold, NULL), 20, ordered, 200));
        assert_int_equal(seen.left, 40);
        assert_int_equal(seen.failed_reads, 40);
    }
    gesta_store_close(store);
    proxy_stop(proxy);
}

/* Most of them never get a stack, and must time out all the same. */
static void commands_that_wait_for_a_stack_keep_their_deadlines(void **state)
{
    struct fixture *fixture = *state;
    struct proxy *proxy = proxy_start(fixture->db);
    gesta_store *store = fixture_open(fixture, (gesta_options){.dsn = proxy_dsn(proxy)});
    store->fibers.limit = 2;
    proxy_refuse(proxy, true);

    time_t began = time(NULL);
    gesta_queue *queue = submit_many(store, SCRIPT(read_cold, NULL), 200, false, 300);
    assert_int_equal(count_results(queue, GESTA_UNAVAILABLE), 200);
    assert_in_range(time(NULL) - began, 0, 10); /* two at a time would take 30 s */
    assert_int_equal(seen.left, seen.entered);
    gesta_store_close(store);
    proxy_stop(proxy);
}

static void commands_finish_with_no_stacks_to_spare(void **state)
{
    struct fixture *fixture = *state;
    fixture->store->fibers.limit = 0;
    for (int ordered = 0; ordered <= 1; ordered++) {
        gesta_queue *queue = submit_many(fixture->store, SCRIPT(read_cold, NULL), 50, ordered, 0);
        assert_int_equal(count_results(queue, GESTA_OK), 50);
    }
    assert_int_equal(seen.most_suspended, 1);
}

/* Together they take over twice the timeout before their reads, and as long again after. */
static void a_deadline_does_not_run_while_others_use_the_thread(void **state)
{
    struct fixture *fixture = *state;
    static gesta_value commands[1100];
    static gesta_result results[COUNT(commands)];
    gesta_value command = SCRIPT(read_cold, NULL);
    for (size_t i = 0; i < COUNT(commands); i++)
        commands[i] = command;
    seen.work_us = 2000;
    assert_int_equal(gesta_execute_batch(fixture->store, commands, COUNT(commands),
                                         &(gesta_call){.timeout_ms = 1000}, results),
                     0);
    assert_int_equal(seen.entered, COUNT(commands));

    gesta_queue *queue = submit_many(fixture->store, command, COUNT(commands), false, 1000);
    assert_int_equal(count_results(queue, GESTA_OK), COUNT(commands));
}

static gesta_status deposit_slowly(gesta_unit *unit, UNUSED void *argument)
{
    const struct wallet *wallet = gesta_get(unit, &wallet_type, nth(1));
    work();
    return gesta_emit(unit, wallet, GESTA_VALUE(moved, .amount = 1));
}

static void its_own_time_counts(void **state)
{
    struct fixture *fixture = *state;
    seen.work_us = 300000;
    gesta_queue *queue = submit_many(fixture->store, SCRIPT(deposit_slowly, NULL), 1, true, 100);
    assert_int_equal(count_results(queue, GESTA_BUSY), 1);
    assert_string_equal(row_counts(fixture), "0 0 0");
}

static void drain_with_a_signal_blocked(void *queue, UNUSED size_t number)
{
    sigset_t mask;
    sigemptyset(&mask);
    sigaddset(&mask, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &mask, NULL);
    for (gesta_result result; gesta_queue_next(queue, true, &result);)
        seen.failed_reads += result.error.status != GESTA_OK;
    seen.saw_signal_blocked += is_blocked(SIGUSR1);
}

static void a_queue_moves_to_another_thread_and_leaves_its_signals_alone(void **state)
{
    struct fixture *fixture = *state;
    gesta_queue *queue = submit_many(fixture->store, SCRIPT(read_cold, NULL), 20, false, 0);
    in_threads(1, drain_with_a_signal_blocked, queue);
    gesta_queue_close(queue);
    assert_int_equal(seen.failed_reads, 0);
    assert_int_equal(seen.moved, 20);
    assert_int_equal(seen.saw_signal_blocked, 21);
    assert_false(is_blocked(SIGUSR1));
}

static void a_forked_child_resumes_no_handler(void **state)
{
    struct fixture *fixture = *state;
    gesta_value command = SCRIPT(read_cold, NULL);
    gesta_queue *queue = submit_many(fixture->store, command, 20, true, 0);

    /* As if another thread had it at the fork. */
    pthread_mutex_lock(&fixture->store->fibers.mutex);
    pid_t child = fork();
    if (!child) {
        alarm(20);
        gesta_result result;
        bool is_refused = !gesta_queue_next(queue, true, &result) &&
                          gesta_execute_batch(fixture->store, &command, 1, NULL, &result) == 1;
        gesta_queue_close(queue);
        _exit(is_refused && seen.left == 0 ? 0 : 1);
    }
    pthread_mutex_unlock(&fixture->store->fibers.mutex);

    int status = -1;
    waitpid(child, &status, 0);
    assert_int_equal(status, 0);
    assert_int_equal(count_results(queue, GESTA_OK), 20);
}

static size_t count_mappings(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    assert_non_null(maps);
    size_t lines = 0;
    for (int c = getc(maps); c != EOF; c = getc(maps))
        lines += c == '\n';
    (void)fclose(maps);
    return lines;
}

static void a_full_queue_of_cold_commands_needs_few_stacks(void **state)
{
    struct fixture *fixture = *state;
    size_t mappings = count_mappings();
    gesta_queue *queue = submit_many(fixture->store, SCRIPT(read_cold, NULL), 65536, false, 200000);
    assert_in_range(count_mappings() - mappings, 2, 16384); /* a sanitizer has its own for each */
    assert_int_equal(count_results(queue, GESTA_OK), 65536);
    assert_in_range(seen.most_suspended, 1, 1025);
    assert_int_equal(fixture->store->fibers.in_use, 0);
}

static gesta_status read_with_a_large_frame(gesta_unit *unit, void *argument)
{
    volatile char buffer[4 << 20];
    for (size_t i = 0; i < sizeof buffer; i += 4096)
        buffer[i] = 1;
    read_cold(unit, argument);
    return buffer[0] == 1 ? GESTA_OK : GESTA_FAILED;
}

static void few_handlers_wait_at_once_if_their_stacks_are_deep(void **state)
{
    struct fixture *fixture = *state;
    gesta_queue *queue =
        submit_many(fixture->store, SCRIPT(read_with_a_large_frame, NULL), 30, true, 0);
    assert_int_equal(count_results(queue, GESTA_OK), 30);
    assert_in_range(seen.most_suspended, 1, 4);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, reset, fixture_teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_handler_finishes_when_its_deadline_passes_or_its_queue_closes),
        TEST(commands_that_wait_for_a_stack_keep_their_deadlines),
        TEST(commands_finish_with_no_stacks_to_spare),
        TEST(a_deadline_does_not_run_while_others_use_the_thread),
        TEST(its_own_time_counts),
        TEST(a_queue_moves_to_another_thread_and_leaves_its_signals_alone),
        TEST(a_forked_child_resumes_no_handler),
        TEST(a_full_queue_of_cold_commands_needs_few_stacks),
        TEST(few_handlers_wait_at_once_if_their_stacks_are_deep),
    };
    return RUN_FIXTURE_TESTS(tests);
}
