/* Moving events out of a store and into one, as `gesta export` and `gesta import` do. Memory stays
 * flat however many they are. None of these calls can join a transaction. */
#ifndef GESTA_TRANSFER_H
#define GESTA_TRANSFER_H

#include <gesta/raw.h>

/* Visits, in the log's order, exactly the events that were committed at one moment after the call
 * began. It waits for no writer. Each page has the call's timeout; a lost connection ends it. */
GESTA_API GESTA_CHECKED gesta_status gesta_export(gesta_store *store, const gesta_call *call,
                                                  gesta_record_visitor *visit, void *context,
                                                  gesta_error *error);

/* Stores events in the order given, in batches, beside other writers. For one thread at a time.
 *
 * Storing an event outdates the sets of its aggregate type: programs that have them open are
 * refused, and the next to open the store builds them again. */
typedef struct gesta_import gesta_import;

typedef struct gesta_import_tally {
    int64_t stored;
    int64_t skipped; /* they were there already */
    int64_t refused; /* after GESTA_CONFLICT, the `position` that the record at fault was given */
} gesta_import_tally;

/* Each batch has the call's timeout. On failure `*import` is NULL. */
GESTA_API GESTA_CHECKED gesta_status gesta_import_open(gesta_store *store, const gesta_call *call,
                                                       gesta_import **import, gesta_error *error);

/* Copies a record, to be stored with all that it has but its `position`. A `version` of 0 means its
 * aggregate's next. An event that was stored before is skipped, so an import can be repeated.
 * Its `keys` count even then: a subject that the record or the store has forgotten ends up so.
 *
 * GESTA_INVALID concerns this record, and the import can go on. Any other failure concerns an
 * earlier one, and every later call gives it too. GESTA_CONFLICT: its version leaves a gap, its
 * version or id belongs to another event, or the store has another key for one of its subjects; all
 * before it are stored, and none after. */
GESTA_API GESTA_CHECKED gesta_status gesta_import_add(gesta_import *import,
                                                      const gesta_record *record,
                                                      gesta_error *error);

/* Waits until all that was added is durable. */
GESTA_API GESTA_CHECKED gesta_status gesta_import_flush(gesta_import *import, gesta_error *error);

/* Of the batches that have ended. One whose answer was lost may count as skipped. */
GESTA_API gesta_import_tally gesta_import_count(const gesta_import *import);

/* What was not flushed may or may not be stored. NULL is ignored. */
GESTA_API void gesta_import_close(gesta_import *import);

/* Gets a message's global position, and the message as one line of CloudEvents JSON, which lives
 * until it returns. False ends the read. */
typedef bool gesta_message_visitor(void *context, int64_t position, const char *json);

/* Visits the messages of the Message DB at `dsn`, in its order and as of one moment. docs/cli.md
 * has the mapping. The call's timeout is for each message. */
GESTA_API GESTA_CHECKED gesta_status gesta_message_db_read(const char *dsn, const gesta_call *call,
                                                           gesta_message_visitor *visit,
                                                           void *context, gesta_error *error);

#endif
