/* The command line: opens the store, and serves it. */
#include "account.h"
#include "money.h"
#include "server.h"

#include <fcntl.h>
#include <getopt.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    EXIT_OK = 0,
    EXIT_USAGE = 2,
    EXIT_FAILED = 3
};

static const char help[] =
    "Usage: wallet serve --port N [OPTION...]\n"
    "       wallet admin SUBCOMMAND [OPTION...]   (see wallet admin help)\n"
    "\n"
    "Serves accounts over HTTP, without authentication, until SIGTERM or SIGINT:\n"
    "  POST /api/account/open?accountId=7\n"
    "  POST /api/account/credit?accountId=7&amount=12.50\n"
    "  POST /api/account/debit?accountId=7&amount=2\n"
    "  POST /api/account/transfer?from=7&to=8&amount=1\n"
    "  GET  /api/account/balance?accountId=7\n"
    "  GET  /api/account/statement?accountId=7[&after=VERSION]\n"
    "  GET  /metrics\n"
    "A POST that has an Idempotency-Key header is safe to repeat. Each caller, as a\n"
    "proxy names them in X-Forwarded-User, has keys of their own.\n"
    "\n"
    "Options:\n"
    "  --port N        the port to listen on; 0 picks a free one\n"
    "  --host ADDRESS  the IPv4 or IPv6 address to listen on; default: 127.0.0.1\n"
    "  --timeout-ms N  how long a request waits for the database; default: 10000\n"
    "  --dsn DSN       a libpq connection string or URI; default: GESTA_DSN, else libpq's\n"
    "                  own environment. `gesta dev -- wallet ...` provides a server.\n"
    "  --schema NAME   the store's schema; default: GESTA_SCHEMA, else \"gesta\"\n"
    "  --help          show this text\n"
    "  --version       show the version\n"
    "\n"
    "Exit codes: 0 stopped by a signal, 2 usage, 3 any other failure.";

struct settings {
    const char *host;
    const char *port;
    const char *timeout_ms;
    const char *dsn;
    const char *schema;
};

/* It never repeats an argument, which could be a misplaced DSN with its password. */
static int usage_error(const char *problem)
{
    fprintf(stderr, "wallet: %s; see wallet --help\n", problem);
    return EXIT_USAGE;
}

static void log_line(void *context, gesta_level level, const char *line)
{
    static const char *const names[] = {"info", "warning", "error"};
    (void)context;
    fprintf(stderr, "wallet: %s: %s\n", names[level], line);
}

static int serve(const gesta_options *options, const struct addrinfo *address, uint32_t timeout_ms)
{
    struct wallet wallet = {.timeout_ms = timeout_ms};
    gesta_domain *domain = gesta_domain_new(NULL);
    account_wire(domain);
    statement_wire(domain);

    gesta_error error;
    int code;
    if (gesta_store_open(domain, options, &wallet.store, &error) == GESTA_OK) {
        code = server_run(&wallet, address) ? EXIT_OK : EXIT_FAILED;
    } else {
        fprintf(stderr, "wallet: %s: %s\n", gesta_error_name(&error), error.message);
        code = error.status == GESTA_INVALID ? EXIT_USAGE : EXIT_FAILED;
    }
    gesta_store_close(wallet.store);
    gesta_domain_free(domain);
    return code;
}

static int run_admin(const struct settings *settings, int count, char **words)
{
    gesta_domain *domain = gesta_domain_new(NULL);
    account_wire(domain);
    gesta_options options = {.dsn = settings->dsn, .schema = settings->schema};
    int code = gesta_admin(domain, &options, count, words, stdout, stderr);
    gesta_domain_free(domain);
    return code;
}

static int dispatch(const struct settings *settings, int count, char **words)
{
    int64_t port;
    int64_t timeout_ms;
    struct addrinfo *address;
    const struct addrinfo hints = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV,
                                   .ai_socktype = SOCK_STREAM};
    if (count > 0 && strcmp(words[0], "admin") == 0)
        return run_admin(settings, count - 1, words + 1);
    if (count != 1 || strcmp(words[0], "serve") != 0)
        return usage_error("expected serve, and no operands; or admin");
    if (!number_parse(settings->port, &port) || port > 65535)
        return usage_error("serve needs a --port from 0 to 65535");
    if (!number_parse(settings->timeout_ms, &timeout_ms) || timeout_ms < 1 || timeout_ms > 3600000)
        return usage_error("--timeout-ms must be from 1 to 3600000");
    if (getaddrinfo(settings->host, settings->port, &hints, &address) != 0)
        return usage_error("--host must be an address such as 127.0.0.1 or ::1, not a name");

    gesta_options options = {.dsn = settings->dsn, .schema = settings->schema, .logger = log_line};
    int code = serve(&options, address, (uint32_t)timeout_ms);
    freeaddrinfo(address);
    return code;
}

static int run(int argc, char **argv)
{
    static const struct option known[] = {
        {"host", required_argument, NULL, 'a'},       {"port", required_argument, NULL, 'p'},
        {"timeout-ms", required_argument, NULL, 't'}, {"dsn", required_argument, NULL, 'd'},
        {"schema", required_argument, NULL, 's'},     {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},          {NULL, 0, NULL, 0}};
    struct settings settings = {.host = "127.0.0.1", .port = "", .timeout_ms = "10000"};

    /* The "-" makes getopt give the operands in order. They are moved to the start of argv. */
    char **words = argv + 1;
    int count = 0;
    for (;;) {
        switch (getopt_long(argc, argv, "-:h", known, NULL)) {
        case 1:
            words[count++] = optarg;
            break;
        case 'a':
            settings.host = optarg;
            break;
        case 'p':
            settings.port = optarg;
            break;
        case 't':
            settings.timeout_ms = optarg;
            break;
        case 'd':
            settings.dsn = optarg;
            break;
        case 's':
            settings.schema = optarg;
            break;
        case 'h':
            puts(help);
            return EXIT_OK;
        case 'V':
            puts("wallet " GESTA_VERSION);
            return EXIT_OK;
        case -1:
            while (optind < argc) /* after "--" */
                words[count++] = argv[optind++];
            return dispatch(&settings, count, words);
        case ':':
            return usage_error("the last option needs a value");
        default: /* gesta_admin() has long options of its own */
            if (optopt || !count || strcmp(words[0], "admin") != 0)
                return usage_error("unknown option");
            words[count++] = argv[optind - 1];
        }
    }
}

int main(int argc, char **argv)
{
    /* A closed stream's number would go to a socket, and the log with it. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR);

    int code = run(argc, argv);
    if (code == EXIT_OK && fflush(stdout) != 0) {
        perror("wallet: cannot write the output");
        return EXIT_FAILED;
    }
    return code;
}
