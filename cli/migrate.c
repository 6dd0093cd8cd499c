/* `gesta migrate`: installs or upgrades the schema. */
#include "report.h"
#include "subcommand.h"

static int run(const struct arguments *arguments)
{
    gesta_options options = arguments->store;
    options.citus = arguments->options[0];
    gesta_error error;
    if (gesta_schema_migrate(&options, &error) != GESTA_OK)
        return report_error(&error);
    return EXIT_OK;
}

const struct subcommand migrate_subcommand = {
    .name = "migrate",
    .synopsis = "migrate [--citus]",
    .summary = "install or upgrade the schema",
    .details =
        "Installs or upgrades the schema, and prints nothing on success. It is safe to repeat,\n"
        "and to run from many processes at once.\n\n"
        "With --citus it also distributes the store, for good, over the workers of the Citus\n"
        "coordinator that it connects to. Commands and reads wait while the rows are copied.",
    .options = {{"citus", NULL, "distribute the store over a Citus cluster"}},
    .run = run,
};
