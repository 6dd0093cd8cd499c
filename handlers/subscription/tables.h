/* The application's tables: running the setups that make them, and claiming them for projections.
 *
 * The store records which table each name stands for and which projection owns it, in gesta_table.
 * All of users' SQL runs on a search path that agrees with that record (search_store.sql), and only
 * a table's owner may empty it (begin_emptying.sql). */
#ifndef HANDLERS_SUBSCRIPTION_TABLES_H
#define HANDLERS_SUBSCRIPTION_TABLES_H

#include "domain/model/subscription.h"
#include "handlers/store/store.h"

/* Runs the setups that have not run or, if it may not, checks that no other table would be taken
 * for one of theirs. */
gesta_status tables_set_up(gesta_store *store, bool may_migrate, gesta_error *error);

/* For a store that is opening, after its setups: checks its path and its projections' tables. */
gesta_status tables_open(gesta_store *store, gesta_error *error);

/* See sql/functions/tables/claim_tables.sql. Only at AT_RUN is a table that does not exist a
 * failure. */
enum occasion {
    AT_OPEN,
    AT_START,
    AT_RUN
};

/* Makes the subscription the owner of the tables that it lists, unless it is. */
gesta_status tables_claim(gesta_store *store, const gesta_subscription *given,
                          enum occasion occasion, int64_t deadline_us, gesta_error *error);

#endif
