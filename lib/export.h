/* Reading the whole log in one snapshot. */
#ifndef LIB_EXPORT_H
#define LIB_EXPORT_H

#include "lib/session.h"

/* Leaves the session fit only to be closed. */
gesta_status export_log(struct session *session, gesta_record_visitor *visit, void *context,
                        gesta_error *error);

#endif
