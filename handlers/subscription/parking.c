#include "handlers/subscription/parking.h"

#include "domain/base/error.h"

/* The columns of sql/functions/subscription/find_parked.sql. */
enum {
    ID,
    TYPE,
    SINCE
};

/* Ends the batch with the aggregate held from version `since`, or no longer if that is 0. */
static gesta_status commit(struct checkpoint *checkpoint, struct mark mark, const char *type,
                           gesta_id id, int64_t since, const char *failure, gesta_error *error)
{
    statement_stage_call(delivery_unit(&checkpoint->delivery),
                         CALL("park_event", checkpoint_given(checkpoint)->name, type,
                              gesta_id_format(id).text, since ? NUMBER(since) : NULL,
                              last_failure_to_store(&checkpoint->last_failure, failure)),
                         GESTA_ANY_ROWS);
    gesta_error cause; /* `failure` may lie in `error` */
    error_set(&cause, GESTA_OK, "%s", failure ? failure : "");
    gesta_status status = checkpoint_commit(checkpoint, mark, NULL, error);
    if (!status && failure)
        checkpoint_log(checkpoint, GESTA_ERROR, "parked %s %s from version %s: %s", type,
                       gesta_id_format(id).text, NUMBER(since), cause.message);
    return status;
}

gesta_status parking_add(struct checkpoint *checkpoint, const gesta_record *record,
                         const char *failure)
{
    checkpoint->has_parked = true;
    checkpoint_begin(checkpoint, 0);
    return commit(checkpoint, (struct mark){.cursor = cursor_at(record)}, record->aggregate_type,
                  record->aggregate_id, record->version, failure, NULL);
}

static gesta_status find(const struct checkpoint *checkpoint, const char *ids, struct job **found,
                         gesta_error *error)
{
    const gesta_subscription *given = checkpoint_given(checkpoint);
    return store_call(
        checkpoint->worker_context->store,
        CALL("find_parked", given->name, ids, NUMBER(checkpoint->part), NUMBER(given->parts)),
        worker_deadline_us(checkpoint->worker_context), found, error);
}

static bool is_held(const PGresult *parked, const gesta_record *record)
{
    for (int row = 0; row < row_count(parked); row++)
        if (gesta_id_equal(column_id(parked, row, ID), record->aggregate_id) &&
            strcmp(column_bytes(parked, row, TYPE).data, record->aggregate_type) == 0)
            return true;
    return false;
}

gesta_status parking_hold_back(struct checkpoint *checkpoint, struct log_page *page,
                               gesta_error *error)
{
    if (!checkpoint->has_parked || !page->count)
        return GESTA_OK;
    gesta_id ids[PAGE_EVENTS];
    for (size_t i = 0; i < page->count; i++)
        ids[i] = page->records[i].aggregate_id;
    gesta_arena arena = {0};
    const char *json = json_of_ids(&arena, ids, page->count);
    struct job *parked = NULL;
    gesta_status status = json ? find(checkpoint, json, &parked, error) : error_no_memory(error);
    if (!status) {
        size_t kept = 0;
        for (size_t i = 0; i < page->count; i++)
            if (!is_held(parked->rows, &page->records[i]))
                page->records[kept++] = page->records[i];
        page->count = kept;
    }
    job_free(parked);
    arena_free(&arena);
    return status;
}

/* `more` tells whether other events may be held behind these. */
static gesta_status replay(struct checkpoint *checkpoint, const struct stream_need *held,
                           size_t count, bool more, gesta_error *error)
{
    struct delivery *delivery = &checkpoint->delivery;
    checkpoint_begin(checkpoint, 0);
    delivery_run(delivery, held->records, count);
    more |= delivery->handled < count;
    return commit(checkpoint, checkpoint->mark, held->type, held->id,
                  more ? held->after + 1 + (int64_t)delivery->handled : 0, NULL, error);
}

static gesta_status park_again(struct checkpoint *checkpoint, const struct stream_need *held,
                               const char *failure, gesta_error *error)
{
    checkpoint_begin(checkpoint, 0);
    return commit(checkpoint, checkpoint->mark, held->type, held->id, held->after + 1, failure,
                  error);
}

static gesta_status replay_page(struct checkpoint *checkpoint, const struct stream_need *held,
                                gesta_error *error)
{
    size_t passed = 0; /* by the checkpoint; the others come the usual way */
    while (passed < held->record_count &&
           held->records[passed].position <= checkpoint->mark.cursor.position)
        passed++;
    bool more = !held->served || (held->more && passed == held->record_count);
    if (checkpoint->orphaned && park_again(checkpoint, held, DEATH_MESSAGE, error))
        return error->status;
    for (size_t count = checkpoint_share(checkpoint, passed);; count /= 2) {
        if (!replay(checkpoint, held, count, more || count < passed, error))
            return GESTA_OK;

        /* Among several events a conflict may come every time, from what one of them assumed. */
        bool lost_race = error->status == GESTA_CONFLICT && count <= 1;
        if (!checkpoint->is_open || is_transient(error->status) || lost_race)
            return error->status;
        if (count <= 1)
            return park_again(checkpoint, held, error->message, error);
    }
}

gesta_status parking_replay(struct checkpoint *checkpoint, gesta_error *error)
{
    gesta_store *store = checkpoint->worker_context->store;
    struct job *found = NULL;
    gesta_status status = find(checkpoint, NULL, &found, error);
    if (status)
        return status;
    struct job *page = NULL;
    checkpoint->has_retries = row_count(found->rows);
    if (checkpoint->has_retries) {
        page =
            job_for_stream(column_bytes(found->rows, 0, TYPE).data, column_id(found->rows, 0, ID),
                           column_int8(found->rows, 0, SINCE) - 1);
        if (!(status = store_run(store, NULL, &page, store_deadline_us(store, NULL), error)))
            status = replay_page(checkpoint, needs_of(page)->streams, error);
    }
    job_free(page);
    job_free(found);
    return status;
}
