/* The keys of the aggregates in a unit: running set handlers, and working out the net change. */
#ifndef DOMAIN_UNIT_KEYS_H
#define DOMAIN_UNIT_KEYS_H

#include "domain/unit/unit.h"

/* Runs the set handlers of an event that has just been applied. */
gesta_status key_set_on_event(gesta_unit *unit, struct entry *entry, const struct event_rule *rule,
                              const gesta_event *event);

/* These settle which keys the entry wants, until it gets another event: none, or those of the image
 * but for any key of a constraint that it did not want before. */
gesta_status key_set_drop_all(gesta_unit *unit, struct entry *entry);
gesta_status key_set_keep_only(gesta_unit *unit, struct entry *entry,
                               const struct aggregate *aggregate);

/* Runs the state handlers, adds the entry's net change to the changeset, and gives `after` the
 * keys that it will hold. */
gesta_status key_set_settle(gesta_unit *unit, struct entry *entry, struct aggregate *after);

/* Refuses a unit in which two aggregates claim one key. */
void key_set_check_claims(gesta_unit *unit);

/* Looks up the claims of a unit that will not be sent, to list those that are taken. */
void key_set_probe_claims(gesta_unit *unit);

#endif
