/* `gesta retire`: drops a constraint or an index. */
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
    gesta_status status = gesta_retire(store, name, NULL, &error);
    gesta_store_close(store);
    if (status == GESTA_NOT_FOUND)
        return report(EXIT_REFUSED, "the store has no set \"%s\"", quotable(name));
    return status == GESTA_OK ? EXIT_OK : report_error(&error);
}

const struct subcommand retire_subcommand = {
    .name = "retire",
    .synopsis = "retire NAME",
    .summary = "drop a constraint or an index",
    .details = "Stops enforcing the set whose key type is NAME, and deletes its rows. Programs\n"
               "that have it open are refused from then on, and one that opens with it builds it\n"
               "anew. Exits with 1 if the store never had it.",
    .operand_count = 1,
    .run = run,
};
