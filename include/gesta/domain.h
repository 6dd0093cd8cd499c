/* Wiring: which aggregates, sets and handlers an application has. declare.h has shorter forms of
 * the common calls, which the compiler checks.
 *
 * The wiring calls return nothing. The first mistake sticks to the domain, and opening a store or
 * checking a scenario reports it as GESTA_MISUSE. Wire from one thread, before either of those.
 * Types and reasons must outlive the domain. */
#ifndef GESTA_DOMAIN_H
#define GESTA_DOMAIN_H

#include <gesta/type.h>

typedef struct gesta_domain gesta_domain;
typedef struct gesta_unit gesta_unit;
typedef struct gesta_sets gesta_sets;
typedef struct gesta_arena gesta_arena;

/* Changes `state` by one event, new or replayed. It must depend on nothing else, and cannot fail.
 * It may keep pointers into the event, into `arena` and to constants. A state starts as zeros,
 * with "" in each text that is not optional. It may be called more than once for an event.
 *
 * If the state has a struct that GESTA_TYPE describes, set that struct's members one by one.
 * Assigning it whole may put stray bytes in its padding, which look like a member that the table
 * lacks, and the aggregate then gets no snapshots. GESTA_STRUCT has no such rule. */
typedef void gesta_apply(void *state, gesta_value event, gesta_arena *arena);

/* Decides a command: see unit.h. */
typedef gesta_status gesta_command_handler(gesta_unit *unit, gesta_value command);

/* What a set handler or a listener sees. It lives until that returns. */
typedef struct gesta_event {
    gesta_value body;
    gesta_id aggregate_id;
    int64_t version;   /* 1 for an aggregate's first event */
    const void *state; /* with this event applied */
    const gesta_type *aggregate;
    gesta_id id;
    const struct gesta_record *record; /* as it is stored; NULL until it is */
} gesta_event;

/* Keep the sets of one aggregate up to date. They must depend on their arguments alone. */
typedef gesta_status gesta_event_handler(gesta_sets *sets, const gesta_event *event);
typedef gesta_status gesta_state_handler(gesta_sets *sets, const void *state);

/* Command handlers get `context`, which may be NULL, from gesta_context(). Out of memory this gives
 * NULL, which the wiring calls ignore and opening a store reports. */
GESTA_API gesta_domain *gesta_domain_new(void *context);

/* Call it once its stores and scenarios are gone. NULL is ignored. */
GESTA_API void gesta_domain_free(gesta_domain *domain);

/* Declares an aggregate type, named after its state type, and the GESTA_TYPES() of its events.
 * Declare it before its sets and handlers. */
GESTA_API void gesta_aggregate(gesta_domain *domain, const gesta_type *state, gesta_apply *apply,
                               const gesta_type *const *events);

GESTA_API void gesta_on_command(gesta_domain *domain, const gesta_type *command,
                                gesta_command_handler *handler);

/* Declares an event that deletes its aggregate. All its keys are freed in the same flush. From then
 * on loading it or emitting to it is GESTA_NOT_FOUND, and its id cannot be used again. Its events
 * stay, and so its past can be read. */
GESTA_API void gesta_final_event(gesta_domain *domain, const gesta_type *aggregate,
                                 const gesta_type *event);

/* Declares a type of reply. Only commands with a token need this, for a repeat to be given it. */
GESTA_API void gesta_reply_type(gesta_domain *domain, const gesta_type *reply);

/* Declares a unique set, named after its key type. A command that claims a key which another
 * aggregate holds is refused with `reason`. Declare it for several aggregate types to make them
 * share the keys. */
GESTA_API void gesta_constraint(gesta_domain *domain, const gesta_type *aggregate,
                                const gesta_type *key, const gesta_reason *reason);

/* Declares a set, of one aggregate type, in which any number of aggregates may hold a key. */
GESTA_API void gesta_index(gesta_domain *domain, const gesta_type *aggregate,
                           const gesta_type *key);

/* Calls `handler` for each new event of this type, to change the aggregate's keys in the same
 * flush. An event may have several handlers, which run in the order they were wired. */
GESTA_API void gesta_on_event(gesta_domain *domain, const gesta_type *aggregate,
                              const gesta_type *event, gesta_event_handler *handler);

/* Makes the sets in `keys`, a GESTA_TYPES() list, a function of the state. At each flush of the
 * aggregate `handler` inserts all the keys that it should hold, and the others are released. Event
 * handlers may not change these sets. */
GESTA_API void gesta_on_state(gesta_domain *domain, const gesta_type *aggregate,
                              gesta_state_handler *handler, const gesta_type *const *keys);

/* Tells the library of a change that it cannot see. Raise the revision, which starts at 0, of a
 * key type when its handlers would give other keys for stored events, and that of a state type
 * when its apply function would give another state. */
GESTA_API void gesta_revision(gesta_domain *domain, const gesta_type *type, uint32_t revision);

/* Change the keys of the aggregate at hand. A key with an absent part claims nothing. Only the net
 * change of a flush counts, so two aggregates can swap keys. A failure sticks to the unit:
 * GESTA_INVALID for text that cannot be a key, GESTA_MISUSE for a set that is not the handler's. */
GESTA_API gesta_status gesta_set_insert(gesta_sets *sets, gesta_value key);      /* adds one */
GESTA_API gesta_status gesta_set_update(gesta_sets *sets, gesta_value key);      /* replaces all */
GESTA_API gesta_status gesta_set_delete(gesta_sets *sets, gesta_value key);      /* drops one */
GESTA_API gesta_status gesta_set_clear(gesta_sets *sets, const gesta_type *key); /* drops all */

/* Zeroed memory that lives as long as the state or the unit. Out of memory this gives NULL, and
 * the operation fails once your function returns. */
GESTA_API void *gesta_arena_alloc(gesta_arena *arena, size_t size);

/* Formats a text that lives as long. Out of memory this gives "", and the operation fails. */
GESTA_API const char *gesta_arena_text(gesta_arena *arena, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* GESTA_APPEND(arena, list, count, item): adds an item to a list and to its count, in amortised
 * constant time. The item is a value or a struct's members:
 *
 *     GESTA_APPEND(arena, order->tags, order->tag_count, tagged->tag);
 *     GESTA_APPEND(arena, order->lines, order->line_count, {.sku = added->sku, .quantity = 1});
 *
 * `list` is evaluated twice. Out of memory it stays as it was, and the operation fails. */
#define GESTA_APPEND(arena, list, count, ...)                  \
    ((void)((list) = gesta_arena_append(arena, list, &(count), \
                                        (__typeof__(*(list))[1]){__VA_ARGS__}, sizeof *(list))))
GESTA_API GESTA_CHECKED void *gesta_arena_append(gesta_arena *arena, const void *items,
                                                 size_t *count, const void *item, size_t size);

/* Makes room for one more item after the `count` items of `size` bytes in a list, in amortised
 * constant time, and gives the list's address, which may be new, or NULL when out of memory. */
GESTA_API GESTA_CHECKED void *gesta_arena_grow(gesta_arena *arena, const void *items, size_t count,
                                               size_t size);

#endif
