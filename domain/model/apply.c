#include "domain/model/apply.h"

#include "domain/base/error.h"

#include <assert.h>

/* What replaying an event costs beyond reading its bytes, counted in bytes. */
enum {
    EVENT_OVERHEAD = 100
};

gesta_status aggregate_apply(struct aggregate *draft, const gesta_event *event, size_t stored_bytes,
                             gesta_arena *arena, struct key_set *keys, gesta_error *error)
{
    assert(!keys || (keys->aggregate == draft && keys->error == error));
    draft->version = event->version;
    draft->head = event->id;
    draft->replay_cost += stored_bytes + EVENT_OVERHEAD;

    /* An erasure changes how the earlier events read, so its own event has nothing to apply. */
    if (event->body.type == &gesta_forgotten_type) {
        const struct gesta_forgotten *erasure = event->body.data;
        draft->forgotten |= gesta_id_equal(erasure->subject, draft->id);
        return GESTA_OK;
    }

    const struct aggregate_type *type = draft->type;
    type->apply((void *)draft->state, event->body, arena);
    if (arena->failed)
        return error_no_memory(error);

    bool tracks_keys = keys && type->set_count;
    if (!tracks_keys && !type->can_end)
        return GESTA_OK;
    const struct event_rule *rule = aggregate_type_event(type, event->body.type);
    draft->ended |= rule->final;
    return tracks_keys ? key_set_on_event(keys, rule, event) : GESTA_OK;
}
