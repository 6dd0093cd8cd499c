#include "lib/ops/read.h"

#include "domain/base/error.h"
#include "lib/engine/batch.h"
#include "lib/pg/version.h"

#include <inttypes.h>

/* The parameters of sql/functions/read/read_batch.sql, by name. */
enum {
    ARG_LIBRARY,
    ARG_STORE,
    ARG_MAX_ROWS,
    ARG_MAX_BYTES,
    ARG_WHOLE,
    ARG_STREAM_TYPE,
    ARG_STREAM_ID,
    ARG_STREAM_AFTER,
    ARG_STREAM_LIMIT,
    ARG_STREAM_SHAPE,
    ARG_HELD_CODE,
    ARG_HELD_ID,
    ARG_HELD_UNIQUE,
    ARG_LOOKUP_KIND,
    ARG_LOOKUP_CODE,
    ARG_LOOKUP_HASH,
    ARG_LOOKUP_AFTER,
    ARG_LOOKUP_LIMIT,
    ARGUMENTS
};

/* What a row of the result is. */
enum part {
    PART_EVENT, /* NULL, since each value that is sent costs the server */
    PART_SNAPSHOT,
    PART_HELD,
    PART_LOOKUP
};

/* The columns of sql/functions/read/read_batch.sql, by name. */
enum column {
    PART,
    ITEM,
    VERSION,
    ID,
    POSITION,
    RECORDED_AT,
    TYPE,
    DATA,
    METADATA,
    ORIGIN,
    ANSWER
};

enum {
    STREAM_WEIGHT = 4096,    /* a guess at the bytes of a stream's answer */
    PAGE_ROWS = 4096,        /* of all streams together */
    SMALL_EVENT_BYTES = 1024 /* events up to this size are bounded by the rows alone */
};

/* Rows come part by part, and in the order of the needs. */
struct rows {
    const PGresult *result;
    int next, count;
    size_t bytes;
    bool full; /* the part stopped at one of its bounds */
};

void put_lookup(struct parameter *list, const struct lookup *lookup)
{
    wire_int4(&list[0], (int32_t)lookup->kind);
    wire_int4(&list[1], lookup->code);
    wire_id(&list[2], lookup->hash);
    wire_id(&list[3], lookup->after);
    wire_int4(&list[4], lookup->limit);
}

static void put_needs(struct wire *wire, const struct batch *batch)
{
    struct parameter *p = wire_start(wire, ARGUMENTS, ARG_STREAM_TYPE);
    wire_int4(&p[ARG_LIBRARY], LIBRARY_VERSION);
    wire_id(&p[ARG_STORE], batch->plan->store);
    wire_int4(&p[ARG_MAX_ROWS], PAGE_ROWS);
    wire_int4(&p[ARG_MAX_BYTES], PAGE_BYTES);

    bool whole = false;
    for (size_t j = 0; j < batch->count; j++) {
        const struct needs *needs = needs_of(batch->jobs[j]);
        for (size_t i = 0; i < needs->stream_count; i++) {
            const struct stream_need *stream = &needs->streams[i];
            wire_text(&p[ARG_STREAM_TYPE], stream->type);
            wire_id(&p[ARG_STREAM_ID], stream->id);
            wire_int8(&p[ARG_STREAM_AFTER], stream->after);
            wire_int4(&p[ARG_STREAM_LIMIT], stream->limit + 1); /* the anchor comes first */
            wire_id(&p[ARG_STREAM_SHAPE], stream->shape);
            whole |= stream->whole;
        }
        for (size_t i = 0; i < needs->held_count; i++) {
            wire_int4(&p[ARG_HELD_CODE], needs->held[i].code);
            wire_id(&p[ARG_HELD_ID], needs->held[i].id);
            wire_bool(&p[ARG_HELD_UNIQUE], needs->held[i].unique);
        }
        for (size_t i = 0; i < needs->lookup_count; i++)
            put_lookup(&p[ARG_LOOKUP_KIND], &needs->lookups[i]);
    }
    wire_bool(&p[ARG_WHOLE], whole);
}

/* How many of the next rows are for this need. */
static int rows_for(const struct rows *rows, enum part part, int32_t item)
{
    int row = rows->next;
    while (row < rows->count && column_int4(rows->result, row, ITEM) == item &&
           column_int4(rows->result, row, PART) == (int32_t)part)
        row++;
    return row - rows->next;
}

/* Copies a value of the next row to the job's arena, and adds its size to `*size`. */
static const char *keep(struct job *job, struct rows *rows, enum column column, size_t *size)
{
    gesta_bytes value = column_bytes(rows->result, rows->next, (int)column);
    *size += value.size;
    return value.data ? arena_text(&job->arena, value.data, value.size) : NULL;
}

