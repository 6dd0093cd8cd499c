/* Queries, for use outside handlers. Each sees every command that had returned when it began,
 * unless gesta_call.source is GESTA_STANDBY. */
#ifndef GESTA_QUERY_H
#define GESTA_QUERY_H

#include <gesta/store.h>

/* A point in an aggregate's past. A zero member sets no bound. */
typedef struct gesta_as_of {
    int64_t version;
    gesta_time time; /* by the server's clock, inclusive */
} gesta_as_of;

/* Gives an aggregate's state and its version. Pass the state to gesta_value_free(). `as_of` and
 * `version` may be NULL. GESTA_NOT_FOUND: it had no events by then, was deleted, or has not reached
 * that version. */
GESTA_API GESTA_CHECKED gesta_status gesta_query_state(gesta_store *store, const gesta_type *type,
                                                       gesta_id id, const gesta_as_of *as_of,
                                                       const gesta_call *call, gesta_value *state,
                                                       int64_t *version, gesta_error *error);

/* Gives the states of up to GESTA_MAX_FLUSH_ITEMS aggregates, all as of one instant, and their
 * versions unless `versions` is NULL. Pass each state to gesta_value_free(). An aggregate that is
 * missing or deleted gets zeros. After a failure, all do. */
GESTA_API GESTA_CHECKED gesta_status gesta_query_states(gesta_store *store, const gesta_ref *refs,
                                                        size_t count, const gesta_call *call,
                                                        gesta_value *states, int64_t *versions,
                                                        gesta_error *error);

/* Who holds a key of a constraint. GESTA_NOT_FOUND: nobody. `owner->type` is NULL if the holder is
 * of an aggregate type that this domain lacks. */
GESTA_API GESTA_CHECKED gesta_status gesta_query_owner(gesta_store *store, gesta_value key,
                                                       const gesta_call *call, gesta_ref *owner,
                                                       gesta_error *error);

/* How many aggregates hold a key of an index. */
GESTA_API GESTA_CHECKED gesta_status gesta_query_count(gesta_store *store, gesta_value key,
                                                       const gesta_call *call, int64_t *count,
                                                       gesta_error *error);

/* Up to `capacity` of their ids that are greater than `after`, in ascending order. Pass the nil id
 * first, then the last id of each page, until `*count` is less than `capacity`. */
GESTA_API GESTA_CHECKED gesta_status gesta_query_members(gesta_store *store, gesta_value key,
                                                         gesta_id after, const gesta_call *call,
                                                         gesta_id *ids, size_t capacity,
                                                         size_t *count, gesta_error *error);

#endif
