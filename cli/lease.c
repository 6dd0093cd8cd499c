/* `gesta lease run`: holds a lease around a command, and exits with its status. */
#include "duration.h"
#include "lease/supervisor.h"
#include "process.h"
#include "store.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    TTL,
    WAIT
};

enum {
    DEFAULT_TTL_MS = 30000,
    SHORTEST_TTL_MS = 1000,
    LONGEST_REQUEST_MS = 10000,
    RETRY_MS = 100
};

struct holder {
    gesta_store *store;
    gesta_lease lease;
    gesta_call call; /* for renewals and the release */
    struct supervisor supervisor;
    int64_t held_since_ms; /* when the last renewal that succeeded was sent */
    gesta_error renewal;   /* how the last one ended */
    pthread_t renewer;
    int done; /* readable once the command has ended */
};

static gesta_status renew(struct holder *holder)
{
    int64_t sent_ms = supervisor_clock_ms();
    gesta_status status =
        gesta_lease_renew(holder->store, &holder->lease, &holder->call, &holder->renewal);
    if (status == GESTA_OK)
        holder->held_since_ms = sent_ms;
    return status;
}

/* Waits until a renewal is due. False once the command is done. */
static bool await_renewal(struct holder *holder)
{
    int64_t due_ms = holder->renewal.status ? supervisor_clock_ms() + RETRY_MS
                                            : holder->held_since_ms + holder->lease.ttl_ms / 3;
    int64_t left_ms = due_ms - supervisor_clock_ms();
    struct pollfd done = {.fd = holder->done, .events = POLLIN};
    return poll(&done, 1, left_ms > 0 ? (int)left_ms : 0) <= 0;
}

static void *keep_renewing(void *context)
{
    struct holder *holder = context;
    while (await_renewal(holder)) {
        if (renew(holder) == GESTA_REFUSED) {
            supervisor_revoke(&holder->supervisor);
            break;
        }
        supervisor_extend(&holder->supervisor, holder->held_since_ms);
    }
    return NULL;
}

/* Takes the lease and starts to renew it. Gives an exit code. */
static int take(struct holder *holder, const gesta_options *options, uint32_t wait_ms)
{
    int code = store_open_or_install(options, &holder->store);
    if (code != EXIT_OK)
        return code;
    gesta_error error;
    if (gesta_lease_acquire(holder->store, &holder->lease, wait_ms, NULL, &error))
        return error.status == GESTA_BUSY ? report(EXIT_REFUSED, "%s", error.message)
                                          : report_error(&error);
    process_hold_signals();
    /* The lease may have been granted at any time during the wait, so count from a renewal. */
    if (renew(holder))
        return report(EXIT_FAILED, "cannot renew lease \"%s\": %s", holder->lease.name,
                      holder->renewal.message);
    supervisor_extend(&holder->supervisor, holder->held_since_ms);
    holder->done = eventfd(0, EFD_CLOEXEC);
    if (holder->done < 0 ||
        (errno = pthread_create(&holder->renewer, NULL, keep_renewing, holder))) {
        report_errno("cannot start a thread");
        return EXIT_FAILED;
    }
    return EXIT_OK;
}

/* Runs the command and releases the lease. Gives a wait status. */
static int hold(struct holder *holder)
{
    int status = 0;
    bool has_ended = supervisor_run(&holder->supervisor, holder->lease.fence, &status);
    eventfd_write(holder->done, 1);
    pthread_join(holder->renewer, NULL);

    const char *name = holder->lease.name;
    gesta_error error;
    gesta_status released =
        gesta_lease_release(holder->store, &holder->lease, &holder->call, &error);
    if (!has_ended && holder->renewal.status == GESTA_REFUSED)
        report(EXIT_FAILED, "lease \"%s\" was lost, so the command was stopped", name);
    else if (!has_ended)
        report(EXIT_FAILED, "lease \"%s\" was not renewed in time, so the command was stopped%s%s",
               name, holder->renewal.status ? ": " : "", holder->renewal.message);
    else if (released == GESTA_REFUSED)
        report(EXIT_FAILED, "lease \"%s\" was lost, perhaps before the command ended", name);
    else if (released)
        report(EXIT_FAILED, "lease \"%s\" is left to expire: %s", name, error.message);
    return has_ended && released != GESTA_REFUSED ? status : STATUS_FAILED;
}

static int run(const struct arguments *arguments)
{
    uint32_t ttl_ms = DEFAULT_TTL_MS;
    uint32_t wait_ms = 0;
    if (!duration_parse("--ttl", arguments->options[TTL], &ttl_ms) ||
        !duration_parse("--wait", arguments->options[WAIT], &wait_ms))
        return EXIT_USAGE;
    if (ttl_ms < SHORTEST_TTL_MS)
        return report(EXIT_USAGE, "--ttl must be at least 1s");

    char host[HOST_NAME_MAX + 1] = "";
    char owner[GESTA_MAX_NAME_BYTES];
    gethostname(host, sizeof host);
    (void)snprintf(owner, sizeof owner, "process %d on %s", getpid(), host);
    struct holder holder = {
        .lease = {.name = arguments->operands[0], .owner = owner, .ttl_ms = ttl_ms},
        .call.timeout_ms = ttl_ms / 2 < LONGEST_REQUEST_MS ? ttl_ms / 2 : LONGEST_REQUEST_MS};
    if (!supervisor_start(&holder.supervisor, &holder.lease, arguments->operands + 1))
        return EXIT_FAILED;

    int code = take(&holder, &arguments->store, wait_ms);
    int status = code == EXIT_OK ? hold(&holder) : W_EXITCODE(code, 0);
    if (code != EXIT_OK)
        supervisor_dismiss(&holder.supervisor);
    gesta_store_close(holder.store);
    return process_end_like(status);
}

const struct subcommand lease_run_subcommand = {
    .name = "lease run",
    .synopsis = "lease run NAME -- COMMAND...",
    .summary = "hold a lease while a command runs",
    .details =
        "Takes the lease NAME, runs COMMAND with GESTA_LEASE_NAME and GESTA_LEASE_FENCE set,\n"
        "renews the lease meanwhile, and releases it. Ends with COMMAND's exit code or signal,\n"
        "or exits with 1, without running it, if the lease is held.\n\n"
        "If the lease is lost or cannot be renewed, or gesta is killed, COMMAND and all that\n"
        "it has started get TERM and then KILL, before the lease can expire.\n\n"
        "A TIME is written as 500ms, 30s, 5m or 1.5h.",
    .options = {[TTL] = {"ttl", "TIME", "how long the lease lasts unless renewed; default 30s"},
                [WAIT] = {"wait", "TIME", "how long to wait for it if it is held; default 0"}},
    .operand_count = 1,
    .runs_command = true,
    .run = run,
};
