/* The statement: a table of the wallet's own, with a line for each event of each account. Inline
 * SQL writes a line in its event's transaction, so the table never lags. */
#ifndef WALLET_STATEMENT_H
#define WALLET_STATEMENT_H

#include <gesta/gesta.h>

#define STATEMENT_PAGE_LINES 100

/* `version` is the account's, 1 for the line that opens it. `cents` is below zero for a debit, and
 * only a transfer has a `counterparty`. */
GESTA_STRUCT(statement_line, "StatementLine", (int64_t, version), (gesta_time, time),
             (int64_t, cents), (int64_t, balance), (bool, is_transfer), (int64_t, counterparty));

struct statement_page {
    struct statement_line lines[STATEMENT_PAGE_LINES];
    size_t count;
    bool has_more;
};

/* After account_wire(). */
void statement_wire(gesta_domain *domain);

/* The account's lines after a version, oldest first. */
gesta_status statement_read(gesta_store *store, int64_t account, int64_t after,
                            const gesta_call *call, struct statement_page *page,
                            gesta_error *error);

#endif
