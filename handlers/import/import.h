/* What `admin import` needs of an import beyond <gesta/transfer.h>. */
#ifndef HANDLERS_IMPORT_IMPORT_H
#define HANDLERS_IMPORT_IMPORT_H

#include "handlers/import/checked.h"

/* Makes it a dry run, before the first record. It then stores nothing, and goes on past bad lines.
 */
void import_make_dry_run(gesta_import *import, bad_line_visitor *visit, void *context);

/* In a dry run: lists a line that is no record, in its turn. */
gesta_status import_add_fault(gesta_import *import, int64_t position, const char *fault,
                              gesta_error *error);

/* As gesta_import_flush(), but holds back lines that claim taken keys, which later lines may free.
 */
gesta_status import_flush_for_now(gesta_import *import, gesta_error *error);

#endif
