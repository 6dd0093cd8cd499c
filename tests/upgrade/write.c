/* Fills the store that GESTA_DSN names with one of everything that an upgrade must keep. record.sh
 * builds it against a release, and format1.c expects what it leaves. */
#include "bank.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static gesta_error failure;

static void must(gesta_status status)
{
    if (status == GESTA_OK)
        return;
    (void)fprintf(stderr, "%s\n", failure.message);
    _exit(1);
}

static void run(gesta_store *store, gesta_value command, const char *token)
{
    must(gesta_execute(store, command, &(gesta_call){.token = token}, NULL, &failure));
}

static void await_version(gesta_store *store, const gesta_type *type, gesta_id id, int64_t wanted)
{
    for (int64_t version = 0; version < wanted; usleep(10000)) {
        gesta_value state;
        must(gesta_query_state(store, type, id, NULL, NULL, &state, &version, &failure));
        gesta_value_free(state);
    }
}

int main(void)
{
    gesta_domain *domain = bank_new();
    gesta_options options = bank_options(NULL);
    gesta_store *store = NULL;
    gesta_worker *worker = NULL;
    must(gesta_store_open(domain, &options, &store, &failure));
    must(gesta_worker_start(store, NULL, &worker, &failure));

    run(store, ENROL(1, "Ada Lovelace", "north"), "enrol-ada");
    run(store, ENROL(2, "Grace Hopper", "north"), NULL);
    run(store, ENROL(3, "Alan Turing", "south"), NULL);
    run(store, GESTA_VALUE(forget, ID(3)), NULL);

    for (int i = 0; i < 600; i++) /* enough for a snapshot */
        run(store, DEPOSIT(10, 1), NULL);
    run(store, DEPOSIT(11, 500), "deposit-500");
    run(store, DEPOSIT(12, UNLUCKY_CENTS), NULL);
    run(store, DEPOSIT(12, 7), NULL);
    run(store, GESTA_VALUE(deposit_later, ID(13), 40), NULL);
    run(store, GESTA_VALUE(payout, ID(20), ID(11), ID(14), 200), NULL);

    await_version(store, &account_type, ID(11), 2);
    must(gesta_subscription_wait(store, "ledger", NULL, &failure));
    gesta_worker_stop(worker);
    must(gesta_lease_acquire(store, &(gesta_lease){.name = "audit", .ttl_ms = 1}, 0, NULL,
                             &failure));
    gesta_store_close(store);
    gesta_domain_free(domain);
    return 0;
}
