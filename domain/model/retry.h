/* When work that has failed is tried again: a subscription's event, a sent command or a saga's
 * step. Workers and the test kit both follow these rules. */
#ifndef DOMAIN_MODEL_RETRY_H
#define DOMAIN_MODEL_RETRY_H

#include <gesta/domain.h>

enum {
    DEFAULT_ATTEMPTS = 10
};

/* Whether a failure says nothing about the work, which may succeed later as it is. */
static inline bool is_transient(gesta_status status)
{
    return status == GESTA_BUSY || status == GESTA_UNAVAILABLE || status == GESTA_UNKNOWN;
}

/* Whether a failure is the domain's answer to the work. */
static inline bool is_refusal(gesta_status status)
{
    return status == GESTA_REFUSED || status == GESTA_NOT_FOUND;
}

/* The pause after this many failures in a row. It starts at `first_ms`, or at 100 if that is 0, and
 * doubles up to 30 s. A first pause that is longer than that stays as it is. */
int64_t retry_pause_ms(uint32_t first_ms, uint32_t failures);

/* A try of a sent command that has failed. */
struct failed_try {
    gesta_status status;
    bool is_saga_task;  /* whose saga could not be told of the failure */
    uint32_t attempts;  /* that had failed before this one */
    int64_t overdue_ms; /* since the command first fell due */
};

enum retry_action {
    RETRY_LATER,  /* it stays waiting, and is due again after the pause */
    RETRY_PARK,   /* it is set aside until an operator retries it */
    RETRY_REFUSED /* it is done, and the refusal is its outcome */
};

struct retry {
    enum retry_action action;
    uint32_t attempts; /* that have failed now; a transient failure does not count */
    int64_t pause_ms;
};

/* What becomes of the command. */
struct retry retry_sent_command(struct failed_try failed);

#endif
