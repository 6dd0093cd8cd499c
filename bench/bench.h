/* What the parts of the benchmark share. Any surprise ends the program with status 3. */
#ifndef BENCH_BENCH_H
#define BENCH_BENCH_H

#include "domain.h"

#include <stdnoreturn.h>

enum via {
    VIA_THREADS,
    VIA_BATCH,
    VIA_ASYNC,
    VIA_RAW,
    VIA_PROCESSES,
    VIA_SQL /* by hand, without Gesta */
};

struct plan {
    const struct workload *workload;
    enum via via;
    uint64_t clients, seconds, streams, depth;
    const char *server;    /* the DSN that was given, or NULL */
    gesta_options options; /* of the scratch database */
    gesta_domain *domain;
    int64_t from_us, until_us; /* the measured time, after the warm-up */
};

enum {
    BUCKETS = 2048
};

struct tally {
    uint64_t accepted; /* with the warm-up, to check against the tables */
    uint64_t ops, rejected;
    int64_t behind_us;        /* how long a subscription took to catch up at the end */
    int64_t warm_us, last_us; /* the last completions of the warm-up, and of all */
    uint64_t latencies[BUCKETS];
};

/* One of the clients: a thread, a process, or the one thread of a batch or a queue. */
struct client {
    const struct plan *plan;
    gesta_store *store;
    struct tally *tally;
    uint64_t number, stride; /* its share of the new streams */
    uint64_t sequence, seed;
    int64_t version;    /* of the hot stream, as far as a raw client knows */
    struct pg_conn *pg; /* for VIA_SQL */
};

/* One operation, with what it points to. */
struct op {
    struct order order;
    struct name name, token;
    bool doomed;
    int64_t started_us;
};

struct workload {
    const char *name;
    uint64_t streams, depth;
    enum keys keys;
    bool no_cache, no_snapshots;
    uint64_t events, keys_rows; /* that each accepted operation adds */
    void (*choose)(struct client *client, struct op *op);
    /* Do the operation without a command, typed or raw. They give how many operations it was. */
    uint64_t (*query)(struct client *client, const struct op *op);
    uint64_t (*raw)(struct client *client, const struct op *op);
    uint64_t (*sql)(struct client *client, const struct op *op);
    void (*wire)(gesta_domain *domain);
    bool worker;      /* one runs beside the clients */
    bool tokens;      /* each command has one */
    uint32_t rest_us; /* between operations */
    bool commands;    /* it can be done by a command */
};

extern const struct workload workloads[]; /* ends with a NULL name */

/* Checks the result of an operation that went as a command, and frees the reply. */
void workload_check(const struct op *op, gesta_value reply, const gesta_error *error);

void scratch_create(struct plan *plan); /* dropped when the program ends */
void scratch_seed(const struct plan *plan);
void scratch_run(const struct plan *plan, const char *sql);
void scratch_verify(const struct plan *plan, uint64_t accepted);
const char *scratch_server_version(void);

void baseline_seed(const struct plan *plan);
void baseline_connect(struct client *client);
uint64_t baseline_transfer(struct client *client, const struct op *op);

void wire_follower(gesta_domain *domain);
void wire_waker(gesta_domain *domain);
void wire_projection(gesta_domain *domain);
void wire_saga(gesta_domain *domain);

/* Both wait for the subscription, if there is one, to catch up. The second gives how long. */
gesta_worker *eventual_start(gesta_store *store);
int64_t eventual_stop(gesta_store *store, gesta_worker *worker);

uint64_t eventual_notice(struct client *client, const struct op *op);
uint64_t eventual_replay(struct client *client, const struct op *op);
uint64_t eventual_rebuild(struct client *client, const struct op *op);
uint64_t eventual_send(struct client *client, const struct op *op);
uint64_t eventual_sagas(struct client *client, const struct op *op);
uint64_t eventual_idle(struct client *client, const struct op *op); /* in microseconds of CPU */

/* Starts many of these sagas, or with NULL sends many commands, and waits for all to be done. */
uint64_t eventual_set_off(struct client *client, const gesta_saga *sagas);
gesta_step_handler eventual_update_user;

void wire_across(gesta_domain *domain);
void across_start(const struct plan *plan, gesta_store *store);
void across_stop(void);
uint64_t across_atomic(struct client *client, const struct op *op);
uint64_t across_sagas(struct client *client, const struct op *op);

/* Runs the clients until the plan's end, and adds them up. */
void drive(struct plan *plan, struct tally *total);

void tally_note(const struct client *client, const struct op *op, uint64_t ops, int64_t now_us);
void tally_add(struct tally *total, const struct tally *part);
double tally_percentile_ms(const struct tally *tally, double share);

gesta_store *open_store(const struct plan *plan);
int64_t clock_us(void);
noreturn void die(const char *format, ...) __attribute__((format(printf, 1, 2)));
void must(gesta_status status, const gesta_error *error);

#endif
