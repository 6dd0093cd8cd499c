/* `gesta schema`: prints the SQL that `gesta migrate` runs. */
#include "report.h"
#include "subcommand.h"

#include <stdio.h>
#include <stdlib.h>

static int run(const struct arguments *arguments)
{
    char *sql = NULL;
    gesta_error error;
    if (gesta_schema_sql(&arguments->store, &sql, &error) != GESTA_OK)
        return report_error(&error);
    fputs(sql, stdout);
    free(sql);
    return EXIT_OK;
}

const struct subcommand schema_subcommand = {
    .name = "schema",
    .synopsis = "schema",
    .summary = "print the SQL that migrate runs",
    .details = "Prints the SQL that installs or upgrades the schema, without connecting:\n\n"
               "    gesta schema --schema shop | psql -v ON_ERROR_STOP=1",
    .run = run,
};
