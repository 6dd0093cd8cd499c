/* Reading a whole store as of one moment, which takes too long for one of the engine's connections.
 */
#include "lib/admin/export.h"
#include "domain/base/error.h"
#include "handlers/store/store.h"
#include "lib/admin/verify.h"

const gesta_reason gesta_work_left = {"WorkLeft", "the store has work that an export would leave"};

/* Close the session whatever this gives. */
static gesta_status begin(gesta_store *store, const gesta_call *call, struct session *session,
                          gesta_error *error)
{
    *session = (struct session){0};
    error_clear(error);
    if (store_refuse_transaction(call, "a read of the whole store", error))
        return GESTA_MISUSE;
    return session_open(session, &store->target, store_timeout_us(store, call), error);
}

static gesta_status refuse_work(const gesta_work_text *left, gesta_error *error)
{
    error_set(error, GESTA_REFUSED,
              "an export would leave behind %s; pg_dump carries those too, and "
              "gesta_export_events() goes on without them",
              left->text);
    if (error)
        error->reason = &gesta_work_left;
    return GESTA_REFUSED;
}

gesta_status gesta_export(gesta_store *store, const gesta_call *call, gesta_record_visitor *visit,
                          void *context, gesta_error *error)
{
    struct session session;
    gesta_work_text left;
    gesta_status status = begin(store, call, &session, error);
    if (!status)
        status = export_begin(&session, &left, error);
    if (!status)
        status =
            *left.text ? refuse_work(&left, error) : export_log(&session, visit, context, error);
    session_close(&session);
    return status;
}

gesta_status gesta_export_events(gesta_store *store, const gesta_call *call, gesta_work_text *left,
                                 gesta_record_visitor *visit, void *context, gesta_error *error)
{
    struct session session;
    *left = (gesta_work_text){""};
    gesta_status status = begin(store, call, &session, error);
    if (!status)
        status = export_begin(&session, left, error);
    if (!status)
        status = export_log(&session, visit, context, error);
    session_close(&session);
    return status;
}

gesta_status gesta_store_verify(gesta_store *store, const gesta_call *call,
                                gesta_fault_visitor *visit, void *context, gesta_error *error)
{
    struct session session;
    gesta_status status = begin(store, call, &session, error);
    if (!status)
        status = verify_store(&session, visit, context, error);
    session_close(&session);
    return status;
}
