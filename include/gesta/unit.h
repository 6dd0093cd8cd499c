/* The unit of work: what a command handler, or a program using a repository, reads and stages.
 *
 * A handler runs again after a conflict, so it must have no effect outside its unit. Its reads wait
 * for the server. A read gives a blank state or an empty answer only if there is nothing to read,
 * or if the unit has failed, as it does when the deadline passes. So test gesta_unit_status()
 * before you divide by a member, and in a loop that ends only on a real answer.
 *
 * In a batch, a queue or a worker, a handler runs on a stack of its own, of 8 MiB, and while it
 * waits other handlers run on its thread. So do not hold a lock across a call on the unit, or keep
 * anything in a static or thread-local buffer across one.
 *
 * All that a unit read, aggregates and look-ups alike, still holds when it commits or is refused.
 * The first failure sticks: later calls do nothing, and the command fails whatever the handler
 * returns. Memory from a unit lives until the handler returns or the unit is closed. A unit
 * belongs to one thread at a time. */
#ifndef GESTA_UNIT_H
#define GESTA_UNIT_H

#include <gesta/domain.h>

/* An aggregate: its state type and its id. */
typedef struct gesta_ref {
    const gesta_type *type;
    gesta_id id;
} gesta_ref;

/* These give an aggregate's state, the same pointer each time, and never NULL: after a failure it
 * is a blank state. Change it only through gesta_emit(): writing into its lists, as by sorting one
 * in place, makes a unit that emits to it end with GESTA_MISUSE. GESTA_CREATE, GESTA_LOAD and
 * GESTA_GET, in declare.h, give it with its type.
 *
 * create  one that has no events; else the command is refused with gesta_already_exists
 * load    one that has events and is not deleted; else the command ends with GESTA_NOT_FOUND
 * get     any: the blank state if it has no events, at version 0, or if it has been deleted */
GESTA_API const void *gesta_create(gesta_unit *unit, const gesta_type *type, gesta_id id);
GESTA_API const void *gesta_load(gesta_unit *unit, const gesta_type *type, gesta_id id);
GESTA_API const void *gesta_get(gesta_unit *unit, const gesta_type *type, gesta_id id);

/* How many events the aggregate has, staged ones included. A handler that learns here that what it
 * loaded is missing may put a refusal of its own in place of GESTA_NOT_FOUND. */
GESTA_API int64_t gesta_version(gesta_unit *unit, const void *state);

#define GESTA_EXISTS (-1) /* at any version */
#define GESTA_ABSENT 0    /* never created, or deleted */

/* Makes it a condition of the unit that the aggregate, as stored, is at `version`: for HTTP's
 * If-Match, say. If it is not, this gives GESTA_REFUSED and the unit will end with
 * gesta_condition_failed. Until then it goes on, so that all failures can be listed. */
GESTA_API gesta_status gesta_expect(gesta_unit *unit, const gesta_type *type, gesta_id id,
                                    int64_t version);

/* Stages a copy of `event` and applies it to `state`. GESTA_INVALID names a field that cannot be
 * stored, or the limit passed; GESTA_MISUSE, an event that is not this aggregate type's. */
GESTA_API gesta_status gesta_emit(gesta_unit *unit, const void *state, gesta_value event);

/* Look-ups. They see what was committed before this unit, not the keys that it stages.
 *
 * owner    who holds a key of a constraint; all zeros if nobody does
 * count    how many aggregates hold a key of an index
 * members  up to `capacity` of their ids that are greater than `after`, in ascending order. Pass
 *          the nil id for the first page. Returns how many were written. */
GESTA_API gesta_ref gesta_owner(gesta_unit *unit, gesta_value key);
GESTA_API int64_t gesta_count(gesta_unit *unit, gesta_value key);
GESTA_API size_t gesta_members(gesta_unit *unit, gesta_value key, gesta_id after, gesta_id *ids,
                               size_t capacity);

/* Each read that misses the cache waits for a round trip. To need only one, name them all first:
 *
 *     for (size_t i = 0; i < count; i++)
 *         gesta_prefetch(unit, &account_type, ids[i]);
 *     for (size_t i = 0; i < count; i++)
 *         total += GESTA_LOAD(unit, account, ids[i])->balance;
 *
 * These do not wait: what they name comes with the next read that does. It is no condition of the
 * commit unless it is then read. A key is for gesta_owner() or gesta_count(). The nil id is
 * ignored, and so is all beyond GESTA_MAX_FLUSH_ITEMS. */
GESTA_API void gesta_prefetch(gesta_unit *unit, const gesta_type *type, gesta_id id);
GESTA_API void gesta_prefetch_key(gesta_unit *unit, gesta_value key);

/* Refuse the command, with the reason's message or a formatted one. Return their result. */
GESTA_API gesta_status gesta_refuse(gesta_unit *unit, const gesta_reason *reason);
GESTA_API gesta_status gesta_refuse_with(gesta_unit *unit, const gesta_reason *reason,
                                         const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* For this command only, a taken key of this constraint gives `reason`. */
GESTA_API gesta_status gesta_on_violation(gesta_unit *unit, const gesta_type *key,
                                          const gesta_reason *reason);

/* Keeps a copy of `reply` for the caller, who gets it if the command succeeds. */
GESTA_API gesta_status gesta_reply(gesta_unit *unit, gesta_value reply);

/* The nth new id and the time, by this machine's clock, are the same in each run of a command. */
GESTA_API gesta_id gesta_new_id(gesta_unit *unit);
GESTA_API gesta_time gesta_now(gesta_unit *unit);

/* gesta_call.caller, or NULL if the call named none. A sent command or a saga's step has the caller
 * of the unit that sent or signalled it, and a listener has the caller of its event. */
GESTA_API const char *gesta_caller(gesta_unit *unit);

/* What gesta_domain_new() was given. */
GESTA_API void *gesta_context(gesta_unit *unit);

/* Scratch memory, for gesta_arena_alloc(). */
GESTA_API gesta_arena *gesta_unit_arena(gesta_unit *unit);

/* GESTA_OK, or the failure that has stuck. */
GESTA_API gesta_status gesta_unit_status(gesta_unit *unit, gesta_error *error);

#endif
