/* `gesta tail`: prints the log. */
#include "printer.h"
#include "report.h"
#include "store.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    FROM,
    FOLLOW,
    WITH_KEYS
};

enum {
    POLL_MS = 25,
    RECONNECT_MS = 250,
    HORIZON_WAIT_MS = 3000
};

#define RESTORED \
    "the database was restored, or this is another store, so read it again from the start"

struct tail {
    gesta_store *store;
    gesta_cursor cursor;
    gesta_error error;
    struct printer printer;

    /* The event that --from names is read again and checked, but not printed. The cursor's own
     * check would not do, since the id printed for an imported event need not be the one stored. */
    int64_t from;
    const char *from_id; /* NULL without one, and once it has been found */
    bool is_from_gone;
};

static bool parse_from(struct tail *tail, const char *text)
{
    size_t digits = strspn(text, "0123456789");
    errno = 0;
    tail->from = strtoll(text, NULL, 10);
    if (errno || !digits)
        return false;

    if (text[digits] == ':' && text[digits + 1] && tail->from > 0)
        tail->from_id = text + digits + 1;
    tail->cursor.position = tail->from_id ? tail->from - 1 : tail->from;
    return tail->from_id || !text[digits];
}

static bool has_id(const gesta_record *record, const char *id)
{
    gesta_id spelled;
    if (gesta_id_parse(id, &spelled) && gesta_id_equal(spelled, record->id))
        return true;

    json_t *origin = json_loads(record->origin, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
    const char *original = json_string_value(json_object_get(origin, "id"));
    bool is_same = original && strcmp(original, id) == 0;
    json_decref(origin);
    return is_same;
}

static bool print_record(void *context, const gesta_record *record)
{
    struct tail *tail = context;
    if (!tail->from_id)
        return printer_print(&tail->printer, record);

    tail->is_from_gone = record->position != tail->from || !has_id(record, tail->from_id);
    tail->from_id = NULL;
    return !tail->is_from_gone;
}

static gesta_status print_news(struct tail *tail)
{
    gesta_status status =
        gesta_log_read_raw(tail->store, &tail->cursor, NULL, print_record, tail, &tail->error);
    if (status != GESTA_OK || !tail->is_from_gone)
        return status;

    (void)snprintf(tail->error.message, sizeof tail->error.message,
                   "the log does not have that id at position %" PRId64 "; " RESTORED, tail->from);
    return tail->error.status = GESTA_INCOMPATIBLE;
}

/* Finds the position of the last committed event, and refuses a start beyond it. */
static int find_end(const struct tail *tail, int64_t *last)
{
    json_t *status;
    int code = store_read_status(tail->store, &status);
    if (code != EXIT_OK)
        return code;
    *last = strtoll(json_string_value(json_object_get(status, "position")), NULL, 10);
    json_decref(status);

    if (tail->from <= *last)
        return EXIT_OK;
    return report(EXIT_FAILED,
                  "position %" PRId64 " is past the end of the log, at %" PRId64 "; " RESTORED,
                  tail->from, *last);
}

/* An event that is committed stays beyond the horizon while an earlier commit is under way, so one
 * read could miss what the user has just written. */
static int print_up_to(struct tail *tail, int64_t last)
{
    for (int waited_ms = 0; print_news(tail) == GESTA_OK; waited_ms += POLL_MS) {
        if (tail->cursor.position >= last)
            return EXIT_OK;
        if (waited_ms >= HORIZON_WAIT_MS)
            return report(EXIT_FAILED,
                          "the output is incomplete: the events after position %" PRId64
                          " wait for an unfinished transaction; gesta status names it",
                          tail->cursor.position);
        if (!output_pause(&tail->printer.out, POLL_MS))
            return EXIT_FAILED;
    }
    return report_error(&tail->error);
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
    struct tail tail = {.printer.with_keys = arguments->options[WITH_KEYS]};
    const char *from = arguments->options[FROM];
    if (from && !parse_from(&tail, from))
        return report(EXIT_USAGE,
                      "--from needs a position, a whole number from 0, or POSITION:ID, not \"%s\"",
                      quotable(from));
    int code = store_open(arguments, &tail.store);
    if (code != EXIT_OK)
        return code;

    output_open(&tail.printer.out);
    int64_t last = 0;
    code = find_end(&tail, &last);
    if (code == EXIT_OK)
        code = arguments->options[FOLLOW] ? follow(&tail) : print_up_to(&tail, last);
    code = printer_close(&tail.printer, code);
    gesta_store_close(tail.store);
    return code;
}

const struct subcommand tail_subcommand = {
    .name = "tail",
    .synopsis = "tail [--from POSITION] [--follow]",
    .summary = "print the log",
    .details = "Prints all aggregates' events in the log's order, as CloudEvents 1.0 JSON lines.\n"
               "To resume, give --from POSITION:ID, with the position and the id of the last\n"
               "line; it then fails if a restore has lost that event. Without --follow, it exits\n"
               "with 0 only if it has printed all that was committed. Changes nothing.",
    .options = {[FROM] = {"from", "POSITION", "print what follows this, or POSITION:ID; default 0"},
                [FOLLOW] = {"follow", NULL, "keep printing new events, across server restarts"},
                [WITH_KEYS] = WITH_KEYS_OPTION},
    .run = run,
};
