/* The supervisor is a process between `gesta lease run` and its command. It ends the command, and
 * all that the command has started, before the lease can expire. It never talks to the server, so
 * it does that even when its parent hangs, is stopped or is killed. */
#ifndef CLI_LEASE_SUPERVISOR_H
#define CLI_LEASE_SUPERVISOR_H

#include <gesta/lease.h>

#include <sys/types.h>

struct supervisor {
    pid_t pid;
    struct watch *watch; /* memory that is shared with it */
};

/* The clock of `held_since_ms`. It runs on while the machine sleeps. */
int64_t supervisor_clock_ms(void);

/* Call it before any thread is started. The command waits for supervisor_run(). */
bool supervisor_start(struct supervisor *supervisor, const gesta_lease *lease, char **command);

/* Any thread may call these two: when the lease is known to last its time to live from
 * `held_since_ms`, and when it is lost. */
void supervisor_extend(const struct supervisor *supervisor, int64_t held_since_ms);
void supervisor_revoke(const struct supervisor *supervisor);

/* Lets the command start, and relays signals, which must be held, until all its processes are
 * gone. Gives its wait status, or false if it was stopped because the lease was lost. */
bool supervisor_run(const struct supervisor *supervisor, int64_t fence, int *status);

/* Ends the supervisor without running the command. */
void supervisor_dismiss(const struct supervisor *supervisor);

#endif
