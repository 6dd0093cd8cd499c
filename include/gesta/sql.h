/* Your own tables: making them, reading them, and SQL that commits with a unit's events.
 *
 *     GESTA_STRUCT(line, "Line", (gesta_id, account), (int64_t, cents));
 *
 *     gesta_sql(unit, "INSERT INTO line (account, cents) VALUES ($1, $2)",
 *               GESTA_VALUE(line, event->aggregate_id, credited->cents), 1, NULL);
 *
 * Statements run in the order they were staged, once the unit's reads and keys have been checked,
 * with the connection's own role. Commands may share a transaction, so a statement must not use the
 * library's tables or change a setting. Rows that it returns are only counted.
 *
 * All your SQL runs in the time zone and date style that the store records, whatever the session
 * has. For a new store those are UTC and ISO: see docs/transactions.md.
 *
 * The name of a table that gesta_sql_setup() made, or that a projection lists, always means that
 * table. Other names are looked for on the connection's search path, without the schemas of other
 * stores, and then in the store's schema. If no order of the schemas finds the right table for
 * every name, the status is GESTA_INCOMPATIBLE. */
#ifndef GESTA_SQL_H
#define GESTA_SQL_H

#include <gesta/store.h>

#define GESTA_ANY_ROWS (-1)
#define GESTA_MAX_QUERY_ROWS 10000

/* Wiring: adds a setup, which is SQL such as CREATE TABLE that is run once for each store. It runs
 * when a program that has it first opens the store without `no_migrate`. Setups run in the order
 * they were wired, each in one transaction, with only the store's schema on the search path.
 *
 * To change a table later, add another setup. Opening gives GESTA_INCOMPATIBLE if the text of a
 * setup that has run has changed, or if a setup creates, alters, writes or drops a table that is
 * named like one of the library's. */
GESTA_API void gesta_sql_setup(gesta_domain *domain, const char *name, const char *sql);

/* Stages one INSERT, UPDATE, DELETE, MERGE, SELECT or WITH statement, which is copied.
 *
 * The fields of `parameters` are $1, $2 and so on; a zeroed value means none. The statement must
 * use them all, and the server infers their types from it. An absent optional is NULL, an enum is
 * its name, and a list or a struct is JSON.
 *
 * The statement must affect exactly `rows` rows, unless that is GESTA_ANY_ROWS. Otherwise nothing
 * of the unit commits: it is refused with `reason`, or ends with GESTA_FAILED if that is NULL. An
 * SQL error is GESTA_FAILED too, with its SQLSTATE, unless gesta_sql_constraint() gives it a
 * reason. */
GESTA_API gesta_status gesta_sql(gesta_unit *unit, const char *sql, gesta_value parameters,
                                 int64_t rows, const gesta_reason *reason);

/* Wiring: a statement that violates the SQL constraint or unique index of this name refuses its
 * command with `reason`. */
GESTA_API void gesta_sql_constraint(gesta_domain *domain, const char *name,
                                    const gesta_reason *reason);

/* `row` lives until this returns. */
typedef void gesta_row_visitor(void *context, gesta_value row);

/* Runs one SELECT on the primary, and visits its rows. Parameters and table names work as in
 * gesta_sql(). Each column must be named like a field of `row_type`, and is read through to_json().
 * So select a timestamptz for a time, and base64 text for bytes. These calls take turns on a
 * connection of their own, so that they hold up no command.
 *
 * GESTA_INVALID: a row does not fit the type, or there are more than GESTA_MAX_QUERY_ROWS. */
GESTA_API GESTA_CHECKED gesta_status gesta_query_sql(
    gesta_store *store, const char *sql, gesta_value parameters, const gesta_type *row_type,
    const gesta_call *call, gesta_row_visitor *visit, void *context, gesta_error *error);

#endif
