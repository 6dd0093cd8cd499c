/* Keeping a set from a subscription. */
#ifndef HANDLERS_SUBSCRIPTION_EVENTUAL_H
#define HANDLERS_SUBSCRIPTION_EVENTUAL_H

#include "handlers/subscription/delivery.h"

/* Stages an event's change of keys. Claims are taken to succeed, and fail the batch if they do not.
 * Those of a batch's first event are judged beforehand, against what is stored. */
void eventual_move(struct delivery *delivery, const struct changeset *changes,
                   const gesta_event *event, bool is_first);

#endif
