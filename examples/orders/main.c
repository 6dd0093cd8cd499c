/* The command line: wires the domain, opens the store, and runs the demo or a worker. */
#include "account.h"
#include "atomic.h"
#include "demo.h"
#include "order.h"
#include "shop.h"
#include "worker.h"

#include <fcntl.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    EXIT_OK = 0,
    EXIT_USAGE = 2,
    EXIT_FAILED = 3
};

static const char help[] =
    "Usage: orders demo|worker|admin [OPTION...]\n"
    "\n"
    "  demo    places orders that succeed, fail and time out, kills a worker midway, checks\n"
    "          that money and stock add up, and rebuilds a projection; its events are kept\n"
    "  worker  runs orders' sagas and the projection until SIGTERM or SIGINT; the demo\n"
    "          starts its own, and needs to be the only one that does\n"
    "  admin   rebuilds the projection, or shows a past state: see orders admin help\n"
    "\n"
    "Options:\n"
    "  --dsn DSN      a libpq connection string or URI; default: GESTA_DSN, else libpq's\n"
    "                 own environment. `gesta dev -- orders demo` provides a server.\n"
    "  --schema NAME  the store's schema; default: GESTA_SCHEMA, else \"gesta\"\n"
    "  --freeze       a worker stops itself, with SIGSTOP, just before it confirms an order\n"
    "  --atomic       the demo commits each order across two stores, in place of a saga\n"
    "  --wallet-dsn DSN  the server of the second, whose schema is \"wallets\"; default: the same\n"
    "  --help         show this text\n"
    "  --version      show the version\n"
    "\n"
    "Exit codes: 0 success, 2 usage, 3 a check that did not hold or any other failure.";

static int misuse(const char *problem)
{
    fprintf(stderr, "orders: %s; see orders --help\n", problem);
    return EXIT_USAGE;
}

struct settings {
    bool is_demo, is_atomic, freezes;
    const char *wallet_dsn;
};

static bool run_atomic(gesta_store *orders, const char *dsn)
{
    gesta_domain *domain = gesta_domain_new(NULL);
    account_wire(domain);
    gesta_store *wallets;
    gesta_error error;
    bool went_well =
        succeeded(gesta_store_open(domain, &(gesta_options){.dsn = dsn, .schema = "wallets"},
                                   &wallets, &error),
                  &error) &&
        atomic_demo_run(orders, wallets);
    gesta_store_close(wallets);
    gesta_domain_free(domain);
    return went_well;
}

static bool run_action(gesta_store *store, struct settings settings)
{
    gesta_error error;
    if (settings.is_atomic)
        return run_atomic(store, settings.wallet_dsn);
    return settings.is_demo ? demo_run(store) : succeeded(worker_run(store, &error), &error);
}

static gesta_domain *wire(void)
{
    gesta_domain *domain = gesta_domain_new(NULL);
    account_wire(domain);
    stock_wire(domain);
    order_wire(domain);
    counts_wire(domain);
    return domain;
}

static int run_admin(int count, char **words)
{
    gesta_domain *domain = wire();
    int code = gesta_admin(domain, NULL, count, words, stdout, stderr);
    gesta_domain_free(domain);
    return code;
}

static int open_and_run(struct settings settings)
{
    gesta_domain *domain = wire();
    if (settings.freezes)
        worker_wire_freeze(domain);

    gesta_store *store;
    gesta_error error;
    int code = EXIT_FAILED;
    if (!succeeded(gesta_store_open(domain, NULL, &store, &error), &error))
        code = error.status == GESTA_INVALID ? EXIT_USAGE : EXIT_FAILED;
    else if (run_action(store, settings))
        code = EXIT_OK;
    gesta_store_close(store);
    gesta_domain_free(domain);
    return code;
}

/* --dsn and --schema go into the environment, where the demo's workers find them too. */
static int run(int argc, char **argv)
{
    static const struct option known[] = {
        {"dsn", required_argument, NULL, 'd'},        {"schema", required_argument, NULL, 's'},
        {"freeze", no_argument, NULL, 'f'},           {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},          {"atomic", no_argument, NULL, 'a'},
        {"wallet-dsn", required_argument, NULL, 'w'}, {NULL, 0, NULL, 0}};
    struct settings settings = {0};

    /* The "-" makes getopt give the operands in order. They are moved to the start of argv. */
    char **words = argv + 1;
    int count = 0;
    for (int option; (option = getopt_long(argc, argv, "-:h", known, NULL)) != -1;) {
        bool is_for_admin = option == '?' && !optopt && count && strcmp(words[0], "admin") == 0;
        if (option == 1 || is_for_admin) {
            words[count++] = argv[optind - 1];
            continue;
        }
        if (option == 'h' || option == 'V') {
            puts(option == 'h' ? help : "orders " GESTA_VERSION);
            return EXIT_OK;
        }
        if (option == ':' || option == '?')
            return misuse(option == ':' ? "the last option needs a value" : "unknown option");
        if (option == 'f')
            settings.freezes = true;
        else if (option == 'a')
            settings.is_atomic = true;
        else if (option == 'w')
            settings.wallet_dsn = optarg;
        else if (option == 's' && !*optarg)
            return misuse("--schema needs a name");
        else if (setenv(option == 'd' ? "GESTA_DSN" : "GESTA_SCHEMA", optarg, true) != 0)
            return EXIT_FAILED;
    }
    while (optind < argc) /* after "--" */
        words[count++] = argv[optind++];

    if (count && strcmp(words[0], "admin") == 0)
        return run_admin(count - 1, words + 1);
    const char *action = count == 1 ? words[0] : "";
    settings.is_demo = strcmp(action, "demo") == 0;
    if (!settings.is_demo && strcmp(action, "worker") != 0)
        return misuse("expected demo or worker, and no operands; or admin");
    if (settings.is_demo && settings.freezes)
        return misuse("--freeze is for a worker");
    if (settings.is_atomic ? !settings.is_demo : settings.wallet_dsn != NULL)
        return misuse("--atomic is for the demo, and --wallet-dsn for that");
    return open_and_run(settings);
}

int main(int argc, char **argv)
{
    /* A closed stream's number would go to a socket, and the output with it. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDONLY);
    setvbuf(stdout, NULL, _IOLBF, 0);

    int code = run(argc, argv);
    if (code == EXIT_OK && ferror(stdout)) {
        fputs("orders: cannot write the output\n", stderr);
        return EXIT_FAILED;
    }
    return code;
}
