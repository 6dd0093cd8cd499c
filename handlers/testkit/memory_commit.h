/* Running units in a scenario's store, and committing them: all but the application's SQL. */
#ifndef HANDLERS_TESTKIT_MEMORY_COMMIT_H
#define HANDLERS_TESTKIT_MEMORY_COMMIT_H

#include "handlers/testkit/memory_store.h"

/* Takes in a finished unit, unless it has failed or claims a key which is held. Gives its status.
 */
gesta_status memory_store_commit(struct memory_store *store, gesta_unit *unit);

/* The work of one unit: a command, a saga's task or a listener's event. */
struct memory_work {
    const char *name;
    const char *metadata;
    void (*run)(gesta_unit *unit, void *context); /* ends with unit_finish() */
    void *context;
};

/* Runs the work with its first read failing, then with its second, and so on; and at last with none
 * failing. That run is committed, and its unit left for the caller to free. Gives its status. */
gesta_status memory_store_run(struct memory_store *store, struct memory_work work,
                              gesta_unit *unit);

/* Is shown each unit whose events or failure belong to a scenario's outcome. */
struct memory_observer {
    void (*observe)(void *context, const gesta_unit *unit);
    void *context;
};

#endif
