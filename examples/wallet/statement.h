/* The statement: a table of the wallet's own, with a line for each event of each account. Inline
 * SQL writes a line in its event's transaction, so the table never lags. Reading is plain libpq. */
#ifndef WALLET_STATEMENT_H
#define WALLET_STATEMENT_H

#include <gesta/gesta.h>

#include <pthread.h>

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

/* Start with STATEMENT_INIT. The members are private. */
struct statement {
    const char *dsn;
    char *table;  /* with its schema, quoted */
    char *insert; /* the SQL that adds a line */
    pthread_mutex_t lock;
    struct pg_conn *reader; /* under the lock */
};

#define STATEMENT_INIT                    \
    {                                     \
        .lock = PTHREAD_MUTEX_INITIALIZER \
    }

/* Has a domain, whose context must be a statement, keep that statement's table. */
void statement_wire(gesta_domain *domain);

/* Creates the table in the store's schema, if need be. Call it once the store is open, before any
 * command. `dsn` must outlive the statement. */
gesta_status statement_open(struct statement *statement, const char *dsn, const char *schema,
                            gesta_error *error);
void statement_close(struct statement *statement);

/* The account's lines after a version, oldest first. Any thread may call it. */
gesta_status statement_read(struct statement *statement, int64_t account, int64_t after,
                            uint32_t timeout_ms, struct statement_page *page, gesta_error *error);

#endif
