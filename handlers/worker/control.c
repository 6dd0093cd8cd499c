/* Calls that ask about workers' progress, or steer their work. Any process can make them. */
#include <gesta/gesta.h>

#include "domain/base/clock.h"
#include "domain/base/error.h"
#include "domain/model/subscription.h"
#include "domain/saga/saga.h"
#include "domain/type/type.h"
#include "domain/unit/reply.h"
#include "handlers/command/repository.h"
#include "handlers/store/messages.h"
#include "lib/db/scheduler.h"
#include "lib/db/status.h"
#include "lib/db/subscription.h"
#include "lib/os/backoff.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    FIRST_TRIES = 2, /* which skips the shortest pauses between polls */
    LONGEST_POLL_US = 20000,
    GRACE_US = 250000, /* for the last poll, so that it can still say what is awaited */
    MOST_LISTED = 100
};

/* `name` is a subscription's, or NULL. */
static gesta_status check_call(const char *name, const gesta_call *call, gesta_error *error)
{
    error_clear(error);
    gesta_status status = name ? type_check_name("a subscription", name, error) : GESTA_OK;
    return status ? status : store_refuse_transaction(call, "a call about workers", error);
}

/* GESTA_PENDING if the subscription has yet to get there, with the error for a timeout. */
static gesta_status judge_progress(gesta_store *store, const char *name,
                                   const struct subscription_progress *progress, int64_t target,
                                   gesta_error *error)
{
    if (!progress->exists && !domain_subscription(store->binding.domain, name))
        return error_set(error, GESTA_NOT_FOUND, "there is no subscription \"%s\"", name);
    if (progress->reached >= target)
        return error_clear(error);

    gesta_error buffer;
    const char *failure =
        message_read(store, progress->failure, time_monotonic_us() + GRACE_US, &buffer);
    if (progress->has_stopped)
        return error_set(error, GESTA_FAILED, "subscription \"%s\" has stopped: %s", name, failure);
    error_set(error, GESTA_BUSY,
              "subscription \"%s\" is at position %" PRId64 " of %" PRId64 "%s%s", name,
              progress->reached, target, failure ? ": " : "", failure ? failure : "");
    return GESTA_PENDING;
}

/* The first poll finds `*target` negative, and sets it to the end of the log. */
static gesta_status poll_progress(gesta_store *store, const char *name, int64_t *target,
                                  int64_t deadline_us, gesta_error *error)
{
    bool is_first = *target < 0;
    gesta_arena arena = {0};
    struct subscription_progress progress;
    gesta_status status = db_subscription_progress(&store->db, name, is_first ? NULL : target,
                                                   &arena, &progress, deadline_us, error);
    if (!status && is_first)
        *target = progress.last;
    if (!status)
        status = judge_progress(store, name, &progress, *target, error);
    arena_free(&arena);
    return status;
}

gesta_status gesta_subscription_wait(gesta_store *store, const char *name, const gesta_call *call,
                                     gesta_error *error)
{
    int64_t deadline_us = store_deadline_us(store, call);
    gesta_status status = check_call(name ? name : "", call, error);
    const struct subscription *known = domain_subscription(store->binding.domain, name);
    if (status || (known && known->given.at_flush))
        return status;

    int64_t target = -1;
    for (unsigned tries = FIRST_TRIES;; tries++) {
        status = poll_progress(store, name, &target, deadline_us + GRACE_US, error);
        if (status != GESTA_PENDING)
            return status;
        if (!poll_pause(tries, LONGEST_POLL_US, deadline_us))
            return GESTA_BUSY;
    }
}

gesta_status gesta_subscription_reset(gesta_store *store, const char *name, const gesta_call *call,
                                      gesta_error *error)
{
    bool exists = false;
    gesta_status status = check_call(name ? name : "", call, error);
    if (!status)
        status =
            db_reset_subscription(&store->db, name, &exists, store_deadline_us(store, call), error);
    if (!status && !exists)
        status = error_set(error, GESTA_NOT_FOUND, "no worker has run subscription \"%s\"", name);
    return status;
}

gesta_status gesta_retry(gesta_store *store, const char *name, const gesta_call *call,
                         int64_t *count, gesta_error *error)
{
    int64_t retried = 0;
    gesta_status status = check_call(name, call, error);
    if (!status)
        status = db_retry_parked(&store->db, name, &retried, store_deadline_us(store, call), error);
    if (count)
        *count = retried;
    return status;
}

