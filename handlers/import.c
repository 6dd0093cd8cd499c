/* Importing. The caller checks and gathers one batch while a thread sends the one before. */
#include "lib/import.h"

#include "domain/error.h"
#include "domain/seal.h"
#include "domain/trace.h"
#include "domain/type.h"
#include "handlers/store.h"
#include "lib/thread.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

struct gesta_import {
    struct import_batch gathered;
    gesta_import_tally tally;
    gesta_error failure;
    bool is_sending;
    pthread_t thread;

    /* The thread's, while it runs. */
    struct import_sender sender;
    struct import_batch sent;
    gesta_error outcome;
};

static gesta_status check_json(const char *what, const char *json, bool is_object, size_t limit,
                               gesta_error *error)
{
    struct json_text text = {json, json ? strnlen(json, limit + 1) : 0};
    if (text.size > limit)
        return error_set(error, GESTA_INVALID, "%s is over the limit of %zu bytes", what, limit);
    gesta_status status = json || !is_object ? json_check(text, is_object, error) : GESTA_OK;
    return status ? error_wrap(error, status, "%s", what) : GESTA_OK;
}

static bool are_keys(gesta_bytes keys)
{
    const size_t size = sizeof(struct wrapped_key);
    const char *all = keys.data;
    if (keys.size % size || keys.size > GESTA_MAX_FLUSH_ITEMS * size || (keys.size && !all))
        return false;
    for (size_t at = 0; at < keys.size; at += size) {
        bool is_bad = memcmp(all + at, &(gesta_id){{0}}, sizeof(gesta_id)) == 0;
        for (size_t before = 0; before < at; before += size)
            is_bad |= memcmp(all + at, all + before, sizeof(gesta_id)) == 0;
        if (is_bad)
            return false;
    }
    return true;
}

static gesta_status check_record(const gesta_record *record, gesta_error *error)
{
    if (gesta_id_is_nil(record->id) || gesta_id_is_nil(record->aggregate_id))
        return error_set(error, GESTA_INVALID, "the nil id names no event and no aggregate");
    if (!are_keys(record->keys))
        return error_set(error, GESTA_INVALID,
                         "its keys are not %zu bytes each, for up to %d different subjects",
                         sizeof(struct wrapped_key), GESTA_MAX_FLUSH_ITEMS);
    if (record->version < 0)
        return error_set(error, GESTA_INVALID, "there is no version %" PRId64, record->version);
    if (!*gesta_time_format(record->time).text)
        return error_set(error, GESTA_INVALID, "its time is outside the years 1 to 9999");
    gesta_status status = type_check_name("its aggregate type", record->aggregate_type, error);
    if (!status)
        status = type_check_name("its type", record->type, error);
    if (!status)
        status = check_json("its data", record->json, false, GESTA_MAX_EVENT_BYTES, error);
    if (!status)
        status = check_json("its metadata", record->metadata, true, STORED_METADATA_BYTES, error);
    if (!status)
        status = check_json("the rest of its attributes", record->origin, true,
                            GESTA_MAX_METADATA_BYTES, error);
    return status;
}

static void *send_batch(void *context)
{
    gesta_import *import = context;
    if (!import_batch_send(&import->sent, &import->sender, &import->outcome))
        error_clear(&import->outcome);
    import_batch_free(&import->sent);
    return NULL;
}

static void await_batch(gesta_import *import)
{
    if (!import->is_sending)
        return;
    pthread_join(import->thread, NULL);
    import->is_sending = false;
    import->tally = import->sender.tally;
    if (!import->failure.status)
        import->failure = import->outcome;
}

static void start_batch(gesta_import *import)
{
    await_batch(import);
    if (import->failure.status || !import->gathered.event_count)
        return;
    import->sent = import->gathered;
    import->gathered = (struct import_batch){0};
    errno = thread_start(&import->thread, send_batch, import);
    import->is_sending = !errno;
    if (!import->is_sending)
        error_system(&import->failure, "cannot start a thread");
}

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
    opened->sender.store = store->plan.store;
    opened->sender.seeks_ids = true;
    gesta_status status =
        session_open(&opened->sender.session, &store->target, store_timeout_us(store, call), error);
    if (status)
        gesta_import_close(opened);
    else
        *import = opened;
    return status;
}

gesta_status gesta_import_add(gesta_import *import, const gesta_record *record, gesta_error *error)
{
    gesta_error *failure = &import->failure;
    gesta_status status = failure->status ? GESTA_OK : check_record(record, error);
    if (status)
        return status;
    while (!failure->status &&
           import_batch_add(&import->gathered, import->sender.store, record, failure) == GESTA_BUSY)
        start_batch(import);
    return error_copy(error, failure);
}

gesta_status gesta_import_flush(gesta_import *import, gesta_error *error)
{
    start_batch(import);
    await_batch(import);
    return error_copy(error, &import->failure);
}

gesta_import_tally gesta_import_count(const gesta_import *import)
{
    return import->tally;
}

void gesta_import_close(gesta_import *import)
{
    if (!import)
        return;
    await_batch(import);
    import_batch_free(&import->gathered);
    import_batch_free(&import->sent);
    session_close(&import->sender.session);
    free(import);
}
