/* The past of a scenario: the aggregates and keys that its given events leave, in memory. It hosts
 * units as a store would. */
#ifndef HANDLERS_WORLD_H
#define HANDLERS_WORLD_H

#include "domain/unit.h"

struct world {
    struct binding binding;
    gesta_arena arena;
    struct image **images;
    size_t image_count;
};

gesta_status world_init(struct world *world, gesta_domain *domain, gesta_error *error);
void world_free(struct world *world);

void world_open_unit(struct world *world, gesta_unit *unit, gesta_time now);

/* Refuses a finished unit that claims a key which is held. */
gesta_status world_check(const struct world *world, gesta_unit *unit);

/* Refuses a past in which two aggregates hold one key of a constraint. On the way there they may:
 * a swap is given one event at a time. */
gesta_status world_check_past(const struct world *world, gesta_error *error);

/* Adds an event to the past. */
gesta_status world_append(struct world *world, const gesta_type *aggregate, gesta_id id,
                          gesta_value event, gesta_error *error);

#endif