static void take_snapshot(struct job *job, struct stream_need *stream, struct rows *rows,
                          int32_t item)
{
    stream->served = !rows->full;
    if (!rows_for(rows, PART_SNAPSHOT, item))
        return;
    struct snapshot *snapshot = &stream->snapshot;
    *snapshot = (struct snapshot){.type = stream->type,
                                  .id = stream->id,
                                  .version = column_int8(rows->result, rows->next, VERSION),
                                  .head = column_id(rows->result, rows->next, ID),
                                  .shape = stream->shape,
                                  .checksum = column_id(rows->result, rows->next, ANSWER)};
    snapshot->state.text = keep(job, rows, DATA, &snapshot->state.size);
    rows->bytes += snapshot->state.size;
    rows->full = rows->bytes >= PAGE_BYTES;
    rows->next++;
}

static void take_record(struct job *job, struct stream_need *stream, struct rows *rows)
{
    const PGresult *result = rows->result;
    size_t type_size = 0;
    size_t size = 0;
    gesta_bytes keys = {0};
    keys.data = keep(job, rows, ANSWER, &keys.size);
    stream->records[stream->record_count++] =
        (gesta_record){.id = column_id(result, rows->next, ID),
                       .aggregate_type = stream->type,
                       .aggregate_id = stream->id,
                       .version = column_int8(result, rows->next, VERSION),
                       .position = column_int8(result, rows->next, POSITION),
                       .time = column_time(result, rows->next, RECORDED_AT),
                       .type = keep(job, rows, TYPE, &type_size),
                       .json = keep(job, rows, DATA, &size),
                       .metadata = keep(job, rows, METADATA, &size),
                       .origin = keep(job, rows, ORIGIN, &size),
                       .keys = keys};

    if (size > SMALL_EVENT_BYTES)
        rows->bytes += size;
    rows->full = rows->bytes >= PAGE_BYTES;
}

static void check_no_gaps(struct job *job, const struct stream_need *stream, int64_t after)
{
    for (size_t i = 0; i < stream->record_count && job->verdict == VERDICT_DONE; i++) {
        int64_t expected = after + 1 + (int64_t)i;
        if (stream->records[i].version == expected)
            continue;
        job->verdict = VERDICT_FAILED;
        error_set(&job->error, GESTA_INCOMPATIBLE,
                  "event %" PRId64 " of %s %s is missing from the store", expected, stream->type,
                  gesta_id_format(stream->id).text);
    }
}

/* The server does not say where it stopped, so this counts rows and bytes as it did. A stream has
 * more if it reached its own limit or one of the page's; those after a full page were not served.
 */
static void take_events(struct job *job, struct stream_need *stream, struct rows *rows,
                        int32_t item, int first_row)
{
    stream->served &= !rows->full;
    int count = rows_for(rows, PART_EVENT, item);
    int end = rows->next + count;
    stream->records = arena_take(&job->arena, (size_t)count * sizeof *stream->records);
    int64_t after = stream->snapshot.version ? stream->snapshot.version : stream->after;
    for (; stream->records && !rows->full && rows->next < end; rows->next++) {
        if (column_int8(rows->result, rows->next, VERSION) == after)
            stream->anchor = column_id(rows->result, rows->next, ID);
        else
            take_record(job, stream, rows);
    }
    rows->next = end;
    rows->full |= end - first_row == PAGE_ROWS;
    stream->more = rows->full || count > stream->limit;

    if (stream->records)
        check_no_gaps(job, stream, after);
}

static void take_held(struct job *job, struct held_need *held, struct rows *rows, int32_t item)
{
    int end = rows->next + rows_for(rows, PART_HELD, item);
    held->hashes = arena_take(&job->arena, (size_t)(end - rows->next) * sizeof *held->hashes);
    for (; held->hashes && rows->next < end; rows->next++)
        held->hashes[held->hash_count++] = column_id(rows->result, rows->next, ID);
    rows->next = end;
}

/* The rows of look-ups come in no order, so each look-up's is found first. */
static void take_answers(struct batch *batch, struct rows *rows)
{
    size_t count = (size_t)(rows->count - rows->next);
    int *row_of = gesta_arena_alloc(&batch->arena, count * sizeof *row_of);
    for (int row = rows->next; row_of && row < rows->count; row++) {
        size_t place = (size_t)column_int4(rows->result, row, ITEM) - 1;
        if (place >= count || column_int4(rows->result, row, PART) != PART_LOOKUP)
            return;
        row_of[place] = row;
    }
    size_t place = 0;
    for (size_t j = 0; row_of && j < batch->count; j++) {
        struct job *job = batch->jobs[j];
        for (size_t i = 0; i < needs_of(job)->lookup_count && place < count; i++) {
            gesta_bytes *answer = &needs_of(job)->lookups[i].answer;
            rows->next = row_of[place++];
            answer->data = keep(job, rows, ANSWER, &answer->size);
        }
    }
    rows->next = place == count ? rows->count : 0;
}

