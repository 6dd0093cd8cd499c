/* A unit of work that waits for what it reads, and leaves a conflict to whoever holds it. */
#ifndef HANDLERS_COMMAND_REPOSITORY_H
#define HANDLERS_COMMAND_REPOSITORY_H

#include "handlers/store/loader.h"

struct repository {
    gesta_unit unit;
    struct loader loader;
    struct preconditions preconditions;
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

/* Gives the unit the verdict of a commit that did not pass. */
void repository_absorb(struct repository *repository, const struct job *job);

int64_t repository_deadline_us(const struct repository *repository);

/* NULL unless the unit is from gesta_unit_open(), and no listener is at work in it. */
struct repository *repository_of(const gesta_unit *unit);

/* In place of repository_commit(), or zeros. */
struct committer {
    gesta_status (*commit)(struct repository *repository, void *context);
    void *context;
    const struct preconditions *preconditions; /* in place of those that the call gives, or NULL */
};

/* gesta_execute(), where the commit is not the engine's alone. */
gesta_status repository_execute(gesta_store *store, gesta_value command, const gesta_call *call,
                                struct committer committer, gesta_value *reply, gesta_error *error);

#endif
