#include "tests/support/wallet.h"

#include "tests/support/test.h"

#include <jansson.h>
#include <signal.h>
#include <stdlib.h>

const char wallet_program[] = PROGRAM_DIR "/wallet";

struct wallet wallet_await(struct program *program)
{
    static const char start[] = "Listening on http://127.0.0.1:";
    const char *out = program_await(program, "\n");
    assert_int_equal(strncmp(out, start, strlen(start)), 0);
    return (struct wallet){program, (int)strtol(out + strlen(start), NULL, 10)};
}

const char *wallet_stop(struct wallet wallet)
{
    assert_int_equal(kill(wallet.program->pid, SIGTERM), 0);
    return assert_exit(program_finish(wallet.program), 0)->err;
}

int wallet_send(struct wallet wallet, const char *line, const char *key)
{
    int fd = http_connect(wallet.port);
    assert_true(fd >= 0);
    http_send(fd, line, key ? text_of("Idempotency-Key: %s\r\n\r\n", key) : "\r\n");
    return fd;
}

struct http_answer wallet_ask(struct wallet wallet, const char *line, const char *key)
{
    return http_finish(wallet_send(wallet, line, key));
}

void wallet_fund(struct wallet wallet, int account, const char *amount)
{
    const char *credit = text_of(POST "credit?accountId=%d&amount=%s", account, amount);
    assert_balance(wallet_ask(wallet, text_of(POST "open?accountId=%d", account), NULL), "0.00");
    assert_balance(wallet_ask(wallet, credit, NULL), amount);
}

void wallet_expect(struct http_answer answer, int status, const char *text, int line)
{
    json_t *body = json_loads(answer.body, 0, NULL);
    const char *name = "";
    const char *message = "";
    bool is_right = status == 200
                        ? strcmp(answer.body, text_of("{\"balance\":\"%s\"}", text)) == 0
                        : !json_unpack(body, "{ss ss !}", "error", &name, "message", &message) &&
                              strcmp(name, text) == 0 && *message;
    json_decref(body);
    if (answer.status != status || !is_right)
        fail_msg("line %d: expected %d %s, got %d %s", line, status, text, answer.status,
                 answer.body);
    assert_contains(answer.head, "\r\nContent-Type: application/json\r\n");
}

void wallet_audit(struct test_db *db)
{
    static const char differences[] =
        "WITH moves AS ("
        "    SELECT aggregate_id, version, (data->>'number')::bigint AS number,"
        "           coalesce((data->>'cents')::bigint, 0)"
        "               * CASE type WHEN 'AccountDebited' THEN -1 ELSE 1 END AS cents,"
        "           coalesce(data->>'from', data->>'to')::bigint AS counterparty"
        "    FROM gesta.event),"
        "due AS ("
        "    SELECT max(number) OVER past, version, cents, sum(cents) OVER past, counterparty"
        "    FROM moves WINDOW past AS (PARTITION BY aggregate_id ORDER BY version)),"
        "kept AS (SELECT account, version, cents, balance, counterparty FROM "
        "gesta.wallet_statement)"
        "SELECT count(*) FROM ((TABLE due EXCEPT ALL TABLE kept) UNION ALL"
        "                      (TABLE kept EXCEPT ALL TABLE due)) AS differences";
    assert_int_equal(db_number(db, "%s", differences), 0);
    assert_true(db_number(db, "SELECT min(balance) FROM gesta.wallet_statement") >= 0);
}
