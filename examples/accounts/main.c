/* The command line: opens the store and runs one action on it. */
#include "account.h"
#include "actions.h"
#include "output.h"

#include <fcntl.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char help[] =
    "Usage: accounts [OPTION...] ACTION [--] [OPERAND...]\n"
    "\n"
    "  register LOGIN EMAIL  create an account and print its id\n"
    "  rename LOGIN NEW      change a login, which frees the old one\n"
    "  close LOGIN           close an account, which frees its login and e-mail address\n"
    "  forget LOGIN          close an account, and make its logins and address unreadable\n"
    "  show LOGIN            print an account\n"
    "  list DOMAIN           print the accounts whose e-mail address is at DOMAIN\n"
    "  batch                 read one JSON command a line, and print one result a line:\n"
    "      {\"command\":\"CreateUserAccount\",\"id\":UUID,\"login\":TEXT,\"email\":TEXT}\n"
    "      {\"command\":\"ChangeLogin\",\"id\":UUID,\"login\":TEXT}\n"
    "      {\"command\":\"SwapLogins\",\"first\":UUID,\"second\":UUID}\n"
    "      {\"command\":\"CloseAccount\",\"id\":UUID}\n"
    "      {\"command\":\"RenameByLogin\",\"login\":TEXT,\"new_login\":TEXT}\n"
    "      {\"command\":\"CloseByLogin\",\"login\":TEXT}\n"
    "      {\"command\":\"ForgetAccount\",\"id\":UUID}\n"
    "      {\"command\":\"ForgetByLogin\",\"login\":TEXT}\n"
    "    Add \"token\":TEXT to a line, and repeats of it within 24 hours take no effect.\n"
    "  work                  with --eventual: keep the sets, and print each account that is\n"
    "                        suspended, until interrupted\n"
    "  admin SUBCOMMAND      verify or backfill the sets, or show a past state: see admin help\n"
    "\n"
    "Options:\n"
    "  --dsn DSN      a libpq connection string or URI; default: GESTA_DSN, else libpq's\n"
    "                 own environment. `gesta dev -- accounts ...` provides a server.\n"
    "  --schema NAME  the store's schema; default: GESTA_SCHEMA, else \"gesta\"\n"
    "  --eventual     accept duplicates, which `work` then suspends. A schema serves one\n"
    "                 mode, so the last default becomes \"gesta_eventual\".\n"
    "  --help         show this text\n"
    "  --version      show the version\n"
    "\n"
    "Exit codes: 0 success, 1 refused (in a batch, any line), 2 usage, 3 any other failure.";

enum {
    SETS_WAIT_MS = 2000
};

struct settings {
    gesta_options store;
    bool is_eventual;
};

static const struct action {
    const char *name;
    const char *usage;
    int operand_count;
    bool looks_up;
    int (*run)(gesta_store *store, char **operands);
} actions[] = {
    {"register", "register takes LOGIN EMAIL", 2, false, run_register},
    {"rename", "rename takes LOGIN NEW", 2, true, run_rename},
    {"close", "close takes LOGIN", 1, true, run_close},
    {"forget", "forget takes LOGIN", 1, true, run_forget},
    {"show", "show takes LOGIN", 1, true, run_show},
    {"list", "list takes DOMAIN", 1, true, run_list},
    {"batch", "batch takes no operands and reads standard input", 0, false, run_batch},
    {"work", "work takes no operands and needs --eventual", 0, false, run_work},
};

/* It never repeats an argument, which could be a misplaced DSN with its password. */
static int usage_error(const char *problem)
{
    fprintf(stderr, "accounts: %s; see accounts --help\n", problem);
    return EXIT_USAGE;
}

static int report_opening(const struct settings *settings, const gesta_error *error)
{
    report(error);
    if (error->status == GESTA_UNAVAILABLE && !settings->store.dsn && !getenv("GESTA_DSN"))
        fputs("accounts: set GESTA_DSN, or run: gesta dev -- accounts ...\n", stderr);
    if (error->status == GESTA_INCOMPATIBLE && settings->is_eventual)
        fputs("accounts: if this schema is used without --eventual, give another --schema\n",
              stderr);
    return error->status == GESTA_INVALID ? EXIT_USAGE : EXIT_FAILED;
}

