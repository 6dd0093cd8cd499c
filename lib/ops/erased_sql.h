/* SQL that is given an erased text. A projection's table was made for the real one, and may refuse
 * GESTA_ERASED: a date cannot read it, a postcode is shorter, an address must be unique. A rebuild
 * meets every text that was ever erased, and must get past them.
 *
 * Only the server knows which column a parameter ends up in. So a statement that it refuses is sent
 * again with other stand-ins: NULL for as few of the erased texts as will do; a blank value where
 * the column refuses NULL too; and after a duplicate, the mark with random digits behind it. */
#ifndef LIB_OPS_ERASED_SQL_H
#define LIB_OPS_ERASED_SQL_H

#include "domain/unit/changeset.h"

/* After one of the changeset's statements has failed and all were undone: changes its erased texts,
 * and those of the statements like it, if that may help. False if the failure stands. `arena` is
 * the changeset's. */
bool erased_sql_adapt(const struct changeset *changes, gesta_arena *arena,
                      const struct change_statement *failed, const gesta_error *error);

#endif
