/* The scratch database: making it, seeding it, counting its rows and dropping it. */
#include "bench.h"

#include <inttypes.h>
#include <libpq-fe.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    SEED_COMMANDS = 4096
};

static struct {
    const char *server;
    char name[48];
    char version[32];
    pid_t owner;
    bool citus;
} scratch;

/* Gives the first value of the result, if any, in `value`. */
static bool try_sql(const char *dsn, const char *sql, char *value, size_t size)
{
    PGconn *connection =
        PQconnectdbParams((const char *[]){"dbname", NULL}, (const char *[]){dsn, NULL}, 1);
    PGresult *result = PQexec(connection, sql);
    bool done =
        PQresultStatus(result) == PGRES_TUPLES_OK || PQresultStatus(result) == PGRES_COMMAND_OK;
    if (!done)
        (void)fprintf(stderr, "gesta-bench: %s", PQerrorMessage(connection));
    if (done && value)
        (void)snprintf(value, size, "%s", PQgetvalue(result, 0, 0));
    PQclear(result);
    PQfinish(connection);
    return done;
}

static bool on_database(const char *verb, const char *rest)
{
    char sql[128];
    (void)snprintf(sql, sizeof sql, "%s DATABASE %s %s", verb, scratch.name, rest);
    return try_sql(scratch.server, sql, NULL, 0);
}

static bool on_workers(const char *verb, const char *rest)
{
    char sql[192];
    (void)snprintf(sql, sizeof sql, "SELECT run_command_on_workers('%s DATABASE %s %s')", verb,
                   scratch.name, rest);
    return try_sql(scratch.server, sql, NULL, 0);
}

static void drop(void)
{
    if (getpid() == scratch.owner && on_database("DROP", "WITH (FORCE)") && scratch.citus)
        on_workers("DROP", "WITH (FORCE)");
}

/* Gives the scratch database the Citus workers that the server's has. */
static void add_workers(const struct plan *plan)
{
    static char script[1 << 16];
    scratch.citus = true;
    if (!on_workers("CREATE", "TEMPLATE template0") ||
        !try_sql(scratch.server,
                 "SELECT string_agg(format('SELECT master_run_on_worker(ARRAY[%1$L], ARRAY[%2$s], "
                 "ARRAY[''CREATE EXTENSION citus''], false); SELECT citus_add_node(%1$L, %2$s);', "
                 "node_name, node_port), '') FROM citus_get_active_worker_nodes()",
                 script, sizeof script))
        die("--citus needs a superuser on a Citus coordinator");
    scratch_run(plan, "CREATE EXTENSION citus");
    scratch_run(plan, script);
}

/* The last dbname in a connection string wins. */
static char *scratch_dsn(void)
{
    const char *server = scratch.server;
    const char *joint = strstr(server, "://") ? (strchr(server, '?') ? "&" : "?") : " ";
    char *dsn = NULL;
    if (asprintf(&dsn, "%s%sdbname=%s", strpbrk(server, "=:") ? server : "", joint, scratch.name) <
        0)
        die("out of memory");
    return dsn;
}

void scratch_create(struct plan *plan)
{
    /* The library's own check of the connection string, whose messages show no password. */
    gesta_store *probe = NULL;
    gesta_error error;
    gesta_options options = {.dsn = plan->server, .no_migrate = true};
    gesta_status status = gesta_raw_open(&options, &probe, &error);
    gesta_store_close(probe);
    if (status == GESTA_INVALID || status == GESTA_UNAVAILABLE)
        must(status, &error);

    scratch.server = plan->server;
    (void)snprintf(scratch.name, sizeof scratch.name, "gesta_bench_%d_%" PRId64, getpid(),
                   clock_us());
    char fsync[8] = "";
    if (!try_sql(scratch.server, "SHOW fsync", fsync, sizeof fsync) || strcmp(fsync, "on") != 0)
        die("the server must run with fsync on");
    if (!on_database("CREATE", "TEMPLATE template0"))
        die("the role must be able to create databases");
    scratch.owner = getpid();
    if (atexit(drop) != 0 || !on_database("ALTER", "SET synchronous_commit = on") ||
        !on_database("ALTER", "SET random_page_cost = 1.1") ||
        !try_sql(scratch.server, "SELECT split_part(current_setting('server_version'), ' ', 1)",
                 scratch.version, sizeof scratch.version))
        die("cannot set the scratch database up");
    plan->options.dsn = scratch_dsn();
    if (plan->options.citus)
        add_workers(plan);
}

const char *scratch_server_version(void)
{
    return scratch.version;
}

void scratch_run(const struct plan *plan, const char *sql)
{
    if (!try_sql(plan->options.dsn, sql, NULL, 0))
        die("cannot prepare the scratch database");
}

/* Every first event, then every second event, and so on, so that no stream is contiguous. */
void scratch_seed(const struct plan *plan)
{
    static struct op ops[SEED_COMMANDS];
    static gesta_value commands[SEED_COMMANDS];
    static gesta_result results[SEED_COMMANDS];
    scratch_run(
        plan, "CREATE TABLE line (id uuid, version bigint, score int, PRIMARY KEY (id, version))");
    struct plan cached = *plan;
    cached.options.no_cache = false;
    gesta_store *store = open_store(&cached);
    for (uint64_t done = 0, total = plan->streams * plan->depth; done < total;) {
        size_t count = 0;
        for (; count < SEED_COMMANDS && done < total; count++, done++) {
            bool first = done < plan->streams;
            struct op *op = &ops[count];
            op->name = nth_name(done + 1);
            op->order = (struct order){.action = first ? REGISTER : UPDATE,
                                       .id = nth_id(done % plan->streams + 1),
                                       .name = first ? op->name.text : NULL};
            commands[count] = (gesta_value){&order_type, &op->order};
        }
        if (gesta_execute_batch(store, commands, count, NULL, results))
            for (size_t i = 0; i < count; i++)
                must(results[i].error.status, &results[i].error);
    }
    gesta_store_close(store);
    malloc_trim(0); /* or this store's cache would count towards the peak of the next */
    if (plan->via == VIA_SQL)
        baseline_seed(plan);
    scratch_run(plan, "VACUUM ANALYZE");
}

static void expect_rows(const struct plan *plan, const char *rows, uint64_t expected)
{
    char sql[128];
    char found[32] = "";
    (void)snprintf(sql, sizeof sql, "SELECT count(*) FROM %s", rows);
    if (!try_sql(plan->options.dsn, sql, found, sizeof found) ||
        strtoull(found, NULL, 10) != expected)
        die("%s gives %s, not %" PRIu64, sql, found, expected);
}

void scratch_verify(const struct plan *plan, uint64_t accepted)
{
    const struct workload *workload = plan->workload;
    uint64_t keys = plan->via == VIA_RAW && workload->events
                        ? 0
                        : plan->streams + accepted * workload->keys_rows;
    uint64_t events = plan->streams * plan->depth + accepted * workload->events;
    expect_rows(plan, plan->via == VIA_SQL ? "events" : "gesta.event WHERE size >= 150", events);
    expect_rows(plan, "gesta.set_constraint", keys);
    expect_rows(plan, "gesta.set_secondary_index", keys);
    expect_rows(plan, "gesta.token WHERE request IS NOT NULL", workload->tokens ? accepted : 0);
    expect_rows(plan, "gesta.lease", 0);
    if (workload->wire == wire_across)
        expect_rows(plan, "abroad.event", accepted);
    expect_rows(plan, "line",
                workload->wire == wire_projection     ? events
                : workload->wire == domain_keep_lines ? events - plan->streams
                                                      : 0);
}
