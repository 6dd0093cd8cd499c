/* The last batch of a subscription that failed, and whose personal data it had read. A later commit
 * stores its message, which may quote that data and must then be encrypted: see
 * domain/erasure/message.h. */
#ifndef HANDLERS_SUBSCRIPTION_LAST_FAILURE_H
#define HANDLERS_SUBSCRIPTION_LAST_FAILURE_H

#include "handlers/subscription/delivery.h"

/* A zeroed one stands for none. */
struct last_failure {
    gesta_arena arena;
    struct exposure exposure;
    gesta_error error;
};

/* Takes note of a batch that has failed, before its end. */
void last_failure_note(struct last_failure *last_failure, struct delivery *delivery);

/* The text to store for a message about it, or NULL for NULL. It lives as long as both do. */
const char *last_failure_to_store(struct last_failure *last_failure, const char *message);

void last_failure_clear(struct last_failure *last_failure);

#endif
