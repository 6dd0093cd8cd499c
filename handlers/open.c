#include "handlers/open.h"

#include "domain/base/error.h"
#include "domain/model/subscription.h"
#include "handlers/repair/plaintext_search.h"
#include "handlers/sets/register.h"
#include "handlers/sets/shapes.h"
#include "handlers/subscription/tables.h"
#include "lib/admin/schema.h"
#include "lib/db/subscription.h"
#include "lib/pg/settings.h"

#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    DEFAULT_CONNECTIONS = 4,
    MOST_CONNECTIONS = 64,
    DEFAULT_CACHE_BYTES = 64 << 20,
    SHORTEST_SECRET_BYTES = 16
};

static void bind_store(gesta_store *store, const gesta_options *options,
                       const struct identity *identity)
{
    struct binding *binding = &store->binding;
    binding->schema = store->target.identifier;
    binding->secret = key_secret_derive(identity->salt, options->secret);
    binding->common = key_secret_derive(identity->salt, (gesta_bytes){0});
    binding->secret_check = key_secret_check(&binding->secret);
    binding->has_previous = options->previous_secret;
    binding->wrapper = cipher_wrapper(options->secret);
    if (binding->has_previous) {
        binding->previous = key_secret_derive(identity->salt, *options->previous_secret);
        binding->previous_check = key_secret_check(&binding->previous);
        binding->previous_wrapper = cipher_wrapper(*options->previous_secret);
    }
    binding->token_retention_s =
        options->token_retention_s ? options->token_retention_s : DEFAULT_TOKEN_RETENTION_S;
}

static gesta_status connect_store(gesta_store *store, const gesta_options *options,
                                  struct set_plan *sets, struct connection *connection,
                                  gesta_error *error)
{
    struct timeouts timeouts = timeouts_until(store_deadline_us(store, NULL));
    struct identity identity;
    gesta_status status = connection_open(connection, timeouts, error);
    if (!status)
        status = schema_open(connection, !options->no_migrate, timeouts, &identity, error);
    if (status)
        return status;

    timeouts = timeouts_until(store_deadline_us(store, NULL)); /* an upgrade may have used it up */
    status = settings_read(&store->target, connection, timeouts, error);
    if (!status)
        status = set_plan_init(sets, store, error);
    if (status)
        return status;

    bind_store(store, options, &identity);
    stats_init(&store->stats, &store->arena, store->binding.domain);
    if (store->arena.failed)
        return error_no_memory(error);

    store->plan = (struct engine_plan){
        .operations = store_operations,
        .store = identity.id,
        .target = &store->target,
        .monitor = &store->monitor,
        .known_codes = sets->codes,
        .known_count = sets->count + store->binding.domain->aggregate_count,
        .connections = options->connections ? options->connections : DEFAULT_CONNECTIONS};
    (void)snprintf(store->plan.channel, sizeof store->plan.channel, "gesta_%s",
                   gesta_id_format(identity.id).text);
    store->db.schema = store->target.identifier;
    return engine_open(&store->plan, connection, &store->db.engine, error);
}

/* A projection that has moved from a subscription into the flush still has its checkpoints, and its
 * tables lack the events past those. */
static gesta_status rebuild_if_moved(gesta_store *store, const char *projection, bool may_build,
                                     gesta_error *error)
{
    gesta_arena arena = {0};
    struct subscription_progress progress;
    gesta_status status = db_subscription_progress(&store->db, projection, NULL, &arena, &progress,
                                                   store_deadline_us(store, NULL), error);
    arena_free(&arena);
    if (status || !progress.exists)
        return status;

    if (!may_build)
        return error_set(error, GESTA_INCOMPATIBLE,
                         "projection \"%s\" has moved into the flush and must be rebuilt; open the "
                         "store without no_backfill",
                         projection);
    return gesta_rebuild(store, projection, NULL, NULL, NULL, error);
}

static gesta_status rebuild_moved_projections(gesta_store *store, bool may_build,
                                              gesta_error *error)
{
    const gesta_domain *domain = store->binding.domain;
    gesta_status status = GESTA_OK;
    for (size_t i = 0; i < domain->subscription_count && !status; i++) {
        const gesta_subscription *given = &domain->subscriptions[i]->given;
        if (given->at_flush && given->tables)
            status = rebuild_if_moved(store, given->name, may_build, error);
    }
    return status;
}

/* The order matters. Shapes are checked before the sets, so that no set is built from events that
 * would be misread. They are recorded after the sets, since that shuts out running programs, which
 * a program that then fails to open, or that only builds, must not do. */
