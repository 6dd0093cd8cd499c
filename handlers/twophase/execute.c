/* gesta_execute_together(): one command in each store, under one token. */
#include "handlers/twophase/commit.h"

#include "domain/base/error.h"
#include "domain/base/id.h"
#include "handlers/command/execute.h"
#include "handlers/twophase/recovery.h"
#include "lib/db/twophase.h"

#include <stdlib.h>

struct global_attempt {
    gesta_coordinator *coordinator;
    const gesta_value *commands;
    const gesta_call *call;
    size_t first;  /* the place of the first store that has a command, which keeps the token */
    gesta_id seed; /* of the new ids in the other stores, the same for every try */
};

/* A repeat has found its token in the first store. The others may not show the original yet. */
static gesta_status confirm_repeat(struct repository *first, const struct global_attempt *attempt)
{
    const gesta_coordinator *coordinator = attempt->coordinator;
    gesta_status status = repository_commit(first);
    for (size_t i = attempt->first + 1; !status && i < coordinator->count; i++)
        if (attempt->commands[i].type)
            status =
                recovery_catch_up(coordinator->stores, coordinator->count, coordinator->stores[i],
                                  first->deadline_us, &first->unit.error);
    return status;
}

/* The other commands run once the first has, unless that has failed or is a repeat. */
static gesta_status commit_with_others(struct repository *first, void *context)
{
    const struct global_attempt *attempt = context;
    const gesta_coordinator *coordinator = attempt->coordinator;
    gesta_unit *unit = &first->unit;
    if (unit->error.status)
        return repository_commit(first);
    if (unit->is_repeat)
        return confirm_repeat(first, attempt);

    struct repository *others = malloc(coordinator->count * sizeof *others);
    if (!others)
        return error_no_memory(&unit->error);

    gesta_call call = attempt->call ? *attempt->call : (gesta_call){0};
    call.token = NULL;
    call.lease = NULL;
    call.failures = NULL;

    struct repository *repositories[GESTA_MAX_STORES] = {first};
    size_t count = 1;
    for (size_t i = attempt->first + 1; i < coordinator->count; i++) {
        if (!attempt->commands[i].type)
            continue;

        struct repository *other = &others[i];
        repositories[count++] = other;
        repository_init(other, coordinator->stores[i], &call, (gesta_value){0});
        other->deadline_us = first->deadline_us;
        other->seed = id_derive(attempt->seed, (uint32_t)i);
        other->unit.now = unit->now;
        unit_run(&other->unit, unit_admit(&other->unit, attempt->commands[i]),
                 attempt->commands[i]);
    }

    gesta_status status = coordinator_commit(attempt->coordinator, repositories, count, NULL);
    for (size_t i = 1; i < count; i++)
        repository_free(repositories[i]);
    free(others);
    return status;
}

static gesta_id add_to_request(gesta_id request, const gesta_store *store, gesta_id command)
{
    request = gesta_id_from_name(request, gesta_id_format(store->plan.store).text);
    return gesta_id_from_name(request, gesta_id_format(command).text);
}

/* Has the token stand for all the commands and their stores. So it cannot pass for a command that
 * never ran, and gesta_execute(), which sees only the first store, cannot take it for a repeat. */
static gesta_status bind_token_to_all(const struct global_attempt *attempt,
                                      struct preconditions *preconditions, gesta_error *error)
{
    gesta_store *const *stores = attempt->coordinator->stores;
    const struct binding *binding = &stores[attempt->first]->binding;
    gesta_status status = preconditions_make(
        binding, attempt->call, attempt->commands[attempt->first], 0, preconditions, error);
    for (size_t i = attempt->first + 1; !status && i < attempt->coordinator->count; i++) {
        if (!attempt->commands[i].type)
            continue;

        struct preconditions other;
        status = preconditions_make(binding, attempt->call, attempt->commands[i], 0, &other, error);
        preconditions->request = add_to_request(preconditions->request, stores[i], other.request);
        preconditions->previous_request =
            add_to_request(preconditions->previous_request, stores[i], other.previous_request);
    }
    return status;
}

gesta_status gesta_execute_together(gesta_coordinator *coordinator, const gesta_value *commands,
                                    const gesta_call *call, gesta_value *reply, gesta_error *error)
{
    size_t first = 0;
    while (first + 1 < coordinator->count && !commands[first].type)
        first++;
    if (reply)
        *reply = (gesta_value){0};
    if (store_refuse_transaction(call, "a commit across stores", error))
        return GESTA_MISUSE;

    gesta_store *store = coordinator->stores[first];
    struct global_attempt attempt = {coordinator, commands, call, first, gesta_id_new()};
    struct committer committer = {.commit = commit_with_others, .context = &attempt};
    struct preconditions preconditions;
    if (call && call->token) {
        gesta_status status = bind_token_to_all(&attempt, &preconditions, error);
        if (status)
            return status;
        committer.preconditions = &preconditions;
    }

    gesta_error result;
    execute_with(store, commands[first], call, committer, reply, &result);

    /* Format 1 stored the hash of the first command alone. */
    bool is_old = false;
    if (committer.preconditions && result.reason == &gesta_token_mismatch)
        db_is_format_1_token(&store->db, preconditions.token, &is_old,
                             store_deadline_us(store, call), &result);
    if (!is_old)
        return error_copy(error, &result);

    if (call->failures)
        free(call->failures->errors);
    committer.preconditions = NULL;
    return execute_with(store, commands[first], call, committer, reply, error);
}
