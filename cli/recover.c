/* `gesta recover`: settles transactions across stores that a coordinator has left in doubt. */
#include "report.h"
#include "store.h"

#include <stdio.h>

enum {
    PEER_DSN,
    PEER_SCHEMA
};

static int recover(gesta_store *const *stores, size_t count)
{
    gesta_recovery found;
    gesta_error error;
    gesta_status status = gesta_recover(stores, count, NULL, &found, &error);
    printf("%zu committed, %zu aborted, %zu still running\n", found.committed, found.aborted,
           found.running);
    if (status != GESTA_OK)
        return report_error(&error);
    if (found.elsewhere)
        return report(EXIT_REFUSED,
                      "%zu are decided in another store; name it with --peer-dsn or --peer-schema",
                      found.elsewhere);
    return EXIT_OK;
}

static int run(const struct arguments *arguments)
{
    const char *dsn = arguments->options[PEER_DSN];
    const char *schema = arguments->options[PEER_SCHEMA];
    struct arguments peer = *arguments;
    peer.store.dsn = dsn ? dsn : peer.store.dsn;
    peer.store.schema = schema ? schema : peer.store.schema;
    gesta_store *stores[2] = {0};
    int code = store_open(arguments, &stores[0]);
    if (code == EXIT_OK && (dsn || schema))
        code = store_open(&peer, &stores[1]);
    if (code == EXIT_OK)
        code = recover(stores, stores[1] ? 2 : 1);
    gesta_store_close(stores[0]);
    gesta_store_close(stores[1]);
    return code;
}

const struct subcommand recover_subcommand = {
    .name = "recover",
    .synopsis = "recover [--peer-dsn DSN]",
    .summary = "settle transactions across stores",
    .details =
        "Commits or aborts, by its recorded decision, each transaction across stores that is\n"
        "prepared in this store or its peer. One without a decision is aborted if its\n"
        "coordinator is dead. Exits with 1 if a decision is in a store that was not named.",
    .options = {[PEER_DSN] = {"peer-dsn", "DSN", "another store's server; default: the same"},
                [PEER_SCHEMA] = {"peer-schema", "NAME", "that store's schema; default: the same"}},
    .run = run,
};
