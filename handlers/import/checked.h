/* An import through a domain's rules. It holds records until it has a page of them, and stores that
 * through ordinary commits: see page.h. */
#ifndef HANDLERS_IMPORT_CHECKED_H
#define HANDLERS_IMPORT_CHECKED_H

#include "handlers/import/dry_run.h"

/* Gets each bad line of a dry run, in order. */
typedef void intake_fault_visitor(void *context, int64_t position, const char *fault);

/* A zeroed one is ready once it has its store and its timeout. */
struct intake {
    gesta_store *store;
    int64_t timeout_us;
    gesta_import_options options;

    /* For a dry run; else NULL. */
    struct dry_run *dry_run;
    intake_fault_visitor *visit;
    void *context;

    struct waiting_line **waiting;
    size_t count, bytes;
    gesta_import_tally stats;
};

/* Copies a record that has passed imported_check(); or in a dry run, with a `fault`, only its
 * position. GESTA_CONFLICT: the line in `tally.refused` is bad. */
gesta_status intake_add(struct intake *intake, const gesta_record *record, const char *fault,
                        gesta_error *error);

/* Unless `is_last`, lines may stay behind whose keys the next ones could yet free. */
gesta_status intake_flush(struct intake *intake, bool is_last, gesta_error *error);

void intake_free(struct intake *intake);

#endif
