/* The wallet's endpoints. The tests share one wallet, and each has accounts of its own. */
#include "tests/support/wallet.h"

#include "tests/support/test.h"

#include <jansson.h>

static struct wallet wallet;

static struct http_answer ask(const char *line)
{
    return wallet_ask(wallet, line, NULL);
}

static struct http_answer ask_with(const char *line, const char *rest)
{
    int fd = http_connect(wallet.port);
    http_send(fd, line, rest);
    return http_finish(fd);
}

static void money_moves_exactly(UNUSED void **state)
{
    assert_balance(ask(POST "open?accountId=7"), "0.00");
    assert_balance(ask(POST "open?accountId=8"), "0.00");
    assert_balance(ask(POST "credit?accountId=7&amount=12.50"), "12.50");
    assert_balance(ask(POST "credit?amount=0.1&accountId=7"), "12.60");
    assert_balance(ask(POST "credit?accountId=007&amount=00%2E20&"), "12.80");
    assert_balance(ask(POST "debit?accountId=7&amount=0.29"), "12.51");
    assert_balance(ask(POST "transfer?from=7&to=8&amount=1"), "11.51");
    assert_balance(ask(GET "balance?accountId=7"), "11.51");
    assert_balance(ask(GET "balance?accountId=8"), "1.00");
    assert_balance(ask(POST "credit?accountId=8&amount=90071992547408.93"), "90071992547409.93");
    assert_balance(ask(POST "open?accountId=0"), "0.00");
    assert_balance(ask(POST "open?accountId=9223372036854775807"), "0.00");
}

static void refusals_have_their_statuses_and_change_nothing(UNUSED void **state)
{
    wallet_fund(wallet, 10, "5.00");
    wallet_fund(wallet, 11, MOST_MONEY);
    assert_error(ask(POST "open?accountId=10"), 409, "AlreadyOpen");
    assert_error(ask(POST "debit?accountId=10&amount=5.01"), 409, "InsufficientFunds");
    assert_error(ask(POST "transfer?from=10&to=11&amount=5.01"), 409, "InsufficientFunds");
    assert_error(ask(POST "transfer?from=10&to=010&amount=1"), 400, "SameAccount");
    assert_error(ask(POST "credit?accountId=11&amount=0.01"), 400, "BalanceOverflow");
    assert_error(ask(POST "credit?accountId=10&amount=" MOST_MONEY), 400, "BalanceOverflow");
    assert_error(ask(POST "transfer?from=10&to=11&amount=1"), 400, "BalanceOverflow");

    const char *missing[] = {POST "credit?accountId=19&amount=1",
                             POST "debit?accountId=19&amount=1",
                             POST "transfer?from=10&to=19&amount=1",
                             POST "transfer?from=19&to=10&amount=1",
                             GET "balance?accountId=19",
                             GET "statement?accountId=19"};
    for (size_t i = 0; i < COUNT(missing); i++) {
        struct http_answer answer = ask(missing[i]);
        assert_error(answer, 404, "NoSuchAccount");
        assert_contains(answer.body, "no account 19");
    }
    assert_balance(ask(GET "balance?accountId=10"), "5.00");
    assert_balance(ask(GET "balance?accountId=11"), MOST_MONEY);
}

static void a_bad_amount_is_refused(UNUSED void **state)
{
    /* clang-format off */
    const char *amounts[] = {
        "0", "0.00", "-1", "-0.01", "1e3", "1.234", "1.230", "0.001", ".5", "5.", ".", "12,50", "+1",
        "%2B1", "1%20", "1.2.3", "1.-2", "0x10", "NaN", "inf", "", "1%009", "1%", "%241", "%FF", "\xff",
        "1%C0%80", "%EF%BC%91", "92233720368547758.08", "92233720368547758.1", "92233720368547759",
        "184467440737095516.17", "18446744073709551617", text_of("1%05000d", 0)};
    /* clang-format on */
    const char *lines[] = {"credit?accountId=20", "debit?accountId=20", "transfer?from=20&to=21"};
    wallet_fund(wallet, 20, "5000.00");
    wallet_fund(wallet, 21, "5000.00");
    for (size_t i = 0; i < COUNT(lines); i++) {
        assert_error(ask(text_of(POST "%s&amount", lines[i])), 400, "InvalidAmount");
        for (size_t k = 0; k < COUNT(amounts); k++)
            assert_error(ask(text_of(POST "%s&amount=%s", lines[i], amounts[k])), 400,
                         "InvalidAmount");
    }
    assert_balance(ask(GET "balance?accountId=20"), "5000.00");
}

