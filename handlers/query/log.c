/* Reading the log. While the visitor works on one page the next is fetched, and so is the one after
 * that, on a guess of where it starts: positions seldom have gaps.
 *
 * A guessed page is asked to start with the last event of the page before it, and is used only if
 * it does. So a wrong guess costs a round trip, but no event is missed or shown twice. */
#include "domain/base/clock.h"
#include "domain/base/error.h"
#include "domain/model/erasure.h"
#include "domain/model/replay.h"
#include "handlers/store/store.h"

#include <inttypes.h>

struct request {
    struct completion_queue completions;
    struct job *job; /* with the engine, or NULL */
    bool wake;
    bool guessed; /* then its page should start with the last event of the one before */
};

struct reader {
    gesta_store *store;
    gesta_record_visitor *visit_raw;
    gesta_log_visitor *visit;
    void *context;
    gesta_arena arena;
    int64_t timeout_us;
    struct request requests[2];
    size_t turn; /* which of them is next */
};

static void submit(struct reader *reader, struct request *request, gesta_cursor after, bool guessed)
{
    struct engine *engine = reader->store->db.engine;
    struct job *job = request->job = job_new(&log_operation);
    if (!job)
        return;
    engine_open_completions(engine, &request->completions, true, -1);
    page_of(job)->after = after;
    page_of(job)->is_guess = guessed;
    job->completions = &request->completions;
    job->timeout_us = reader->timeout_us;
    request->guessed = guessed;
    request->wake = engine_submit(engine, job);
}

static void submit_in_background(struct reader *reader, struct request *request, gesta_cursor after,
                                 bool guessed)
{
    submit(reader, request, after, guessed);
    engine_wake(reader->store->db.engine, request->wake);
    request->wake = false;
}

static gesta_status await(struct reader *reader, struct request *request, int64_t deadline_us,
                          struct job **page, gesta_error *error)
{
    struct job *job = request->job;
    request->job = *page = NULL;
    if (!job)
        return error_no_memory(error);
    gesta_status status =
        engine_await(reader->store->db.engine, job, request->wake, deadline_us, error);
    request->wake = false;
    *page = status ? NULL : job;
    return !status && job->verdict == VERDICT_FAILED ? error_copy(error, &job->error) : status;
}

static void cancel(struct reader *reader, struct request *request)
{
    struct job *unwanted = NULL;
    await(reader, request, 0, &unwanted, NULL);
    job_free(unwanted);
}

static bool starts_at(const struct log_page *page, gesta_cursor cursor)
{
    return page->count && gesta_id_equal(page->records[0].id, cursor.id);
}

/* Gives the page that follows the cursor. Its first `*seen` records have been visited already. */
static gesta_status next_page(struct reader *reader, gesta_cursor cursor, struct job **job,
                              size_t *seen, gesta_error *error)
{
    struct request *request = &reader->requests[reader->turn];
    int64_t deadline_us = time_monotonic_us() + reader->timeout_us;
    if (!request->job)
        submit(reader, request, cursor, false);
    gesta_status status = await(reader, request, deadline_us, job, error);
    *seen = request->guessed ? 1 : 0;
    if (status || !request->guessed || starts_at(page_of(*job), cursor))
        return status;

    /* The guess was wrong, and so is any that was built on it. */
    job_free(*job);
    cancel(reader, &reader->requests[!reader->turn]);
    return next_page(reader, cursor, job, seen, error);
}

static void read_ahead(struct reader *reader, const struct log_page *page)
{
    struct request *after_next = &reader->requests[reader->turn];
    reader->turn = !reader->turn;
    struct request *next = &reader->requests[reader->turn];
    gesta_cursor end = cursor_at(&page->records[page->count - 1]);
    if (!next->job)
        submit_in_background(reader, next, end, false);

    bool is_full_without_gaps =
        page->count == PAGE_EVENTS && end.position - page->records[0].position == PAGE_EVENTS - 1;
    if (!is_full_without_gaps || !next->job)
        return;
    int64_t new_in_next = next->guessed ? PAGE_EVENTS - 1 : PAGE_EVENTS;
    int64_t last_of_next = end.position + new_in_next;
    submit_in_background(reader, after_next, (gesta_cursor){.position = last_of_next - 1}, true);
}

static gesta_status visit_record(struct reader *reader, const gesta_record *record, bool *wanted,
                                 gesta_error *error)
{
    if (reader->visit_raw) {
        *wanted = reader->visit_raw(reader->context, record);
        return GESTA_OK;
    }

    /* A visitor has no states, so it hears of an erasure only where the subject is the aggregate.
     */
    const struct binding *binding = &reader->store->binding;
    const struct aggregate_type *type =
        domain_aggregate_named(binding->domain, record->aggregate_type);
    bool is_subject = !type && binding->domain->has_personal &&
                      strcmp(record->aggregate_type, ERASURE_STREAM) == 0;
    if ((!type && !is_subject) || strcmp(record->type, ERASURE_REDACTED) == 0)
        return GESTA_OK;

    gesta_value event;
    arena_reset(&reader->arena);
    gesta_status status = type ? replay_decode(binding, &reader->arena, type, record, &event, error)
                               : erasure_decode(&reader->arena, record, &event, error);
    if (!status)
        *wanted =
            reader->visit(reader->context, record, type ? type->state : &gesta_subject_type, event);
    return status;
}

static gesta_status read_page(struct reader *reader, gesta_cursor *cursor, bool *more,
                              gesta_error *error)
{
    struct job *job = NULL;
    size_t seen = 0;
    gesta_status status = next_page(reader, *cursor, &job, &seen, error);
    if (!status && page_of(job)->more)
        read_ahead(reader, page_of(job));

    for (size_t i = seen; !status && *more && i < page_of(job)->count; i++) {
        const gesta_record *record = &page_of(job)->records[i];
        status = visit_record(reader, record, more, error);
        if (!status)
            *cursor = cursor_at(record);
    }
    *more = *more && !status && page_of(job)->more;
    job_free(job);
    return status;
}

static gesta_status read_log(struct reader *reader, gesta_cursor *cursor, const gesta_call *call,
                             gesta_error *error)
{
    error_clear(error);
    if (cursor->position < 0)
        return error_set(error, GESTA_INVALID, "there is no position %" PRId64, cursor->position);
    if (store_check(reader->store, error) ||
        store_refuse_transaction(call, "a read of the log", error))
        return GESTA_MISUSE;
    reader->timeout_us = store_timeout_us(reader->store, call);
    gesta_status status = GESTA_OK;
    for (bool more = true; more;)
        status = read_page(reader, cursor, &more, error);
    cancel(reader, &reader->requests[0]);
    cancel(reader, &reader->requests[1]);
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
