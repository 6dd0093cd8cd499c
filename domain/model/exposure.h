/* The subjects whose personal data some code has had in plain text. Whatever that code gives back,
 * such as a message or a reply, may quote their data in any form, so it is stored in an envelope:
 * see domain/model/envelope.h. */
#ifndef DOMAIN_MODEL_EXPOSURE_H
#define DOMAIN_MODEL_EXPOSURE_H

#include "domain/model/aggregate.h"
#include "domain/model/personal.h"

/* A zeroed one is empty and ready. */
struct exposure {
    struct subject *subjects; /* each once */
    size_t count;
    struct hashmap places; /* by id: the place in `subjects`, plus one */
    bool has_others;       /* that are not listed: of another store, or for lack of memory */
};

static inline bool exposure_is_empty(const struct exposure *exposure)
{
    return !exposure->count && !exposure->has_others;
}

/* These keep what they add in `arena`. */
void exposure_add(struct exposure *exposure, gesta_arena *arena, const struct subject *subject);

/* Adds the subjects of stored keys, such as a record's, but for those who are forgotten. */
void exposure_add_keys(struct exposure *exposure, gesta_arena *arena, const struct binding *binding,
                       gesta_bytes keys);

/* Adds those whose data went into a state. `aggregate` may be NULL. */
void exposure_add_aggregate(struct exposure *exposure, gesta_arena *arena,
                            const struct aggregate *aggregate);

/* NULL if it lacks the subject. */
const struct subject *exposure_find(const struct exposure *exposure, gesta_id subject);

#endif
