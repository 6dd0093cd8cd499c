/* `gesta retry`: tells workers to retry work that they gave up on. */
#include "report.h"
#include "store.h"

#include <inttypes.h>
#include <stdio.h>

static int run(const struct arguments *arguments)
{
    const char *name = arguments->operands[0];
    gesta_store *store;
    int code = store_open(arguments, &store);
    if (code != EXIT_OK)
        return code;
    int64_t count;
    gesta_error error;
    gesta_status status = gesta_retry(store, name, NULL, &count, &error);
    gesta_store_close(store);
    if (status != GESTA_OK)
        return report_error(&error);
    if (name && count == 0)
        return report(EXIT_REFUSED, "nothing named \"%s\" is stopped or parked; see gesta status",
                      quotable(name));
    printf("%" PRId64 " to be tried again\n", count);
    return EXIT_OK;
}

const struct subcommand retry_subcommand = {
    .name = "retry",
    .synopsis = "retry [NAME]",
    .summary = "try again what is stopped or parked",
    .details = "Has workers try again stopped subscriptions, parked events, parked commands and\n"
               "stuck sagas, and prints how many those are. NAME limits it to one subscription,\n"
               "type of command or saga; it then exits with 1 if there is nothing to try.",
    .optional_operand_count = 1,
    .run = run,
};
