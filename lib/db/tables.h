/* The application's tables, as typed calls of sql/functions/tables/. The store records which table
 * each name stands for, and which projection owns it. */
#ifndef LIB_DB_TABLES_H
#define LIB_DB_TABLES_H

#include "lib/db/db.h"

#include <gesta/subscription.h>

struct sql_setup;
struct target;

/* Runs those of the setups that have not run, each in a transaction, and each within `timeout_us`.
 * They get a connection of their own, since they may change its settings. */
gesta_status db_run_setups(const struct target *target, const struct sql_setup *setups,
                           size_t count, int64_t timeout_us, gesta_error *error);

/* For a program that may not run a setup: fails if it has not run, and another table would be taken
 * for one that it makes. */
gesta_status db_check_setup(const struct db *db, const struct sql_setup *setup, int64_t deadline_us,
                            gesta_error *error);

/* Fails if the application's SQL would not reach the recorded tables. */
gesta_status db_check_search_path(const struct db *db, int64_t deadline_us, gesta_error *error);

/* When tables are claimed. Only at AT_RUN is a table that does not exist a failure. */
enum occasion {
    AT_OPEN,  /* of the store: a projection at flush claims, and any other is only checked */
    AT_START, /* of a worker */
    AT_RUN    /* of the listener */
};

/* Makes a projection the owner of the tables that it lists, unless it is. */
gesta_status db_claim_tables(const struct db *db, const gesta_subscription *projection,
                             enum occasion occasion, int64_t deadline_us, gesta_error *error);

/* Deletes the rows of the tables that a subscription lists, if any. */
gesta_status db_stage_empty_tables(gesta_unit *unit, const gesta_subscription *subscription);

/* Gives a table, written as in SQL, to a projection or with NULL to none. GESTA_NOT_FOUND if there
 * is no such table. */
gesta_status db_assign_table(const struct db *db, const char *table, const char *projection,
                             int64_t deadline_us, gesta_error *error);

#endif
