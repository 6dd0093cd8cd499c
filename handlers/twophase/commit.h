/* Committing units of several stores as one transaction. */
#ifndef HANDLERS_TWOPHASE_COMMIT_H
#define HANDLERS_TWOPHASE_COMMIT_H

#include "handlers/command/repository.h"
#include "handlers/twophase/coordinator.h"

/* Commits one or more finished units, each of another of the coordinator's stores, and gives them
 * all the same status. */
gesta_status coordinator_commit(gesta_coordinator *coordinator,
                                struct repository *const *repositories, size_t count,
                                gesta_error *error);

#endif
