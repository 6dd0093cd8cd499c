#include "store.h"

#include "report.h"

#include <stdlib.h>
#include <string.h>

int store_open(const struct arguments *arguments, gesta_store **store)
{
    gesta_options options = arguments->store;
    options.no_migrate = true;
    gesta_error error;
    return gesta_raw_open(&options, store, &error) == GESTA_OK ? EXIT_OK : report_error(&error);
}

int store_open_or_install(const gesta_options *given, gesta_store **store)
{
    const char *undefined_table = "42P01";
    gesta_options options = *given;
    options.no_migrate = true;
    gesta_error error;
    gesta_status status = gesta_raw_open(&options, store, &error);
    if (status != GESTA_OK && strcmp(error.sqlstate, undefined_table) == 0)
        status = gesta_raw_open(given, store, &error);
    return status == GESTA_OK ? EXIT_OK : report_error(&error);
}

int store_read_status(gesta_store *store, json_t **status)
{
    char *json;
    gesta_error error;
    *status = NULL;
    if (gesta_query_status(store, NULL, &json, &error) != GESTA_OK)
        return report_error(&error);
    json_error_t fault;
    *status = json_loads(json, 0, &fault);
    free(json);
    return *status ? EXIT_OK : report(EXIT_FAILED, "cannot read the status: %s", fault.text);
}
