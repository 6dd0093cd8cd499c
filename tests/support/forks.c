#include "tests/support/forks.h"

#include "tests/support/test.h"

#include <sys/wait.h>
#include <unistd.h>

void forks_start(size_t count, bool (*function)(void *context, size_t number), void *context)
{
    int gate[2];
    assert_int_equal(pipe(gate), 0);
    for (size_t i = 0; i < count; i++) {
        pid_t child = fork();
        assert_true(child >= 0);
        if (child > 0)
            continue;
        close(gate[1]);
        _exit(read(gate[0], &(char){0}, 1) == 0 && function(context, i) ? 0 : 1);
    }
    close(gate[0]);
    close(gate[1]);
}

bool forks_running(size_t *successes)
{
    int status = 0;
    pid_t child = 0;
    while ((child = waitpid(-1, &status, WNOHANG)) > 0)
        *successes += status == 0;
    usleep(1000);
    return child == 0;
}
