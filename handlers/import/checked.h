/* An import through a domain's rules. It holds records until it has a page of them, and stores that
 * through ordinary commits: see page.h. */
#ifndef HANDLERS_IMPORT_CHECKED_H
#define HANDLERS_IMPORT_CHECKED_H

#include "handlers/import/dry_run.h"

/* Gets each bad line of a dry run, in order. */
typedef void bad_line_visitor(void *context, int64_t position, const char *fault);

/* A zeroed one is ready once it has its store and its timeout. */
struct checked_import {
    gesta_store *store;
    int64_t timeout_us;
    gesta_import_options options;

    /* For a dry run; else NULL. */
    struct dry_run *dry_run;
    bad_line_visitor *visit;
    void *context;

    struct waiting_line **waiting;
    size_t count, bytes;
    gesta_import_tally stats;
};

/* Copies a record that has passed imported_check(); or in a dry run, with a `fault`, only its
 * position. GESTA_CONFLICT: the line in `stats.refused` is bad. */
gesta_status checked_import_add(struct checked_import *import, const gesta_record *record,
                                const char *fault, gesta_error *error);

/* Unless `is_last`, it holds back lines that claim taken keys, which later lines may free. */
gesta_status checked_import_flush(struct checked_import *import, bool is_last, gesta_error *error);

void checked_import_free(struct checked_import *import);

#endif
