/* The members of metadata that tie an event to what led to it: see docs/format.md. They are spliced
 * into the text, so that the call's own members keep their bytes. */
#ifndef DOMAIN_MODEL_TRACE_H
#define DOMAIN_MODEL_TRACE_H

#include "domain/json/json.h"
#include "domain/json/scanner.h"

#include <gesta/store.h>

/* These members are not held against GESTA_MAX_METADATA_BYTES, and get this much more. */
enum {
    STORED_METADATA_BYTES = GESTA_MAX_METADATA_BYTES + 2048
};

/* Throughout, metadata is an object that has passed json_check(), or has a NULL text. */

/* Its size without these members. */
size_t trace_own_bytes(struct json_text metadata);

/* Whether a JSON value, which may lack text, is a traceparent just as the library writes them. */
bool trace_is_parent(struct span value);

/* False if trace_begin() would leave the call's metadata as it is. `call` may be NULL. */
bool trace_is_given(const gesta_call *call);

/* Puts in the call's traceparent, tracestate, correlation id and caller, if it has any. A caller
 * that only the metadata names is removed. */
gesta_status trace_begin(gesta_arena *arena, const gesta_call *call, struct json_text *metadata,
                         gesta_error *error);

/* The caller that stored metadata names. NULL if it names none, or when out of memory. */
const char *trace_caller(gesta_arena *arena, const char *metadata);

struct cause {
    gesta_id id;
    gesta_id origin;      /* the correlation id, unless the metadata has one */
    const char *metadata; /* or NULL */
};

/* The metadata of what follows from a cause, with or without the cause's other members. Its text is
 * NULL when out of memory. */
struct json_text trace_follow(gesta_arena *arena, struct cause cause, bool whole);

#endif
