/* Reading all events of a store as of one moment, in constant memory, as `gesta export` does.
 * Neither call can use gesta_call.transaction.
 *
 * An export has events, and the encryption keys of their personal data. It lacks unfinished work:
 * sagas' next steps, timers and other sent commands, parked events, the checkpoints of
 * subscriptions that have effects, tokens, and prepared transactions across stores. A store that is
 * filled from it would drop that work or do it again. Use pg_dump to move a store that has any. */
#ifndef GESTA_EXPORT_H
#define GESTA_EXPORT_H

#include <gesta/raw.h>

/* Visits, in the log's order, exactly the events that were committed at one moment after the call
 * began. It waits for no writer. Each page has the call's timeout; a lost connection ends it.
 * GESTA_REFUSED with gesta_work_left, before any visit: the store has unfinished work. */
GESTA_API GESTA_CHECKED gesta_status gesta_export(gesta_store *store, const gesta_call *call,
                                                  gesta_record_visitor *visit, void *context,
                                                  gesta_error *error);

GESTA_API const gesta_reason gesta_work_left;

typedef struct gesta_work_text {
    char text[320]; /* such as "2 running sagas, 1 unexpired token"; empty if there is none */
} gesta_work_text;

/* The same, but it exports despite unfinished work, which it describes in `*left` before the first
 * visit. */
GESTA_API GESTA_CHECKED gesta_status gesta_export_events(gesta_store *store, const gesta_call *call,
                                                         gesta_work_text *left,
                                                         gesta_record_visitor *visit, void *context,
                                                         gesta_error *error);

#endif