/* In a set that lags, a login could lead to its former owner. */
static int await_sets(gesta_store *store)
{
    gesta_error error;
    if (account_await_sets(store, &(gesta_call){.timeout_ms = SETS_WAIT_MS}, &error) == GESTA_OK)
        return EXIT_OK;
    int code = report(&error);
    if (error.status == GESTA_BUSY)
        fputs("accounts: look-ups need a worker; start one with: accounts --eventual work\n",
              stderr);
    return code;
}

static gesta_domain *wire(const struct settings *settings, gesta_options *options)
{
    *options = settings->store;
    gesta_domain *domain = account_domain_new();
    if (settings->is_eventual) {
        account_domain_defer_sets(domain);
        announce_suspensions(domain);
        options->no_backfill = true; /* or one slip would weaken a schema's constraints */
        const char *inherited = getenv("GESTA_SCHEMA");
        if (!options->schema && !(inherited && *inherited))
            options->schema = "gesta_eventual";
    }
    return domain;
}

static int run_admin(const struct settings *settings, int count, char **words)
{
    gesta_options options;
    gesta_domain *domain = wire(settings, &options);
    int code = gesta_admin(domain, &options, count, words, stdout, stderr);
    gesta_domain_free(domain);
    return code;
}

static int run_action(const struct action *action, const struct settings *settings, char **operands)
{
    gesta_options options;
    gesta_domain *domain = wire(settings, &options);
    gesta_store *store;
    gesta_error error;
    int code = EXIT_OK;
    if (gesta_store_open(domain, &options, &store, &error) != GESTA_OK)
        code = report_opening(settings, &error);
    else if (settings->is_eventual && action->looks_up)
        code = await_sets(store);
    if (code == EXIT_OK)
        code = action->run(store, operands);
    gesta_store_close(store);
    gesta_domain_free(domain);
    return code;
}

static int dispatch(const struct settings *settings, int count, char **words)
{
    if (count > 0 && strcmp(words[0], "admin") == 0)
        return run_admin(settings, count - 1, words + 1);
    for (size_t i = 0; count > 0 && i < sizeof actions / sizeof *actions; i++) {
        if (strcmp(actions[i].name, words[0]) != 0)
            continue;
        if (count - 1 != actions[i].operand_count ||
            (actions[i].run == run_work && !settings->is_eventual))
            return usage_error(actions[i].usage);
        return run_action(&actions[i], settings, words + 1);
    }
    return usage_error(
        "expected register, rename, close, forget, show, list, batch, work or admin");
}

static int run(int argc, char **argv)
{
    static const struct option known[] = {
        {"dsn", required_argument, NULL, 'd'}, {"schema", required_argument, NULL, 's'},
        {"eventual", no_argument, NULL, 'e'},  {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},   {NULL, 0, NULL, 0}};
    struct settings settings = {0};

    /* The "-" makes getopt give the operands in order. They are moved to the start of argv. */
    char **words = argv + 1;
    int count = 0;
    for (;;) {
        switch (getopt_long(argc, argv, "-:h", known, NULL)) {
        case 1:
            words[count++] = optarg;
            break;
        case 'd':
            settings.store.dsn = optarg;
            break;
        case 's':
            settings.store.schema = optarg;
            break;
        case 'e':
            settings.is_eventual = true;
            break;
        case 'h':
            puts(help);
            return EXIT_OK;
        case 'V':
            puts("accounts " GESTA_VERSION);
            return EXIT_OK;
        case -1:
            while (optind < argc) /* after "--" */
                words[count++] = argv[optind++];
            return dispatch(&settings, count, words);
        case ':':
            return usage_error("--dsn and --schema need a value");
        default: /* gesta_admin() has long options of its own */
            if (optopt || !count || strcmp(words[0], "admin") != 0)
                return usage_error("unknown option (put -- before an operand that starts with -)");
            words[count++] = argv[optind - 1];
        }
    }
}

int main(int argc, char **argv)
{
    /* A closed stream's number would go to the store's socket. Give it a file that fails too. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY);

    int code = run(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        fputs("accounts: cannot write the output\n", stderr);
        return EXIT_FAILED;
    }
    return code;
}
