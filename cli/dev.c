/* `gesta dev`: runs a command with a private PostgreSQL, and exits with its status. */
#include "dev/server.h"
#include "process.h"
#include "subcommand.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    DATA
};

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

/* Gives a wait status. If we are killed the server stops, and the command should not linger. */
static int run_command(char **command)
{
    sigset_t before = process_hold_signals();
    pid_t child = process_start(command, &before, SIGTERM);
    return child < 0 ? STATUS_FAILED : process_await(child);
}

static int run(const struct arguments *arguments)
{
    struct server server;
    if (!server_join(&server, arguments->options[DATA]))
        return EXIT_FAILED;

    int status = STATUS_FAILED;
    if (export_address(server.socket_folder.path, arguments->store.schema))
        status = run_command(arguments->operands);
    else
        report_errno("cannot set the environment");

    server_leave(&server);
    return process_end_like(status);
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
    .options = {[DATA] = {"data", "DIR", "where the private server keeps its data"}},
    .takes_no_dsn = true,
    .runs_command = true,
    .run = run,
};
