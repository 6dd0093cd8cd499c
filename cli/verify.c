/* `gesta verify`: checks the store's own invariants. */
#include "report.h"
#include "store.h"

#include <stdio.h>

static void print_fault(void *context, const char *check, const char *fault)
{
    ++*(int *)context;
    char line[1024];
    (void)snprintf(line, sizeof line, "%s: %s", check, fault);
    mask_controls(line);
    puts(line);
}

static int run(const struct arguments *arguments)
{
    gesta_store *store;
    int code = store_open(arguments, &store);
    if (code != EXIT_OK)
        return code;
    int faults = 0;
    gesta_error error;
    gesta_status status = gesta_store_verify(store, &(gesta_call){.timeout_ms = UINT32_MAX},
                                             print_fault, &faults, &error);
    gesta_store_close(store);
    if (status != GESTA_OK)
        return report_error(&error);
    if (!faults)
        puts("no faults");
    return faults ? EXIT_REFUSED : EXIT_OK;
}

const struct subcommand verify_subcommand = {
    .name = "verify",
    .synopsis = "verify",
    .summary = "check that the tables agree",
    .details = "Checks the events, sequences, keys, checkpoints and snapshots against each other,\n"
               "as of one moment. Prints up to 100 faults for each check, and exits with 1 if\n"
               "there are any. Changes nothing.",
    .run = run,
};
