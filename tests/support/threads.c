#include "tests/support/threads.h"

#include "tests/support/test.h"

#include <pthread.h>

struct runner {
    pthread_t thread;
    pthread_barrier_t *start;
    void (*function)(void *context, size_t number);
    void *context;
    size_t number;
};

static void *runner_main(void *argument)
{
    const struct runner *runner = argument;
    pthread_barrier_wait(runner->start);
    runner->function(runner->context, runner->number);
    return NULL;
}

void in_threads(size_t count, void (*function)(void *context, size_t number), void *context)
{
    struct runner runners[128];
    pthread_barrier_t start;
    assert_in_range(count, 1, COUNT(runners));
    pthread_barrier_init(&start, NULL, (unsigned)count);
    for (size_t i = 0; i < count; i++) {
        runners[i] =
            (struct runner){.start = &start, .function = function, .context = context, .number = i};
        assert_int_equal(pthread_create(&runners[i].thread, NULL, runner_main, &runners[i]), 0);
    }
    for (size_t i = 0; i < count; i++)
        pthread_join(runners[i].thread, NULL);
    pthread_barrier_destroy(&start);
}
