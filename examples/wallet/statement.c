#include "statement.h"

#include "account.h"

/* Writing. The fields of this type are the parameters $1 to $5. */

GESTA_STRUCT(row, "StatementRow", (int64_t, account), (int64_t, version), (int64_t, cents),
             (int64_t, balance), GESTA_OPTIONAL_OF(int64_t, counterparty));

static gesta_status add_line(gesta_unit *unit, const gesta_event *event)
{
    const struct account *account = event->state;
    const struct account_credited *credited = GESTA_AS(event->body, account_credited);
    const struct account_debited *debited = GESTA_AS(event->body, account_debited);

    struct row row = {
        .account = account->number, .version = event->version, .balance = account->balance};
    if (credited) {
        row.cents = credited->cents;
        row.counterparty = credited->from;
    } else if (debited) {
        row.cents = -debited->cents;
        row.counterparty = debited->to;
    }
    /* A plain INSERT adds its row or fails, and a count to check would cost a round trip. */
    return gesta_sql(unit,
                     "INSERT INTO wallet_statement (account, version, cents, balance, counterparty)"
                     " VALUES ($1, $2, $3, $4, $5)",
                     (gesta_value){&row_type, &row}, GESTA_ANY_ROWS, NULL);
}

void statement_wire(gesta_domain *domain)
{
    gesta_sql_setup(domain, "wallet_statement",
                    "CREATE TABLE wallet_statement ("
                    "    account      bigint      NOT NULL,"
                    "    version      bigint      NOT NULL,"
                    "    time         timestamptz NOT NULL DEFAULT statement_timestamp(),"
                    "    cents        bigint      NOT NULL,"
                    "    balance      bigint      NOT NULL,"
                    "    counterparty bigint,"
                    "    PRIMARY KEY (account, version))");
    gesta_subscribe(domain, &(gesta_subscription){.name = "statement",
                                                  .listener = add_line,
                                                  .aggregates = GESTA_TYPES(&account_type),
                                                  .needs_state = true,
                                                  .at_flush = true});
}

/* Reading */

GESTA_STRUCT(range, "StatementRange", (int64_t, account), (int64_t, after), (int, most));

static void add_to_page(void *context, gesta_value row)
{
    struct statement_page *page = context;
    page->has_more = page->count == STATEMENT_PAGE_LINES;
    if (!page->has_more)
        page->lines[page->count++] = *GESTA_AS(row, statement_line);
}

gesta_status statement_read(gesta_store *store, int64_t account, int64_t after,
                            const gesta_call *call, struct statement_page *page, gesta_error *error)
{
    *page = (struct statement_page){0};
    return gesta_query_sql(store,
                           "SELECT version, time, cents, balance,"
                           " counterparty IS NOT NULL AS is_transfer,"
                           " coalesce(counterparty, 0) AS counterparty FROM wallet_statement"
                           " WHERE account = $1 AND version > $2 ORDER BY version LIMIT $3",
                           GESTA_VALUE(range, account, after, STATEMENT_PAGE_LINES + 1),
                           &statement_line_type, call, add_to_page, page, error);
}
