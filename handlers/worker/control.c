/* Calls that ask after the workers' work, or steer it, from any process. */
#include <gesta/gesta.h>

#include "domain/base/clock.h"
#include "domain/base/error.h"
#include "domain/saga/saga.h"
#include "domain/type/type.h"
#include "domain/type/value.h"
#include "handlers/store/messages.h"
#include "handlers/subscription/delivery.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    LONGEST_POLL_US = 20000,
    LAST_ASK_US = 250000
};

static gesta_status begin(const char *name, const gesta_call *call, gesta_error *error)
{
    error_clear(error);
    gesta_status status = name ? type_check_name("a subscription", name, error) : GESTA_OK;
    return status ? status : store_refuse_transaction(call, "a call about workers", error);
}

static const char *text_at(const struct job *answer, int column)
{
    return column_bytes(answer->rows, 0, column).data;
}

/* `*target` is negative at first. GESTA_PENDING: it has yet to get there. */
static gesta_status check_progress(gesta_store *store, const char *name, const struct job *answer,
                                   int64_t *target, gesta_error *error)
{
    gesta_error buffer;
    const char *failure =
        message_read(store, text_at(answer, 3), time_monotonic_us() + LAST_ASK_US, &buffer);
    int64_t reached = column_int8(answer->rows, 0, 1);
    if (*target < 0)
        *target = column_int8(answer->rows, 0, 0);
    if (!text_at(answer, 1) && !domain_subscription(store->binding.domain, name))
        return error_set(error, GESTA_NOT_FOUND, "there is no subscription \"%s\"", name);
    if (reached >= *target)
        return error_clear(error);
    if (column_bool(answer->rows, 0, 2))
        return error_set(error, GESTA_FAILED, "subscription \"%s\" has stopped: %s", name, failure);
    error_set(error, GESTA_BUSY,
              "subscription \"%s\" is at position %" PRId64 " of %" PRId64 "%s%s", name, reached,
              *target, failure ? ": " : "", failure ? failure : "");
    return GESTA_PENDING;
}

gesta_status gesta_subscription_wait(gesta_store *store, const char *name, const gesta_call *call,
                                     gesta_error *error)
{
    const struct subscription *known = domain_subscription(store->binding.domain, name);
    int64_t deadline_us = store_deadline_us(store, call);
    int64_t target = -1;
    gesta_status status = begin(name ? name : "", call, error);
    if (status || (known && known->given.at_flush))
        return status;
    for (unsigned tries = 2;; tries++) {
        struct job *answer = NULL;
        status = store_call(store,
                            CALL("subscription_progress", name, target < 0 ? NULL : NUMBER(target)),
                            deadline_us + LAST_ASK_US, &answer, error);
        if (!status)
            status = check_progress(store, name, answer, &target, error);
        job_free(answer);
        if (status != GESTA_PENDING || !poll_pause(tries, LONGEST_POLL_US, deadline_us))
            return status == GESTA_PENDING ? GESTA_BUSY : status;
    }
}

gesta_status gesta_subscription_reset(gesta_store *store, const char *name, const gesta_call *call,
                                      gesta_error *error)
{
    struct job *answer = NULL;
    gesta_status status = begin(name ? name : "", call, error);
    if (!status)
        status = store_call_once(store, CALL("move_subscription", name, "0", NULL),
                                 store_deadline_us(store, call), &answer, error);
    if (!status && !column_int4(answer->rows, 0, 0))
        status = error_set(error, GESTA_NOT_FOUND, "no worker has run subscription \"%s\"", name);
    job_free(answer);
    return status;
}

gesta_status gesta_retry(gesta_store *store, const char *name, const gesta_call *call,
                         int64_t *count, gesta_error *error)
{
    struct job *answer = NULL;
    gesta_status status = begin(name, call, error);
    if (!status)
        status = store_call_once(store, CALL("retry_parked", name), store_deadline_us(store, call),
                                 &answer, error);
    if (count)
        *count = status ? 0 : column_int8(answer->rows, 0, 0);
    job_free(answer);
    return status;
}

