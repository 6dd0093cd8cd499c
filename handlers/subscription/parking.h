/* Events that a subscription has given up on, and those that are held behind them. */
#ifndef HANDLERS_SUBSCRIPTION_PARKING_H
#define HANDLERS_SUBSCRIPTION_PARKING_H

#include "handlers/subscription/checkpoint.h"

#define DEATH_MESSAGE "a worker died, and may have been handling this event"

/* Parks the next event, and moves the checkpoint past it. */
gesta_status parking_add(struct checkpoint *checkpoint, const gesta_record *record,
                         const char *failure);

/* Takes the records that are held out of a page. */
gesta_status parking_hold_back(struct checkpoint *checkpoint, struct log_page *page,
                               gesta_error *error);

/* Replays one batch of an aggregate that is to be retried. An event that fails is parked again. */
gesta_status parking_replay(struct checkpoint *checkpoint, gesta_error *error);

#endif
