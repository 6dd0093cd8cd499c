/* Reading the stored messages of failures: see domain/erasure/message.h. One that is encrypted
 * reads as its summary if a subject of it has been forgotten, or if this program lacks the store's
 * secret or cannot get the keys by the deadline. */
#ifndef HANDLERS_STORE_MESSAGES_H
#define HANDLERS_STORE_MESSAGES_H

#include "handlers/store/store.h"

/* Gives NULL for NULL, and else the message, which lies in `buffer`. */
const char *message_read(gesta_store *store, const char *stored, int64_t deadline_us,
                         gesta_error *buffer);

/* A copy, for free(), of what sql/functions/status/status.sql gave, with each message read. NULL
 * when out of memory. */
char *messages_read_status(gesta_store *store, const char *json, int64_t deadline_us);

#endif
