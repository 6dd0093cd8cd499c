#include "handlers/subscription/parking.h"

#include "domain/base/error.h"
#include "domain/model/retry.h"
#include "lib/ops/read.h"

#include <inttypes.h>

/* Commits a batch that does nothing but park the aggregate, and move the checkpoint to `mark`. */
static gesta_status park(struct checkpoint *checkpoint, struct mark mark,
                         struct parked_aggregate aggregate, const char *failure, gesta_error *error)
{
    gesta_error cause; /* a copy, since `failure` may lie in `error` */
    error_set(&cause, GESTA_OK, "%s", failure);

    gesta_unit *unit = checkpoint_begin(checkpoint, 0);
    db_stage_parking(unit, checkpoint->part, aggregate,
                     last_failure_to_store(&checkpoint->last_failure, failure));
    gesta_status status = checkpoint_commit(checkpoint, mark, NULL, error);
    if (!status)
        checkpoint_log(checkpoint, GESTA_ERROR, "parked %s %s from version %" PRId64 ": %s",
                       aggregate.type, gesta_id_format(aggregate.id).text, aggregate.since,
                       cause.message);
    return status;
}

gesta_status parking_add(struct checkpoint *checkpoint, const gesta_record *record,
                         const char *failure)
{
    struct parked_aggregate aggregate = {record->aggregate_type, record->aggregate_id,
                                         record->version};
    checkpoint->stored.has_parked = true;
    return park(checkpoint, (struct mark){.cursor = cursor_at(record)}, aggregate, failure, NULL);
}

static bool is_held(struct parked_aggregates parked, const gesta_record *record)
{
    for (size_t i = 0; i < parked.count; i++)
        if (gesta_id_equal(parked.list[i].id, record->aggregate_id) &&
            strcmp(parked.list[i].type, record->aggregate_type) == 0)
            return true;
    return false;
}

gesta_status parking_hold_back(struct checkpoint *checkpoint, struct log_page *page,
                               gesta_error *error)
{
    if (!checkpoint->stored.has_parked || !page->count)
        return GESTA_OK;

    const struct worker_context *context = checkpoint->context;
    gesta_arena arena = {0};
    struct parked_aggregates parked;
    gesta_status status =
        db_find_parked(&context->store->db, checkpoint->part, page->records, page->count, &arena,
                       &parked, worker_deadline_us(context), error);
    if (!status) {
        size_t kept = 0;
        for (size_t i = 0; i < page->count; i++)
            if (!is_held(parked, &page->records[i]))
                page->records[kept++] = page->records[i];
        page->count = kept;
    }
    arena_free(&arena);
    return status;
}

/* Delivers up to `count` of the held events. The aggregate is released with the last of them,
 * unless there may be `more` behind. */
static gesta_status retry_batch(struct checkpoint *checkpoint, struct parked_aggregate aggregate,
                                const gesta_record *records, size_t count, bool more,
                                gesta_error *error)
{
    struct delivery *delivery = &checkpoint->delivery;
    gesta_unit *unit = checkpoint_begin(checkpoint, 0);
    delivery_run(delivery, records, count);

    bool stays_parked = more || delivery->handled < count;
    aggregate.since = stays_parked ? aggregate.since + (int64_t)delivery->handled : 0;
    db_stage_parking(unit, checkpoint->part, aggregate, NULL);
    return checkpoint_commit(checkpoint, checkpoint->stored.mark, NULL, error);
}

static gesta_status retry_page(struct checkpoint *checkpoint, struct parked_aggregate aggregate,
                               const struct stream_need *stream, gesta_error *error)
{
    /* Only the events behind the checkpoint are held. The others will come from the log. */
    struct mark mark = checkpoint->stored.mark;
    size_t held = 0;
    while (held < stream->record_count && stream->records[held].position <= mark.cursor.position)
        held++;
    bool more = !stream->served || (stream->more && held == stream->record_count);

    /* This retry may be what killed the last worker. If it kills this one, it is not repeated. */
    if (checkpoint->stored.orphaned && park(checkpoint, mark, aggregate, DEATH_MESSAGE, error))
        return error->status;

    for (size_t count = checkpoint_batch_size(checkpoint, held);; count /= 2) {
        if (!retry_batch(checkpoint, aggregate, stream->records, count, more || count < held,
                         error))
            return GESTA_OK;

        /* Among several events a conflict may come every time, from what one of them assumed. */
        bool lost_race = error->status == GESTA_CONFLICT && count <= 1;
        if (!checkpoint->is_open || is_transient(error->status) || lost_race)
            return error->status;
        if (count <= 1)
            return park(checkpoint, checkpoint->stored.mark, aggregate, error->message, error);
    }
}

static gesta_status retry_aggregate(struct checkpoint *checkpoint,
                                    struct parked_aggregate aggregate, gesta_error *error)
{
    gesta_store *store = checkpoint->context->store;
    struct job *job = job_for_stream(aggregate.type, aggregate.id, aggregate.since - 1);
    gesta_status status = store_run(store, NULL, &job, store_deadline_us(store, NULL), error);
    if (!status)
        status = retry_page(checkpoint, aggregate, needs_of(job)->streams, error);
    job_free(job);
    return status;
}

gesta_status parking_retry(struct checkpoint *checkpoint, gesta_error *error)
{
    const struct worker_context *context = checkpoint->context;
    gesta_arena arena = {0};
    struct parked_aggregates parked;
    gesta_status status = db_find_retry(&context->store->db, checkpoint->part, &arena, &parked,
                                        worker_deadline_us(context), error);
    if (!status && parked.count)
        status = retry_aggregate(checkpoint, parked.list[0], error);
    else if (!status)
        checkpoint->stored.has_retries = false;
    arena_free(&arena);
    return status;
}