static void take_part(const struct batch *batch, struct rows *rows, enum part part)
{
    int32_t item = 0;
    int first_row = rows->next;
    rows->bytes = 0;
    rows->full = false;
    for (size_t j = 0; j < batch->count; j++) {
        struct job *job = batch->jobs[j];
        struct needs *needs = needs_of(job);
        for (size_t i = 0; part == PART_SNAPSHOT && i < needs->stream_count; i++)
            take_snapshot(job, &needs->streams[i], rows, ++item);
        for (size_t i = 0; part == PART_EVENT && i < needs->stream_count; i++)
            take_events(job, &needs->streams[i], rows, ++item, first_row);
        for (size_t i = 0; part == PART_HELD && i < needs->held_count; i++)
            take_held(job, &needs->held[i], rows, ++item);
    }
}

/* Conditions go in the same transaction, since a pooler may give the next to another standby. */
static gesta_status call_on_conditions(struct batch *batch, struct connection *connection,
                                       PGresult **result, gesta_error *error)
{
    const struct change_statement **conditions =
        arena_take(&batch->arena, batch->count * sizeof(void *));
    struct round_trip round_trip = {.frame = FRAME_WHOLE,
                                    .timeouts = batch->timeouts,
                                    .statements = conditions,
                                    .function = "read_batch",
                                    .affected =
                                        arena_take(&batch->arena, batch->count * sizeof(int64_t))};
    if (!conditions || !round_trip.affected)
        return error_no_memory(error);
    for (size_t i = 0; i < batch->count; i++)
        if (needs_of(batch->jobs[i])->condition.sql)
            conditions[round_trip.count++] = &needs_of(batch->jobs[i])->condition;
    gesta_status status = pipeline_run(connection, &round_trip, error);

    size_t condition = 0;
    for (size_t i = 0; !status && i < batch->count; i++) {
        struct needs *needs = needs_of(batch->jobs[i]);
        needs->is_behind = false;
        if (needs->condition.sql)
            needs->is_behind = round_trip.affected[condition++] == 0;
    }
    *result = round_trip.rows;
    return status;
}

static void send_reads(struct batch *batch, struct connection *connection)
{
    if (batch->engine)
        histogram_add(&batch->plan->monitor->read_sizes, 1, batch->count);

    put_needs(&connection->wire, batch);
    PGresult *result = NULL;
    gesta_error error;
    if (call_on_conditions(batch, connection, &result, &error)) {
        batch_fail(batch, &error);
        return;
    }

    for (size_t i = 0; i < batch->count; i++)
        batch->jobs[i]->verdict = VERDICT_DONE;
    struct rows rows = {.result = result, .count = PQntuples(result)};
    take_part(batch, &rows, PART_SNAPSHOT);
    take_part(batch, &rows, PART_EVENT);
    take_part(batch, &rows, PART_HELD);
    if (rows.next < rows.count)
        take_answers(batch, &rows);
    PQclear(result);

    for (size_t i = 0; i < batch->count; i++) {
        struct job *job = batch->jobs[i];
        if (job->arena.failed || batch->arena.failed)
            error_no_memory(&error);
        else if (rows.next != rows.count)
            error_set(&error, GESTA_FAILED, "the server's rows came in an unexpected order");
        else
            continue;
        job_fail(job, &error);
    }
}

static size_t weigh(const struct job *job)
{
    const struct needs *needs = needs_of(job);
    size_t weight = STREAM_WEIGHT * needs->stream_count;
    for (size_t i = 0; i < needs->lookup_count; i++)
        weight += sizeof(gesta_id) * (size_t)needs->lookups[i].limit;
    return weight;
}

const struct operation read_operation = {.activity = "reading",
                                         .job_size = sizeof(struct read_job),
                                         .fill = batch_fill_in_order,
                                         .weigh = weigh,
                                         .send = send_reads};

struct job *job_for_stream(const char *type, gesta_id id, int64_t after)
{
    struct job *job = job_new(&read_operation);
    if (!job)
        return NULL;
    struct needs *needs = needs_of(job);
    if (ARENA_PUSH(&job->arena, needs->streams, needs->stream_count))
        needs->streams[0] =
            (struct stream_need){.type = arena_text(&job->arena, type, strlen(type)),
                                 .id = id,
                                 .after = after,
                                 .limit = PAGE_EVENTS,
                                 .whole = true};
    return job;
}
