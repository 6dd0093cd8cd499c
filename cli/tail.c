/* `gesta tail`: prints the log. */
#include "printer.h"
#include "report.h"
#include "store.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    FROM,
    FOLLOW
};

enum {
    POLL_MS = 25,
    RECONNECT_MS = 250,
    HORIZON_WAIT_MS = 1000
};

struct tail {
    gesta_store *store;
    gesta_cursor cursor;
    gesta_error error;
    struct printer printer;
};

static bool parse_position(const char *text, int64_t *position)
{
    errno = 0;
    *position = strtoll(text, NULL, 10);
    return !errno && !text[strspn(text, "0123456789")];
}

static gesta_status print_news(struct tail *tail)
{
    return gesta_log_read_raw(tail->store, &tail->cursor, NULL, printer_print, &tail->printer,
                              &tail->error);
}

/* An event that is committed stays beyond the horizon while an earlier commit is under way, so one
 * read could miss what the user has just written. */
static int print_committed(struct tail *tail)
{
    json_t *status;
    int code = store_read_status(tail->store, &status);
    if (code != EXIT_OK)
        return code;
    int64_t last = strtoll(json_string_value(json_object_get(status, "position")), NULL, 10);
    json_decref(status);

    for (int waited_ms = 0; waited_ms < HORIZON_WAIT_MS; waited_ms += POLL_MS) {
        if (print_news(tail) != GESTA_OK)
            return report_error(&tail->error);
        if (tail->cursor.position >= last || !output_pause(&tail->printer.out, POLL_MS))
            return EXIT_OK;
    }
    return report(EXIT_OK,
                  "the events after position %" PRId64
                  " wait for an unfinished transaction; gesta status names it",
                  tail->cursor.position);
}

static int follow(struct tail *tail)
{
    bool is_away = false;
    do {
        gesta_status status = print_news(tail);
        if (status != GESTA_OK && status != GESTA_UNAVAILABLE && status != GESTA_BUSY)
            return report_error(&tail->error);
        if (status != GESTA_OK && !is_away)
            report(EXIT_OK, "%s; still trying", tail->error.message);
        is_away = status != GESTA_OK;
    } while (output_pause(&tail->printer.out, is_away ? RECONNECT_MS : POLL_MS));
    return EXIT_OK;
}

static int run(const struct arguments *arguments)
{
    struct tail tail = {0};
    const char *from = arguments->options[FROM];
    if (from && !parse_position(from, &tail.cursor.position))
        return report(EXIT_USAGE, "--from needs a position, a whole number from 0, not \"%s\"",
                      quotable(from));
    int code = store_open(arguments, &tail.store);
    if (code != EXIT_OK)
        return code;
    output_open(&tail.printer.out);
    code = printer_close(&tail.printer,
                         arguments->options[FOLLOW] ? follow(&tail) : print_committed(&tail));
    gesta_store_close(tail.store);
    return code;
}

const struct subcommand tail_subcommand = {
    .name = "tail",
    .synopsis = "tail [--from POSITION] [--follow]",
    .summary = "print the log",
    .details = "Prints all aggregates' events in the log's order, as CloudEvents 1.0 JSON lines.\n"
               "To resume, give --from the position of the last line. Changes nothing.",
    .options = {[FROM] = {"from", "POSITION", "print the events after this one; default 0"},
                [FOLLOW] = {"follow", NULL, "keep printing new events, across server restarts"}},
    .run = run,
};
