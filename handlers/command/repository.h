/* A unit of work that is connected to a store: it serves the unit's reads, commits its changeset
 * and turns the verdict into the unit's outcome. It makes one attempt, and leaves a conflict to its
 * owner: the application, a subscription, or the command loop of run.h.
 *
 *     repository.c          its life, a commit that waits, and the public calls
 *     repository_reads.c    what the unit reads
 *     repository_verdict.c  what a verdict means */
#ifndef HANDLERS_COMMAND_REPOSITORY_H
#define HANDLERS_COMMAND_REPOSITORY_H

#include "handlers/store/loader.h"

struct repository;

/* How a command's reads wait, which may be by suspending its handler. */
struct waiter {
    gesta_status (*fetch)(struct repository *repository, gesta_error *error); /* all that is open */
    gesta_status (*await_turn)(struct repository *repository, gesta_error *error); /* !is_ahead */
};

/* Where the unit's reads came from. */
struct provenance {
    bool has_guess;        /* one came from the cache, or was assumed */
    unsigned oldest_round; /* of those that the loader fetched; or 0 */
    uint64_t *chains;      /* by entry: the pending chain that it read or joined, or 0 */
    size_t chain_count;    /* 0 unless the repository is optimistic */
};

struct repository {
    gesta_unit unit;
    struct loader loader;
    struct preconditions preconditions;
    struct provenance provenance;
    gesta_failures *failures;
    int64_t timeout_us;  /* of each read, and of the commit */
    int64_t deadline_us; /* of them all together */
    gesta_id seed;       /* of new ids; nil until one is needed */
    bool goes_alone;     /* in its transaction */
    size_t rejected;     /* the place of the statement that failed, or NO_ITEM */
    bool is_held;        /* by the application, which flushes and closes it */

    /* The command loop's. */
    const struct waiter *waiter; /* NULL to wait on the thread */
    bool is_optimistic; /* it reads from the cache, pending states too, for the commit to check */
    bool is_ahead;      /* earlier commands of its batch have yet to go to commit */
    bool was_ahead;     /* at some time */
    uint64_t cache_losses; /* at the first such time */
};

/* If the call is bad, the unit starts out failed. `command` is for a token, or zeros. */
void repository_init(struct repository *repository, gesta_store *store, const gesta_call *call,
                     gesta_value command);
void repository_free(struct repository *repository);

/* The same for a command that has a `place` in a batch, from 1, or 0 for none. */
void repository_init_at(struct repository *repository, gesta_store *store, const gesta_call *call,
                        gesta_value command, size_t place);

/* Starts another attempt in an empty unit, at the same time and with the same new ids. The loader
 * keeps its answers. */
void repository_restart(struct repository *repository, const char *metadata);

int64_t repository_deadline_us(const struct repository *repository);

/* The job that commits a finished unit, and takes over its changeset. NULL when out of memory. */
struct job *repository_job(struct repository *repository);

/* Commits a unit that has finished, or checks what its refusal rests on, and gives its status. */
gesta_status repository_commit(struct repository *repository);

/* NULL unless the unit is from gesta_unit_open(), and no listener is at work in it. */
struct repository *repository_of(const gesta_unit *unit);

/* repository_reads.c */

extern const struct unit_host repository_host;

/* Whether an optimistic unit would be given the same aggregates, were it to read them now. */
bool repository_is_current(struct repository *repository);

/* repository_verdict.c */

/* Gives the unit the outcome that its commit's verdict means, and tells the cache. */
void repository_absorb(struct repository *repository, const struct job *job);

/* Takes back the pending states of a commit that has no verdict. */
void repository_retract(struct repository *repository);

#endif
