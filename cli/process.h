/* Running a user's command: it gets our signals, and we exit with its status. Every status here
 * is a wait status. */
#ifndef CLI_PROCESS_H
#define CLI_PROCESS_H

#include "report.h"

#include <signal.h>
#include <stdbool.h>
#include <sys/wait.h>

#define STATUS_FAILED W_EXITCODE(EXIT_FAILED, 0)

/* Blocks the signals that are relayed, and SIGCHLD, and gives the mask as it was. They stay
 * blocked, so a second Ctrl-C cannot replace the command's status. */
sigset_t process_hold_signals(void);

/* A child, as from fork(), that gets `death_signal` when we die. Reports a failure. */
pid_t process_fork(int death_signal);

/* Starts a command in such a child, with this signal mask. -1 on failure. */
pid_t process_start(char **command, const sigset_t *mask, int death_signal);

/* Waits for a held signal and passes it on, unless it is SIGCHLD. `timeout` may be NULL. */
void process_relay_signal(pid_t child, const struct timespec *timeout);

/* Relays signals until the child has ended, and gives its status. */
int process_await(pid_t child);

/* Signals our children, their children and so on. */
void process_signal_descendants(int number);

/* Gives the exit code, or dies of the signal. */
int process_end_like(int status);

#endif
