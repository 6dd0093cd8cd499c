/* `gesta export`: prints one consistent cut of the log.
 *
 * Only events are exported, not pending work such as timers and sagas. The events are printed all
 * the same, since this may be a backup. Pending work changes the exit code, unless --leave-work is
 * given, so that nobody drops the old store unawares. The first line always reports it, for whoever
 * imports the file later. */
#include "printer.h"
#include "progress.h"
#include "report.h"
#include "store.h"

enum {
    LEAVE_WORK
};

struct run {
    struct printer printer;
    struct progress progress;
    bool leaves_work;
    gesta_work_text left;
};

static bool print_record(void *context, const gesta_record *record)
{
    struct run *run = context;
    if (!run->progress.events && *run->left.text)
        run->printer.work_left = run->left.text;
    progress_count(&run->progress, 0, 0);
    return printer_print(&run->printer, record);
}

static int report_work(const struct run *run)
{
    if (!*run->left.text)
        return EXIT_OK;
    if (run->leaves_work)
        return report(EXIT_OK, "left behind: %s", run->left.text);
    return report(
        EXIT_REFUSED,
        "the export has every event, but not the store's %s; a store filled from it would "
        "drop that work or do it again. Use pg_dump, which carries it, or give --leave-work",
        run->left.text);
}

static int run(const struct arguments *arguments)
{
    gesta_store *store;
    int code = store_open(arguments, &store);
    if (code != EXIT_OK)
        return code;

    struct run run = {.printer.with_keys = true,
                      .progress = progress_begin(),
                      .leaves_work = arguments->options[LEAVE_WORK]};
    output_open(&run.printer.out);
    /* Show no progress into a pipe: its reader, such as a pager, may be using the terminal. */
    run.progress.is_shown &= run.printer.out.is_file;
    gesta_error error;
    gesta_status status = gesta_export_events(store, NULL, &run.left, print_record, &run, &error);
    progress_end(&run.progress);
    gesta_store_close(store);

    if (status != GESTA_OK)
        code = report(EXIT_FAILED, "the export is incomplete: %s", error.message);
    output_sync(&run.printer.out);
    code = printer_close(&run.printer, code);
    return code == EXIT_OK ? report_work(&run) : code;
}

const struct subcommand export_subcommand = {
    .name = "export",
    .synopsis = "export [--leave-work]",
    .summary = "print all events as of one moment",
    .details = "Prints every event that was committed when it began, and no part of a later\n"
               "commit, in the log's order, as CloudEvents 1.0 JSON lines, and with the keys of\n"
               "personal data. Running sagas, timers, parked work, listeners' checkpoints and\n"
               "tokens are not events: if the store has any, it still prints every event, but\n"
               "exits with 1, and only import --leave-work takes the output. pg_dump carries\n"
               "them all. Changes nothing.",
    .options = {[LEAVE_WORK] = {"leave-work", NULL, "exit with 0 although such work stays behind"}},
    .run = run,
};
