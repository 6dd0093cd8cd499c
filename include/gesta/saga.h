/* Sagas: work that takes several transactions, and is undone step by step if one of them fails.
 *
 * Each instance of a saga is an aggregate, whose type has the name of the saga's data type. Workers
 * run its steps. A step commits together with the saga's record of it, so it takes effect once.
 * When a step fails for good, those that ran are compensated, in reverse order. See
 * docs/sagas.md. */
#ifndef GESTA_SAGA_H
#define GESTA_SAGA_H

#include <gesta/store.h>

/* One run of a saga, as a step sees it. It lives until the step's handler returns. */
typedef struct gesta_instance {
    gesta_id id;
    gesta_value data;
    const char *failure; /* in a compensation, why: a reason's or status's name, or "TimedOut" */
} gesta_instance;

/* It follows the rules of a command handler. A refusal or GESTA_NOT_FOUND fails the step. After
 * GESTA_BUSY or GESTA_UNAVAILABLE it is tried again until the step's timeout. Any other failure
 * uses one of the step's attempts. */
typedef gesta_status gesta_step_handler(gesta_unit *unit, const gesta_instance *instance);

typedef struct gesta_step {
    const char *name;               /* is stored; 1 to 50 bytes of printable UTF-8 */
    gesta_step_handler *run;        /* may be NULL */
    gesta_step_handler *compensate; /* may be NULL. If it keeps failing, the saga is stuck. */
    bool with_previous;             /* runs in parallel with the step before it */
    bool awaits;                    /* after `run`, it also needs gesta_saga_signal() */
    uint32_t timeout_ms;            /* from when its turn comes; default: none */
    uint32_t attempts;              /* of `run`, and again of `compensate`; default 10 */
    uint32_t retry_ms;              /* the first pause between them, which doubles; default 100 */

    /* To run its handlers in another store than the saga's: the address of a variable that holds
     * that store, open while workers run. Idempotency tokens, which that store keeps for a year,
     * make each handler take effect at most once. */
    gesta_store *const *store;
} gesta_step;

/* Define it as a constant. It must outlive the domain. */
typedef struct gesta_saga {
    const gesta_type *data; /* its name, of up to 100 bytes, is the saga's */
    const gesta_step *steps;
    size_t step_count;
} gesta_saga;

/* Adds the saga to the domain. This is a wiring call: see domain.h. */
GESTA_API void gesta_declare_saga(gesta_domain *domain, const gesta_saga *saga);

/* Starts the instance with this id, unless it has been started. */
GESTA_API gesta_status gesta_saga_start(gesta_unit *unit, const gesta_saga *saga, gesta_id id,
                                        gesta_value data);

/* Signals a step that awaits. A NULL `failure` completes the step, and a reason fails it. A signal
 * that comes early, even before the saga starts, is kept. A second or a late one does nothing. */
GESTA_API gesta_status gesta_saga_signal(gesta_unit *unit, const gesta_saga *saga, gesta_id id,
                                         const char *step, const gesta_reason *failure);

typedef enum gesta_saga_phase {
    GESTA_SAGA_NOT_STARTED,
    GESTA_SAGA_RUNNING,
    GESTA_SAGA_COMPENSATING,
    GESTA_SAGA_STUCK, /* a compensation is parked, until gesta_retry() */
    GESTA_SAGA_COMPLETED,
    GESTA_SAGA_COMPENSATED
} gesta_saga_phase;

GESTA_API GESTA_CHECKED gesta_status gesta_query_saga(gesta_store *store, const gesta_saga *saga,
                                                      gesta_id id, const gesta_call *call,
                                                      gesta_saga_phase *phase, gesta_error *error);

#endif
