/* One transaction across stores, on any servers that have max_prepared_transactions above 0.
 *
 * Each store is first asked whether it could commit. Then all prepare, and one row in the first
 * store records the decision. Open a coordinator in each process that uses those stores. If one
 * dies, another finishes or aborts its transactions within seconds. While the first store is down,
 * prepared transactions keep their locks and hold their stores' subscriptions back. See
 * docs/across-stores.md. */
#ifndef GESTA_COORDINATOR_H
#define GESTA_COORDINATOR_H

#include <gesta/store.h>

#define GESTA_MAX_STORES 16

typedef struct gesta_coordinator gesta_coordinator;

/* The stores must outlive the coordinator. `lease_ms` is how long other coordinators wait before
 * they take this process for dead: at least 100, or 0 for 3,000. GESTA_INCOMPATIBLE: a server
 * cannot prepare transactions. */
GESTA_API GESTA_CHECKED gesta_status gesta_coordinator_open(gesta_store *const *stores,
                                                            size_t count, uint32_t lease_ms,
                                                            gesta_coordinator **coordinator,
                                                            gesta_error *error);

/* Call it when no call is under way. NULL is ignored. */
GESTA_API void gesta_coordinator_close(gesta_coordinator *coordinator);

/* Like gesta_unit_flush(), for units that each belong to a different one of the coordinator's
 * stores. All commit or none does. The timeout is the first unit's, and the error is that of the
 * unit which failed.
 *
 * After GESTA_OK every store shows the commit. If a store is still unreachable at the deadline, the
 * status is GESTA_UNKNOWN, and the message says whether the commit is decided and so will land. */
GESTA_API GESTA_CHECKED gesta_status gesta_flush_together(gesta_coordinator *coordinator,
                                                          gesta_unit *const *units, size_t count,
                                                          gesta_error *error);

/* Like gesta_execute(), with one command for each of the coordinator's stores, in their order. A
 * zeroed value leaves its store out. The statuses are those of gesta_flush_together().
 *
 * The reply is the first command's, and the call's lease and token belong to that command's store.
 * A token covers all the commands, so repeat them all, with this function. GESTA_OK then again
 * means that every store shows them. */
GESTA_API GESTA_CHECKED gesta_status gesta_execute_together(gesta_coordinator *coordinator,
                                                            const gesta_value *commands,
                                                            const gesta_call *call,
                                                            gesta_value *reply, gesta_error *error);

typedef struct gesta_recovery {
    size_t committed, aborted;
    size_t running;   /* whose coordinator is alive */
    size_t elsewhere; /* whose decision is in a store that was not given */
} gesta_recovery;

/* Runs one round of the recovery that coordinators run by themselves. It settles each transaction
 * that is prepared in these stores, if it is decided or its coordinator is dead. Safe at any time.
 * After a failure, it has still settled those that it could. */
GESTA_API GESTA_CHECKED gesta_status gesta_recover(gesta_store *const *stores, size_t count,
                                                   const gesta_call *call, gesta_recovery *recovery,
                                                   gesta_error *error);

#endif
