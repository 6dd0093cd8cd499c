/* A batch of events from elsewhere, and its way to the server. A zeroed batch is empty. */
#ifndef LIB_IMPORT_H
#define LIB_IMPORT_H

#include "lib/session.h"

#include <gesta/transfer.h>

struct import_batch {
    gesta_arena arena;
    struct imported {
        gesta_record record;
        size_t aggregate;
    } * events;
    struct change_aggregate *aggregates;
    size_t event_count, aggregate_count;
    struct table places; /* of events by their ids, and of aggregates by their locks; from 1 */
    size_t bytes;
    int64_t repeats; /* of its own events, which were left out */
};

/* Copies a record that has been checked. GESTA_BUSY, for a batch that is not empty: it belongs in
 * the next. */
gesta_status import_batch_add(struct import_batch *batch, gesta_id store,
                              const gesta_record *record, gesta_error *error);

/* Sends a batch until it is stored or the session's timeout has passed, and adds to the tally. */
gesta_status import_batch_send(const struct import_batch *batch, gesta_id store,
                               struct session *session, gesta_import_tally *tally,
                               gesta_error *error);

/* Leaves it empty. */
void import_batch_free(struct import_batch *batch);

#endif
