/* Catching code that changes a state other than by an event. A handler's state is const, but C lets
 * it write through the state's pointers: into the items of a list, say. */
#ifndef DOMAIN_MODEL_STATE_CHECK_H
#define DOMAIN_MODEL_STATE_CHECK_H

#include "domain/model/registry.h"

/* GESTA_MISUSE, with the field and the cure, unless `state` equals `replayed`, which only the apply
 * function has had and which has been measured. */
gesta_status state_check_replay(const struct aggregate_type *type, gesta_id id, const void *state,
                                const void *replayed, gesta_error *error);

#endif
