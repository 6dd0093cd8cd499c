/* A scenario's stand-in for the workers that run subscriptions and keep eventual sets. Each event
 * gets a unit of its own, which is the result that a worker's batches promise. */
#ifndef HANDLERS_TESTKIT_MEMORY_SUBSCRIPTION_H
#define HANDLERS_TESTKIT_MEMORY_SUBSCRIPTION_H

#include "handlers/testkit/memory_commit.h"

struct memory_subscriptions {
    struct memory_store *store;
    struct memory_observer observer;
    struct memory_reader *readers; /* one for each subscription that needs a worker */
    size_t count;
};

/* Starts them, once the past is complete. If they `have_handled_past`, the eventual sets get its
 * keys, and no listener or compensator hears of it. */
void memory_subscriptions_start(struct memory_subscriptions *subscriptions, bool have_handled_past);
void memory_subscriptions_free(struct memory_subscriptions *subscriptions);

/* Runs the one of this name, or with NULL all, until none has an event left that it can handle. */
void memory_subscriptions_run(struct memory_subscriptions *subscriptions, const char *name);

#endif
