#include "domain/model/aggregate.h"

#include "domain/base/error.h"
#include "domain/type/value.h"

#include <stdlib.h>

/* A snapshot is due after some 250 small events, or later if the state is dearer than they are. */
enum {
    SNAPSHOT_COST = 64 * 1024
};

gesta_status state_measure(const struct aggregate_type *type, const void *state, size_t *size,
                           gesta_error *error)
{
    if (value_measure((gesta_value){type->state, state}, false, size, error))
        return error_wrap(error, GESTA_MISUSE, "the apply function of \"%s\" left a bad state",
                          type->state->name);
    return GESTA_OK;
}

gesta_status aggregate_new(const struct aggregate *model, struct aggregate **aggregate,
                           gesta_error *error)
{
    gesta_value state = {model->type->state, model->state};
    size_t state_size = 0;
    gesta_status status = state_measure(model->type, model->state, &state_size, error);
    if (status)
        return status;
    size_t keys_size = model->key_count * sizeof *model->keys;
    size_t subjects_size = model->subject_count * sizeof *model->subjects;
    size_t size = ARENA_ALIGN(sizeof **aggregate) + ARENA_ALIGN(keys_size) +
                  ARENA_ALIGN(subjects_size) + ARENA_ALIGN(state_size);
    void *block = malloc(size);
    if (!block)
        return error_no_memory(error);
    gesta_arena arena = arena_over(block, size);
    struct aggregate *copy = arena_take(&arena, sizeof *copy);
    bool due = model->replay_cost >= SNAPSHOT_COST + 2 * state_size && !model->ended &&
               !model->type->is_personal;
    *copy = (struct aggregate){.type = model->type,
                               .id = model->id,
                               .version = model->version,
                               .head = model->head,
                               .ended = model->ended,
                               .forgotten = model->forgotten,
                               .has_erased = model->has_erased,
                               .subjects = arena_copy(&arena, model->subjects, subjects_size),
                               .subject_count = model->subject_count,
                               .state = value_copy(&arena, state),
                               .keys = arena_copy(&arena, model->keys, keys_size),
                               .key_count = model->key_count,
                               .replay_cost = due ? 0 : model->replay_cost,
                               .snapshot_due = due,
                               .size = size,
                               .references = 1};
    *aggregate = copy;
    return GESTA_OK;
}

const struct subject *aggregate_subject(const struct aggregate *aggregate, gesta_id subject)
{
    for (size_t i = 0; aggregate && i < aggregate->subject_count; i++)
        if (gesta_id_equal(aggregate->subjects[i].id, subject))
            return &aggregate->subjects[i];
    return NULL;
}

struct aggregate *aggregate_retain(struct aggregate *aggregate)
{
    if (aggregate)
        atomic_fetch_add_explicit(&aggregate->references, 1, memory_order_relaxed);
    return aggregate;
}

void aggregate_release(struct aggregate *aggregate)
{
    if (aggregate &&
        atomic_fetch_sub_explicit(&aggregate->references, 1, memory_order_acq_rel) == 1)
        free(aggregate);
}
