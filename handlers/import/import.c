/* Importing: what is checked of every record, and which of two ways it goes. A store with a
 * domain has handlers/import/checked.h, and a raw one handlers/import/raw.h. */
#include "handlers/import/import.h"

#include "domain/base/error.h"
#include "domain/import/imported.h"
#include "domain/model/erasure.h"
#include "domain/saga/saga.h"
#include "handlers/import/raw.h"
#include "lib/db/import.h"

#include <stdlib.h>

struct gesta_import {
    gesta_store *store;
    struct checked_import checked;
    struct dry_run dry_run;
    struct raw_import raw;
    bool was_raw;         /* the last record went that way, so the other has none waiting */
    bool has_no_listener; /* that would act on a raw event, as the store has said */
    gesta_error failure;

    gesta_arena scratch; /* of one record */
    gesta_arena arena;
    struct hashmap sagas; /* that have begun and not ended */
};

gesta_status gesta_import_open(gesta_store *store, const gesta_call *call, gesta_import **import,
                               gesta_error *error)
{
    *import = NULL;
    error_clear(error);
    if (store_refuse_transaction(call, "an import", error))
        return GESTA_MISUSE;
    gesta_import *opened = calloc(1, sizeof *opened);
    if (!opened)
        return error_no_memory(error);

    int64_t timeout_us = store_timeout_us(store, call);
    opened->store = store;
    opened->checked = (struct checked_import){store, .timeout_us = timeout_us};
    dry_run_init(&opened->dry_run);
    gesta_status status = raw_import_open(&opened->raw, store, timeout_us, error);
    if (status)
        gesta_import_close(opened);
    else
        *import = opened;
    return status;
}

void gesta_import_configure(gesta_import *import, const gesta_import_options *options)
{
    import->checked.options = *options;
}

void import_make_dry_run(gesta_import *import, bad_line_visitor *visit, void *context)
{
    import->checked.dry_run = &import->dry_run;
    import->checked.visit = visit;
    import->checked.context = context;
}

/* A saga's tasks and timers are not in its events, so nothing runs on one that the input leaves
 * unfinished. */
static gesta_status follow_saga(gesta_import *import, const gesta_record *record)
{
    bool starts = strcmp(record->type, saga_started_type.name) == 0;
    bool ends = strcmp(record->type, saga_ended_type.name) == 0;
    if (!starts && !ends)
        return GESTA_OK;

    struct hashmap_key key =
        hashmap_key_for(gesta_id_from_name(record->aggregate_id, record->aggregate_type), NULL);
    if (ends)
        hashmap_remove(&import->sagas, key);
    else if (!hashmap_put(&import->sagas, &import->arena, key))
        return error_no_memory(&import->failure);
    return GESTA_OK;
}

static bool goes_raw(const gesta_import *import, const gesta_record *record)
{
    const gesta_domain *domain = import->store->binding.domain;
    if (!domain->aggregate_count)
        return true;
    return !import->checked.options.own_types_only &&
           !imported_is_reserved(record->aggregate_type) &&
           !domain_aggregate_named(domain, record->aggregate_type);
}

static gesta_status flush(gesta_import *import, bool is_last)
{
    gesta_error *failure = &import->failure;
    if (failure->status || raw_import_flush(&import->raw, failure))
        return failure->status;
    return checked_import_flush(&import->checked, is_last, failure);
}

static gesta_status check_raw_effects(gesta_import *import, const gesta_record *record)
{
    if (import->has_no_listener || import->checked.options.run_listeners ||
        imported_is_handled(record) || erasure_is_event(record->type))
        return GESTA_OK;

    gesta_error *failure = &import->failure;
    struct acting_subscription acting;
    if (db_find_acting_subscription(&import->store->db, &import->scratch, &acting,
                                    time_monotonic_us() + import->checked.timeout_us, failure))
        return failure->status;

    if (acting.name)
        imported_refuse_effects(acting.name, failure);
    else if (acting.ends_in_history)
        error_set(failure, GESTA_REFUSED,
                  "the store's last events were imported as history, but listeners would act on "
                  "these; give --leave-work if they are history too, or --run-listeners if they "
                  "are new");
    import->has_no_listener = !failure->status;
    return failure->status;
}

static gesta_status route(gesta_import *import, const gesta_record *record)
{
    bool is_raw = goes_raw(import, record);
    if (is_raw && import->checked.dry_run)
        return GESTA_OK;
    if (is_raw != import->was_raw && flush(import, false))
        return import->failure.status;
    if (is_raw && check_raw_effects(import, record))
        return import->failure.status;

    import->was_raw = is_raw;
    return is_raw ? raw_import_add(&import->raw, record, &import->failure)
                  : checked_import_add(&import->checked, record, NULL, &import->failure);
}

gesta_status gesta_import_add(gesta_import *import, const gesta_record *record, gesta_error *error)
{
    if (import->failure.status)
        return error_copy(error, &import->failure);

    const gesta_import_options *options = &import->checked.options;
    gesta_record taken = *record;
    arena_reset(&import->scratch);
    gesta_status status = imported_check(record, error);
    if (!status && erasure_is_event(record->type)) /* of which every listener must hear */
        status = imported_complete_erasure(&import->scratch, &taken, error);
    else if (!status && options->leave_work && !options->run_listeners)
        status = imported_mark_handled(&import->scratch, &taken, error);
    if (status)
        return status;

    if (!follow_saga(import, &taken))
        route(import, &taken);
    return error_copy(error, &import->failure);
}

gesta_status import_add_fault(gesta_import *import, int64_t position, const char *fault,
                              gesta_error *error)
{
    if (!import->failure.status)
        checked_import_add(&import->checked, &(gesta_record){.position = position}, fault,
                           &import->failure);
    return error_copy(error, &import->failure);
}

gesta_status gesta_import_flush(gesta_import *import, gesta_error *error)
{
    flush(import, true);
    return error_copy(error, &import->failure);
}

gesta_status import_flush_for_now(gesta_import *import, gesta_error *error)
{
    flush(import, false);
    return error_copy(error, &import->failure);
}

gesta_import_tally gesta_import_count(const gesta_import *import)
{
    const gesta_import_tally *raw = &import->raw.stats;
    const gesta_import_tally *checked = &import->checked.stats;
    return (gesta_import_tally){.stored = raw->stored + checked->stored,
                                .skipped = raw->skipped + checked->skipped,
                                .refused = raw->refused ? raw->refused : checked->refused,
                                .unfinished_sagas = (int64_t)import->sagas.count};
}

void gesta_import_close(gesta_import *import)
{
    if (!import)
        return;
    raw_import_close(&import->raw);
    checked_import_free(&import->checked);
    dry_run_free(&import->dry_run);
    arena_free(&import->scratch);
    arena_free(&import->arena);
    free(import);
}
