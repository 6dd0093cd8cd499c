/* `gesta reset`: has a subscription start again. */
#include "report.h"
#include "store.h"

static int run(const struct arguments *arguments)
{
    const char *name = arguments->operands[0];
    gesta_store *store;
    int code = store_open(arguments, &store);
    if (code != EXIT_OK)
        return code;
    gesta_error error;
    gesta_status status = gesta_subscription_reset(store, name, NULL, &error);
    gesta_store_close(store);
    if (status == GESTA_NOT_FOUND)
        return report(EXIT_REFUSED, "there is no subscription \"%s\"; gesta status lists them",
                      quotable(name));
    return status == GESTA_OK ? EXIT_OK : report_error(&error);
}

const struct subcommand reset_subcommand = {
    .name = "reset",
    .synopsis = "reset NAME",
    .summary = "start a subscription again from zero",
    .details =
        "Has the subscription NAME start again from the beginning of the log, with nothing\n"
        "parked. Its worker empties its tables and handles every event again, so whatever else\n"
        "it does, such as sending commands, is repeated. Exits with 1 if there is no such\n"
        "subscription.",
    .operand_count = 1,
    .run = run,
};