gesta_status gesta_query_status(gesta_store *store, const gesta_call *call, char **json,
                                gesta_error *error)
{
    const int most_listed = 100;
    struct job *answer = NULL;
    *json = NULL;
    gesta_status status = begin(NULL, call, error);
    if (!status)
        status = store_call(store, CALL("status", NUMBER(most_listed)),
                            store_deadline_us(store, call), &answer, error);
    if (!status &&
        !(*json = messages_read_status(store, text_at(answer, 0), store_deadline_us(store, call))))
        status = error_no_memory(error);
    job_free(answer);
    return status;
}

/* The columns of sql/functions/scheduler/command_outcome.sql. */
enum {
    STATE,
    STATUS,
    REASON,
    MESSAGE,
    REPLY_TYPE,
    REPLY
};

static gesta_status read_outcome(gesta_store *store, struct job *answer, gesta_outcome *outcome,
                                 gesta_error *error)
{
    gesta_error buffer;
    const char *message =
        message_read(store, text_at(answer, MESSAGE), store_deadline_us(store, NULL), &buffer);
    if (!text_at(answer, STATE))
        return error_set(error, GESTA_NOT_FOUND,
                         "no such command is stored: it was cancelled, replaced or forgotten");
    if (strcmp(text_at(answer, STATE), "parked") == 0)
        return error_set(error, GESTA_FAILED, "the command is parked: %s", message);
    if (strcmp(text_at(answer, STATE), "done") != 0) {
        error_set(error, GESTA_BUSY, "the command has no outcome yet%s%s", message ? ": " : "",
                  message ? message : "");
        return GESTA_PENDING;
    }
    error_clear(error);
    if (message)
        error_set(&outcome->error, (gesta_status)column_int4(answer->rows, 0, STATUS), "%s",
                  message);
    if (text_at(answer, REASON)) {
        (void)snprintf(outcome->reason_name, sizeof outcome->reason_name, "%s",
                       text_at(answer, REASON));
        outcome->reason = (gesta_reason){outcome->reason_name, outcome->error.message};
        outcome->error.reason = &outcome->reason;
    }
    if (!text_at(answer, REPLY_TYPE))
        return GESTA_OK;
    struct repository reading;
    repository_init(&reading, store, NULL, (gesta_value){0});
    reply_read(&reading.unit, text_at(answer, REPLY_TYPE), text_at(answer, REPLY));
    gesta_status status = unit_hand_over(&reading.unit, &outcome->reply, NULL, error);
    repository_free(&reading);
    return status;
}

gesta_status gesta_await(gesta_store *store, gesta_id id, const gesta_call *call,
                         gesta_outcome *outcome, gesta_error *error)
{
    int64_t deadline_us = store_deadline_us(store, call);
    *outcome = (gesta_outcome){0};
    gesta_status status = begin(NULL, call, error);
    for (unsigned tries = 2; !status; tries++) {
        struct job *answer = NULL;
        status = store_call(store, CALL("command_outcome", gesta_id_format(id).text),
                            deadline_us + LAST_ASK_US, &answer, error);
        if (!status)
            status = read_outcome(store, answer, outcome, error);
        job_free(answer);
        if (status != GESTA_PENDING)
            break;
        status = poll_pause(tries, LONGEST_POLL_US, deadline_us) ? GESTA_OK : GESTA_BUSY;
    }
    return status;
}

gesta_status gesta_query_saga(gesta_store *store, const gesta_saga *saga, gesta_id id,
                              const gesta_call *call, gesta_saga_phase *phase, gesta_error *error)
{
    const struct saga *known = domain_saga(store->binding.domain, saga);
    *phase = GESTA_SAGA_NOT_STARTED;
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
