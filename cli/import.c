/* `gesta import`: stores the events of a file or of a Message DB. */
#include "progress.h"
#include "report.h"
#include "store.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MESSAGE_DB,
    LEAVE_WORK,
    RUN_LISTENERS
};

struct run {
    gesta_input input;
    gesta_import *import;
    struct progress progress;
    gesta_error error; /* that stopped it */
    int64_t invalid;   /* the place of a record that the import would not take, or 0 */
};

static bool take_record(void *context, const gesta_record *record)
{
    struct run *run = context;
    progress_count(&run->progress, run->input.read_bytes, run->input.size_bytes);
    gesta_status status = gesta_import_add(run->import, record, &run->error);
    if (status == GESTA_INVALID)
        run->invalid = record->position;
    return status == GESTA_OK;
}

static bool flush(void *context)
{
    struct run *run = context;
    return gesta_import_flush(run->import, &run->error) == GESTA_OK;
}

/* The records before a bad one are still stored. That may fail too, at an earlier record. */
static int finish(struct run *run)
{
    gesta_error earlier;
    if (gesta_import_flush(run->import, &earlier) != GESTA_OK) {
        run->error = earlier;
        run->invalid = 0;
    }
    progress_end(&run->progress);
    gesta_import_tally tally = gesta_import_count(run->import);
    printf("%" PRId64 " imported, %" PRId64 " already there\n", tally.stored, tally.skipped);

    const char *unit = run->input.unit;
    if (run->error.status == GESTA_CONFLICT)
        return report(EXIT_REFUSED, "%s %" PRId64 ": %s", unit, tally.refused, run->error.message);
    if (run->invalid)
        return report(EXIT_USAGE, "%s %" PRId64 ": %s", unit, run->invalid, run->error.message);
    if (run->error.status)
        return report_error(&run->error);
    if (tally.unfinished_sagas && !run->input.leave_work)
        return report(
            EXIT_REFUSED,
            "sagas that the input leaves unfinished, and that nothing will run on: %" PRId64
            "; import the rest once they have ended, or accept that with --leave-work",
            tally.unfinished_sagas);
    return EXIT_OK;
}

/* Sets errno when it gives false. */
static bool is_readable(const char *path)
{
    struct stat file;
    if (stat(path, &file) != 0 || access(path, R_OK) != 0)
        return false;
    errno = EISDIR;
    return !S_ISDIR(file.st_mode);
}

static int run(const struct arguments *arguments)
{
    const char *path = arguments->operands[0];
    if (!path == !arguments->options[MESSAGE_DB])
        return report(EXIT_USAGE, "usage: gesta %s", import_subcommand.synopsis);
    /* A mistyped name should not install a schema. */
    if (path && strcmp(path, "-") != 0 && !is_readable(path))
        return report(EXIT_USAGE, "cannot read %s: %s", quotable(path), strerror(errno));

    struct run run = {.input = {.path = path,
                                .message_db = arguments->options[MESSAGE_DB],
                                .leave_work = arguments->options[LEAVE_WORK],
                                .pause = flush},
                      .progress = progress_begin()};
    gesta_store *store;
    int code = store_open_or_install(&arguments->store, &store);
    if (code != EXIT_OK)
        return code;
    if (gesta_import_open(store, NULL, &run.import, &run.error) != GESTA_OK) {
        gesta_store_close(store);
        return report_error(&run.error);
    }

    gesta_import_configure(
        run.import, &(gesta_import_options){.leave_work = run.input.leave_work,
                                            .run_listeners = arguments->options[RUN_LISTENERS]});
    gesta_error fault;
    if (gesta_cloudevents_read(&run.input, take_record, &run, &fault) != GESTA_OK)
        run.error = fault;
    code = finish(&run);
    gesta_import_close(run.import);
    gesta_store_close(store);
    return code;
}

const struct subcommand import_subcommand = {
    .name = "import",
    .synopsis = "import FILE|-|--message-db DSN",
    .summary = "store events from elsewhere",
    .details = "Stores CloudEvents 1.0 JSON, from gesta export or another system, with their\n"
               "ids, times, order, metadata and payloads. It skips events that are there\n"
               "already, so to resume, run it again. It stops at an event that is bad (2) or\n"
               "does not fit the store (1), with all before it stored. Aggregate types that a\n"
               "domain has declared are refused: import those with its program's admin import.",
    .options = {[MESSAGE_DB] = {"message-db", "DSN", "read this Message DB instead of a file"},
                [LEAVE_WORK] = {"leave-work", NULL,
                                "they are history: leave sagas and timers, and repeat no effect"},
                [RUN_LISTENERS] = {"run-listeners", NULL,
                                   "they are news: let listeners with effects act on them"}},
    .optional_operand_count = 1,
    .takes_file = true,
    .run = run,
};
