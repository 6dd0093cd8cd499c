/* The ways of calling: each keeps its number of operations in flight until the time is up. */
#include "bench.h"

#include <libpq-fe.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    WARM_UP_US = 1000000
};

static void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    if (!memory)
        die("out of memory");
    return memory;
}

static gesta_value begin(struct client *client, struct op *op, int64_t now_us)
{
    client->plan->workload->choose(client, op);
    op->started_us = now_us;
    return (gesta_value){&order_type, &op->order};
}

static gesta_call call_for(struct client *client, struct op *op)
{
    if (!client->plan->workload->tokens)
        return (gesta_call){0};
    op->token = nth_name(client->sequence++ * client->stride + client->number);
    return (gesta_call){.token = op->token.text};
}

static void *call_and_wait(void *argument)
{
    struct client *client = argument;
    const struct workload *workload = client->plan->workload;
    uint64_t (*direct)(struct client *, const struct op *) =
        client->plan->via == VIA_RAW   ? workload->raw
        : client->plan->via == VIA_SQL ? workload->sql
                                       : workload->query;
    if (client->plan->via == VIA_SQL)
        baseline_connect(client);
    for (int64_t now_us = clock_us(); now_us < client->plan->until_us;) {
        struct op op;
        gesta_value command = begin(client, &op, now_us);
        uint64_t ops = direct ? direct(client, &op) : 1;
        if (!direct) {
            gesta_value reply;
            gesta_error error;
            gesta_call call = call_for(client, &op);
            error.status = gesta_execute(client->store, command, &call, &reply, &error);
            workload_check(&op, reply, &error);
        }
        now_us = clock_us();
        tally_note(client, &op, ops, now_us);
        if (workload->rest_us) {
            usleep(workload->rest_us);
            now_us = clock_us();
        }
    }
    PQfinish(client->pg);
    return NULL;
}

static void call_in_batches(struct client *client)
{
    size_t count = client->plan->clients;
    struct op *ops = allocate(count, sizeof *ops);
    gesta_value *commands = allocate(count, sizeof *commands);
    gesta_result *results = allocate(count, sizeof *results);
    for (int64_t now_us = clock_us(); now_us < client->plan->until_us;) {
        for (size_t i = 0; i < count; i++)
            commands[i] = begin(client, &ops[i], now_us);
        gesta_call call = call_for(client, ops);
        size_t failures = gesta_execute_batch(client->store, commands, count, &call, results);
        now_us = clock_us();
        for (size_t i = 0; i < count; i++) {
            workload_check(&ops[i], results[i].reply, &results[i].error);
            tally_note(client, &ops[i], 1, now_us);
            failures -= ops[i].doomed;
        }
        if (failures)
            die("a batch miscounted its failures");
    }
    free(results);
    free(commands);
    free(ops);
}

static void submit(struct client *client, gesta_queue *queue, struct op *op, int64_t now_us)
{
    gesta_error error;
    gesta_call call = call_for(client, op);
    must(gesta_queue_submit(queue, begin(client, op, now_us), &call, op, &error), &error);
}

static void call_through_queue(struct client *client)
{
    size_t in_flight = client->plan->clients;
    struct op *ops = allocate(in_flight, sizeof *ops);
    gesta_queue *queue = NULL;
    gesta_error error;
    must(gesta_queue_open(client->store, &(gesta_queue_options){.capacity = (uint32_t)in_flight},
                          &queue, &error),
         &error);
    for (size_t i = 0; i < in_flight; i++)
        submit(client, queue, &ops[i], clock_us());
    while (in_flight) {
        poll(&(struct pollfd){gesta_queue_fd(queue), POLLIN, 0}, 1, -1);
        for (gesta_result result; gesta_queue_next(queue, false, &result);) {
            int64_t now_us = clock_us();
            workload_check(result.tag, result.reply, &result.error);
            tally_note(client, result.tag, 1, now_us);
            if (now_us < client->plan->until_us)
                submit(client, queue, result.tag, now_us);
            else
                in_flight--;
        }
    }
    gesta_queue_close(queue);
    free(ops);
}

static void run_threads(struct client *clients, size_t count)
{
    pthread_t *threads = allocate(count, sizeof *threads);
    for (size_t i = 0; i < count; i++)
        if (pthread_create(&threads[i], NULL, call_and_wait, &clients[i]) != 0)
            die("cannot start a thread");
    for (size_t i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    free(threads);
}

static void run_processes(struct client *clients, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        pid_t child = fork();
        if (child < 0)
            die("cannot start a process");
        if (child > 0)
            continue;
        clients[i].store = open_store(clients[i].plan);
        call_and_wait(&clients[i]);
        gesta_store_close(clients[i].store);
        _exit(0);
    }
    bool failed = false;
    for (int status = 0; wait(&status) > 0;)
        failed |= status != 0;
    if (failed)
        die("a client failed");
}

void drive(struct plan *plan, struct tally *total)
{
    size_t count = plan->via == VIA_BATCH || plan->via == VIA_ASYNC ? 1 : plan->clients;
    struct client *clients = allocate(count, sizeof *clients);
    struct tally *tallies = mmap(NULL, count * sizeof *tallies, PROT_READ | PROT_WRITE,
                                 MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (tallies == MAP_FAILED)
        die("out of memory");
    gesta_store *store = plan->via == VIA_PROCESSES ? NULL : open_store(plan);
    for (size_t i = 0; i < count; i++)
        clients[i] =
            (struct client){plan,        store,           &tallies[i],
                            .number = i, .stride = count, .seed = (i + 1) * 0x9e3779b97f4a7c15U};
    if (plan->workload->wire == wire_across)
        across_start(plan, store);
    gesta_worker *worker = plan->workload->worker ? eventual_start(store) : NULL;
    total->warm_us = clock_us();
    plan->from_us = total->warm_us + WARM_UP_US;
    plan->until_us = plan->from_us + (int64_t)plan->seconds * 1000000;
    if (plan->via == VIA_BATCH)
        call_in_batches(clients);
    else if (plan->via == VIA_ASYNC)
        call_through_queue(clients);
    else if (plan->via == VIA_PROCESSES)
        run_processes(clients, count);
    else
        run_threads(clients, count);
    if (worker)
        total->behind_us = eventual_stop(store, worker);
    across_stop();
    gesta_store_close(store);
    for (size_t i = 0; i < count; i++)
        tally_add(total, &tallies[i]);
    munmap(tallies, count * sizeof *tallies);
    free(clients);
}
