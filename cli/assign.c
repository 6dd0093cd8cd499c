/* `gesta assign`: says which projection a table belongs to. */
#include "report.h"
#include "store.h"

static int run(const struct arguments *arguments)
{
    const char *table = arguments->operands[0];
    const char *projection = arguments->operands[1];
    gesta_store *store;
    int code = store_open(arguments, &store);
    if (code != EXIT_OK)
        return code;

    gesta_error error;
    gesta_status status = gesta_table_assign(store, table, projection, NULL, &error);
    gesta_store_close(store);

    if (status == GESTA_NOT_FOUND)
        return report(EXIT_REFUSED, "there is no table %s; give its schema too, as in SQL",
                      quotable(table));
    if (status == GESTA_INCOMPATIBLE)
        return report(EXIT_REFUSED, "%s", error.message);
    return status == GESTA_OK ? EXIT_OK : report_error(&error);
}

const struct subcommand assign_subcommand = {
    .name = "assign",
    .synopsis = "assign TABLE [PROJECTION]",
    .summary = "give a table to a projection",
    .details =
        "Gives TABLE, which is written as in SQL, to PROJECTION with all its rows: that may\n"
        "delete them when it starts, is reset or is rebuilt. Its former owner's workers fail.\n"
        "Without PROJECTION, the table belongs to none until a projection claims it. Either way\n"
        "its bare name stands for this table from now on. No row changes now. Exits with 1 if\n"
        "there is no such table, or it cannot be given.",
    .operand_count = 1,
    .optional_operand_count = 1,
    .run = run,
};
