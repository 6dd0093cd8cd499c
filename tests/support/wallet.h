/* Running the wallet example, on the default schema of a test's database. */
#ifndef TESTS_SUPPORT_WALLET_H
#define TESTS_SUPPORT_WALLET_H

#include "tests/support/db.h"
#include "tests/support/http.h"
#include "tests/support/program.h"

#define POST "POST /api/account/"
#define GET "GET /api/account/"
#define MOST_MONEY "92233720368547758.07"

extern const char wallet_program[];

struct wallet {
    struct program *program;
    int port;
};

/* Starts one on a free port, with any further options. */
#define WALLET_LAUNCH(...)                                                           \
    program_start((struct launch){                                                   \
        .argv = WORDS(wallet_program, "serve", "--port", "0", "--dsn", __VA_ARGS__), \
        .env = WORDS("GESTA_SCHEMA")})
#define WALLET_START(...) wallet_await(WALLET_LAUNCH(__VA_ARGS__))

/* Waits until it listens. */
struct wallet wallet_await(struct program *program);

/* Sends SIGTERM, expects a clean end, and gives what it logged. */
const char *wallet_stop(struct wallet wallet);

/* A request on a new connection, with an Idempotency-Key unless `key` is NULL. Sending gives the
 * socket, for http_finish(). */
int wallet_send(struct wallet wallet, const char *line, const char *key);
struct http_answer wallet_ask(struct wallet wallet, const char *line, const char *key);

/* Opens an account and credits it. */
void wallet_fund(struct wallet wallet, int account, const char *amount);

/* Check an answer, which must be JSON: a balance, or an error with a message. */
#define assert_balance(answer, balance) wallet_expect(answer, 200, balance, __LINE__)
#define assert_error(answer, status, name) wallet_expect(answer, status, name, __LINE__)
void wallet_expect(struct http_answer answer, int status, const char *text, int line);

/* The statement table has just the lines that the events call for, and no balance is negative. */
void wallet_audit(struct test_db *db);

#endif
