/* `gesta schema`: prints the SQL that `gesta migrate` runs. */
#include "report.h"
#include "subcommand.h"

#include <stdio.h>
#include <stdlib.h>

static int run(const struct arguments *arguments)
{
    char *sql = NULL;
    gesta_error error;
    gesta_options options = arguments->store;
    options.citus = arguments->options[0];
    if (gesta_schema_sql(&options, &sql, &error) != GESTA_OK)
        return report_error(&error);
    fputs(sql, stdout);
    free(sql);
    return EXIT_OK;
}

const struct subcommand schema_subcommand = {
    .name = "schema",
    .synopsis = "schema [--citus]",
    .summary = "print the SQL that migrate runs",
    .details = "Prints the SQL that installs or upgrades the schema, without connecting:\n\n"
               "    gesta schema --schema shop | psql -v ON_ERROR_STOP=1",
    .options = {{"citus", NULL, "as for gesta migrate --citus"}},
    .run = run,
};
