/* SQL that a unit stages: what it becomes in the changeset, and what its failure means. */
#ifndef DOMAIN_STATEMENT_H
#define DOMAIN_STATEMENT_H

#include "domain/unit.h"

#include <gesta/sql.h>

/* Copies the SQL, and the parameters as text, into `arena`. Their type has passed type_check(), or
 * is NULL. `*bytes` grows by their size. */
gesta_status statement_make(gesta_arena *arena, const char *sql, gesta_value parameters,
                            struct change_statement *statement, size_t *bytes, gesta_error *error);

/* Turns the failure of a unit's statements into a refusal, where the domain has a reason for it. */
void statement_explain(const gesta_unit *unit, struct rejection rejection, gesta_error *error);

#endif