gesta_status gesta_query_status(gesta_store *store, const gesta_call *call, char **json,
                                gesta_error *error)
{
    *json = NULL;
    gesta_arena arena = {0};
    const char *stored = NULL;
    gesta_status status = check_call(NULL, call, error);
    if (!status)
        status = db_status(&store->db, MOST_LISTED, &arena, &stored, store_deadline_us(store, call),
                           error);

    if (!status)
        *json = messages_read_status(store, stored, store_deadline_us(store, call));
    if (!status && !*json)
        status = error_no_memory(error);
    arena_free(&arena);
    return status;
}

static gesta_status read_reply(gesta_store *store, const struct command_outcome *stored,
                               gesta_value *reply, gesta_error *error)
{
    struct repository reading;
    repository_init(&reading, store, NULL, (gesta_value){0});
    reply_read(&reading.unit, stored->reply_type, stored->reply);
    gesta_status status = unit_hand_over(&reading.unit, reply, NULL, error);
    repository_free(&reading);
    return status;
}

/* GESTA_PENDING if the command is still waiting, with the error for a timeout. */
static gesta_status read_outcome(gesta_store *store, const struct command_outcome *stored,
                                 gesta_outcome *outcome, gesta_error *error)
{
    gesta_error buffer;
    const char *message =
        message_read(store, stored->message, store_deadline_us(store, NULL), &buffer);
    switch (stored->state) {
    case COMMAND_ABSENT:
        return error_set(error, GESTA_NOT_FOUND,
                         "no such command is stored: it was cancelled, replaced or forgotten");
    case COMMAND_PARKED:
        return error_set(error, GESTA_FAILED, "the command is parked: %s", message);
    case COMMAND_WAITING:
        error_set(error, GESTA_BUSY, "the command has no outcome yet%s%s", message ? ": " : "",
                  message ? message : "");
        return GESTA_PENDING;
    case COMMAND_DONE:
        break;
    }

    error_clear(error);
    if (message)
        error_set(&outcome->error, stored->status, "%s", message);
    if (stored->reason) {
        (void)snprintf(outcome->reason_name, sizeof outcome->reason_name, "%s", stored->reason);
        outcome->reason = (gesta_reason){outcome->reason_name, outcome->error.message};
        outcome->error.reason = &outcome->reason;
    }
    return stored->reply_type ? read_reply(store, stored, &outcome->reply, error) : GESTA_OK;
}

static gesta_status poll_outcome(gesta_store *store, gesta_id id, gesta_outcome *outcome,
                                 int64_t deadline_us, gesta_error *error)
{
    gesta_arena arena = {0};
    struct command_outcome stored;
    gesta_status status = db_command_outcome(&store->db, id, &arena, &stored, deadline_us, error);
    if (!status)
        status = read_outcome(store, &stored, outcome, error);
    arena_free(&arena);
    return status;
}

gesta_status gesta_await(gesta_store *store, gesta_id id, const gesta_call *call,
                         gesta_outcome *outcome, gesta_error *error)
{
    int64_t deadline_us = store_deadline_us(store, call);
    *outcome = (gesta_outcome){0};
    gesta_status status = check_call(NULL, call, error);
    if (status)
        return status;

    for (unsigned tries = FIRST_TRIES;; tries++) {
        status = poll_outcome(store, id, outcome, deadline_us + GRACE_US, error);
        if (status != GESTA_PENDING)
            return status;
        if (!poll_pause(tries, LONGEST_POLL_US, deadline_us))
            return GESTA_BUSY;
    }
}

gesta_status gesta_query_saga(gesta_store *store, const gesta_saga *saga, gesta_id id,
                              const gesta_call *call, gesta_saga_phase *phase, gesta_error *error)
{
    *phase = GESTA_SAGA_NOT_STARTED;
    const struct saga *known = domain_saga(store->binding.domain, saga);
    if (!known)
        return error_set(error, GESTA_MISUSE, "the saga is unknown; call gesta_declare_saga()");

    gesta_value state;
    gesta_status status =
        gesta_query_state(store, &known->state, id, NULL, call, &state, NULL, error);
    if (!status)
        *phase = saga_phase(state.data);
    gesta_value_free(state);
    return status == GESTA_NOT_FOUND ? error_clear(error) : status;
}
