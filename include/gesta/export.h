/* Reading all events of a store as of one moment, as `gesta export` does. Memory stays flat however
 * many they are. Neither call can join a transaction.
 *
 * An export has events and the keys of their personal data. It does not have the work that rests on
 * them: sagas' next steps, timers and other sent commands, parked events, the checkpoints of
 * subscriptions that have effects, tokens, and prepared shares. A store filled from it would drop
 * that work or do it again. pg_dump carries it. */
#ifndef GESTA_EXPORT_H
#define GESTA_EXPORT_H

#include <gesta/raw.h>

/* Visits, in the log's order, exactly the events that were committed at one moment after the call
 * began. It waits for no writer. Each page has the call's timeout; a lost connection ends it.
 * GESTA_REFUSED with gesta_work_left, before any visit: the store has such work. */
GESTA_API GESTA_CHECKED gesta_status gesta_export(gesta_store *store, const gesta_call *call,
                                                  gesta_record_visitor *visit, void *context,
                                                  gesta_error *error);

GESTA_API const gesta_reason gesta_work_left;

typedef struct gesta_work_text {
    char text[320]; /* such as "2 running sagas, 1 unexpired token"; empty if there is none */
} gesta_work_text;

/* The same, but it leaves such work behind. It describes that in `*left` before the first visit. */
GESTA_API GESTA_CHECKED gesta_status gesta_export_events(gesta_store *store, const gesta_call *call,
                                                         gesta_work_text *left,
                                                         gesta_record_visitor *visit, void *context,
                                                         gesta_error *error);

#endif
