/* `gesta import`: stores the events of a file or of a Message DB. */
#include "input.h"
#include "members.h"
#include "parse.h"
#include "progress.h"
#include "report.h"
#include "subcommand.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MESSAGE_DB
};

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct run {
    gesta_import *import;
    struct progress progress;
    const char *unit; /* what `place` counts */
    int64_t place;
    gesta_error error; /* that stopped it; with GESTA_INVALID, at `place` */
    struct parsed parsed;
};

static bool stop(struct run *run, gesta_status status, const char *cause)
{
    run->error.status = status;
    (void)snprintf(run->error.message, sizeof run->error.message, "%s", cause);
    return false;
}

static bool take_event(struct run *run, char *text)
{
    if (!parse_event(text, &run->parsed))
        return stop(run, GESTA_INVALID, run->parsed.cause);
    run->parsed.record.position = run->place;
    return gesta_import_add(run->import, &run->parsed.record, &run->error) == GESTA_OK;
}

static bool take_line(struct run *run, const struct input *input, char *line, size_t size)
{
    if (strlen(line) != size)
        return stop(run, GESTA_INVALID,
                    "it has a NUL byte; the input must be UTF-8, not UTF-16 or compressed");
    /* Any line may have one, where files were joined. */
    if (strncmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        line += strlen(BYTE_ORDER_MARK);
    if (!line[strspn(line, JSON_SPACE)])
        return true;
    progress_count(&run->progress, input->taken, input->size);
    return take_event(run, line);
}

static void read_lines(struct run *run, struct input *input)
{
    run->unit = "line";
    for (bool more = true; more;) {
        char *line;
        size_t size;
        enum input_result result = input_next(input, &line, &size);
        run->place += result != INPUT_IDLE;
        if (result == INPUT_LINE)
            more = take_line(run, input, line, size);
        else if (result == INPUT_IDLE)
            more = gesta_import_flush(run->import, &run->error) == GESTA_OK;
        else if (result == INPUT_TOO_LONG)
            more = stop(run, GESTA_INVALID, "it is over the limit of 8 MiB; give one event a line");
        else
            more = result == INPUT_FAILED && stop(run, GESTA_FAILED, strerror(errno));
    }
}

static bool take_message(void *context, int64_t position, const char *json)
{
    struct run *run = context;
    run->place = position;
    progress_count(&run->progress, 0, 0);
    char *text = strdup(json);
    bool more = text ? take_event(run, text) : stop(run, GESTA_FAILED, strerror(errno));
    free(text);
    return more;
}

static void read_messages(struct run *run, const char *dsn)
{
    run->unit = "global position";
    gesta_error error;
    if (gesta_message_db_read(dsn, NULL, take_message, run, &error) != GESTA_OK)
        run->error = error;
}

/* What came before a fault is stored all the same, and may have an earlier one. */
static int finish(struct run *run)
{
    gesta_error earlier;
    if (gesta_import_flush(run->import, &earlier) != GESTA_OK)
        run->error = earlier;
    progress_end(&run->progress);
    gesta_import_tally tally = gesta_import_count(run->import);
    printf("%" PRId64 " imported, %" PRId64 " already there\n", tally.stored, tally.skipped);
    bool is_conflict = run->error.status == GESTA_CONFLICT;
    if (is_conflict || (run->error.status == GESTA_INVALID && run->place))
        return report(is_conflict ? EXIT_REFUSED : EXIT_USAGE, "%s %" PRId64 ": %s", run->unit,
                      is_conflict ? tally.refused : run->place, run->error.message);
    return run->error.status ? report_error(&run->error) : EXIT_OK;
}

/* Reads `input`, or the Message DB if that is NULL. */
static int import_from(const struct arguments *arguments, struct input *input)
{
    struct run run = {.progress = progress_begin()};
    gesta_store *store;
    if (gesta_raw_open(&arguments->store, &store, &run.error) != GESTA_OK ||
        gesta_import_open(store, NULL, &run.import, &run.error) != GESTA_OK) {
        gesta_store_close(store);
        return report_error(&run.error);
    }
    if (input)
        read_lines(&run, input);
    else
        read_messages(&run, arguments->options[MESSAGE_DB]);
    int code = finish(&run);
    gesta_import_close(run.import);
    gesta_store_close(store);
    return code;
}

static int run(const struct arguments *arguments)
{
    const char *path = arguments->operands[0];
    if (!path == !arguments->options[MESSAGE_DB])
        return report(EXIT_USAGE, "usage: gesta %s", import_subcommand.synopsis);
    if (!path)
        return import_from(arguments, NULL);
    struct input input;
    int code = input_open(&input, path)
                   ? import_from(arguments, &input)
                   : report(EXIT_USAGE, "cannot read %s: %s", quotable(path), strerror(errno));
    input_close(&input);
    return code;
}

const struct subcommand import_subcommand = {
    .name = "import",
    .synopsis = "import FILE|-|--message-db DSN",
    .summary = "store events from elsewhere",
    .details = "Stores CloudEvents 1.0 JSON lines, from gesta export or another system, with\n"
               "their ids, times, order, metadata and payloads. It skips events that are there\n"
               "already, so to resume, run it again. It stops at a line that is bad (2) or does\n"
               "not fit the store (1), with all before it stored. Programs that have sets over\n"
               "the imported aggregate types must then open the store again.",
    .options = {[MESSAGE_DB] = {"message-db", "DSN", "read this Message DB instead of a file"}},
    .optional_operand_count = 1,
    .takes_file = true,
    .run = run,
};
