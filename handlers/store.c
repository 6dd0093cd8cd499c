#include "handlers/store.h"

#include "domain/error.h"
#include "domain/id.h"
#include "domain/value.h"
#include "handlers/snapshot.h"
#include "lib/guest.h"
#include "lib/schema.h"

#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    DEFAULT_CONNECTIONS = 4,
    MOST_CONNECTIONS = 64,
    DEFAULT_CACHE_BYTES = 64 << 20,
    DEFAULT_TOKEN_RETENTION_S = 24 * 60 * 60,
    SHORTEST_SECRET_BYTES = 16,
    SWEEP_EVERY_TOKENS = 1000, /* and a sweep deletes up to four times as many */
    SWEEP_EVERY_US = 10000000
};

struct declarations {
    struct declaration *list;
    size_t count;
};

int64_t store_timeout_us(const gesta_store *store, const gesta_call *call)
{
    return timeout_us_of(call, store->timeout_ms);
}

int64_t store_deadline_us(const gesta_store *store, const gesta_call *call)
{
    return time_monotonic_us() + store_timeout_us(store, call);
}

gesta_status store_try(gesta_store *store, struct pg_conn *transaction, struct job **job,
                       int64_t deadline_us, gesta_error *error)
{
    return transaction ? guest_run(&store->plan, transaction, job, deadline_us, error)
                       : engine_run(store->engine, job, deadline_us, error);
}

gesta_status store_run(gesta_store *store, struct pg_conn *transaction, struct job **job,
                       int64_t deadline_us, gesta_error *error)
{
    gesta_status status = store_try(store, transaction, job, deadline_us, error);
    if (status || (*job)->verdict != VERDICT_FAILED)
        return status;
    status = error_copy(error, &(*job)->error);
    job_free(*job);
    *job = NULL;
    return status;
}

gesta_status store_ask(gesta_store *store, struct call call, int64_t deadline_us, struct job **job,
                       gesta_error *error)
{
    struct job *asked = job_new(JOB_ASK);
    if (asked)
        statement_for_call(&asked->arena, store->binding.schema, call, &asked->statement);
    gesta_status status = store_run(store, NULL, &asked, deadline_us, error);
    if (job)
        *job = asked;
    else
        job_free(asked);
    return status;
}

gesta_status store_refuse_transaction(const gesta_call *call, const char *what, gesta_error *error)
{
    return call && call->transaction
               ? error_set(error, GESTA_MISUSE, "%s cannot join a transaction", what)
               : GESTA_OK;
}

void store_note_token(gesta_store *store)
{
    int64_t now_us = time_monotonic_us();
    if (++store->tokens % SWEEP_EVERY_TOKENS != 0 && now_us < store->sweep_us)
        return;
    store->sweep_us = now_us + SWEEP_EVERY_US;
    struct job *job = job_new(JOB_ASK);
    if (!job)
        return;
    job->statement = store->sweep;
    job->timeout_us = SWEEP_EVERY_US;
    engine_wake(store->engine, engine_submit(store->engine, job));
}

void store_learn(gesta_store *store, struct image *image)
{
    cache_confirm(&store->cache, image);
    if (image->snapshot_due && store->snapshots)
        snapshot_save(store->engine, image);
}

void store_learn_unit(gesta_store *store, const gesta_unit *unit, bool written)
{
    if (written && unit->changes.token.keep_s)
        store_note_token(store);
    for (size_t i = 0; i < unit->entry_count; i++) {
        const struct entry *entry = unit->entries[i];
        if (written && entry->after)
            store_learn(store, entry->after);
        else
            cache_confirm(&store->cache, entry->base);
    }
}

/* The sets come first, each at its number. Then the events that have set handlers. */
static struct declarations declare(gesta_arena *arena, const gesta_domain *domain)
{
    struct declarations all = {0};
    if (!domain->set_count ||
        !arena_extend(arena, &all.list, &all.count, domain->set_count, sizeof *all.list))
        return all;
    for (size_t a = 0; a < domain->aggregate_count; a++) {
        const struct aggregate *type = domain->aggregates[a];
        for (size_t i = 0; i < type->set_count; i++) {
            const struct set *set = &type->sets[i];
            const char *parts = key_describe(arena, set->key);
            all.list[set->number] = (struct declaration){
                set->reason ? "constraint" : "index", set->key->name, type->state->name,
                arena_print(arena, "%s; revision %" PRIu32 "%s", parts ? parts : "",
                            domain_revision(domain, set->key),
                            set->is_eventual ? "; eventual" : "")};
        }
        for (size_t i = 0; type->set_count && i < type->event_count; i++) {
            const struct event_rule *rule = &type->events[i];
            if ((rule->handler_count || rule->final) && ARENA_PUSH(arena, all.list, all.count))
                all.list[all.count - 1] =
                    (struct declaration){"handler", rule->type->name, type->state->name,
                                         arena_print(arena, "handlers: %zu%s", rule->handler_count,
                                                     rule->final ? "; final" : "")};
        }
    }
    return all;
}

