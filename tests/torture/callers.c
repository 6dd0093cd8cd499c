#include "tests/torture/callers.h"

#include "tests/torture/cards.h"
#include "tests/torture/draw.h"

#include <err.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MOST_AT_ONCE = 256,
    SPARE_CALLS = 1000000 /* for calls under way, greet_all() and recall_all() */
};

static bool goes_on(const struct caller *caller)
{
    return caller->history->phase == RUNNING &&
           caller->history->last_call < MOST_CALLS - SPARE_CALLS;
}

static int32_t number_of(const struct caller *caller, const struct call *call)
{
    return (int32_t)(call - caller->history->calls);
}

/* Gives some payments a token: a new one, or the latest of any process, which may still be under
 * way. That comes with its request or, now and then, with this one. */
static struct call *perhaps_with_token(struct caller *caller, struct call *call)
{
    if ((call->request.kind != TRANSFER && call->request.kind != CROSS) ||
        below(caller, caller->is_calm ? 8 : 2))
        return call;
    const struct call *latest = &caller->history->calls[caller->history->last_with_token];
    bool fits = latest->request.kind == call->request.kind && latest->store == call->store;
    call->token = fits && below(caller, 2) ? latest->token : call->request.op;
    if (call->token == latest->token && below(caller, 4))
        call->request = latest->request;
    caller->history->last_with_token = number_of(caller, call);
    return call;
}

/* Some deadlines are so short that they pass in the middle of a commit. */
static gesta_call options_of(struct caller *caller)
{
    return (gesta_call){.timeout_ms = below(caller, 10) ? 3000 : 1 + (uint32_t)below(caller, 100)};
}

struct token {
    char text[16];
};

static gesta_call invoke(struct caller *caller, struct call *call, struct token *token)
{
    gesta_call options = options_of(caller);
    if (call->token) {
        (void)snprintf(token->text, sizeof token->text, "%d", call->token);
        options.token = token->text;
    }
    call->invoked_ns = history_now_ns();
    return options;
}

static void finish(struct call *call, const gesta_error *error, gesta_value reply)
{
    int64_t now_ns = history_now_ns();
    domain_judge(error, reply, call);
    call->returned_ns = now_ns;
}

static gesta_value command_of(const struct call *call)
{
    return (gesta_value){call->request.kind < ENROL ? &request_type : &card_request_type,
                         &call->request};
}

static void execute(struct caller *caller, struct call *call, const gesta_lease *lease)
{
    const struct request *r = &call->request;
    struct token token;
    gesta_call options = invoke(caller, call, &token);
    options.lease = lease;
    gesta_value reply;
    gesta_error error;
    gesta_value shares[] = {command_of(call), GESTA_VALUE(request, r->op, CROSS, r->b, 0, -r->n)};
    error.status =
        r->kind == CROSS
            ? gesta_execute_together(caller->coordinator, shares, &options, &reply, &error)
            : gesta_execute(stores[call->store], shares[0], &options, &reply, &error);
    finish(call, &error, reply);
}

/* As the manual advises, an unknown outcome is followed by a repeat with the token. */
static void execute_until_known(struct caller *caller, struct call *call)
{
    execute(caller, perhaps_with_token(caller, call), NULL);
    while (call->token && call->outcome == UNKNOWN && goes_on(caller)) {
        struct call *repeat = draw(caller, call->store, TRANSFER);
        repeat->request = call->request;
        repeat->token = call->token;
        execute(caller, call = repeat, NULL);
    }
}

void *call_singly(void *caller)
{
    while (goes_on(caller))
        execute_until_known(caller, draw_any(caller, below(caller, STORES)));
    return NULL;
}

/* Each payment is followed at once by a look at its account in the second store. */
void *call_across_stores(void *caller)
{
    for (; goes_on(caller); usleep(10000)) {
        struct call *payment = draw(caller, 0, CROSS);
        execute_until_known(caller, payment);

        struct call *audit = draw(caller, 1, AUDIT);
        audit->request.a = payment->request.b;
        execute(caller, audit, NULL);
    }
    return NULL;
}

static void use_grant(struct caller *caller, const struct call *grant, const gesta_lease *lease)
{
    struct call *call = draw(caller, grant->store, below(caller, 4) ? STAMP : RELEASE);
    call->grant = grant->request.op;
    if (call->request.kind == STAMP) {
        execute(caller, call, lease);
        return;
    }
    gesta_call options = invoke(caller, call, NULL);
    gesta_error error;
    error.status = gesta_lease_release(stores[call->store], lease, &options, &error);
    finish(call, &error, (gesta_value){0});
}

