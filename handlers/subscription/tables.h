/* The application's tables, as a store opens: running the setups that make them, and checking that
 * its projections may own them.
 *
 * The store records which table each name stands for and which projection owns it, in gesta_table.
 * All of users' SQL runs on a search path that agrees with that record (extend_search_path.sql),
 * and only a table's owner may empty it (begin_emptying.sql). */
#ifndef HANDLERS_SUBSCRIPTION_TABLES_H
#define HANDLERS_SUBSCRIPTION_TABLES_H

#include "handlers/store/store.h"

/* Runs the setups that have not run or, if it may not, checks that no other table would be taken
 * for one of theirs. */
gesta_status tables_set_up(gesta_store *store, bool may_migrate, gesta_error *error);

/* After the setups: checks the search path, and the projections' tables. */
gesta_status tables_open(gesta_store *store, gesta_error *error);

#endif
