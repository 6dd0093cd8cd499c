/* `gesta read`: prints one aggregate's events. */
#include "cloudevent.h"
#include "report.h"
#include "subcommand.h"

struct progress {
    int64_t printed;
    bool has_failed;
};

static bool print_record(void *context, const gesta_record *record)
{
    struct progress *progress = context;
    progress->printed++;
    progress->has_failed = !cloudevent_print(stdout, record);
    return !progress->has_failed && !ferror(stdout);
}

static int run(const struct arguments *arguments)
{
    const char *type = arguments->operands[0];
    gesta_id id;
    if (!gesta_id_parse(arguments->operands[1], &id))
        return report(EXIT_USAGE, "the id \"%s\" is not a UUID", quotable(arguments->operands[1]));

    gesta_options options = arguments->store;
    options.no_migrate = true;
    gesta_store *store;
    gesta_error error;
    if (gesta_raw_open(&options, &store, &error) != GESTA_OK)
        return report_error(&error);

    struct progress progress = {0};
    gesta_status status = gesta_raw_read(store, type, id, 0, NULL, print_record, &progress, &error);
    gesta_store_close(store);
    if (status != GESTA_OK)
        return report_error(&error);
    if (progress.has_failed)
        return report(EXIT_FAILED, "out of memory");
    if (progress.printed == 0)
        return report(EXIT_REFUSED, "%s %s has no events", quotable(type),
                      gesta_id_format(id).text);
    return EXIT_OK;
}

const struct subcommand read_subcommand = {
    .name = "read",
    .synopsis = "read TYPE ID",
    .summary = "print an aggregate's events",
    .details = "Prints the events of the aggregate with this type and UUID, oldest first, as\n"
               "CloudEvents 1.0 JSON lines. Exits with 1 if it has none. Changes nothing.",
    .operand_count = 2,
    .run = run,
};