/* A holder goes on writing after its release, and sometimes dozes until its grant expires. */
void *call_under_leases(void *context)
{
    static const char *const names[LEASES] = {"first", "second"};
    struct caller *caller = context;
    for (; goes_on(caller); usleep(10000)) {
        struct call *grant = draw(caller, below(caller, STORES), ACQUIRE);
        grant->request.n = below(caller, LEASES);
        gesta_lease lease = {.name = names[grant->request.n], .ttl_ms = LEASE_MS};
        gesta_call options = invoke(caller, grant, NULL);
        gesta_error error;
        error.status = gesta_lease_acquire(stores[grant->store], &lease, 100, &options, &error);
        grant->fence = lease.fence;
        finish(grant, &error, (gesta_value){0});
        for (int uses = 0; !error.status && uses < 8; uses++) {
            usleep(below(caller, 30) ? 0 : LEASE_MS * 1000);
            use_grant(caller, grant, &lease);
        }
    }
    return NULL;
}

static bool is_about_account(const struct request *r)
{
    return r->kind != GREET && r->kind < ENROL;
}

static void execute_batch(struct call *const *calls, size_t count, gesta_call options)
{
    gesta_value commands[MOST_AT_ONCE] = {0};
    gesta_result results[MOST_AT_ONCE];
    for (size_t i = 0; i < count; i++) {
        const struct request *r = &calls[i]->request;
        for (size_t j = 0; j < i && is_about_account(r); j++)
            if (is_about_account(&calls[j]->request) && calls[j]->request.a == r->a)
                calls[i]->after = calls[j]->request.op;
        commands[i] = command_of(calls[i]);
        calls[i]->invoked_ns = history_now_ns();
    }
    (void)!gesta_execute_batch(stores[calls[0]->store], commands, count, &options, results);
    for (size_t i = 0; i < count; i++)
        finish(calls[i], &results[i].error, results[i].reply);
}

void *call_in_batches(void *context)
{
    struct caller *caller = context;
    while (goes_on(caller)) {
        struct call *calls[MOST_AT_ONCE];
        int store = below(caller, STORES);
        size_t count = 0;
        caller->is_calm = below(caller, 8);
        for (int32_t more = below(caller, MOST_AT_ONCE); count == 0 || more-- > 0;)
            calls[count++] = draw_any(caller, store);
        execute_batch(calls, count, options_of(caller));
    }
    return NULL;
}

void greet_all(struct caller *caller, int store)
{
    for (int32_t login = 1; login <= caller->history->greetings;) {
        struct call *calls[MOST_AT_ONCE];
        for (size_t i = 0; i < MOST_AT_ONCE; i++)
            (calls[i] = draw(caller, store, GREET))->request.n = login++;
        execute_batch(calls, MOST_AT_ONCE, (gesta_call){0});
    }
}

void recall_all(struct caller *caller, int store)
{
    struct call *calls[MOST_AT_ONCE];
    size_t count = 0;
    for (int32_t op = caller->history->last_call; op > 0; op--) {
        const struct call *call = &caller->history->calls[op];
        if (call->invoked_ns && call->store == store && makes_card(call->request.kind))
            calls[count++] = draw_recall(caller, call, RECALL);
        if (count == MOST_AT_ONCE || (count && op == 1)) {
            execute_batch(calls, count, (gesta_call){0});
            count = 0;
        }
    }
}

static void work_queue(struct caller *caller, gesta_queue *queue, int store)
{
    for (int left = 4 * MOST_AT_ONCE, waiting = 0; waiting || (left && goes_on(caller));) {
        for (; left && waiting < MOST_AT_ONCE && goes_on(caller); left--, waiting++) {
            struct call *call = perhaps_with_token(caller, draw_any(caller, store));
            struct token token;
            gesta_call options = invoke(caller, call, &token);
            gesta_error error;
            if (gesta_queue_submit(queue, command_of(call), &options, call, &error))
                errx(1, "%s", error.message);
        }
        if (waiting)
            poll(&(struct pollfd){gesta_queue_fd(queue), POLLIN, 0}, 1, -1);
        for (gesta_result result; gesta_queue_next(queue, false, &result); waiting--)
            finish(result.tag, &result.error, result.reply);
    }
}

void *call_through_queues(void *context)
{
    struct caller *caller = context;
    while (goes_on(caller)) {
        int store = below(caller, STORES);
        gesta_queue_options options = {.ordered = below(caller, 4) == 0};
        caller->is_calm = below(caller, 8);
        gesta_queue *queue;
        gesta_error error;
        if (gesta_queue_open(stores[store], &options, &queue, &error))
            errx(1, "%s", error.message);
        work_queue(caller, queue, store);
        gesta_queue_close(queue);
    }
    return NULL;
}
