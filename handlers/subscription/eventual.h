/* Keeping an eventual set: a subscription whose listener is the library's own, and stages each
 * event's change of keys. */
#ifndef HANDLERS_SUBSCRIPTION_EVENTUAL_H
#define HANDLERS_SUBSCRIPTION_EVENTUAL_H

#include "domain/model/subscription.h"
#include "handlers/sets/replayer.h"

struct eventual_batch {
    const struct subscription *subscription;
    gesta_unit *unit;
    struct replayer *replayer; /* which has just applied the event */
};

/* Stages the changes of keys. Claims are taken to succeed, and fail the batch if they do not. The
 * batch is then cut shorter until that event `is_first`, and its claims are checked beforehand. */
void eventual_move(struct eventual_batch batch, const struct replay_result *result,
                   const gesta_event *event, bool is_first);

#endif
