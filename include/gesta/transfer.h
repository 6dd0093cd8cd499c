/* Moving events into a store, in constant memory, as `gesta import` does. export.h moves them out.
 * None of these calls can use gesta_call.transaction. */
#ifndef GESTA_TRANSFER_H
#define GESTA_TRANSFER_H

#include <gesta/export.h>

/* An import stores events in the order given, in batches, while others go on writing. Use it from
 * one thread at a time.
 *
 * If the store was opened with a domain, the import follows its rules: each event is decoded, its
 * personal text is encrypted, its keys are claimed, and `at_flush` projections are updated. With a
 * store from gesta_raw_open() it checks only versions and ids, and so refuses every aggregate type
 * that a domain has declared. See docs/moving-data.md. */
typedef struct gesta_import gesta_import;

/* By default, an import refuses an event on which a listener with effects beyond its own tables
 * would act, since those effects may already have happened in the old store. */
typedef struct gesta_import_options {
    bool leave_work;     /* the events are history: such listeners skip them */
    bool run_listeners;  /* the events are news: they act on them, even with `leave_work` */
    bool own_types_only; /* refuse aggregate types that the domain lacks; else they go in raw */
} gesta_import_options;

typedef struct gesta_import_tally {
    int64_t stored;
    int64_t skipped; /* they were there already */
    int64_t refused; /* after GESTA_CONFLICT, the `position` that you gave the bad record */
    int64_t unfinished_sagas; /* imported without their end; they take no further step */
} gesta_import_tally;

/* Each batch has the call's timeout. On failure `*import` is NULL. */
GESTA_API GESTA_CHECKED gesta_status gesta_import_open(gesta_store *store, const gesta_call *call,
                                                       gesta_import **import, gesta_error *error);

/* Call it before the first record. */
GESTA_API void gesta_import_configure(gesta_import *import, const gesta_import_options *options);

/* Copies a record, to be stored as it is but with a new `position`. A `version` of 0 means its
 * aggregate's next. An event that is already stored is skipped, so an import can be repeated. Even
 * then, if the record or the store has a subject as forgotten, that subject ends up forgotten.
 *
 * GESTA_INVALID is about this record, and the import can go on. Any other failure may be about an
 * earlier record, and every later call gives it too. GESTA_CONFLICT: a record does not fit the
 * store or breaks a rule of the domain; those before it are stored, and none after. GESTA_REFUSED:
 * see gesta_import_options. */
GESTA_API GESTA_CHECKED gesta_status gesta_import_add(gesta_import *import,
                                                      const gesta_record *record,
                                                      gesta_error *error);

/* Waits until all that was added is durable. Do not call it between two events that swap keys, or
 * the first of them is refused as a duplicate. */
GESTA_API GESTA_CHECKED gesta_status gesta_import_flush(gesta_import *import, gesta_error *error);

/* Counts the batches that have ended. A batch whose answer was lost may count as skipped. */
GESTA_API gesta_import_tally gesta_import_count(const gesta_import *import);

/* What was not flushed may or may not be stored. NULL is ignored. */
GESTA_API void gesta_import_close(gesta_import *import);

/* Gets a message's global position, and the message as one line of CloudEvents JSON, which lives
 * until it returns. False ends the read. */
typedef bool gesta_message_visitor(void *context, int64_t position, const char *json);

/* Visits the messages of the Message DB at `dsn`, in its order and as of one moment. docs/cli.md
 * has the mapping. The call's timeout applies to each message. The first gets 120 times as long,
 * since it waits for a sort. */
GESTA_API GESTA_CHECKED gesta_status gesta_message_db_read(const char *dsn, const gesta_call *call,
                                                           gesta_message_visitor *visit,
                                                           void *context, gesta_error *error);

#endif
