#include "worker.h"

#include "order.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    LEASE_MS = 500, /* how long a dead worker's work waits; the default is 10 seconds */
    POLL_MS = 10,
    TIMEOUT_MS = 30000
};

gesta_status worker_run(gesta_store *store, gesta_error *error)
{
    sigset_t endings;
    sigemptyset(&endings);
    sigaddset(&endings, SIGTERM);
    sigaddset(&endings, SIGINT);
    pthread_sigmask(SIG_BLOCK, &endings, NULL);

    gesta_worker *worker;
    if (gesta_worker_start(store, &(gesta_worker_options){.lease_ms = LEASE_MS}, &worker, error))
        return error->status;
    int signal;
    sigwait(&endings, &signal);
    gesta_worker_stop(worker);
    return GESTA_OK;
}

/* The rest is for the demo, which kills a worker at a known point. */

static gesta_status freeze(gesta_unit *unit, const gesta_event *event)
{
    (void)unit, (void)event;
    raise(SIGSTOP);
    return GESTA_OK;
}

void worker_wire_freeze(gesta_domain *domain)
{
    gesta_subscribe(domain, &(gesta_subscription){.name = "freeze",
                                                  .listener = freeze,
                                                  .events = GESTA_TYPES(&order_confirmed_type),
                                                  .at_flush = true});
}

bool worker_spawn(bool freezes, pid_t *child)
{
    char *words[] = {"orders", "worker", freezes ? "--freeze" : NULL, NULL};
    pid_t parent = getpid();
    pid_t pid = fork();
    if (pid == 0) {
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent)
            execv("/proc/self/exe", words);
        _exit(EXIT_FAILURE);
    }
    if (pid < 0)
        perror("orders: cannot start a worker");
    *child = pid > 0 ? pid : 0;
    return pid > 0;
}

bool worker_await_freeze(pid_t child)
{
    siginfo_t change = {0};
    for (int ms = 0; !change.si_pid && ms < TIMEOUT_MS; ms += POLL_MS) {
        usleep(1000 * POLL_MS);
        waitid(P_PID, (id_t)child, &change, WSTOPPED | WEXITED | WNOHANG | WNOWAIT);
    }
    if (change.si_code != CLD_STOPPED)
        fputs("orders: the worker confirmed no order; is another one using this schema?\n", stderr);
    return change.si_code == CLD_STOPPED;
}

bool worker_end(pid_t *child, int signal)
{
    int status = 0;
    if (*child && kill(*child, signal) == 0)
        waitpid(*child, &status, 0);
    *child = 0;
    bool is_as_asked = WIFSIGNALED(status) ? WTERMSIG(status) == signal : WEXITSTATUS(status) == 0;
    if (!is_as_asked)
        fputs("orders: a worker failed\n", stderr);
    return is_as_asked;
}
