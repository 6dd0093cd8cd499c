/* Reading the whole log in one snapshot. */
#ifndef LIB_ADMIN_EXPORT_H
#define LIB_ADMIN_EXPORT_H

#include "lib/pg/session.h"

#include <gesta/export.h>

/* Takes the snapshot, and describes what an export of its events leaves behind, such as timers. */
gesta_status export_begin(struct session *session, gesta_work_text *left, gesta_error *error);

/* Comes after that, and leaves the session fit only to be closed. */
gesta_status export_log(struct session *session, gesta_record_visitor *visit, void *context,
                        gesta_error *error);

#endif
