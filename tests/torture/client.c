/* torture-client HISTORY SLOT SEED DSN DSN: one process of the application. It calls, works and
 * coordinates until the history says to stop. Slot N also reads the log of store N, if there is
 * one. All that it prints, and any end but exit status 0, is a violation. */
#include "tests/torture/callers.h"

#include <err.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    PAUSE_US = 10000,
    TAKEOVER_MS = 500
};

static struct history *history;
static int slot;

/* Whether a call failed only because of a fault, and after a pause should be made again. */
static bool is_hindered(gesta_status status, const gesta_error *error)
{
    if (status && status != GESTA_BUSY && status != GESTA_UNAVAILABLE && status != GESTA_UNKNOWN)
        errx(1, "%s: %s", gesta_error_name(error), error->message);
    usleep(status ? PAUSE_US : 0);
    return status;
}

static bool note(void *context, const gesta_record *record)
{
    struct trail *trail = context;
    trail->positions[trail->count] = record->position;
    trail->count++;
    return true;
}

static void *follow_log(void *context)
{
    struct trail *trail = context;
    gesta_cursor cursor = {.position = trail->count ? trail->positions[trail->count - 1] : 0};
    gesta_call call = {.timeout_ms = 2000};
    for (gesta_error error; history->phase != STOPPING; usleep(PAUSE_US))
        is_hindered(gesta_log_read_raw(stores[slot], &cursor, &call, note, trail, &error), &error);
    return NULL;
}

static pthread_t start(void *(*run)(void *), void *context)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, run, context))
        errx(1, "cannot start a thread");
    return thread;
}

static void call(gesta_coordinator *coordinator, unsigned long seed)
{
    static void *(*const styles[])(void *) = {call_singly,        call_singly,
                                              call_across_stores, call_under_leases,
                                              call_in_batches,    call_through_queues};
    enum {
        THREADS = sizeof styles / sizeof *styles
    };
    struct caller callers[THREADS];
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++) {
        callers[i] = (struct caller){
            history, coordinator,
            .random = {(unsigned short)i, (unsigned short)seed, (unsigned short)(seed >> 16)}};
        threads[i] = start(styles[i], &callers[i]);
    }
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    if (history->phase == SETTLING) {
        greet_all(&callers[0], slot);
        recall_all(&callers[0], slot);
        history->settlers_done++;
    }
}

int main(int count, char **words)
{
    if (count != 4 + STORES)
        errx(2, "usage: torture-client HISTORY SLOT SEED DSN DSN");
    history = history_map(words[1]);
    slot = (int)strtol(words[2], NULL, 10);

    gesta_error error;
    gesta_domain *domains[STORES];
    for (int i = 0; i < STORES; i++) {
        gesta_options options = {.dsn = words[4 + i], .schema = "gesta", .timeout_ms = 3000};
        domains[i] = domain_new(i);
        while (is_hindered(gesta_store_open(domains[i], &options, &stores[i], &error), &error))
            continue;
    }
    gesta_worker *workers[STORES];
    gesta_worker_options options = {.lease_ms = TAKEOVER_MS};
    for (int i = 0; i < STORES; i++)
        while (is_hindered(gesta_worker_start(stores[i], &options, &workers[i], &error), &error))
            continue;
    gesta_coordinator *coordinator;
    while (is_hindered(gesta_coordinator_open(stores, STORES, TAKEOVER_MS, &coordinator, &error),
                       &error))
        continue;

    pthread_t follower = slot < STORES ? start(follow_log, &history->trails[slot]) : 0;
    call(coordinator, strtoul(words[3], NULL, 10));
    while (history->phase != STOPPING)
        usleep(PAUSE_US);
    if (slot < STORES)
        pthread_join(follower, NULL);

    gesta_coordinator_close(coordinator);
    for (int i = 0; i < STORES; i++)
        gesta_worker_stop(workers[i]);
    for (int i = 0; i < STORES; i++) {
        gesta_store_close(stores[i]);
        gesta_domain_free(domains[i]);
    }
    return 0;
}
