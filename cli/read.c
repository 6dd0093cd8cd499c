/* `gesta read`: prints one aggregate's events. */
#include "printer.h"
#include "report.h"
#include "store.h"

enum {
    WITH_KEYS
};

struct reading {
    struct printer printer;
    bool has_events;
};

static bool print_record(void *context, const gesta_record *record)
{
    struct reading *reading = context;
    reading->has_events = true;
    return printer_print(&reading->printer, record);
}

static int run(const struct arguments *arguments)
{
    const char *type = arguments->operands[0];
    const char *subject = arguments->operands[1];
    gesta_aggregate_name name = gesta_cloudevent_aggregate(type, subject);
    gesta_store *store;
    int code = store_open(arguments, &store);
    if (code != EXIT_OK)
        return code;

    struct reading reading = {.printer.with_keys = arguments->options[WITH_KEYS]};
    gesta_error error;
    output_open(&reading.printer.out);
    if (gesta_raw_read(store, name.type, name.id, 0, NULL, print_record, &reading, &error) !=
        GESTA_OK)
        code = report_error(&error);
    else if (!reading.has_events)
        code = report(EXIT_REFUSED, "%s %s has no events", quotable(type), quotable(subject));
    gesta_store_close(store);
    return printer_close(&reading.printer, code);
}

const struct subcommand read_subcommand = {
    .name = "read",
    .synopsis = "read SOURCE SUBJECT",
    .summary = "print an aggregate's events",
    .details = "Prints an aggregate's events, oldest first, as CloudEvents 1.0 JSON lines.\n"
               "SOURCE is its type, and SUBJECT its UUID or the subject that it was imported\n"
               "with. Exits with 1 if it has no events. Changes nothing.",
    .options = {[WITH_KEYS] = WITH_KEYS_OPTION},
    .operand_count = 2,
    .run = run,
};
