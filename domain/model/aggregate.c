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

gesta_status aggregate_blame(const struct aggregate *aggregate, gesta_error *error)
{
    error->aggregate = aggregate->type->state;
    error->id = aggregate->id;
    return error->status;
}

/* A snapshot would keep personal data in plain text. */
static bool is_snapshot_due(const struct aggregate *draft, size_t state_size)
{
    if (draft->ended || draft->type->is_personal)
        return false;
    return draft->replay_cost >= SNAPSHOT_COST + 2 * state_size;
}

gesta_status aggregate_new(const struct aggregate *draft, struct aggregate **aggregate,
                           gesta_error *error)
{
    size_t state_size = 0;
    gesta_status status = state_measure(draft->type, draft->state, &state_size, error);
    if (status)
        return status;

    size_t keys_size = draft->key_count * sizeof *draft->keys;
    size_t subjects_size = draft->subject_count * sizeof *draft->subjects;
    size_t size = ARENA_ALIGN(sizeof **aggregate) + ARENA_ALIGN(keys_size) +
                  ARENA_ALIGN(subjects_size) + ARENA_ALIGN(state_size);
    void *block = malloc(size);
    if (!block)
        return error_no_memory(error);

    gesta_arena arena = arena_over(block, size);
    struct aggregate *copy = arena_take(&arena, sizeof *copy);
    bool is_due = is_snapshot_due(draft, state_size);
    *copy = (struct aggregate){
        .type = draft->type,
        .id = draft->id,
        .version = draft->version,
        .head = draft->head,
        .ended = draft->ended,
        .forgotten = draft->forgotten,
        .has_erased = draft->has_erased,
        .subjects = arena_copy(&arena, draft->subjects, subjects_size),
        .subject_count = draft->subject_count,
        .state = value_copy(&arena, (gesta_value){draft->type->state, draft->state}),
        .keys = arena_copy(&arena, draft->keys, keys_size),
        .key_count = draft->key_count,
        .replay_cost = is_due ? 0 : draft->replay_cost,
        .snapshot_due = is_due,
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
