/* `gesta migrate`: installs or upgrades the schema. */
#include "report.h"
#include "subcommand.h"

static int run(const struct arguments *arguments)
{
    gesta_error error;
    if (gesta_schema_migrate(&arguments->store, &error) != GESTA_OK)
        return report_error(&error);
    return EXIT_OK;
}

const struct subcommand migrate_subcommand = {
    .name = "migrate",
    .synopsis = "migrate",
    .summary = "install or upgrade the schema",
    .details =
        "Installs or upgrades the schema, and prints nothing on success. It is safe to repeat,\n"
        "and to run from many processes at once.",
    .run = run,
};
