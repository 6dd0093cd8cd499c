/* A call's token and lease. Each is a look-up that a unit makes before its handler runs, and so is
 * checked again, under its lock, when the unit commits. */
#ifndef DOMAIN_UNIT_PRECONDITION_H
#define DOMAIN_UNIT_PRECONDITION_H

#include "domain/unit/reply.h"
#include "domain/unit/state.h"

#include <gesta/lease.h>

/* `command` is zeros where there is none, and a token is then refused. `place` is 0, or the
 * command's place in a batch from 1. `call` may be NULL. */
gesta_status preconditions_make(const struct binding *binding, const gesta_call *call,
                                gesta_value command, size_t place,
                                struct preconditions *preconditions, gesta_error *error);

/* Checks a lease's name, and its fence if it should be `granted`, and hashes the name. */
gesta_status precondition_hash_lease(const struct binding *binding, const gesta_lease *lease,
                                     bool granted, gesta_id *hash, gesta_error *error);

/* The look-up of the lease, with the answer that lets a write through. That is NULL when out of
 * memory. */
struct lookup precondition_lease_lookup(const struct preconditions *preconditions,
                                        gesta_arena *arena);

gesta_status precondition_lease_lost(gesta_error *error);

/* Fails the unit, or marks it as a repeat and gives it the original reply, or lets it go on. */
void preconditions_check(gesta_unit *unit);

/* Gives a changeset that has no token one that nobody will repeat. */
void precondition_add_receipt(struct changeset *changes);

/* Adds the token, with the reply, to the changeset of a unit that has succeeded. */
void preconditions_stage(gesta_unit *unit);

#endif
