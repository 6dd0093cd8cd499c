/* What the hosts of users' handlers share. */
#ifndef HANDLERS_STORE_H
#define HANDLERS_STORE_H

#include "handlers/cache.h"
#include "lib/engine.h"

struct gesta_store {
    struct binding binding;
    gesta_domain *own_domain; /* the empty one of a raw store */
    struct target target;
    struct engine *engine;
    struct cache cache;
    gesta_arena arena;
    uint32_t timeout_ms;
    bool snapshots;
};

int64_t store_timeout_us(const gesta_store *store, const gesta_call *call);
int64_t store_deadline_us(const gesta_store *store, const gesta_call *call);

/* Takes in an image that has just been replayed or committed: caches it, and saves a snapshot if
 * one is due. */
void store_learn(gesta_store *store, struct image *image);

/* Takes in what a verdict shows of a unit's aggregates: that its reads held, and if `written`, that
 * its events are stored. */
void store_learn_unit(gesta_store *store, const gesta_unit *unit, bool written);

#endif
