/* Reading the log. The next page is fetched while the visitor works on this one. */
#include "domain/error.h"
#include "domain/id.h"
#include "domain/replay.h"
#include "handlers/store.h"

#include <inttypes.h>

struct reader {
    gesta_store *store;
    gesta_record_visitor *visit_raw;
    gesta_log_visitor *visit;
    void *context;
    gesta_arena arena;
    struct inbox inbox;
    int64_t timeout_us;
    struct job *ahead; /* with the engine */
    bool wake;
};

static gesta_cursor cursor_at(const gesta_record *record)
{
    return (gesta_cursor){record->position, record->id};
}

static gesta_status ask(struct reader *reader, gesta_cursor after, gesta_error *error)
{
    struct job *job = reader->ahead = job_new(JOB_LOG);
    if (!job)
        return error_no_memory(error);
    job->page.after = after;
    job->inbox = &reader->inbox;
    job->timeout_us = reader->timeout_us;
    reader->wake = engine_submit(reader->store->engine, job);
    return GESTA_OK;
}

static gesta_status await(struct reader *reader, int64_t deadline_us, struct job **page,
                          gesta_error *error)
{
    struct job *job = reader->ahead;
    reader->ahead = NULL;
    gesta_status status =
        engine_await(reader->store->engine, job, reader->wake, deadline_us, error);
    reader->wake = false;
    *page = status ? NULL : job;
    return !status && job->verdict == VERDICT_FAILED ? error_copy(error, &job->error) : status;
}

static gesta_status show(struct reader *reader, const gesta_record *record, bool *wanted,
                         gesta_error *error)
{
    if (reader->visit_raw) {
        *wanted = reader->visit_raw(reader->context, record);
        return GESTA_OK;
    }
    const struct aggregate *type =
        domain_aggregate_named(reader->store->binding.domain, record->aggregate_type);
    if (!type)
        return GESTA_OK;
    gesta_value event;
    arena_reset(&reader->arena);
    gesta_status status = replay_decode(&reader->arena, type, record, &event, error);
    if (!status)
        *wanted = reader->visit(reader->context, record, type->state, event);
    return status;
}

static gesta_status read_page(struct reader *reader, gesta_cursor *cursor, bool *wanted,
                              gesta_error *error)
{
    struct job *job = NULL;
    gesta_status status = await(reader, time_monotonic_us() + reader->timeout_us, &job, error);
    if (!status && job->page.more) {
        status = ask(reader, cursor_at(&job->page.records[job->page.count - 1]), error);
        engine_wake(reader->store->engine, reader->wake);
        reader->wake = false;
    }
    for (size_t i = 0; !status && *wanted && i < job->page.count; i++)
        if (!(status = show(reader, &job->page.records[i], wanted, error)))
            *cursor = cursor_at(&job->page.records[i]);
    job_free(job);
    return status;
}

static gesta_status read_log(struct reader *reader, gesta_cursor *cursor, const gesta_call *call,
                             gesta_error *error)
{
    error_clear(error);
    if (cursor->position < 0)
        return error_set(error, GESTA_INVALID, "there is no position %" PRId64, cursor->position);
    reader->timeout_us = store_timeout_us(reader->store, call);
    engine_open_inbox(reader->store->engine, &reader->inbox, true, -1);
    bool wanted = true;
    gesta_status status = ask(reader, *cursor, error);
    while (!status && wanted && reader->ahead)
        status = read_page(reader, cursor, &wanted, error);
    if (reader->ahead) {
        struct job *unwanted = NULL;
        await(reader, 0, &unwanted, NULL);
        job_free(unwanted);
    }
    arena_free(&reader->arena);
    return status;
}

gesta_status gesta_log_read(gesta_store *store, gesta_cursor *cursor, const gesta_call *call,
                            gesta_log_visitor *visit, void *context, gesta_error *error)
{
    return read_log(&(struct reader){.store = store, .visit = visit, .context = context}, cursor,
                    call, error);
}

gesta_status gesta_log_read_raw(gesta_store *store, gesta_cursor *cursor, const gesta_call *call,
                                gesta_record_visitor *visit, void *context, gesta_error *error)
{
    return read_log(&(struct reader){.store = store, .visit_raw = visit, .context = context},
                    cursor, call, error);
}
