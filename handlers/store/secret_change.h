/* The last step of a change of the application's secret: wrapping the subjects' keys with the new
 * one. */
#ifndef HANDLERS_STORE_SECRET_CHANGE_H
#define HANDLERS_STORE_SECRET_CHANGE_H

#include "handlers/store/store.h"

/* For a store that has a previous secret. It may be repeated, and run by many programs at once. */
gesta_status secret_change_finish(gesta_store *store, gesta_error *error);

#endif
