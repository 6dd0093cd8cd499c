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
    "  show LOGIN            print an account\n"
    "  list DOMAIN           print the accounts whose e-mail address is at DOMAIN\n"
    "  batch                 read one JSON command a line, and print one result a line:\n"
    "      {\"command\":\"CreateUserAccount\",\"id\":UUID,\"login\":TEXT,\"email\":TEXT}\n"
    "      {\"command\":\"ChangeLogin\",\"id\":UUID,\"login\":TEXT}\n"
    "      {\"command\":\"SwapLogins\",\"first\":UUID,\"second\":UUID}\n"
    "      {\"command\":\"CloseAccount\",\"id\":UUID}\n"
    "      {\"command\":\"RenameByLogin\",\"login\":TEXT,\"new_login\":TEXT}\n"
    "      {\"command\":\"CloseByLogin\",\"login\":TEXT}\n"
    "    Add \"token\":TEXT to a line, and repeats of it within 24 hours take no effect.\n"
    "\n"
    "Options:\n"
    "  --dsn DSN      a libpq connection string or URI; default: GESTA_DSN, else libpq's\n"
    "                 own environment. `gesta dev -- accounts ...` provides a server.\n"
    "  --schema NAME  the store's schema; default: GESTA_SCHEMA, else \"gesta\"\n"
    "  --help         show this text\n"
    "  --version      show the version\n"
    "\n"
    "Exit codes: 0 success, 1 refused (in a batch, any line), 2 usage, 3 any other failure.";

static const struct action {
    const char *name;
    const char *usage;
    int operand_count;
    int (*run)(gesta_store *store, char **operands);
} actions[] = {
    {"register", "register takes LOGIN EMAIL", 2, run_register},
    {"rename", "rename takes LOGIN NEW", 2, run_rename},
    {"close", "close takes LOGIN", 1, run_close},
    {"show", "show takes LOGIN", 1, run_show},
    {"list", "list takes DOMAIN", 1, run_list},
    {"batch", "batch takes no operands and reads standard input", 0, run_batch},
};

/* It never repeats an argument, which could be a misplaced DSN with its password. */
static int usage_error(const char *problem)
{
    fprintf(stderr, "accounts: %s; see accounts --help\n", problem);
    return EXIT_USAGE;
}

static int run_action(const struct action *action, const gesta_options *options, char **operands)
{
    gesta_domain *domain = account_domain_new();
    gesta_store *store;
    gesta_error error;
    int code;
    if (gesta_store_open(domain, options, &store, &error) == GESTA_OK) {
        code = action->run(store, operands);
    } else {
        report(&error);
        if (error.status == GESTA_UNAVAILABLE && !options->dsn && !getenv("GESTA_DSN"))
            fputs("accounts: set GESTA_DSN, or run: gesta dev -- accounts ...\n", stderr);
        code = error.status == GESTA_INVALID ? EXIT_USAGE : EXIT_FAILED;
    }
    gesta_store_close(store);
    gesta_domain_free(domain);
    return code;
}

static int dispatch(const gesta_options *options, int count, char **words)
{
    for (size_t i = 0; count > 0 && i < sizeof actions / sizeof *actions; i++) {
        if (strcmp(actions[i].name, words[0]) != 0)
            continue;
        if (count - 1 != actions[i].operand_count)
            return usage_error(actions[i].usage);
        return run_action(&actions[i], options, words + 1);
    }
    return usage_error("expected register, rename, close, show, list or batch");
}

static int run(int argc, char **argv)
{
    static const struct option known[] = {{"dsn", required_argument, NULL, 'd'},
                                          {"schema", required_argument, NULL, 's'},
                                          {"help", no_argument, NULL, 'h'},
                                          {"version", no_argument, NULL, 'V'},
                                          {NULL, 0, NULL, 0}};
    gesta_options options = {0};
    for (;;) {
        switch (getopt_long(argc, argv, ":h", known, NULL)) {
        case 'd':
            options.dsn = optarg;
            break;
        case 's':
            options.schema = optarg;
            break;
        case 'h':
            puts(help);
            return EXIT_OK;
        case 'V':
            puts("accounts " GESTA_VERSION);
            return EXIT_OK;
        case -1:
            return dispatch(&options, argc - optind, argv + optind);
        case ':':
            return usage_error("--dsn and --schema need a value");
        default:
            return usage_error("unknown option (put -- before an operand that starts with -)");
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
