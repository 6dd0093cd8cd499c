/* Collecting the events of a raw import into a batch, and sending that. A zeroed batch is empty. */
#ifndef LIB_ADMIN_IMPORT_H
#define LIB_ADMIN_IMPORT_H

#include "lib/pg/session.h"

#include <gesta/transfer.h>

struct import_batch {
    gesta_arena arena;
    struct imported_event *events;
    struct change_aggregate *aggregates;
    struct imported_key *keys;
    struct keyless_subject *keyless;
    int64_t *locks;
    size_t event_count, aggregate_count, key_count, keyless_count, lock_count;
    struct hashmap places; /* in those lists, from 1 */
    size_t bytes;
    bool has_shared_ids;
    int64_t repeats; /* of its own events, which were left out */
};

struct import_sender {
    gesta_id store;
    struct session session;
    gesta_import_tally stats;
    bool seeks_ids; /* look for stored ids first, which is slower; set once a batch meets one */
};

/* Copies a record that has been checked. GESTA_BUSY, for a batch that is not empty: it belongs in
 * the next. */
gesta_status import_batch_add(struct import_batch *batch, gesta_id store,
                              const gesta_record *record, gesta_error *error);

/* Sends a batch until it is stored or the session's timeout has passed. */
gesta_status import_batch_send(struct import_batch *batch, struct import_sender *sender,
                               gesta_error *error);

/* Leaves it empty. */
void import_batch_free(struct import_batch *batch);

#endif
