/* The past of a scenario: the aggregates and keys that its given events leave, in memory. It hosts
 * units as a store would. */
#ifndef HANDLERS_TESTKIT_MEMORY_STORE_H
#define HANDLERS_TESTKIT_MEMORY_STORE_H

#include "domain/unit/schedule.h"

struct memory_store {
    struct binding binding;
    gesta_arena arena;
    struct aggregate **images;
    size_t image_count;
    gesta_record *records; /* the events of personal aggregates, as a store would give them */
    size_t record_count;
    struct wrapped_key *subjects; /* their keys, destroyed ones too */
    size_t subject_count;
    struct aggregate **redacted; /* that units have been lent */
    size_t redacted_count;
    gesta_time now;
    uint32_t new_ids;   /* that earlier commands took */
    struct send *sends; /* `at` is when each is due, and `after_ms` how long it has waited */
    size_t send_count;
    struct stand_in *stand_ins;
    size_t stand_in_count;
};

/* In place of a step's `run`. */
struct stand_in {
    const char *step;
    gesta_error outcome;
};

gesta_status memory_store_init(struct memory_store *memory_store, gesta_domain *domain,
                               gesta_error *error);
void memory_store_free(struct memory_store *memory_store);

void memory_store_open_unit(struct memory_store *memory_store, gesta_unit *unit);

/* Makes this the aggregate's current version, and takes a reference to it. */
void memory_store_keep_aggregate(struct memory_store *memory_store, struct aggregate *after);

/* Takes in a finished unit, unless it has failed or claims a key which is held. */
gesta_status memory_store_commit(struct memory_store *memory_store, gesta_unit *unit);

/* Runs the next sent command or saga's task that is due by `until`, in `unit`, which the caller
 * then frees. False if there is none. */
bool memory_store_run_next(struct memory_store *memory_store, gesta_time until, gesta_unit *unit);

/* Refuses a past in which two aggregates hold one key of a constraint. On the way there they may:
 * a swap is given one event at a time. */
gesta_status memory_store_check_past(const struct memory_store *memory_store, gesta_error *error);

/* The world's part in erasures: keeping what a finished unit adds to `records`, and answering from
 * them, as struct unit_host says. */
gesta_status memory_store_keep_records(struct memory_store *memory_store, gesta_unit *unit);
void memory_store_find_subject(const struct memory_store *memory_store, struct lookup *lookup);
gesta_status memory_store_find_holders(struct memory_store *memory_store, struct lookup *lookup,
                                       gesta_error *error);
gesta_status memory_store_redact(void *context, struct subject_ids erased,
                                 struct redaction **wanted, size_t count, gesta_error *error);

/* Adds an event to the past. */
gesta_status memory_store_append(struct memory_store *memory_store, const gesta_type *aggregate,
                                 gesta_id id, gesta_value event, gesta_error *error);

#endif
