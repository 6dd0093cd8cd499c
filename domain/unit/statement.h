/* SQL that a unit stages: what it becomes in the changeset, and what its failure means. */
#ifndef DOMAIN_UNIT_STATEMENT_H
#define DOMAIN_UNIT_STATEMENT_H

#include "domain/unit/state.h"

#include <gesta/sql.h>

/* A bytea as text. NULL when out of memory. */
const char *bytes_for_sql(gesta_arena *arena, gesta_bytes bytes);

/* Adds a statement to the changeset, within the limits of a flush. What it points to must be in
 * `unit->outgoing`. */
gesta_status statement_stage(gesta_unit *unit, const struct change_statement *statement);

/* The same for one that is not SQL, and has only its kind and its data. It also fails the unit if
 * there was no memory for that data. */
gesta_status statement_stage_data(gesta_unit *unit, struct change_statement statement);

/* Moves the statement that was staged last ahead of all others. It must give one row only once: a
 * unit for which it gives none is refused with `statement_overtaken`, so the unit can be sent again
 * without harm. */
void statement_guard_unit(gesta_unit *unit);
extern const gesta_reason statement_overtaken;

/* GESTA_FAILED unless it may affect this many rows. */
gesta_status statement_check_rows(const struct change_statement *statement, int64_t affected,
                                  gesta_error *error);

/* Copies the SQL, and the parameters as text, into `arena`. Their type has passed type_check(), or
 * is NULL. `*bytes` grows by their size. */
gesta_status statement_make(gesta_arena *arena, const char *sql, gesta_value parameters,
                            struct change_statement *statement, size_t *bytes, gesta_error *error);

/* Adds the cure to the server's message if the SQL and its parameters do not match. */
void statement_explain_parameters(const struct change_statement *statement, gesta_error *error);

/* Turns the failure of a unit's statements into a refusal, where the domain has a reason for it. */
void statement_explain(const gesta_unit *unit, struct rejection rejection, gesta_error *error);

#endif
