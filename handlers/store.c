#include "handlers/store.h"

#include "domain/error.h"
#include "domain/id.h"
#include "domain/value.h"
#include "handlers/snapshot.h"
#include "lib/schema.h"

#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    DEFAULT_CONNECTIONS = 4,
    MOST_CONNECTIONS = 64,
    DEFAULT_CACHE_BYTES = 64 << 20,
    SHORTEST_SECRET_BYTES = 16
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

void store_learn(gesta_store *store, struct image *image)
{
    cache_confirm(&store->cache, image);
    if (image->snapshot_due && store->snapshots)
        snapshot_save(store->engine, image);
}

void store_learn_unit(gesta_store *store, const gesta_unit *unit, bool written)
{
    for (size_t i = 0; i < unit->entry_count; i++) {
        const struct entry *entry = unit->entries[i];
        if (written && entry->after)
            store_learn(store, entry->after);
        else
            cache_confirm(&store->cache, entry->base);
    }
}

static const char *definition_of(gesta_arena *arena, const char *what, const char *label,
                                 size_t number)
{
    size_t size = what ? strlen(what) + 64 : 0;
    char *text = what ? arena_take(arena, size) : NULL;
    if (text)
        (void)snprintf(text, size, "%s%s %zu", what, label, number);
    return text;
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
            all.list[set->number] = (struct declaration){
                set->reason ? "constraint" : "index", set->key->name, type->state->name,
                definition_of(arena, key_describe(arena, set->key), "; revision",
                              domain_revision(domain, set->key))};
        }
        for (size_t i = 0; type->set_count && i < type->event_count; i++) {
            const struct event_rule *rule = &type->events[i];
            if (rule->handler_count && ARENA_PUSH(arena, all.list, all.count))
                all.list[all.count - 1] = (struct declaration){
                    "handler", rule->type->name, type->state->name,
                    definition_of(arena, "", "handlers:", rule->handler_count)};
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
    if (store->arena.failed)
        return error_no_memory(error);
    store->binding.codes = codes;
    store->binding.secret = key_secret_derive(identity.salt, options->secret);
    status = schema_register(connection, key_secret_check(&store->binding.secret), all.list,
                             all.count, patience, codes, error);
    struct engine_plan plan = {identity.id, codes, all.count,
                               options->connections ? options->connections : DEFAULT_CONNECTIONS};
    return status ? status : engine_open(&plan, connection, &store->engine, error);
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
                                 size_t size, gesta_value *command, gesta_error *error)
{
    gesta_arena arena = {0};
    gesta_value parsed = {0};
    *command = parsed;
    error_clear(error);
    gesta_status status =
        json_decode_command(&arena, name, (struct json_text){json, size}, domain_command_named,
                            store->binding.domain, &parsed, error);
    if (!status)
        status = value_clone(parsed, true, command, error);
    arena_free(&arena);
    return status;
}
