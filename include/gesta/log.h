/* The log: all events of a store, in one order that is the same for every reader.
 *
 * A read stops at the horizon, the position below which no commit is still under way. So an event
 * is never skipped; at worst it comes with a later read. Memory use does not grow with the log. */
#ifndef GESTA_LOG_H
#define GESTA_LOG_H

#include <gesta/raw.h>

/* The last event that a reader has seen. Zeros mean the start of the log. Keep both members: after
 * a restore, positions are used again for other events, and only the id reveals that. */
typedef struct gesta_cursor {
    int64_t position;
    gesta_id id; /* if nil, a restore goes unnoticed once the log has grown past `position` */
} gesta_cursor;

/* Gets each event, with its aggregate's state type and its decoded body, which live until it
 * returns. False ends the read after this event. */
typedef bool gesta_log_visitor(void *context, const gesta_record *record,
                               const gesta_type *aggregate, gesta_value event);

/* Visits the events after `*cursor` on the calling thread, and moves the cursor past each, until it
 * has caught up. It skips events of aggregate types that the domain lacks. Each page of events has
 * the call's timeout.
 *
 * GESTA_INCOMPATIBLE: the next event cannot be decoded; the cursor's event is gone, or its position
 * is past the end, as after a restore; or the server is a standby. */
GESTA_API GESTA_CHECKED gesta_status gesta_log_read(gesta_store *store, gesta_cursor *cursor,
                                                    const gesta_call *call,
                                                    gesta_log_visitor *visit, void *context,
                                                    gesta_error *error);

/* The same for every event, as JSON. */
GESTA_API GESTA_CHECKED gesta_status gesta_log_read_raw(gesta_store *store, gesta_cursor *cursor,
                                                        const gesta_call *call,
                                                        gesta_record_visitor *visit, void *context,
                                                        gesta_error *error);

#endif
