/* Moving events into a store, as `gesta import` does; export.h moves them out. Memory stays flat
 * however many they are. None of these calls can join a transaction. */
#ifndef GESTA_TRANSFER_H
#define GESTA_TRANSFER_H

#include <gesta/export.h>

/* Stores events in the order given, in batches, beside other writers. For one thread at a time.
 *
 * A store that was opened with a domain imports through its rules: each event is decoded, its
 * personal text encrypted, its keys claimed and the projections at flush run. A raw store checks
 * only versions and ids, and so refuses every aggregate type that a domain has declared. See
 * docs/moving-data.md. */
typedef struct gesta_import gesta_import;

/* Zeros refuse an event on which a listener with effects would act. */
typedef struct gesta_import_options {
    bool leave_work;     /* the events are history: such listeners pass over them */
    bool run_listeners;  /* they are news, and those act on them; this outranks `leave_work` */
    bool own_types_only; /* refuse aggregate types that the domain lacks; else they go in raw */
} gesta_import_options;

typedef struct gesta_import_tally {
    int64_t stored;
    int64_t skipped; /* they were there already */
    int64_t refused; /* after GESTA_CONFLICT, the `position` that the record at fault was given */
    int64_t unfinished_sagas; /* whose last record so far is not their end; nothing runs them on */
} gesta_import_tally;

/* Each batch has the call's timeout. On failure `*import` is NULL. */
GESTA_API GESTA_CHECKED gesta_status gesta_import_open(gesta_store *store, const gesta_call *call,
                                                       gesta_import **import, gesta_error *error);

/* Call it before the first record. */
GESTA_API void gesta_import_configure(gesta_import *import, const gesta_import_options *options);

/* Copies a record, to be stored with all that it has but its `position`. A `version` of 0 means its
 * aggregate's next. An event that was stored before is skipped, so an import can be repeated.
 * Its `keys` count even then: a subject that the record or the store has forgotten ends up so.
 *
 * GESTA_INVALID concerns this record, and the import can go on. Any other failure may concern an
 * earlier one, and every later call gives it too. GESTA_CONFLICT: a record does not fit the store
 * or breaks a rule of the domain; those before it are stored, and none after. GESTA_REFUSED: see
 * gesta_import_options. */
GESTA_API GESTA_CHECKED gesta_status gesta_import_add(gesta_import *import,
                                                      const gesta_record *record,
                                                      gesta_error *error);

/* Waits until all that was added is durable. Keys that change hands must have done so by now: a
 * flush between the two events of a swap refuses the first. */
GESTA_API GESTA_CHECKED gesta_status gesta_import_flush(gesta_import *import, gesta_error *error);

/* Of the batches that have ended. One whose answer was lost may count as skipped. */
GESTA_API gesta_import_tally gesta_import_count(const gesta_import *import);

/* What was not flushed may or may not be stored. NULL is ignored. */
GESTA_API void gesta_import_close(gesta_import *import);

/* Gets a message's global position, and the message as one line of CloudEvents JSON, which lives
 * until it returns. False ends the read. */
typedef bool gesta_message_visitor(void *context, int64_t position, const char *json);

/* Visits the messages of the Message DB at `dsn`, in its order and as of one moment. docs/cli.md
 * has the mapping. The call's timeout is for each message; the first, which waits for a sort, has
 * 120 times more. */
GESTA_API GESTA_CHECKED gesta_status gesta_message_db_read(const char *dsn, const gesta_call *call,
                                                           gesta_message_visitor *visit,
                                                           void *context, gesta_error *error);

#endif
