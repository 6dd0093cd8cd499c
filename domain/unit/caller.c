/* The caller is kept only in the metadata, so that it goes wherever a trace goes. */
#include "domain/unit/state.h"

const char *gesta_caller(gesta_unit *unit)
{
    const struct changeset *changes = &unit->changes;
    const char *metadata = changes->metadata.text;
    if (!metadata) /* an import's unit has none, nor has a listener's until it emits */
        metadata = changes->cause.metadata;
    return trace_caller(&unit->arena, metadata);
}
