#include "lib/ops/log.h"

#include "domain/base/error.h"
#include "lib/engine/batch.h"
#include "lib/pg/version.h"

/* The parameters of sql/functions/log/read_page.sql, by name. */
enum {
    ARG_LIBRARY,
    ARG_AFTER,
    ARG_ANCHOR,
    ARG_MAX_ROWS,
    ARG_MAX_BYTES,
    ARG_PART,
    ARG_PARTS,
    ARG_PAST_HORIZON,
    ARG_IS_GUESS,
    ARG_AGGREGATE_TYPES,
    ARG_EVENT_TYPES,
    ARGUMENTS
};

/* The columns of sql/functions/log/read_page.sql, by name. */
enum {
    POSITION,
    VERSION,
    RECORDED_AT,
    ID,
    AGGREGATE_ID,
    AGGREGATE_TYPE,
    TYPE,
    DATA,
    METADATA,
    ORIGIN,
    KEYS
};

static const char *text_at(const PGresult *result, int row, int column, size_t *size)
{
    gesta_bytes value = column_bytes(result, row, column);
    *size += value.size;
    return value.data;
}

static void put_arguments(struct wire *wire, const struct log_page *page)
{
    struct parameter *p = wire_start(wire, ARGUMENTS, ARG_AGGREGATE_TYPES);
    wire_int4(&p[ARG_LIBRARY], LIBRARY_VERSION);
    wire_int8(&p[ARG_AFTER], page->after.position);
    wire_id(&p[ARG_ANCHOR], page->after.id);
    wire_int4(&p[ARG_MAX_ROWS], PAGE_EVENTS);
    wire_int4(&p[ARG_MAX_BYTES], PAGE_BYTES);
    if (page->parts) {
        wire_int4(&p[ARG_PART], page->part);
        wire_int4(&p[ARG_PARTS], page->parts);
    }
    wire_bool(&p[ARG_PAST_HORIZON], page->past_horizon);
    wire_bool(&p[ARG_IS_GUESS], page->is_guess);
    for (const char *const *name = page->aggregates; name && *name; name++)
        wire_text(&p[ARG_AGGREGATE_TYPES], *name);
    for (const char *const *name = page->events; name && *name; name++)
        wire_text(&p[ARG_EVENT_TYPES], *name);
}

static void take_rows(struct log_page *page, const PGresult *rows)
{
    size_t bytes = 0;
    for (int row = 0; row < (int)page->count; row++)
        page->records[row] = (gesta_record){.id = column_id(rows, row, ID),
                                            .aggregate_type = PQgetvalue(rows, row, AGGREGATE_TYPE),
                                            .aggregate_id = column_id(rows, row, AGGREGATE_ID),
                                            .version = column_int8(rows, row, VERSION),
                                            .position = column_int8(rows, row, POSITION),
                                            .time = column_time(rows, row, RECORDED_AT),
                                            .type = PQgetvalue(rows, row, TYPE),
                                            .json = text_at(rows, row, DATA, &bytes),
                                            .metadata = text_at(rows, row, METADATA, &bytes),
                                            .origin = text_at(rows, row, ORIGIN, &bytes),
                                            .keys = column_bytes(rows, row, KEYS)};
    page->more = page->count == PAGE_EVENTS || bytes >= PAGE_BYTES;
    page->last = page->after;

    /* A filtered page ends with a row that is no event: it tells how far the server looked, and in
     * its version whether there is more. */
    if (page->parts && page->count) {
        const gesta_record *last = &page->records[--page->count];
        page->last = cursor_at(last);
        page->more = last->version != 0;
    }
}

static void send_page(struct batch *batch, struct connection *connection)
{
    struct job *job = batch->jobs[0];
    struct log_page *page = page_of(job);
    put_arguments(&connection->wire, page);
    gesta_error error;
    if (pipeline_call(connection, "read_page", batch->timeouts, &job->rows, &error)) {
        batch_fail(batch, &error);
        return;
    }

    page->count = (size_t)PQntuples(job->rows);
    page->records = arena_take(&job->arena, page->count * sizeof *page->records);
    if (!page->records) {
        error_no_memory(&error);
        batch_fail(batch, &error);
        return;
    }
    take_rows(page, job->rows);
    job->verdict = VERDICT_DONE;
}

const struct operation log_operation = {.activity = "reading the log",
                                        .job_size = sizeof(struct log_job),
                                        .fill = batch_fill_one,
                                        .send = send_page};
