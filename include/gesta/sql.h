/* Your own tables: making them, reading them, and SQL that commits with a unit's events.
 *
 *     struct line { gesta_id account; int64_t cents; };
 *     GESTA_TYPE(line, "Line", GESTA_FIELD(line, account), GESTA_FIELD(line, cents));
 *
 *     gesta_sql(unit, "INSERT INTO line (account, cents) VALUES ($1, $2)",
 *               GESTA_VALUE(line, event->aggregate_id, credited->cents), 1, NULL);
 *
 * Statements run in the order they were staged, once the unit's reads and keys have been checked,
 * with the connection's own role. Commands may share a transaction, so a statement must not use the
 * library's tables or change a setting. Rows that it returns are only counted.
 *
 * Statements, queries and setups run in the time zone and date style that the store records, UTC
 * and ISO for a new one, whatever the session has: see docs/transactions.md.
 *
 * The name of a table that a setup made, or that a projection lists, always means that table. Other
 * names are looked for on the connection's search path, less the schemas of other stores, and then
 * in the store's schema. GESTA_INCOMPATIBLE: no order of the schemas gives each name its table. */
#ifndef GESTA_SQL_H
#define GESTA_SQL_H

#include <gesta/store.h>

#define GESTA_ANY_ROWS (-1)
#define GESTA_MAX_QUERY_ROWS 10000

/* Wiring: statements, such as CREATE TABLE, that a store runs once in its life, when a program that
 * has them first opens it without `no_migrate`. Each setup is one transaction, with only the
 * store's schema on the search path, and they run in the order they were wired. To change a table
 * later, add a setup: opening with other text under a name that has run is GESTA_INCOMPATIBLE. So
 * is a setup that creates, alters, writes or drops a table with the name of one of the library's.
 */
GESTA_API void gesta_sql_setup(gesta_domain *domain, const char *name, const char *sql);

/* Stages one INSERT, UPDATE, DELETE, MERGE, SELECT or WITH statement, which is copied.
 *
 * The fields of `parameters`, or zeros for none, are $1, $2 and so on. The statement must use
 * them all, and gives them their types. An absent optional is NULL, an enum is its name, and a list
 * or a struct is JSON. Unless the statement affects exactly `rows` rows, nothing of the unit
 * commits: it is refused with `reason`, or ends with GESTA_FAILED if that is NULL. An SQL error is
 * GESTA_FAILED too, with its state, unless it is the violation of a constraint that is declared
 * below. */
GESTA_API gesta_status gesta_sql(gesta_unit *unit, const char *sql, gesta_value parameters,
                                 int64_t rows, const gesta_reason *reason);

/* Wiring: a statement that violates the SQL constraint or unique index of this name refuses its
 * command with `reason`. */
GESTA_API void gesta_sql_constraint(gesta_domain *domain, const char *name,
                                    const gesta_reason *reason);

/* `row` lives until this returns. */
typedef void gesta_row_visitor(void *context, gesta_value row);

/* Runs one SELECT on the primary, with parameters and a search path as for gesta_sql(), and visits
 * its rows. Their columns have the names of `row_type`'s fields, and are read as their to_json():
 * a time is a timestamptz, and bytes are base64 text. GESTA_INVALID: a row does not fit the type,
 * or there are more than GESTA_MAX_QUERY_ROWS. Such calls take turns on one more connection, so
 * that they hold up no command. */
GESTA_API GESTA_CHECKED gesta_status gesta_query_sql(
    gesta_store *store, const char *sql, gesta_value parameters, const gesta_type *row_type,
    const gesta_call *call, gesta_row_visitor *visit, void *context, gesta_error *error);

#endif