static void a_bad_parameter_is_named(UNUSED void **state)
{
    const char *cases[][2] = {
        {POST "open", "accountId is missing"},
        {GET "balance?", "accountId is missing"},
        {POST "credit?accountId=30", "amount is missing"},
        {POST "transfer?from=30&amount=1", "to is missing"},
        {POST "credit?accountId=30&amount=1&amount=1", "amount is given more than once"},
        {POST "credit?accountId=30&account%49d=31&amount=1", "accountId is given more than once"},
        {POST "credit?accountId=30&amount=1&currency=EUR", "but accountId, amount"},
        {POST "credit?accountid=30&amount=1", "but accountId, amount"},
        {POST "credit?accountId%00=30&amount=1", "but accountId, amount"},
        {POST "credit?accountId=30&amount=1&%FF%22=1", "but accountId, amount"},
        {POST "open?accountId", "accountId must be"},
        {POST "open?accountId=", "accountId must be"},
        {POST "open?accountId=-1", "accountId must be"},
        {POST "open?accountId=1.0", "accountId must be"},
        {POST "open?accountId=31%00", "accountId must be"},
        {POST "open?accountId=%C3%28", "accountId must be"},
        {POST "open?accountId=9223372036854775808", "accountId must be"},
        {GET "statement?accountId=30&after=x", "after must be"},
    };
    wallet_fund(wallet, 30, "1.00");
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct http_answer answer = ask(cases[i][0]);
        assert_error(answer, 400, "InvalidParameter");
        assert_contains(answer.body, cases[i][1]);
    }
    assert_balance(ask(GET "balance?accountId=30"), "1.00");
}

static void a_wrong_path_method_or_body_is_refused(UNUSED void **state)
{
    wallet_fund(wallet, 40, "1.00");
    const char *paths[] = {"GET /", GET "", POST "credit/", POST "%FF",
                           POST "open%00?accountId=41"};
    for (size_t i = 0; i < COUNT(paths); i++)
        assert_error(ask(paths[i]), 404, "NoSuchPath");

    const char *credit = "/api/account/credit?accountId=40&amount=1";
    const char *methods[] = {"GET", "PUT", "DELETE", "post"};
    for (size_t i = 0; i < COUNT(methods); i++) {
        struct http_answer answer = ask(text_of("%s %s", methods[i], credit));
        assert_error(answer, 405, "WrongMethod");
        assert_contains(answer.head, "\r\nAllow: POST\r\n");
    }
    assert_contains(ask(POST "balance?accountId=40").head, "\r\nAllow: GET, HEAD\r\n");
    assert_contains(
        ask_with("HEAD /api/account/balance?accountId=40", "Connection: close\r\n\r\n").head,
        " 200 ");

    const char *bodies[] = {"Content-Length: 8\r\n\r\namount=2",
                            "Content-Length: 9999999999\r\n\r\n",
                            "Transfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\n\r\n"};
    for (size_t i = 0; i < COUNT(bodies); i++)
        assert_error(ask_with(text_of("POST %s", credit), bodies[i]), 400, "UnexpectedBody");
    assert_balance(ask_with(text_of("POST %s", credit), "Content-Length: 0\r\n\r\n"), "2.00");
}

static void a_connection_serves_many_requests(UNUSED void **state)
{
    int fd = wallet_send(wallet, POST "open?accountId=50", "kept alive");
    assert_balance(http_receive(fd), "0.00");
    http_send(fd, POST "debit?accountId=50&amount=1", "\r\n");
    assert_error(http_receive(fd), 409, "InsufficientFunds");
    http_send(fd, POST "credit?accountId=50&amount=1", "\r\n");
    assert_balance(http_finish(fd), "1.00");
}

static void a_repeated_key_gets_the_first_answer(UNUSED void **state)
{
    const char *transfer = POST "transfer?from=60&to=61&amount=4";
    wallet_fund(wallet, 60, "5.00");
    assert_balance(wallet_ask(wallet, POST "open?accountId=61", "open"), "0.00");
    assert_balance(wallet_ask(wallet, transfer, "pay"), "1.00");
    assert_balance(ask(POST "debit?accountId=60&amount=1"), "0.00");

    assert_balance(wallet_ask(wallet, POST "open?accountId=61", "open"), "0.00");
    assert_balance(wallet_ask(wallet, transfer, "pay"), "1.00");
    assert_balance(wallet_ask(wallet, POST "transfer?amount=4.00&to=61&from=60", "pay"), "1.00");
    assert_balance(ask_with(transfer, "idempotency-key:\t pay \t\r\n\r\n"), "1.00");
    assert_error(wallet_ask(wallet, transfer, "PAY"), 409, "InsufficientFunds");
    assert_balance(wallet_ask(wallet, GET "balance?accountId=61", "pay"), "4.00");
}

