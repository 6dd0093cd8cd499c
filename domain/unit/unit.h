/* The unit of work: one run of a handler. It does no I/O. It asks its host for what it reads, and
 * ends as a changeset, which the host commits:
 *
 *     unit_init(), unit_admit(), unit_run(), commit `unit->changes`, unit_hand_over(), unit_free()
 *
 * - The changeset lists all that the unit has read, so that the commit can check it again.
 * - The first failure sticks. Later calls do nothing, and the changeset has nothing to write.
 * - What the unit has read is shared and never changed: events are applied to a draft of it. */
#ifndef DOMAIN_UNIT_UNIT_H
#define DOMAIN_UNIT_UNIT_H

#include "domain/unit/claims.h"
#include "domain/unit/entry.h"
#include "domain/unit/failure.h"
#include "domain/unit/precondition.h"
#include "domain/unit/subject.h"

/* `metadata` may be NULL, and is copied. If it is bad, the unit starts out failed. */
void unit_init(gesta_unit *unit, const struct binding *binding, const struct unit_host *host,
               void *context, gesta_time now, const char *metadata);
void unit_free(gesta_unit *unit);

/* Gives the command's handler, and fails the unit unless the command is fit to be handled. */
const struct command *unit_admit(gesta_unit *unit, gesta_value command);

/* Runs the handler of a command that has been admitted, then unit_finish(). */
gesta_status unit_run(gesta_unit *unit, const struct command *handler, gesta_value command);

/* Completes the changeset and each entry's `after`. After a failure, which is in `unit->error`, the
 * changeset holds the reads that it was decided on and nothing to write. */
gesta_status unit_finish(gesta_unit *unit);

/* Gives the caller of a command its outcome. All but the unit may be NULL. */
gesta_status unit_hand_over(gesta_unit *unit, gesta_value *reply, gesta_failures *failures,
                            gesta_error *error);

#endif
