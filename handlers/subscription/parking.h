/* Parking: a subscription sets aside an event that keeps failing, and holds back the later events
 * of its aggregate, while its checkpoint moves on. Only the aggregate and the first held version
 * are stored. A retry reads the events from the aggregate's own stream. */
#ifndef HANDLERS_SUBSCRIPTION_PARKING_H
#define HANDLERS_SUBSCRIPTION_PARKING_H

#include "handlers/subscription/checkpoint.h"

#define DEATH_MESSAGE "a worker died, and may have been handling this event"

/* Parks the next event, and moves the checkpoint past it. */
gesta_status parking_add(struct checkpoint *checkpoint, const gesta_record *record,
                         const char *failure);

/* Takes the records that are held back out of a page. */
gesta_status parking_hold_back(struct checkpoint *checkpoint, struct log_page *page,
                               gesta_error *error);

/* Delivers one batch of an aggregate that is to be retried. An event that fails is parked again. */
gesta_status parking_retry(struct checkpoint *checkpoint, gesta_error *error);

#endif
