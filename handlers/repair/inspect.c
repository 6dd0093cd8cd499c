#include "handlers/repair/inspect.h"

#include "domain/base/error.h"
#include "domain/model/erasure.h"
#include "domain/model/replay.h"
#include "handlers/repair/stored.h"
#include "lib/db/repair.h"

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
    struct record_list late;
    gesta_status status = db_find_late_events(&inspector->store->db, inspector->finals,
                                              inspector->final_count, &inspector->arena, &late,
                                              store_deadline_us(inspector->store, NULL), error);
    for (size_t i = 0; !status && i < late.count; i++)
        report(inspector, "late", stored_describe(&inspector->arena, &late.list[i]));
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
        if (record->aggregate_type)
            status = check_event(inspector, record, error);
        if (!status)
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