static gesta_status start(gesta_store *store, const gesta_options *options,
                          struct connection *connection, gesta_error *error)
{
    struct patience patience = patience_until(store_deadline_us(store, NULL));
    struct identity identity;
    gesta_status status = connection_open(connection, patience, error);
    if (!status)
        status = schema_open(connection, !options->no_migrate, patience, &identity, error);
    if (status)
        return status;

    struct declarations all = declare(&store->arena, store->binding.domain);
    int32_t *codes = arena_take(&store->arena, all.count * sizeof *codes);
    store->sweep.sql = arena_print(&store->arena, "SELECT %s.sweep_tokens(%d)",
                                   store->target.identifier, 4 * SWEEP_EVERY_TOKENS);
    if (store->arena.failed)
        return error_no_memory(error);
    store->binding.codes = codes;
    store->binding.schema = store->target.identifier;
    store->binding.secret = key_secret_derive(identity.salt, options->secret);
    store->binding.common = key_secret_derive(identity.salt, (gesta_bytes){0});
    store->binding.token_retention_s =
        options->token_retention_s ? options->token_retention_s : DEFAULT_TOKEN_RETENTION_S;
    status = schema_register(connection, key_secret_check(&store->binding.secret), all.list,
                             all.count, patience, codes, error);
    store->plan =
        (struct engine_plan){identity.id,
                             &store->target,
                             codes,
                             all.count,
                             options->connections ? options->connections : DEFAULT_CONNECTIONS,
                             ""};
    (void)snprintf(store->plan.channel, sizeof store->plan.channel, "gesta_%s",
                   gesta_id_format(identity.id).text);
    return status ? status : engine_open(&store->plan, connection, &store->engine, error);
}

static gesta_status check_options(const gesta_options *options, gesta_error *error)
{
    if (options->connections == 1 || options->connections > MOST_CONNECTIONS)
        return error_set(error, GESTA_INVALID, "a store has 2 to %d connections, not %" PRIu32,
                         MOST_CONNECTIONS, options->connections);
    if ((options->secret.data || options->secret.size) &&
        (!options->secret.data || options->secret.size < SHORTEST_SECRET_BYTES))
        return error_set(error, GESTA_INVALID, "a secret is at least %d bytes",
                         SHORTEST_SECRET_BYTES);
    return GESTA_OK;
}

gesta_status gesta_store_open(gesta_domain *domain, const gesta_options *options,
                              gesta_store **store, gesta_error *error)
{
    const gesta_options *given = options ? options : &(gesta_options){0};
    *store = NULL;
    error_clear(error);
    gesta_status status = domain_seal(domain, error);
    if (status || (status = check_options(given, error)))
        return status;
    gesta_store *opened = calloc(1, sizeof *opened);
    if (!opened)
        return error_no_memory(error);
    opened->binding.domain = domain;
    opened->timeout_ms = given->timeout_ms;
    opened->snapshots = !given->no_snapshots;
    size_t cache_bytes = given->cache_bytes ? given->cache_bytes : DEFAULT_CACHE_BYTES;
    cache_init(&opened->cache, given->no_cache ? 0 : cache_bytes);

    struct connection connection = {.target = &opened->target, .stop_fd = -1};
    status = target_init(&opened->target, given, error);
    if (!status)
        status = start(opened, given, &connection, error);
    connection_close(&connection);
    if (status)
        gesta_store_close(opened);
    else
        *store = opened;
    return status;
}

gesta_status gesta_raw_open(const gesta_options *options, gesta_store **store, gesta_error *error)
{
    gesta_domain *empty = gesta_domain_new(NULL);
    gesta_status status = gesta_store_open(empty, options, store, error);
    if (*store)
        (*store)->own_domain = empty;
    else
        gesta_domain_free(empty);
    return status;
}

void gesta_store_close(gesta_store *store)
{
    if (!store)
        return;
    if (store->engine)
        engine_close(store->engine);
    cache_free(&store->cache);
    target_free(&store->target);
    arena_free(&store->arena);
    gesta_domain_free(store->own_domain);
    sodium_memzero(&store->binding.secret, sizeof store->binding.secret);
    free(store);
}

gesta_status gesta_command_parse(gesta_store *store, const char *name, const char *json,
                                 size_t size, gesta_value *command, char **token,
                                 gesta_error *error)
{
    gesta_arena arena = {0};
    gesta_value parsed = {0};
    const char *found = NULL;
    *command = parsed;
    if (token)
        *token = NULL;
    error_clear(error);
    gesta_status status =
        json_decode_command(&arena, name, (struct json_text){json, size}, domain_command_named,
                            store->binding.domain, &parsed, token ? &found : NULL, error);
    char *copy = !status && found ? strdup(found) : NULL;
    if (!status)
        status =
            found && !copy ? error_no_memory(error) : value_clone(parsed, true, command, error);
    if (!status && token)
        *token = copy;
    else
        free(copy);
    arena_free(&arena);
    return status;
}
