/* Raw access: events as JSON text, for tools and programs that have no domain. */
#ifndef GESTA_RAW_H
#define GESTA_RAW_H

#include <gesta/store.h>

typedef struct gesta_raw_event {
    const char *type;
    const char *json; /* any JSON value; comes back byte for byte */
} gesta_raw_event;

/* A stored event. */
typedef struct gesta_record {
    gesta_id id;
    const char *aggregate_type;
    gesta_id aggregate_id;
    int64_t version;  /* 1 for an aggregate's first event */
    int64_t position; /* in the store's log; rises, with gaps */
    gesta_time time;  /* by the server's clock */
    const char *type;
    const char *json;
    const char *metadata; /* a JSON object, or NULL */
    const char *origin;   /* likewise: an imported event's other attributes */
    gesta_bytes keys;     /* the encryption keys of its personal data: see docs/format.md */
} gesta_record;

/* Gets each record, which lives until it returns, on the calling thread. False ends the read. */
typedef bool gesta_record_visitor(void *context, const gesta_record *record);

/* Opens a store that has no domain. Otherwise like gesta_store_open(). */
GESTA_API GESTA_CHECKED gesta_status gesta_raw_open(const gesta_options *options,
                                                    gesta_store **store, gesta_error *error);

/* Appends all the events or none. `version` is the one that the aggregate must be at: 0 for a new
 * aggregate. Names that begin with "gesta:" are reserved.
 *
 * GESTA_CONFLICT: it is at another version. GESTA_INCOMPATIBLE: a program has opened the store with
 * this aggregate type in its domain, so it can be written only through that domain's rules. */
GESTA_API GESTA_CHECKED gesta_status gesta_raw_append(gesta_store *store,
                                                      const char *aggregate_type, gesta_id id,
                                                      int64_t version,
                                                      const gesta_raw_event *events, size_t count,
                                                      const gesta_call *call, gesta_error *error);

/* Visits an aggregate's events after `version`, in order and in bounded memory; there may be none.
 * Each page has the call's timeout. */
GESTA_API GESTA_CHECKED gesta_status gesta_raw_read(gesta_store *store, const char *aggregate_type,
                                                    gesta_id id, int64_t version,
                                                    const gesta_call *call,
                                                    gesta_record_visitor *visit, void *context,
                                                    gesta_error *error);

#endif
