/* The operation that tells listening workers that there is something new, by NOTIFY. It follows a
 * commit as a background job: within the commit, NOTIFY would take a lock of the whole server. */
#ifndef LIB_OPS_NOTIFICATION_H
#define LIB_OPS_NOTIFICATION_H

#include "lib/engine/engine.h"

extern const struct operation notification_operation;

/* From an operation's `finish`: asks for a notification of this many commits. */
void notification_request(struct engine *engine, size_t commits);

#endif
