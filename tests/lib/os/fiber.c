/* Fibers and their pool. */
#include "lib/os/fiber_pool.h"
#include "tests/support/test.h"

#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct fiber *new_fiber(void)
{
    struct fiber *fiber = fiber_new();
    assert_non_null(fiber);
    return fiber;
}

struct counting {
    struct fiber *fiber;
    double sum;
};

static void count_to_three(void *argument)
{
    struct counting *counting = argument;
    double sum = counting->sum;
    for (int i = 1; i <= 3; i++) {
        sum += i;
        fiber_suspend(counting->fiber);
    }
    counting->sum = sum;
}

static void fibers_take_turns_and_are_reused(UNUSED void **state)
{
    struct counting a = {new_fiber(), 100};
    struct counting b = {new_fiber(), 200};
    for (int round = 1; round <= 2; round++) {
        assert_false(fiber_start(a.fiber, count_to_three, &a));
        assert_false(fiber_start(b.fiber, count_to_three, &b));
        for (int i = 1; i <= 3; i++) {
            assert_int_equal(fiber_resume(b.fiber), i == 3);
            assert_int_equal(fiber_resume(a.fiber), i == 3);
        }
        assert_int_equal((int)a.sum, 100 + 6 * round);
        assert_int_equal((int)b.sum, 200 + 6 * round);
    }
    fiber_free(a.fiber);
    fiber_free(b.fiber);
}

static bool is_blocked(int signal)
{
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    return sigismember(&mask, signal);
}

static void change_mask(int how, int signal)
{
    sigset_t mask;
    sigemptyset(&mask);
    sigaddset(&mask, signal);
    pthread_sigmask(how, &mask, NULL);
}

struct watching {
    struct fiber *fiber;
    bool saw_blocked;
    pid_t threads[2];
};

static void watch_thread(void *argument)
{
    struct watching *watching = argument;
    watching->threads[0] = gettid();
    fiber_suspend(watching->fiber);
    watching->threads[1] = gettid();
    watching->saw_blocked = is_blocked(SIGUSR1);
    change_mask(SIG_BLOCK, SIGUSR2);
}

static void a_switch_leaves_the_signal_mask_alone(UNUSED void **state)
{
    struct watching watching = {.fiber = new_fiber()};
    assert_false(fiber_start(watching.fiber, watch_thread, &watching));
    change_mask(SIG_BLOCK, SIGUSR1);
    assert_true(fiber_resume(watching.fiber));
    assert_true(watching.saw_blocked);
    assert_true(is_blocked(SIGUSR1) && is_blocked(SIGUSR2));

    change_mask(SIG_UNBLOCK, SIGUSR1);
    change_mask(SIG_UNBLOCK, SIGUSR2);
    fiber_free(watching.fiber);
}

static void *resume(void *fiber)
{
    return fiber_resume(fiber) ? fiber : NULL;
}

static void a_fiber_goes_on_in_another_thread(UNUSED void **state)
{
    struct watching watching = {.fiber = new_fiber()};
    assert_false(fiber_start(watching.fiber, watch_thread, &watching));

    pthread_t thread;
    void *finished = NULL;
    assert_int_equal(pthread_create(&thread, NULL, resume, watching.fiber), 0);
    pthread_join(thread, &finished);
    assert_non_null(finished);
    assert_int_equal(watching.threads[0], gettid());
    assert_int_not_equal(watching.threads[1], gettid());
    fiber_free(watching.fiber);
}

struct diving {
    struct fiber *fiber;
    char *deepest;
};

static __attribute__((noinline)) void use_nearly_all(struct diving *diving)
{
    volatile char buffer[FIBER_STACK_BYTES - 4096];
    for (size_t i = 0; i < sizeof buffer; i += 1024)
        buffer[i] = 1;
    diving->deepest = (char *)__builtin_frame_address(0) - sizeof buffer / 2;
    fiber_suspend(diving->fiber);
    buffer[0] = 0; /* so that the frame is still there while it is suspended */
}

static void dive(void *argument)
{
    struct diving *diving = argument;
    use_nearly_all(diving);
    fiber_suspend(diving->fiber);
}

static bool is_resident(char *address)
{
    unsigned char resident = 0;
    assert_int_equal(mincore(address - (uintptr_t)address % (size_t)getpagesize(), 1, &resident),
                     0);
    return resident & 1;
}

static void the_stated_size_fits_and_is_given_back(UNUSED void **state)
{
    struct diving diving = {.fiber = new_fiber()};
    assert_false(fiber_start(diving.fiber, dive, &diving));
    assert_true(fiber_trim(diving.fiber) >= FIBER_STACK_BYTES - 4096);
    assert_true(is_resident(diving.deepest));

    assert_false(fiber_resume(diving.fiber));
    assert_in_range(fiber_trim(diving.fiber), 1, 4096);
    assert_false(is_resident(diving.deepest));
    assert_true(fiber_resume(diving.fiber));
    fiber_free(diving.fiber);
}

static void note_frame(void *frame)
{
    *(char **)frame = __builtin_frame_address(0);
}

/* The kernel says whether it could read the byte, where the program would get a signal. */
static bool is_readable(const char *address)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    bool readable = syscall(SYS_write, ends[1], address, 1) == 1;
    close(ends[0]);
    close(ends[1]);
    return readable;
}

static void a_guard_lies_below_the_stack(UNUSED void **state)
{
    struct fiber *fiber = new_fiber();
    struct fiber *neighbour = new_fiber();
    char *top = NULL;
    assert_true(fiber_start(fiber, note_frame, &top));

    char *end = top - FIBER_STACK_BYTES;
    assert_true(is_readable(end));
    assert_false(is_readable(end - (64 << 10)));
    assert_false(is_readable(end - FIBER_GUARD_BYTES));
    fiber_free(neighbour);
    fiber_free(fiber);
}

static void a_pool_reuses_its_fibers_and_keeps_its_limit(UNUSED void **state)
{
    static struct fiber_pool pool;
    fiber_pool_init(&pool);
    pool.limit = 1;
    struct fiber *first = fiber_pool_take(&pool, false);
    assert_non_null(first);
    assert_null(fiber_pool_take(&pool, false));
    struct fiber *essential = fiber_pool_take(&pool, true);
    assert_non_null(essential);

    fiber_pool_put(&pool, essential);
    fiber_pool_put(&pool, first);
    assert_ptr_equal(fiber_pool_take(&pool, false), first);
    fiber_pool_put(&pool, first);
    fiber_pool_free(&pool);
}

static void a_pool_leaves_rationed_address_space_to_others(UNUSED void **state)
{
    static struct fiber_pool pool;
    struct rlimit before;
    assert_int_equal(getrlimit(RLIMIT_AS, &before), 0);
    assert_int_equal(setrlimit(RLIMIT_AS, &(struct rlimit){1 << 30, before.rlim_max}), 0);
    fiber_pool_init(&pool);
    assert_int_equal(setrlimit(RLIMIT_AS, &before), 0);
    assert_in_range(pool.limit * FIBER_STACK_BYTES, FIBER_STACK_BYTES, 128 << 20);
    fiber_pool_free(&pool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fibers_take_turns_and_are_reused),
        cmocka_unit_test(a_switch_leaves_the_signal_mask_alone),
        cmocka_unit_test(a_fiber_goes_on_in_another_thread),
        cmocka_unit_test(the_stated_size_fits_and_is_given_back),
        cmocka_unit_test(a_guard_lies_below_the_stack),
        cmocka_unit_test(a_pool_reuses_its_fibers_and_keeps_its_limit),
        cmocka_unit_test(a_pool_leaves_rationed_address_space_to_others),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
