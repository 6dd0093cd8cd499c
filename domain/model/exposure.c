#include "domain/model/exposure.h"

void exposure_add(struct exposure *exposure, gesta_arena *arena, const struct subject *subject)
{
    union hashmap_value *place =
        hashmap_put(&exposure->places, arena, hashmap_key_for(subject->id, NULL));
    if (place && place->number)
        return;

    if (!place || !ARENA_PUSH(arena, exposure->subjects, exposure->count)) {
        exposure->has_others = true;
        return;
    }
    exposure->subjects[exposure->count - 1] = *subject;
    place->number = exposure->count;
}

void exposure_add_keys(struct exposure *exposure, gesta_arena *arena, const struct binding *binding,
                       gesta_bytes keys)
{
    const struct wrapped_key *all = keys.data;
    for (size_t i = 0; i < keys.size / sizeof *all; i++) {
        struct subject subject = {.id = all[i].subject};
        if (!personal_find(binding, (gesta_bytes){&all[i], sizeof *all}, &subject, NULL) &&
            subject.state == SUBJECT_KNOWN)
            exposure_add(exposure, arena, &subject);
    }
}

void exposure_add_aggregate(struct exposure *exposure, gesta_arena *arena,
                            const struct aggregate *aggregate)
{
    for (size_t i = 0; aggregate && i < aggregate->subject_count; i++)
        exposure_add(exposure, arena, &aggregate->subjects[i]);
}

const struct subject *exposure_find(const struct exposure *exposure, gesta_id subject)
{
    const union hashmap_value *place =
        hashmap_find(&exposure->places, hashmap_key_for(subject, NULL));
    return place && place->number ? &exposure->subjects[place->number - 1] : NULL;
}