static void a_key_goes_with_the_one_request_that_succeeded(UNUSED void **state)
{
    const char *debit = POST "debit?accountId=70&amount=2";
    wallet_fund(wallet, 70, "1.00");
    assert_error(wallet_ask(wallet, debit, "once"), 409, "InsufficientFunds");
    assert_balance(ask(POST "credit?accountId=70&amount=9"), "10.00");
    assert_balance(wallet_ask(wallet, debit, "once"), "8.00");

    const char *others[] = {POST "debit?accountId=70&amount=2.01",
                            POST "debit?accountId=71&amount=2", POST "credit?accountId=70&amount=2",
                            POST "open?accountId=71"};
    for (size_t i = 0; i < COUNT(others); i++)
        assert_error(wallet_ask(wallet, others[i], "once"), 422, "TokenMismatch");
    assert_balance(ask(GET "balance?accountId=70"), "8.00");
}

static struct http_answer credit_as(const char *caller, const char *amount)
{
    return ask_with(text_of(POST "credit?accountId=75&amount=%s", amount),
                    text_of("X-Forwarded-User: %s\r\nIdempotency-Key: 1\r\n\r\n", caller));
}

static void each_caller_has_keys_of_their_own(void **state)
{
    wallet_fund(wallet, 75, "1.00");
    assert_balance(credit_as("ada", "10"), "11.00");
    assert_balance(credit_as("bob", "10"), "21.00");
    assert_balance(credit_as("cy", "5"), "26.00");
    assert_balance(wallet_ask(wallet, POST "credit?accountId=75&amount=10", "1"), "36.00");

    assert_balance(credit_as("ada", "10"), "11.00");
    assert_balance(credit_as("bob", "10"), "21.00");
    assert_error(credit_as("bob", "5"), 422, "TokenMismatch");
    assert_error(credit_as("", "10"), 400, "InvalidCaller");
    assert_error(credit_as("dee\r\nX-Forwarded-User: ada", "10"), 400, "InvalidCaller");
    assert_error(credit_as(text_of("%0201d", 1), "10"), 400, "InvalidCaller");
    assert_balance(ask(GET "balance?accountId=75"), "36.00");

    assert_balance(ask_with(POST "credit?accountId=75&amount=1", "X-Forwarded-User: eve\r\n\r\n"),
                   "37.00");
    assert_string_equal(db_text(*state, "SELECT string_agg(metadata ->> 'gesta_caller', ' ' "
                                        "ORDER BY position) FROM gesta.event"),
                        "ada bob cy eve");
}

static void a_bad_key_is_refused(UNUSED void **state)
{
    const char *credit = POST "credit?accountId=80&amount=1";
    const char *keys[] = {"",
                          " ",
                          "\xff\xfe",
                          "caf\xc3\xa9",
                          "a\x1b[0m",
                          "a\r\nIdempotency-Key: b",
                          text_of("%0256d", 0),
                          text_of("%09000d", 0)};
    wallet_fund(wallet, 80, "1.00");
    for (size_t i = 0; i < COUNT(keys); i++)
        assert_error(wallet_ask(wallet, credit, keys[i]), 400, "InvalidKey");
    assert_balance(wallet_ask(wallet, credit, text_of("%0255d", 0)), "2.00");
    assert_balance(wallet_ask(wallet, credit, text_of("%0255d", 1)), "3.00");
    assert_balance(wallet_ask(wallet, credit, "\"it's\" \\ %00;"), "4.00");
}

/* A page without its times, which must be valid. */
static const char *page_of(int account, int after)
{
    struct http_answer answer = ask(text_of(GET "statement?accountId=%d&after=%d", account, after));
    assert_int_equal(answer.status, 200);
    json_t *page = json_loads(answer.body, 0, NULL);
    json_t *lines = json_object_get(page, "lines");
    for (size_t i = 0; i < json_array_size(lines); i++) {
        json_t *line = json_array_get(lines, i);
        gesta_time time;
        assert_true(gesta_time_parse(json_string_value(json_object_get(line, "time")), &time));
        json_object_del(line, "time");
    }
    memset(answer.body, 0, sizeof answer.body);
    json_dumpb(page, answer.body, sizeof answer.body - 1, JSON_COMPACT);
    json_decref(page);
    return text_of("%s", answer.body);
}

