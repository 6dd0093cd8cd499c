/* `gesta read`: prints one aggregate's events. */
#include "cloudevent.h"
#include "report.h"
#include "store.h"

struct reading {
    struct output out;
    bool has_events;
};

static bool print_record(void *context, const gesta_record *record)
{
    struct reading *reading = context;
    reading->has_events = true;
    return cloudevent_print(&reading->out, record);
}

static int run(const struct arguments *arguments)
{
    const char *type = arguments->operands[0];
    gesta_id id;
    if (!gesta_id_parse(arguments->operands[1], &id))
        return report(EXIT_USAGE, "the id \"%s\" is not a UUID", quotable(arguments->operands[1]));

    gesta_store *store;
    int code = store_open(arguments, &store);
    if (code != EXIT_OK)
        return code;

    struct reading reading = {.has_events = false};
    gesta_error error;
    output_open(&reading.out);
    if (gesta_raw_read(store, type, id, 0, NULL, print_record, &reading, &error) != GESTA_OK)
        code = report_error(&error);
    else if (!reading.has_events)
        code = report(EXIT_REFUSED, "%s %s has no events", quotable(type), gesta_id_format(id).text);
    gesta_store_close(store);
    return output_close(&reading.out, code);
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
