/* One transaction across stores, on any servers that have max_prepared_transactions above 0.
 *
 * Each store is asked whether it could commit, all prepare, and one row in the first store decides.
 * Open a coordinator in each process that has those stores: one of them, elected by lease, finishes
 * or aborts within seconds what a dead one has left. While the first store is away, prepared work
 * keeps its locks and holds its store's subscriptions back. */
#ifndef GESTA_COORDINATOR_H
#define GESTA_COORDINATOR_H

#include <gesta/store.h>

#define GESTA_MAX_STORES 16

typedef struct gesta_coordinator gesta_coordinator;

/* The stores must outlive it. `lease_ms` is how long others wait after this process dies: at least
 * 100, or 0 for 3,000. GESTA_INCOMPATIBLE: a server cannot prepare transactions. */
GESTA_API GESTA_CHECKED gesta_status gesta_coordinator_open(gesta_store *const *stores,
                                                            size_t count, uint32_t lease_ms,
                                                            gesta_coordinator **coordinator,
                                                            gesta_error *error);

/* Call it when no call is under way. NULL is ignored. */
GESTA_API void gesta_coordinator_close(gesta_coordinator *coordinator);

/* gesta_unit_flush() for units of different stores of the coordinator's: all commit or none does.
 * The error is that of the unit which could not, and the timeout that of the first. After GESTA_OK
 * every store shows the commit. If one is still away at the deadline, the status is GESTA_UNKNOWN,
 * and the message says whether the commit is decided, and so will land. */
GESTA_API GESTA_CHECKED gesta_status gesta_flush_together(gesta_coordinator *coordinator,
                                                          gesta_unit *const *units, size_t count,
                                                          gesta_error *error);

/* gesta_execute() for one command in each of the coordinator's stores, in their order, or zeros for
 * none. Its statuses mean what those of gesta_flush_together() do. The reply and the lease are
 * those of the first command and its store. A token is kept in that store and stands for all the
 * commands: repeat them all, with this call, and GESTA_OK again means that every store shows them.
 */
GESTA_API GESTA_CHECKED gesta_status gesta_execute_together(gesta_coordinator *coordinator,
                                                            const gesta_value *commands,
                                                            const gesta_call *call,
                                                            gesta_value *reply, gesta_error *error);

typedef struct gesta_recovery {
    size_t committed, aborted;
    size_t running;   /* whose coordinator is alive */
    size_t elsewhere; /* whose decision is in a store that was not given */
} gesta_recovery;

/* Does once what coordinators do by themselves: settles the work that is prepared in these stores,
 * if it is decided or its coordinator is dead. Safe at any time. After a failure it has done what
 * it could. */
GESTA_API GESTA_CHECKED gesta_status gesta_recover(gesta_store *const *stores, size_t count,
                                                   const gesta_call *call, gesta_recovery *recovery,
                                                   gesta_error *error);

#endif
