#include "tests/support/forks.h"

#include "tests/support/test.h"

#include <sys/wait.h>
#include <unistd.h>

/* A test may have other children, such as a pooler. */
static pid_t children[256];
static size_t running;

void forks_start(size_t count, bool (*function)(void *context, size_t number), void *context)
{
    int gate[2];
    assert_true(running + count <= COUNT(children));
    assert_int_equal(pipe(gate), 0);
    for (size_t i = 0; i < count; i++) {
        pid_t child = fork();
        assert_true(child >= 0);
        if (child > 0) {
            children[running++] = child;
            continue;
        }
        close(gate[1]);
        _exit(read(gate[0], &(char){0}, 1) == 0 && function(context, i) ? 0 : 1);
    }
    close(gate[0]);
    close(gate[1]);
}

bool forks_running(size_t *successes)
{
    for (size_t i = running; i-- > 0;) {
        int status = -1;
        if (waitpid(children[i], &status, WNOHANG) == 0)
            continue;
        *successes += status == 0;
        children[i] = children[--running];
    }
    usleep(1000);
    return running;
}