static gesta_status register_domain(gesta_store *store, struct set_plan *sets, gesta_error *error)
{
    int32_t *fences = sets->codes + sets->count;
    bool are_recorded = false;
    gesta_status status = shapes_check(store, fences, &are_recorded, error);
    if (!status)
        status = sets_register(sets, error);
    if (status || !sets->options.may_enforce)
        return status;

    if (!are_recorded)
        status = shapes_record(store, fences, error);
    if (!status)
        status = plain_search_at_open(store, sets->options.may_build, error);
    if (!status)
        status = rebuild_moved_projections(store, sets->options.may_build, error);
    return status;
}

static bool is_sound_secret(gesta_bytes secret)
{
    bool is_absent = !secret.data && !secret.size;
    return is_absent || (secret.data && secret.size >= SHORTEST_SECRET_BYTES);
}

static gesta_status check_options(const gesta_options *options, gesta_error *error)
{
    if (options->connections == 1 || options->connections > MOST_CONNECTIONS)
        return error_set(error, GESTA_INVALID, "a store has 2 to %d connections, not %" PRIu32,
                         MOST_CONNECTIONS, options->connections);
    if (!is_sound_secret(options->secret) ||
        (options->previous_secret && !is_sound_secret(*options->previous_secret)))
        return error_set(error, GESTA_INVALID, "a secret is at least %d bytes",
                         SHORTEST_SECRET_BYTES);
    return GESTA_OK;
}

gesta_status open_store_with(gesta_domain *domain, const gesta_options *given,
                             struct set_options set_options, gesta_store **store,
                             gesta_error *error)
{
    *store = NULL;
    error_clear(error);
    gesta_status status = domain_freeze(domain, error);
    if (!status)
        status = check_options(given, error);
    if (status)
        return status;

    gesta_store *opened = calloc(1, sizeof *opened);
    if (!opened)
        return error_no_memory(error);
    opened->db.pid = getpid();
    opened->standby.mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    query_connection_init(&opened->query_connection, &opened->target);
    opened->binding.domain = domain;
    opened->timeout_ms = given->timeout_ms;
    opened->snapshots = !given->no_snapshots;
    size_t cache_bytes = given->cache_bytes ? given->cache_bytes : DEFAULT_CACHE_BYTES;
    cache_init(&opened->cache, given->no_cache ? 0 : cache_bytes);
    shared_replays_init(&opened->replays);
    fiber_pool_init(&opened->fibers);

    struct connection connection = {.target = &opened->target, .stop_fd = -1};
    struct set_plan sets = {.options = set_options, .accepts_faults = given->accept_faults};
    gesta_error failure;
    status = target_init(&opened->target, given, &failure);
    if (!status)
        status = monitor_open(&opened->monitor, given, &failure);
    if (!status)
        status = connect_store(opened, given, &sets, &connection, &failure);
    connection_close(&connection);

    if (!status)
        status = tables_set_up(opened, !given->no_migrate, &failure);
    if (!status && set_options.may_enforce)
        status = tables_open(opened, &failure);
    if (!status)
        status = register_domain(opened, &sets, &failure);
    if (status) {
        gesta_store_close(opened);
        return error_copy(error, &failure);
    }
    *store = opened;
    return GESTA_OK;
}

gesta_status gesta_store_open(gesta_domain *domain, const gesta_options *options,
                              gesta_store **store, gesta_error *error)
{
    const gesta_options *given = options ? options : &(gesta_options){0};
    return open_store_with(
        domain, given, (struct set_options){.may_build = !given->no_backfill, .may_enforce = true},
        store, error);
}

gesta_status gesta_backfill(gesta_domain *domain, const gesta_options *options,
                            gesta_progress *progress, gesta_clash_visitor *visit, void *context,
                            gesta_error *error)
{
    gesta_store *store = NULL;
    gesta_status status = open_store_with(
        domain, options ? options : &(gesta_options){0},
        (struct set_options){
            .may_build = true, .progress = progress, .visit = visit, .context = context},
        &store, error);
    gesta_store_close(store);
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
    if (!store || store_check(store, NULL))
        return;
    standby_close(&store->standby);
    query_connection_close(&store->query_connection);
    if (store->db.engine)
        engine_close(store->db.engine);
    monitor_close(&store->monitor);
    fiber_pool_free(&store->fibers);
    shared_replays_free(&store->replays);
    cache_free(&store->cache);
    target_free(&store->target);
    arena_free(&store->arena);
    gesta_domain_free(store->own_domain);
    sodium_memzero(&store->binding, sizeof store->binding);
    free(store);
}
