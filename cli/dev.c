/* `gesta dev`: runs a command beside a private PostgreSQL, and ends as the command did. */
#include "dev/server.h"
#include "report.h"
#include "subcommand.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* libpq's own variables are set too, so that psql reaches this server and no other. */
static bool export_address(const char *socket_folder, const char *schema)
{
    char dsn[128];
    (void)snprintf(dsn, sizeof dsn, "host=%s port=%s user=%s dbname=postgres", socket_folder,
                   CLUSTER_PORT, CLUSTER_ROLE);
    return setenv("GESTA_DSN", dsn, 1) == 0 && setenv("PGHOST", socket_folder, 1) == 0 &&
           setenv("PGPORT", CLUSTER_PORT, 1) == 0 && setenv("PGUSER", CLUSTER_ROLE, 1) == 0 &&
           setenv("PGDATABASE", "postgres", 1) == 0 && unsetenv("PGHOSTADDR") == 0 &&
           unsetenv("PGSERVICE") == 0 && (!schema || setenv("GESTA_SCHEMA", schema, 1) == 0);
}

static pid_t start_command(char **command, const sigset_t *mask)
{
    pid_t child = fork();
    if (child != 0)
        return child;
    /* If we are killed the server stops, and the command should not linger without it. */
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    sigprocmask(SIG_SETMASK, mask, NULL);
    execvp(command[0], command);
    report_errno("cannot run %s", quotable(command[0]));
    _exit(EXIT_FAILED);
}

static int relay_signals_until_exit(pid_t child, const sigset_t *signals)
{
    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0) {
        siginfo_t info;
        int number = sigwaitinfo(signals, &info);
        /* The terminal sends Ctrl-C and Ctrl-\ to the command by itself. */
        bool from_keyboard = (number == SIGINT || number == SIGQUIT) && info.si_code == SI_KERNEL;
        if (number > 0 && number != SIGCHLD && !from_keyboard)
            kill(child, number);
    }
    return status;
}

/* Gives a wait status. The signals stay blocked, so a second Ctrl-C cannot replace it. */
static int run_command(char **command)
{
    static const int awaited[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    sigset_t signals;
    sigset_t before;
    sigemptyset(&signals);
    for (size_t i = 0; i < sizeof awaited / sizeof *awaited; i++)
        sigaddset(&signals, awaited[i]);
    sigprocmask(SIG_BLOCK, &signals, &before);

    pid_t child = start_command(command, &before);
    if (child < 0) {
        report_errno("cannot start a process");
        return W_EXITCODE(EXIT_FAILED, 0);
    }
    return relay_signals_until_exit(child, &signals);
}

/* A shell stops its script after Ctrl-C only if the child died of the signal. */
static int die_of(int number)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    prctl(PR_SET_DUMPABLE, 0); /* our core must not replace the command's */
    (void)signal(number, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    (void)raise(number);
    return 128 + number;
}

static int run(const struct arguments *arguments)
{
    if (arguments->data && !*arguments->data)
        return report(EXIT_USAGE, "--data needs a value");
    (void)signal(SIGCHLD, SIG_DFL); /* if it came ignored, there would be no status to wait for */
    struct server server;
    if (!server_join(&server, arguments->data))
        return EXIT_FAILED;

    int status = W_EXITCODE(EXIT_FAILED, 0);
    if (export_address(server.socket_folder.path, arguments->store.schema))
        status = run_command(arguments->operands);
    else
        report_errno("cannot set the environment");

    server_leave(&server);
    return WIFSIGNALED(status) ? die_of(WTERMSIG(status)) : WEXITSTATUS(status);
}

const struct subcommand dev_subcommand = {
    .name = "dev",
    .synopsis = "dev [--data DIR] -- COMMAND...",
    .summary = "run a command beside a private PostgreSQL",
    .details =
        "Starts PostgreSQL from the installed binaries, on a Unix socket that is private to\n"
        "you, runs COMMAND with GESTA_DSN and libpq's variables set, and stops the server.\n"
        "Ends with COMMAND's exit code or signal. Runs on the same data at the same time\n"
        "share one server, which stops after the last of them.\n\n"
        "The data is kept between runs, by default in $XDG_DATA_HOME/gesta/dev, else in\n"
        "~/.local/share/gesta/dev, or in /var/tmp/gesta-dev-UID if $HOME is not yours.\n"
        "Delete that folder to start afresh.",
    .options = TAKES_DATA,
    .runs_command = true,
    .run = run,
};
