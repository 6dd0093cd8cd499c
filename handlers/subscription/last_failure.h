/* The last batch of a subscription that failed, and whose personal data it had in hand. Its message
 * is recorded by a later batch, and must then be sealed: see domain/unit/message.h. */
#ifndef HANDLERS_SUBSCRIPTION_LAST_FAILURE_H
#define HANDLERS_SUBSCRIPTION_LAST_FAILURE_H

#include "handlers/subscription/delivery.h"

/* A zeroed one stands for none. */
struct setback {
    gesta_arena arena;
    struct exposure exposure;
    gesta_error error;
};

/* Takes note of a batch that has failed, before its end. */
void setback_note(struct setback *setback, struct delivery *delivery);

/* The text to store for a message about it, or NULL for NULL. It lives as long as both do. */
const char *setback_to_store(struct setback *setback, const char *message);

void setback_clear(struct setback *setback);

#endif
