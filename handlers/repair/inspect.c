#include "handlers/repair/inspect.h"

#include "domain/base/error.h"
#include "domain/base/sql_array.h"
#include "domain/model/erasure.h"
#include "domain/model/replay.h"
#include "handlers/repair/stored.h"

/* The columns of sql/functions/repair/find_late_events.sql. */
enum {
    PLACE,
    VERSION,
    TYPE
};

struct inspector {
    struct inspection *inspection;
    gesta_store *store;
    const struct binding *binding;

    gesta_arena arena; /* of a page */
    const gesta_record **finals;
    size_t final_count;
};

static void report(struct inspector *inspector, const char *kind, const char *fault)
{
    inspector->inspection->faults++;
    inspector->inspection->report(inspector->inspection->context, kind, fault);
}

static gesta_status check_event(struct inspector *inspector, const gesta_record *record,
                                gesta_error *error)
{
    const struct aggregate_type *type =
        domain_aggregate_named(inspector->binding->domain, record->aggregate_type);
    if (!type || erasure_is_event(record->type))
        return GESTA_OK;

    gesta_value event;
    gesta_error fault;
    if (replay_decode(inspector->binding, &inspector->arena, type, record, &event, &fault)) {
        if (inspector->arena.failed)
            return error_no_memory(error);
        inspector->inspection->unreadable++;
        report(inspector, "unreadable", fault.message);
    } else if (aggregate_type_event(type, event.type)->final &&
               ARENA_PUSH(&inspector->arena, inspector->finals, inspector->final_count)) {
        inspector->finals[inspector->final_count - 1] = record;
    }
    return GESTA_OK;
}

static gesta_status check_plain(struct inspector *inspector, const gesta_record *record,
                                gesta_error *error)
{
    struct plain_subjects found = {.arena = &inspector->arena};
    gesta_status status = stored_find_plain(inspector->binding, record, &found, error);
    if (!status && found.count)
        report(inspector, "plain", stored_describe(&inspector->arena, record));
    return status;
}

static gesta_status check_finals(struct inspector *inspector, gesta_error *error)
{
    gesta_arena *arena = &inspector->arena;
    struct sql_array types = {0};
    struct sql_array ids = {0};
    struct sql_array versions = {0};
    struct sql_array names = {0};
    for (size_t i = 0; i < inspector->final_count; i++) {
        const gesta_record *final = inspector->finals[i];
        sql_array_add(arena, &types, final->aggregate_type);
        sql_array_add(arena, &ids, gesta_id_format(final->aggregate_id).text);
        sql_array_add(arena, &versions, NUMBER(final->version));
        sql_array_add(arena, &names, final->type);
    }
    if (arena->failed)
        return error_no_memory(error);

    struct job *answer = NULL;
    gesta_status status = store_call(
        inspector->store, CALL("find_late_events", types.text, ids.text, versions.text, names.text),
        store_deadline_us(inspector->store, NULL), &answer, error);
    for (int row = 0; !status && row < row_count(answer->rows); row++) {
        gesta_record late = *inspector->finals[column_int4(answer->rows, row, PLACE) - 1];
        late.version = column_int8(answer->rows, row, VERSION);
        late.type = column_bytes(answer->rows, row, TYPE).data;
        report(inspector, "late", stored_describe(arena, &late));
    }
    job_free(answer);
    return status;
}

static gesta_status inspect_page(void *context, const struct stored_page *page, gesta_error *error)
{
    struct inspector *inspector = context;
    arena_reset(&inspector->arena);
    inspector->finals = NULL;
    inspector->final_count = 0;

    gesta_status status = GESTA_OK;
    for (size_t i = 0; !status && i < page->count; i++) {
        const gesta_record *record = &page->records[i];
        if (!record->aggregate_type || !(status = check_event(inspector, record, error)))
            status = check_plain(inspector, record, error);
    }
    if (!status && inspector->arena.failed)
        return error_no_memory(error);
    return status || !inspector->final_count ? status : check_finals(inspector, error);
}

gesta_status inspection_run(struct inspection *inspection, gesta_store *store,
                            const struct binding *binding, gesta_error *error)
{
    gesta_arena arena = {0};
    struct inspector inspector = {inspection, store, .binding = binding};
    struct stored_visitor visitor = {inspect_page, &inspector};
    const char *const *types = stored_types(&arena, binding->domain, false);
    gesta_status status =
        types ? stored_events(store, types, 0, visitor, error) : error_no_memory(error);
    if (!status)
        status = stored_personal_commands(store, binding->domain, visitor, error);
    arena_free(&inspector.arena);
    arena_free(&arena);
    return status;
}
