/* Whatever rows come back for a read or a commit, each job gets a verdict that is safe to use. The
 * input takes the place of lib/pg/pipeline.c. */
#include "tests/fuzz/fuzz.h"

#include "lib/ops/read.h"
#include "lib/ops/verdict.h"

#include <endian.h>

enum {
    COLUMNS = 11,
    JOBS = 2,
    ITEMS = 2 /* of each kind in a job */
};

/* Only its jobs are needed here, and not the engine that its functions would bring. */
const struct operation commit_operation = {.job_size = sizeof(struct commit_job)};

static gesta_bytes input;

static uint8_t next_byte(void)
{
    const uint8_t *bytes = input.data;
    if (!input.size)
        return 0;
    input = (gesta_bytes){bytes + 1, input.size - 1};
    return *bytes;
}

/* One byte gives a width and a small number, so that plausible rows are easy to come by. */
static void add_value(PGresult *rows, int row, int column)
{
    static const int widths[] = {-1, 4, 8, 16, 0, 1, 20, 88};
    uint8_t byte = next_byte();
    int width = widths[byte % 8];
    char value[88];
    memset(value, byte < 224 ? 0 : next_byte(), sizeof value);
    if (width > 0 && byte < 224)
        value[width - 1] = (char)(byte / 8);
    require(PQsetvalue(rows, row, column, value, width));
}

gesta_status pipeline_run(struct connection *connection, struct round_trip *round_trip,
                          gesta_error *error)
{
    (void)connection, (void)error;
    PGresAttDesc columns[COLUMNS] = {0};
    round_trip->rows = PQmakeEmptyPGresult(NULL, PGRES_TUPLES_OK);
    require(PQsetResultAttrs(round_trip->rows, COLUMNS, columns));
    for (int row = 0; input.size; row++)
        for (int column = 0; column < COLUMNS; column++)
            add_value(round_trip->rows, row, column);
    return GESTA_OK;
}

static void read_rows(struct batch *batch)
{
    static struct connection connection;
    struct stream_need streams[JOBS][ITEMS] = {0};
    struct held_need held[JOBS][ITEMS] = {0};
    struct lookup lookups[JOBS][ITEMS] = {0};
    for (size_t j = 0; j < JOBS; j++) {
        for (size_t i = 0; i < ITEMS; i++)
            streams[j][i] = (struct stream_need){.type = "T", .after = (int64_t)i, .limit = 2};
        *needs_of(batch->jobs[j]) = (struct needs){
            streams[j], ITEMS, held[j], ITEMS, lookups[j], .lookup_count = j ? 0 : ITEMS};
    }
    read_operation.send(batch, &connection);
    for (size_t j = 0; j < JOBS; j++) {
        require(batch->jobs[j]->verdict == VERDICT_DONE || batch->jobs[j]->error.status);
        for (size_t i = 0; batch->jobs[j]->verdict == VERDICT_DONE && i < ITEMS; i++)
            for (size_t n = 1; n < streams[j][i].record_count; n++)
                require(streams[j][i].records[n].version ==
                        streams[j][i].records[n - 1].version + 1);
    }
    wire_free(&connection.wire);
}

static void read_findings(struct batch *batch)
{
    enum {
        HEADER_WORDS = 5
    };
    size_t count = input.size;
    uint32_t *array = calloc(HEADER_WORDS + 2 * count, sizeof *array);
    require(array);
    for (size_t i = 0; i < count; i++)
        array[HEADER_WORDS + 2 * i + 1] = htobe32((uint32_t)(int8_t)next_byte());
    struct change_aggregate aggregates[ITEMS] = {{.type = "A"}, {.type = "B"}};
    struct sent sent[JOBS];
    for (uint32_t j = 0; j < JOBS; j++) {
        commit_of(batch->jobs[j])->changes = (struct changeset){.aggregates = aggregates,
                                                                .aggregate_count = ITEMS,
                                                                .lookup_count = ITEMS,
                                                                .key_count = ITEMS};
        sent[j] = (struct sent){NULL, 0, j * ITEMS, j * ITEMS, j * ITEMS, .finding = FOUND_NOTHING};
    }
    verdicts_give(batch, (gesta_bytes){array, (HEADER_WORDS + 2 * count) * sizeof *array}, sent);
    for (size_t j = 0; j < JOBS; j++) {
        const struct job *job = batch->jobs[j];
        require(commit_of(job)->objection_count ||
                (job->verdict != VERDICT_STALE && job->verdict != VERDICT_TAKEN));
        for (size_t i = 0; i < commit_of(job)->objection_count; i++)
            require(commit_of(job)->objections[i].item < ITEMS);
    }
    free(array);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct engine_plan plan;
    input = (gesta_bytes){data, size};
    const struct operation *operation = next_byte() % 2 ? &read_operation : &commit_operation;
    struct job *jobs[JOBS] = {job_new(operation), job_new(operation)};
    struct batch batch = {.plan = &plan,
                          .operation = operation,
                          .data = &(struct commit_batch){0},
                          .jobs = jobs,
                          .count = JOBS};
    (operation == &read_operation ? read_rows : read_findings)(&batch);
    arena_free(&batch.arena);
    job_free(jobs[0]);
    job_free(jobs[1]);
    return 0;
}
