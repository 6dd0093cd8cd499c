#include "lease/supervisor.h"

#include "process.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

enum {
    /* Of the time to live. The rest allows for clocks that drift, and for a busy machine. */
    TERM_PERCENT = 70,
    KILL_PERCENT = 90,
    GRACE_MS = 1000,    /* from TERM to KILL, when the cause is not that time runs out */
    MAX_SLEEP_MS = 500, /* since a wait does not count the time that the machine sleeps */
    POLL_US = 2000
};

/* SIGCHLD tells the supervisor to look at this again, and comes too when its parent dies. */
struct watch {
    const gesta_lease *lease; /* each process has a copy of its own at this address */
    pid_t parent;
    _Atomic int64_t fence, held_since_ms;
    atomic_bool is_revoked, has_ended;
    atomic_int status; /* once the command has ended by itself */
};

int64_t supervisor_clock_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static int64_t time_at(const struct watch *watch, int64_t percent)
{
    return watch->held_since_ms + watch->lease->ttl_ms * percent / 100;
}

static bool is_called_off(const struct watch *watch)
{
    return watch->is_revoked || getppid() != watch->parent;
}

static bool has_children(void)
{
    pid_t reaped = 0;
    do
        reaped = waitpid(-1, NULL, WNOHANG);
    while (reaped > 0);
    return reaped == 0;
}

/* The caller is a subreaper, so orphans become its children: with no child it has no descendant. */
static void end_descendants(const struct watch *watch, int64_t grace_ms)
{
    int64_t kill_ms = supervisor_clock_ms() + grace_ms;
    if (has_children())
        process_signal_descendants(SIGTERM);
    for (; has_children(); usleep(POLL_US))
        if (supervisor_clock_ms() >= kill_ms ||
            supervisor_clock_ms() >= time_at(watch, KILL_PERCENT))
            process_signal_descendants(SIGKILL);
}

static void watch_over(struct watch *watch, pid_t command)
{
    for (;;) {
        int status = 0;
        pid_t reaped = waitpid(-1, &status, WNOHANG);
        int64_t left_ms = time_at(watch, TERM_PERCENT) - supervisor_clock_ms();
        if (reaped == command) {
            watch->status = status;
            watch->has_ended = true;
        }
        if (watch->has_ended || is_called_off(watch) || left_ms <= 0) {
            end_descendants(watch, left_ms > 0 ? GRACE_MS : watch->lease->ttl_ms);
            return;
        }
        int64_t sleep_ms = left_ms < MAX_SLEEP_MS ? left_ms : MAX_SLEEP_MS;
        process_relay_signal(command,
                             &(struct timespec){.tv_nsec = reaped ? 0 : sleep_ms * 1000000});
    }
}

static bool await_admission(const struct watch *watch)
{
    sigset_t news;
    sigemptyset(&news);
    sigaddset(&news, SIGCHLD);
    while (!watch->fence && !is_called_off(watch))
        sigwaitinfo(&news, NULL);
    return !is_called_off(watch) && supervisor_clock_ms() < time_at(watch, TERM_PERCENT);
}

static void serve(struct watch *watch, char **command)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all); /* Ctrl-Z among them */
    pthread_sigmask(SIG_SETMASK, &all, &before);
    prctl(PR_SET_NAME, "gesta-warden");
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    if (!await_admission(watch))
        return;

    char fence[24];
    (void)snprintf(fence, sizeof fence, "%" PRId64, (int64_t)watch->fence);
    pid_t child = -1;
    if (setenv("GESTA_LEASE_NAME", watch->lease->name, 1) || setenv("GESTA_LEASE_FENCE", fence, 1))
        report_errno("cannot set the environment");
    else
        child = process_start(command, &before, SIGKILL);
    if (child > 0)
        watch_over(watch, child);
    else
        watch->has_ended = true;
}

bool supervisor_start(struct supervisor *supervisor, const gesta_lease *lease, char **command)
{
    if (access("/proc/self/stat", R_OK) != 0) {
        report_errno("cannot watch a command without /proc");
        return false;
    }
    struct watch *watch =
        mmap(NULL, sizeof *watch, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (watch == MAP_FAILED) {
        report_errno("cannot start a process");
        return false;
    }
    *watch = (struct watch){.lease = lease, .parent = getpid(), .status = STATUS_FAILED};
    prctl(PR_SET_CHILD_SUBREAPER, 1); /* to take over if the supervisor is killed */
    *supervisor = (struct supervisor){.pid = process_fork(SIGCHLD), .watch = watch};
    if (supervisor->pid == 0) {
        serve(watch, command);
        _exit(EXIT_OK);
    }
    return supervisor->pid > 0;
}

void supervisor_dismiss(const struct supervisor *supervisor)
{
    supervisor_revoke(supervisor);
    waitpid(supervisor->pid, NULL, 0);
}

void supervisor_extend(const struct supervisor *supervisor, int64_t held_since_ms)
{
    supervisor->watch->held_since_ms = held_since_ms;
}

void supervisor_revoke(const struct supervisor *supervisor)
{
    supervisor->watch->is_revoked = true;
    kill(supervisor->pid, SIGCHLD);
}

bool supervisor_run(const struct supervisor *supervisor, int64_t fence, int *status)
{
    supervisor->watch->fence = fence;
    kill(supervisor->pid, SIGCHLD);
    if (WIFSIGNALED(process_await(supervisor->pid))) {
        end_descendants(supervisor->watch, GRACE_MS);
        *status = STATUS_FAILED;
        report(EXIT_FAILED, "the command was stopped, because gesta-warden was killed");
        return true;
    }
    *status = supervisor->watch->status;
    return supervisor->watch->has_ended;
}
