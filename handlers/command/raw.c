/* Appending and reading an aggregate's events as JSON, with no domain and no unit of work. */
#include "domain/base/clock.h"
#include "domain/base/error.h"
#include "domain/import/imported.h"
#include "domain/type/type.h"
#include "handlers/store/standby.h"
#include "handlers/store/store.h"

#include <inttypes.h>

static gesta_status check_stream(const char *type, gesta_id id, int64_t version, gesta_error *error)
{
    error_clear(error);
    gesta_status status = type_check_name("an aggregate type", type, error);
    if (status)
        return status;
    if (gesta_id_is_nil(id))
        return error_set(error, GESTA_INVALID, "the nil id names no %s", type);
    if (version < 0 || version > INT64_MAX - GESTA_MAX_FLUSH_EVENTS)
        return error_set(error, GESTA_INVALID, "there is no version %" PRId64, version);
    return GESTA_OK;
}

static gesta_status check_not_reserved(const char *type, gesta_error *error)
{
    if (!imported_is_reserved(type))
        return GESTA_OK;
    return error_set(error, GESTA_INVALID,
                     "only the library writes types whose names begin with \"gesta:\"; choose "
                     "another name, or to erase a subject call gesta_forget()");
}

static const char *keep(struct job *job, const char *text)
{
    return arena_text(&job->arena, text, strlen(text));
}

static gesta_status stage_event(struct job *job, gesta_raw_event event, int64_t version,
                                gesta_error *error)
{
    gesta_status status = type_check_name("an event type", event.type, error);
    if (!status)
        status = check_not_reserved(event.type, error);
    if (status)
        return status;

    if (!event.json)
        return error_set(error, GESTA_INVALID, "its JSON is NULL");
    struct json_text json = {event.json, strnlen(event.json, GESTA_MAX_EVENT_BYTES + 1)};
    if (json.size > GESTA_MAX_EVENT_BYTES)
        return error_set(error, GESTA_INVALID, "its JSON is over the limit of %d bytes",
                         GESTA_MAX_EVENT_BYTES);
    status = json_check(json, false, error);
    if (status)
        return status;

    json.text = arena_text(&job->arena, json.text, json.size);
    return changeset_add_event(
        &commit_of(job)->changes, &job->arena,
        (struct change_event){.version = version, .type = keep(job, event.type), .json = json},
        error);
}

static gesta_status stage(struct job *job, struct change_aggregate aggregate,
                          const gesta_raw_event *events, size_t count, const gesta_call *call,
                          gesta_error *error)
{
    struct changeset *changes = &commit_of(job)->changes;
    if (!ARENA_PUSH(&job->arena, changes->aggregates, changes->aggregate_count))
        return error_no_memory(error);
    aggregate.type = keep(job, aggregate.type);
    changes->aggregates[0] = aggregate;
    gesta_status status =
        changeset_set_metadata(changes, &job->arena, call ? call->metadata : NULL, error);
    if (!status)
        status = trace_begin(&job->arena, call, &changes->metadata, error);

    for (size_t i = 0; i < count && !status; i++) {
        status = stage_event(job, events[i], aggregate.version + (int64_t)i + 1, error);
        if (status)
            error_wrap(error, status, "events[%zu]", i);
    }
    return status;
}

static gesta_status stage_lease(gesta_store *store, struct job *job, const gesta_call *call,
                                gesta_error *error)
{
    struct changeset *changes = &commit_of(job)->changes;
    struct preconditions preconditions;
    gesta_status status =
        preconditions_make(&store->binding, call, (gesta_value){0}, 0, &preconditions, error);
    if (!status && preconditions.fence &&
        ARENA_PUSH(&job->arena, changes->lookups, changes->lookup_count))
        changes->lookups[0] = precondition_lease_lookup(&preconditions, &job->arena);
    return status;
}

static gesta_status append(gesta_store *store, const char *aggregate_type, gesta_id id,
                           int64_t version, const gesta_raw_event *events, size_t count,
                           const gesta_call *call, gesta_error *error)
{
    gesta_status status = check_stream(aggregate_type, id, version, error);
    if (!status)
        status = check_not_reserved(aggregate_type, error);
    if (status)
        return status;

    struct job *job = job_new(&commit_operation);
    if (!job)
        return error_no_memory(error);
    commit_of(job)->raw = true;
    struct change_aggregate aggregate = {.type = aggregate_type, .id = id, .version = version};
    status = stage(job, aggregate, events, count, call, error);
    if (!status)
        status = stage_lease(store, job, call, error);
    if (!status)
        status = store_run(store, call ? call->transaction : NULL, &job,
                           store_deadline_us(store, call), error);

    if (!status && commit_lost_lease(job)) {
        status = precondition_lease_lost(error);
    } else if (!status && job->verdict == VERDICT_STALE) {
        status = error_set(error, GESTA_CONFLICT, "%s %s is not at version %" PRId64,
                           aggregate_type, gesta_id_format(id).text, version);
        error->id = id;
    }
    job_free(job);
    return status;
}

gesta_status gesta_raw_append(gesta_store *store, const char *aggregate_type, gesta_id id,
                              int64_t version, const gesta_raw_event *events, size_t count,
                              const gesta_call *call, gesta_error *error)
{
    int64_t since_us = time_monotonic_us();
    gesta_error outcome;
    gesta_status status = append(store, aggregate_type, id, version, events, count, call, &outcome);
    stats_write(&store->stats, &outcome, since_us);
    error_copy(error, &outcome);
    return status;
}

gesta_status gesta_raw_read(gesta_store *store, const char *aggregate_type, gesta_id id,
                            int64_t version, const gesta_call *call, gesta_record_visitor *visit,
                            void *context, gesta_error *error)
{
    gesta_status status = check_stream(aggregate_type, id, version, error);
    struct reading_plan reading = reading_plan_for(call);
    for (bool more = !status; more;) {
        struct job *job = job_for_stream(aggregate_type, id, version);
        status = standby_run(store, &reading, call ? call->transaction : NULL, &job,
                             store_deadline_us(store, call), error);
        if (status == GESTA_PENDING)
            continue;
        if (status)
            break;

        const struct stream_need *page = needs_of(job)->streams;
        bool wanted = true;
        for (size_t i = 0; wanted && i < page->record_count; i++)
            wanted = visit(context, &page->records[i]);
        version += (int64_t)page->record_count;
        more = wanted && (page->more || !page->served);
        job_free(job);
    }
    return status;
}
