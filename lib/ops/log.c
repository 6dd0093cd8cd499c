#include "lib/ops/log.h"

#include "domain/base/error.h"
#include "lib/engine/batch.h"
#include "lib/pg/version.h"

/* The columns of sql/functions/log/read_page.sql. */
enum {
    POSITION,
    VERSION,
    TIME,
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

static void send_page(struct batch *batch, struct connection *connection)
{
    struct job *job = batch->jobs[0];
    struct log_page *page = page_of(job);
    struct parameter *p = wire_start(&connection->wire, 11, 9);
    wire_int4(&p[0], LIBRARY_VERSION);
    wire_int8(&p[1], page->after.position);
    wire_id(&p[2], page->after.id);
    wire_int4(&p[3], PAGE_EVENTS);
    wire_int4(&p[4], PAGE_BYTES);
    if (page->parts) {
        wire_int4(&p[5], page->part);
        wire_int4(&p[6], page->parts);
    }
    wire_bool(&p[7], page->past_horizon);
    wire_bool(&p[8], page->is_guess);
    for (const char *const *name = page->aggregates; name && *name; name++)
        wire_text(&p[9], *name);
    for (const char *const *name = page->events; name && *name; name++)
        wire_text(&p[10], *name);
    gesta_error error;
    if (!pipeline_call(connection, "read_page", batch->timeouts, &job->rows, &error)) {
        page->count = (size_t)PQntuples(job->rows);
        page->records = arena_take(&job->arena, page->count * sizeof *page->records);
        error_no_memory(&error);
    }
    if (!page->records) {
        batch_fail(batch, &error);
        return;
    }
    const PGresult *rows = job->rows;
    size_t bytes = 0;
    for (int row = 0; row < (int)page->count; row++)
        page->records[row] = (gesta_record){.id = column_id(rows, row, ID),
                                            .aggregate_type = PQgetvalue(rows, row, AGGREGATE_TYPE),
                                            .aggregate_id = column_id(rows, row, AGGREGATE_ID),
                                            .version = column_int8(rows, row, VERSION),
                                            .position = column_int8(rows, row, POSITION),
                                            .time = column_time(rows, row, TIME),
                                            .type = PQgetvalue(rows, row, TYPE),
                                            .json = text_at(rows, row, DATA, &bytes),
                                            .metadata = text_at(rows, row, METADATA, &bytes),
                                            .origin = text_at(rows, row, ORIGIN, &bytes),
                                            .keys = column_bytes(rows, row, KEYS)};
    page->more = page->count == PAGE_EVENTS || bytes >= PAGE_BYTES;
    page->last = page->after;
    if (page->parts && page->count) {
        const gesta_record *last = &page->records[--page->count];
        page->last = cursor_at(last);
        page->more = last->version;
    }
    job->verdict = VERDICT_DONE;
}

const struct operation log_operation = {.activity = "reading the log",
                                        .job_size = sizeof(struct log_job),
                                        .fill = batch_fill_one,
                                        .send = send_page};
