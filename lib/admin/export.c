/* It reads in a snapshot, and not up to a position: two flushes can take their positions in turns,
 * so a cut at a position could split one of them. */
#include "lib/admin/export.h"

#include "domain/base/error.h"
#include "lib/engine/batch.h"
#include "lib/ops/log.h"

#include <stdio.h>

gesta_status export_begin(struct session *session, gesta_work_text *left, gesta_error *error)
{
    gesta_bytes text = {0};
    gesta_status status = session_begin_snapshot(session, "event", error);
    if (!status)
        status = session_call(session, (struct call){.function = "work_left"}, &text, error);
    if (!status)
        (void)snprintf(left->text, sizeof left->text, "%s", (const char *)text.data);
    return status;
}

gesta_status export_log(struct session *session, gesta_record_visitor *visit, void *context,
                        gesta_error *error)
{
    gesta_status status = GESTA_OK;
    gesta_cursor cursor = {0};
    for (bool more = true; more;) {
        struct job *job = job_new(&log_operation);
        if (!job)
            return error_no_memory(error);
        *page_of(job) = (struct log_page){.after = cursor, .past_horizon = true};
        log_operation.send(
            &(struct batch){.jobs = &job, .count = 1, .timeouts = session_timeouts(session)},
            &session->connection);
        if (job->verdict != VERDICT_DONE)
            status = error_copy(error, &job->error);
        for (size_t i = 0; !status && more && i < page_of(job)->count; i++) {
            cursor = cursor_at(&page_of(job)->records[i]);
            more = visit(context, &page_of(job)->records[i]);
        }
        more = more && !status && page_of(job)->more;
        job_free(job);
    }
    return status;
}
