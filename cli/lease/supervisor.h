/* The warden is a process between `gesta lease run` and its command. It ends the command, and all
 * that the command has started, before the lease can expire. It never talks to the server, so it
 * does that even when its parent hangs, is stopped or is killed. */
#ifndef CLI_LEASE_SUPERVISOR_H
#define CLI_LEASE_SUPERVISOR_H

#include <gesta/lease.h>

#include <sys/types.h>

struct warden {
    pid_t pid;
    struct watch *watch; /* memory that is shared with it */
};

/* The clock of `held_since_ms`. It runs on while the machine sleeps. */
int64_t warden_clock_ms(void);

/* Call it before any thread is started. The command waits for warden_run(). */
bool warden_start(struct warden *warden, const gesta_lease *lease, char **command);

/* Any thread may call these two: when the lease is known to last its time to live from
 * `held_since_ms`, and when it is lost. */
void warden_extend(const struct warden *warden, int64_t held_since_ms);
void warden_revoke(const struct warden *warden);

/* Lets the command start, and relays signals, which must be held, until all its processes are
 * gone. Gives its wait status, or false if it was stopped for want of the lease. */
bool warden_run(const struct warden *warden, int64_t fence, int *status);

/* Ends the warden without running the command. */
void warden_dismiss(const struct warden *warden);

#endif
