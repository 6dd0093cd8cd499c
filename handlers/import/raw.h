/* An import with no domain. The caller fills one batch while a thread sends the one before. */
#ifndef HANDLERS_IMPORT_RAW_H
#define HANDLERS_IMPORT_RAW_H

#include "handlers/store/store.h"
#include "lib/admin/import.h"

struct raw_import {
    struct import_batch filling;
    gesta_import_tally stats;
    gesta_error failure; /* every later call gives it too */
    bool is_sending;
    pthread_t thread;

    /* The thread's, while it runs. */
    struct import_sender sender;
    struct import_batch sent;
    gesta_error outcome;
};

/* Zero it first, and close it whatever this gives. */
gesta_status raw_import_open(struct raw_import *import, gesta_store *store, int64_t timeout_us,
                             gesta_error *error);
void raw_import_close(struct raw_import *import);

/* Takes a record that has passed imported_check(). */
gesta_status raw_import_add(struct raw_import *import, const gesta_record *record,
                            gesta_error *error);
gesta_status raw_import_flush(struct raw_import *import, gesta_error *error);

#endif
