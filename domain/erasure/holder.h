/* What forgetting and redacting share: a unit's erasures, and the aggregates that hold a subject's
 * data. */
#ifndef DOMAIN_ERASURE_HOLDER_H
#define DOMAIN_ERASURE_HOLDER_H

#include "domain/unit/state.h"

struct erasure {
    gesta_id subject;
    bool is_whole; /* else it only destroys the key, and an import brings the events */
    bool is_new;   /* the store has yet to record it */
    gesta_bytes holders;
    struct json_text metadata;
    gesta_id id;     /* of the event in the subject's own stream */
    gesta_time time; /* the same, if that is imported */
};

/* One of the holders that a look-up gave. */
struct holder {
    gesta_id id;
    const char *type;
};

/* Takes the first off a look-up's answer. False if there is none. */
bool holders_next(gesta_bytes *holders, struct holder *holder);

/* Gives an entry an event, new or imported, of the subject's erasure. */
gesta_status holder_stage_event(gesta_unit *unit, struct entry *entry, gesta_id subject,
                                struct change_event event);

/* The same with a new event. */
gesta_status holder_stage_erasure(gesta_unit *unit, struct entry *entry,
                                  const struct erasure *erasure);

#endif
