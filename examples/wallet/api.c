#include "api.h"

#include "account.h"
#include "money.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Bodies are declared as events are, so Gesta writes their JSON. Money is a string in it,
 * since many clients would read a number into a double. */

GESTA_STRUCT(error_body, "Error", (const char *, error), (const char *, message));
GESTA_STRUCT(balance_body, "Balance", (const char *, balance));
GESTA_STRUCT(line_body, "Line", (int64_t, version), (gesta_time, time), (const char *, amount),
             (const char *, balance), GESTA_OPTIONAL_OF(int64_t, counterparty));
GESTA_STRUCT(statement_body, "Statement", GESTA_LIST_OF(struct line_body, lines, count),
             (bool, more));

static struct response respond(unsigned status, gesta_value body)
{
    struct response response = {.status = status, .content_type = "application/json"};
    gesta_error error;
    if (gesta_value_to_json(body, &response.body, &error) != GESTA_OK)
        fprintf(stderr, "wallet: cannot write a response: %s\n", error.message);
    return response;
}

struct response api_error(unsigned status, const char *name, const char *format, ...)
{
    char message[512];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    return respond(status, GESTA_VALUE(error_body, .error = name, .message = message));
}

static struct response respond_with_balance(int64_t cents)
{
    struct money_text balance = money_format(cents);
    return respond(200, GESTA_VALUE(balance_body, .balance = balance.text));
}

static unsigned status_of(const gesta_reason *reason)
{
    if (reason == &no_such_account)
        return 404;
    if (reason == &insufficient_funds || reason == &already_open)
        return 409;
    return 400;
}

/* A refusal goes to the client. Other messages may name hosts and tables, so they are only logged.
 */
static struct response respond_with_failure(const gesta_error *error)
{
    const char *name = gesta_error_name(error);
    if (error->reason == &gesta_token_mismatch)
        return api_error(422, name, "this Idempotency-Key was used for another request");
    if (error->reason)
        return api_error(status_of(error->reason), name, "%s", error->message);

    fprintf(stderr, "wallet: %s: %s\n", name, error->message);
    if (error->status == GESTA_UNKNOWN)
        return api_error(504, name,
                         "the request may have been applied; repeat it with the same "
                         "Idempotency-Key, or read the statement");
    if (error->status == GESTA_BUSY || error->status == GESTA_UNAVAILABLE)
        return api_error(503, name, "the database did not answer in time; nothing was changed");
    return api_error(500, name, "nothing was changed; the server's log has the cause");
}

/* Commands */

static struct response execute(struct wallet *wallet, gesta_value command, const gesta_call *call)
{
    gesta_value reply;
    gesta_error error;
    if (gesta_execute(wallet->store, command, call, &reply, &error) != GESTA_OK)
        return respond_with_failure(&error);
    int64_t balance = GESTA_AS(reply, new_balance)->cents;
    gesta_value_free(reply);
    return respond_with_balance(balance);
}

static struct response post_open(struct wallet *wallet, const int64_t *values,
                                 const gesta_call *call)
{
    return execute(wallet, GESTA_VALUE(open_account, .account = values[0]), call);
}

static struct response post_credit(struct wallet *wallet, const int64_t *values,
                                   const gesta_call *call)
{
    return execute(wallet, GESTA_VALUE(credit_account, .account = values[0], .cents = values[1]),
                   call);
}

static struct response post_debit(struct wallet *wallet, const int64_t *values,
                                  const gesta_call *call)
{
    return execute(wallet, GESTA_VALUE(debit_account, .account = values[0], .cents = values[1]),
                   call);
}

static struct response post_transfer(struct wallet *wallet, const int64_t *values,
                                     const gesta_call *call)
{
    return execute(
        wallet, GESTA_VALUE(transfer_money, .from = values[0], .to = values[1], .cents = values[2]),
        call);
}

/* Queries */

static struct response get_balance(struct wallet *wallet, const int64_t *values,
                                   const gesta_call *call)
{
    gesta_value state;
    gesta_error error;
    gesta_status status = gesta_query_state(wallet->store, &account_type, account_id(values[0]),
                                            NULL, call, &state, NULL, &error);
    if (status == GESTA_NOT_FOUND)
        return api_error(404, no_such_account.name, "there is no account %" PRId64, values[0]);
    if (status != GESTA_OK)
        return respond_with_failure(&error);
    int64_t balance = GESTA_AS(state, account)->balance;
    gesta_value_free(state);
    return respond_with_balance(balance);
}

static struct response respond_with_page(const struct statement_page *page)
{
    struct line_body lines[STATEMENT_PAGE_LINES];
    struct money_text amounts[STATEMENT_PAGE_LINES];
    struct money_text balances[STATEMENT_PAGE_LINES];
    for (size_t i = 0; i < page->count; i++) {
        const struct statement_line *line = &page->lines[i];
        amounts[i] = money_format(line->cents);
        balances[i] = money_format(line->balance);
        lines[i] = (struct line_body){line->version, line->time, amounts[i].text, balances[i].text,
                                      line->is_transfer ? &line->counterparty : NULL};
    }
    return respond(200, GESTA_VALUE(statement_body, lines, page->count, page->has_more));
}

static struct response get_statement(struct wallet *wallet, const int64_t *values,
                                     const gesta_call *call)
{
    /* An empty page does not tell a missing account from the end of its statement. */
    struct response balance = get_balance(wallet, values, call);
    if (balance.status != 200)
        return balance;
    free(balance.body);

    struct statement_page page;
    gesta_error error;
    if (statement_read(wallet->store, values[0], values[1], call, &page, &error) != GESTA_OK)
        return respond_with_failure(&error);
    return respond_with_page(&page);
}

static struct response get_metrics(struct wallet *wallet, const int64_t *values,
                                   const gesta_call *call)
{
    struct response response = {.status = 200, .content_type = GESTA_METRICS_CONTENT_TYPE};
    gesta_error error;
    (void)values, (void)call;
    if (gesta_metrics_text(wallet->store, &response.body, &error) != GESTA_OK)
        return respond_with_failure(&error);
    return response;
}

/* clang-format off */
#define NUMBER(text) {.name = (text)}
#define AMOUNT {.name = "amount", .is_money = true}
#define AFTER {.name = "after", .is_optional = true}

static const struct route routes[] = {
    {"/api/account/open",      true,  {NUMBER("accountId")},                  post_open},
    {"/api/account/credit",    true,  {NUMBER("accountId"), AMOUNT},          post_credit},
    {"/api/account/debit",     true,  {NUMBER("accountId"), AMOUNT},          post_debit},
    {"/api/account/transfer",  true,  {NUMBER("from"), NUMBER("to"), AMOUNT}, post_transfer},
    {"/api/account/balance",   false, {NUMBER("accountId")},                  get_balance},
    {"/api/account/statement", false, {NUMBER("accountId"), AFTER},           get_statement},
    {"/metrics",               false, {{.name = NULL}},                       get_metrics},
};
/* clang-format on */

const struct route *api_route(const char *path)
{
    for (size_t i = 0; i < sizeof routes / sizeof *routes; i++)
        if (strcmp(routes[i].path, path) == 0)
            return &routes[i];
    return NULL;
}
