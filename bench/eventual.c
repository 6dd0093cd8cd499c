/* The workloads that need a worker. */
#include "bench.h"

#include <libpq-fe.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum {
    AT_ONCE = 500 /* commands or sagas */
};

static sem_t heard;

static gesta_status hear(gesta_unit *unit, const gesta_event *event)
{
    (void)unit;
    return ((const struct profile *)event->body.data)->score == 420 ? GESTA_OK : GESTA_FAILED;
}

static gesta_status wake(gesta_unit *unit, const gesta_event *event)
{
    sem_post(&heard);
    return hear(unit, event);
}

void wire_follower(gesta_domain *domain)
{
    gesta_subscribe(domain, &(gesta_subscription){.name = "bench", .listener = hear});
}

void wire_waker(gesta_domain *domain)
{
    sem_init(&heard, 0, 0);
    gesta_subscribe(
        domain, &(gesta_subscription){.name = "bench", .listener = wake, .skips_history = true});
}

void wire_projection(gesta_domain *domain)
{
    gesta_subscribe(domain, &(gesta_subscription){.name = "bench",
                                                  .listener = domain_add_line,
                                                  .tables = GESTA_NAMES("line")});
}

gesta_status eventual_update_user(gesta_unit *unit, const gesta_instance *instance)
{
    return domain_handle(unit,
                         GESTA_VALUE(order, UPDATE, .id = GESTA_AS(instance->data, found)->id));
}

static const gesta_step steps[] = {{"first", .run = eventual_update_user},
                                   {"second", .run = eventual_update_user},
                                   {"third", .run = eventual_update_user}};
static const gesta_saga saga = {&found_type, steps, sizeof steps / sizeof *steps};

void wire_saga(gesta_domain *domain)
{
    gesta_declare_saga(domain, &saga);
}

static void catch_up(gesta_store *store)
{
    gesta_error error;
    gesta_status status =
        gesta_subscription_wait(store, "bench", &(gesta_call){.timeout_ms = 600000}, &error);
    must(status == GESTA_NOT_FOUND ? GESTA_OK : status, &error);
}

gesta_worker *eventual_start(gesta_store *store)
{
    gesta_worker *worker = NULL;
    gesta_error error;
    must(gesta_worker_start(store, NULL, &worker, &error), &error);
    catch_up(store);
    return worker;
}

int64_t eventual_stop(gesta_store *store, gesta_worker *worker)
{
    int64_t since_us = clock_us();
    catch_up(store);
    int64_t behind_us = clock_us() - since_us;
    gesta_worker_stop(worker);
    return behind_us;
}

uint64_t eventual_notice(struct client *client, const struct op *op)
{
    gesta_error error;
    must(gesta_execute(client->store, (gesta_value){&order_type, &op->order}, NULL, NULL, &error),
         &error);
    sem_wait(&heard);
    return 1;
}

uint64_t eventual_rebuild(struct client *client, const struct op *op)
{
    (void)op;
    gesta_error error;
    must(gesta_rebuild(client->store, "bench", NULL, NULL, NULL, &error), &error);
    return client->plan->streams * client->plan->depth;
}

uint64_t eventual_replay(struct client *client, const struct op *op)
{
    (void)op;
    gesta_error error;
    must(gesta_subscription_reset(client->store, "bench", NULL, &error), &error);
    catch_up(client->store);
    return client->plan->streams * client->plan->depth;
}

static PGresult *ask(struct client *client, const char *sql)
{
    if (!client->pg)
        client->pg = PQconnectdb(client->plan->options.dsn);
    PGresult *rows = PQexec(client->pg, sql);
    if (PQresultStatus(rows) != PGRES_TUPLES_OK)
        die("%s", PQerrorMessage(client->pg));
    return rows;
}

uint64_t eventual_set_off(struct client *client, const gesta_saga *sagas)
{
    gesta_unit *unit = NULL;
    gesta_error error;
    must(gesta_unit_open(client->store, NULL, &unit, &error), &error);
    for (size_t i = 0; i < AT_ONCE; i++) {
        gesta_id user = nth_id(1 + client->sequence++ % client->plan->streams);
        if (sagas)
            gesta_saga_start(unit, sagas, gesta_id_new(), GESTA_VALUE(found, user));
        else
            gesta_send(unit, GESTA_VALUE(order, UPDATE, .id = user), NULL, NULL);
    }
    must(gesta_unit_flush(unit, &error), &error);
    gesta_unit_close(unit);
    for (int waiting = 1; waiting; usleep(2000)) {
        PGresult *rows = ask(client, "SELECT FROM gesta.scheduled_command WHERE state = 'waiting' "
                                     "ORDER BY try_at LIMIT 1");
        waiting = PQntuples(rows);
        PQclear(rows);
    }
    return AT_ONCE;
}

uint64_t eventual_send(struct client *client, const struct op *op)
{
    (void)op;
    return eventual_set_off(client, NULL);
}

uint64_t eventual_sagas(struct client *client, const struct op *op)
{
    (void)op;
    return eventual_set_off(client, &saga);
}

/* Of this process and of the store's backends, which must be on this machine. */
static uint64_t processor_us(const PGresult *backends)
{
    struct timespec own;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &own);
    uint64_t ns = (uint64_t)own.tv_sec * 1000000000 + (uint64_t)own.tv_nsec;
    for (int row = 0; row < PQntuples(backends); row++) {
        char text[64];
        (void)snprintf(text, sizeof text, "/proc/%s/schedstat", PQgetvalue(backends, row, 0));
        FILE *file = fopen(text, "r");
        if (!file || !fgets(text, sizeof text, file) || fclose(file) != 0)
            die("cannot read the server's use of the processor");
        ns += strtoull(text, NULL, 10);
    }
    return ns / 1000;
}

uint64_t eventual_idle(struct client *client, const struct op *op)
{
    (void)op;
    PGresult *backends = ask(client, "SELECT pid FROM pg_stat_activity WHERE datname = "
                                     "current_database() AND application_name = 'gesta'");
    uint64_t before_us = processor_us(backends);
    usleep(900000);
    uint64_t used_us = processor_us(backends) - before_us;
    PQclear(backends);
    return used_us;
}
