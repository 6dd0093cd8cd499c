/* The store of a scenario. It hosts the same units as a real one, and stands in only for the
 * server: it answers their reads here, and commits their changesets in memory_commit.h.
 *
 *   - No state outlives its unit. Each read is replayed from the log, as on a cold cache.
 *   - A commit is whole or nothing, and nothing runs beside it, so no read is ever stale.
 *   - After `fault` is set its contents mean nothing, and the scenario can only fail. */
#ifndef HANDLERS_TESTKIT_MEMORY_STORE_H
#define HANDLERS_TESTKIT_MEMORY_STORE_H

#include "domain/unit/unit.h"
#include "handlers/testkit/memory_sets.h"

/* A sent command that has yet to succeed or be refused. */
struct memory_send {
    struct send send; /* its type is NULL once it is gone */
    gesta_time due_at, try_at;
    uint32_t attempts;   /* that count towards parking it */
    uint32_t tries;      /* all that have failed */
    gesta_status status; /* of the last of them */
};

struct memory_token {
    gesta_bytes answer; /* to its look-up */
    gesta_time expires_at;
};

struct memory_store {
    struct binding binding;
    gesta_arena arena;
    struct memory_log log;
    struct memory_sets sets;
    struct hashmap tokens;
    struct memory_send *sends;
    size_t send_count;
    gesta_time now;
    uint32_t new_ids;  /* that earlier units took */
    gesta_error fault; /* of the scenario or of the domain's code; no outcome can be expected */

    /* Of the unit at work. */
    gesta_arena scratch;
    size_t reads;
    size_t failing_read;     /* from 1; or 0 */
    struct aggregate **lent; /* its redactions */
    size_t lent_count;
};

/* A mistake in the wiring becomes its fault. */
void memory_store_init(struct memory_store *store, gesta_domain *domain);
void memory_store_free(struct memory_store *store);

/* Gives the status of `fault`, which a lack of memory sets too. */
gesta_status memory_store_check(struct memory_store *store);

/* One unit is open at a time. */
void memory_store_open_unit(struct memory_store *store, gesta_unit *unit, const char *metadata);

#endif
