/* What an engine and its operations are told of their store. */
#ifndef LIB_ENGINE_PLAN_H
#define LIB_ENGINE_PLAN_H

#include "lib/engine/operation.h"
#include "lib/pg/notify.h"

/* What it points to must outlive the engine. */
struct engine_plan {
    /* Ends with NULL. The two that most callers wait for come first: see wake_bit_for(). */
    const struct operation *const *operations;
    const struct target *target;
    size_t connections;
    struct monitor *monitor;
    bool is_optional; /* it connects unasked, and fails a job rather than wait for a server */

    /* Only for the operations. */
    gesta_id store;
    const int32_t *known_codes; /* of the sets, handlers and shapes that this program knows */
    size_t known_count;
    char channel[CHANNEL_BYTES]; /* of its notifications; letters, digits, _ and - */
};

#endif
