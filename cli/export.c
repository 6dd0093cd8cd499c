/* `gesta export`: prints one consistent cut of the log. */
#include "printer.h"
#include "progress.h"
#include "report.h"
#include "store.h"

struct export
{
    struct printer printer;
    struct progress progress;
};

static bool print_record(void *context, const gesta_record *record)
{
    struct export *export = context;
    progress_count(&export->progress, 0, 0);
    return printer_print(&export->printer, record);
}

static int run(const struct arguments *arguments)
{
    gesta_store *store;
    int code = store_open(arguments, &store);
    if (code != EXIT_OK)
        return code;
    struct export export = {.printer.with_keys = true, .progress = progress_begin()};
    output_open(&export.printer.out);
    /* What reads a pipe may have the terminal to itself. */
    export.progress.is_shown &= export.printer.out.is_file;
    gesta_error error;
    gesta_status status = gesta_export(store, NULL, print_record, &export, &error);
    progress_end(&export.progress);
    gesta_store_close(store);
    if (status != GESTA_OK)
        code = report(EXIT_FAILED, "the export is incomplete: %s", error.message);
    output_sync(&export.printer.out);
    return printer_close(&export.printer, code);
}

const struct subcommand export_subcommand = {
    .name = "export",
    .synopsis = "export",
    .summary = "print all events as of one moment",
    .details = "Prints every event that was committed when it began, and no part of a later\n"
               "commit, in the log's order and as CloudEvents 1.0 JSON lines. The output is\n"
               "complete only if it exits with 0. Changes nothing.",
    .run = run,
};