static void a_statement_lists_each_event(void **state)
{
    wallet_fund(wallet, 90, "12.50");
    wallet_fund(wallet, 91, "1.00");
    assert_balance(ask(POST "debit?accountId=90&amount=0.05"), "12.45");
    assert_balance(ask(POST "transfer?from=90&to=91&amount=2"), "10.45");
    assert_string_equal(
        page_of(90, 0),
        "{\"lines\":[{\"version\":1,\"amount\":\"0.00\",\"balance\":\"0.00\"},"
        "{\"version\":2,\"amount\":\"12.50\",\"balance\":\"12.50\"},"
        "{\"version\":3,\"amount\":\"-0.05\",\"balance\":\"12.45\"},"
        "{\"version\":4,\"amount\":\"-2.00\",\"balance\":\"10.45\",\"counterparty\":91}],"
        "\"more\":false}");
    assert_string_equal(page_of(91, 2),
                        "{\"lines\":[{\"version\":3,\"amount\":\"2.00\","
                        "\"balance\":\"3.00\",\"counterparty\":90}],\"more\":false}");
    assert_string_equal(page_of(91, 3), "{\"lines\":[],\"more\":false}");
    assert_contains(
        ask(GET "statement?accountId=90").body,
        db_text(*state, "SELECT to_char(time AT TIME ZONE 'UTC', 'YYYY-MM-DD\"T\"HH24:MI:SS.USZ')"
                        " FROM gesta.wallet_statement WHERE account = 90 AND version = 1"));
}

static void a_long_statement_comes_in_pages(UNUSED void **state)
{
    wallet_fund(wallet, 100, "2.00");
    for (int version = 3; version <= 101; version++)
        assert_balance(ask(POST "credit?accountId=100&amount=1"), text_of("%d.00", version));
    assert_contains(page_of(100, 0), "\"balance\":\"100.00\"}],\"more\":true}");
    assert_contains(page_of(100, 1), "\"balance\":\"101.00\"}],\"more\":false}");
    assert_contains(page_of(100, 100), "{\"lines\":[{\"version\":101,");
}

static void a_traceparent_is_stored_and_metrics_are_served(void **state)
{
    const char *parent = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";
    const char *const headers[] = {parent, "00-nonsense"};
    for (int i = 0; i < 2; i++) {
        int fd = http_connect(wallet.port);
        http_send(fd, text_of(POST "open?accountId=77%d", i),
                  text_of("TraceParent: %s\r\n\r\n", headers[i]));
        assert_balance(http_finish(fd), "0.00");
    }
    assert_string_equal(
        db_text(*state, "SELECT string_agg(metadata ->> 'traceparent', ' ') FROM gesta.event"),
        parent);
    struct http_answer answer = wallet_ask(wallet, "GET /metrics", NULL);
    assert_int_equal(answer.status, 200);
    assert_contains(answer.head, "Content-Type: text/plain; version=0.0.4");
    assert_contains(answer.body, "\ngesta_commands_total{type=\"OpenAccount\",outcome=\"Ok\"} ");
    assert_error(wallet_ask(wallet, "GET /metrics?x=1", NULL), 400, "InvalidParameter");
}

static void after_all_that_the_statement_equals_the_events_and_nothing_was_logged(void **state)
{
    wallet_audit(*state);
    assert_string_equal(wallet_stop(wallet), "");
}

static int start(void **state)
{
    struct test_db *db = *state = db_create();
    wallet = WALLET_START(db->dsn);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(money_moves_exactly),
        cmocka_unit_test(refusals_have_their_statuses_and_change_nothing),
        cmocka_unit_test(a_bad_amount_is_refused),
        cmocka_unit_test(a_bad_parameter_is_named),
        cmocka_unit_test(a_wrong_path_method_or_body_is_refused),
        cmocka_unit_test(a_connection_serves_many_requests),
        cmocka_unit_test(a_repeated_key_gets_the_first_answer),
        cmocka_unit_test(a_key_goes_with_the_one_request_that_succeeded),
        cmocka_unit_test(each_caller_has_keys_of_their_own),
        cmocka_unit_test(a_bad_key_is_refused),
        cmocka_unit_test(a_statement_lists_each_event),
        cmocka_unit_test(a_long_statement_comes_in_pages),
        cmocka_unit_test(a_traceparent_is_stored_and_metrics_are_served),
        cmocka_unit_test(after_all_that_the_statement_equals_the_events_and_nothing_was_logged),
    };
    return cmocka_run_group_tests(tests, start, db_teardown);
}
