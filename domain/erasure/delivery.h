/* Which of an erasure's events a listener gets. It gets them all as gesta_forgotten_type, and only
 * if it can expect that type: it lists it, or lists no events and has personal aggregates.
 *
 * Without states, it hears of each erasure once, with the subject as the event's aggregate id: from
 * the subject's own aggregate if it listens to that, and else from the subject's stream. It may
 * have loaded any aggregate, so it hears of every erasure.
 *
 * With states, it hears from each of its aggregates whose state has changed. The subject's stream
 * has no state to give, so it must ask for that. */
#ifndef DOMAIN_ERASURE_DELIVERY_H
#define DOMAIN_ERASURE_DELIVERY_H

#include "domain/model/subscription.h"
#include "domain/unit/state.h"

/* The names of aggregate types, which end with NULL, with the subject's stream added if the
 * subscription hears from it. NULL, which stands for all, stays so. */
const char *const *erasure_add_stream(gesta_arena *arena, const gesta_domain *domain,
                                      const struct subscription *subscription,
                                      const char *const *aggregates);

/* Whether the listener gets a stored event for which erasure_is_event() holds. */
bool erasure_is_wanted(const gesta_domain *domain, const struct subscription *subscription,
                       const gesta_record *record);

/* Calls the listener with such an event, which needs no body or aggregate type. */
void erasure_deliver(gesta_unit *unit, const struct subscription *subscription, gesta_event event);

bool erasure_needs_state_at_flush(const gesta_domain *domain, const struct aggregate_type *type);

/* Tell the listeners at flush: of an event that an entry has been given, once its state is
 * redacted; and after all those, of the event in the subject's stream. */
void erasure_deliver_event(gesta_unit *unit, const struct entry *entry, const gesta_record *record);
void erasure_deliver_subject(gesta_unit *unit, gesta_id subject, gesta_id event_id);

#endif
