#include "handlers/import/raw.h"

#include "domain/base/error.h"
#include "lib/os/thread.h"

#include <errno.h>

static void *send_batch(void *context)
{
    struct raw_import *import = context;
    if (!import_batch_send(&import->sent, &import->sender, &import->outcome))
        error_clear(&import->outcome);
    import_batch_free(&import->sent);
    return NULL;
}

static void await_batch(struct raw_import *import)
{
    if (!import->is_sending)
        return;
    pthread_join(import->thread, NULL);
    import->is_sending = false;
    import->stats = import->sender.stats;
    if (!import->failure.status)
        import->failure = import->outcome;
}

static void start_batch(struct raw_import *import)
{
    await_batch(import);
    if (import->failure.status || !import->filling.event_count)
        return;
    import->sent = import->filling;
    import->filling = (struct import_batch){0};
    errno = thread_start(&import->thread, send_batch, import);
    import->is_sending = !errno;
    if (!import->is_sending)
        error_system(&import->failure, "cannot start a thread");
}

gesta_status raw_import_open(struct raw_import *import, gesta_store *store, int64_t timeout_us,
                             gesta_error *error)
{
    import->sender.store = store->plan.store;
    import->sender.seeks_ids = true;
    return session_open(&import->sender.session, &store->target, timeout_us, error);
}

gesta_status raw_import_add(struct raw_import *import, const gesta_record *record,
                            gesta_error *error)
{
    gesta_error *failure = &import->failure;
    while (!failure->status &&
           import_batch_add(&import->filling, import->sender.store, record, failure) == GESTA_BUSY)
        start_batch(import);
    return error_copy(error, failure);
}

gesta_status raw_import_flush(struct raw_import *import, gesta_error *error)
{
    start_batch(import);
    await_batch(import);
    return error_copy(error, &import->failure);
}

void raw_import_close(struct raw_import *import)
{
    await_batch(import);
    import_batch_free(&import->filling);
    import_batch_free(&import->sent);
    session_close(&import->sender.session);
}
