/* A unit of work that waits for what it reads, and leaves a conflict to whoever holds it. */
#ifndef HANDLERS_REPOSITORY_H
#define HANDLERS_REPOSITORY_H

#include "handlers/facts.h"

struct repository {
    gesta_unit unit;
    struct facts facts;
    struct guards guards;
    gesta_failures *failures;
    int64_t timeout_us;
    int64_t deadline_us; /* of all its calls together */
    gesta_id seed;
    bool goes_alone; /* in its transaction */
    size_t rejected; /* the place of the statement that failed, or NO_ITEM */
    bool is_held;    /* by the application, which flushes and closes it */
};

/* If the call is bad, the unit starts out failed. `command` is for a token, or zeros. */
void repository_init(struct repository *repository, gesta_store *store, const gesta_call *call,
                     gesta_value command);
void repository_free(struct repository *repository);

/* Commits a unit that has finished, or checks what its refusal rests on, and gives its status. */
gesta_status repository_commit(struct repository *repository);

/* gesta_execute(), in a transaction that the application owns. */
gesta_status repository_execute(gesta_store *store, gesta_value command, const gesta_call *call,
                                gesta_value *reply, gesta_error *error);

#endif
