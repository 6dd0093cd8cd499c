/* The statement: a table of the wallet's own, with a line for each event of each account. Inline
 * SQL writes a line in its event's transaction, so the table never lags. */
#ifndef WALLET_STATEMENT_H
#define WALLET_STATEMENT_H

#include <gesta/gesta.h>

#define STATEMENT_PAGE_LINES 100

struct statement_line {
    int64_t version; /* of the account: 1 for the line that opens it */
    gesta_time time;
    int64_t cents; /* below zero for a debit */
    int64_t balance;
    bool is_transfer;
    int64_t counterparty; /* of a transfer */
};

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
