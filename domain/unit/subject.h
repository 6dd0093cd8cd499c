/* The subjects whose personal data a unit deals with. A key is a look-up, and so is checked again
 * when the unit commits: if two units each make the first key of a subject, the second to commit
 * is stale, runs again, and uses the other's key. */
#ifndef DOMAIN_UNIT_SUBJECT_H
#define DOMAIN_UNIT_SUBJECT_H

#include "domain/model/personal.h"
#include "domain/unit/state.h"

/* Completes a subject that has its id. When `encrypting`, one that has no key is given one. */
gesta_status subject_find(gesta_unit *unit, struct subject *subject, bool encrypting);

/* Writes a value as JSON, in `arena`, with its personal texts encrypted. `own` is an event's
 * aggregate, or nil. On a failure, which is the unit's, it gives NULL text. */
struct json_text subject_encode(gesta_unit *unit, gesta_arena *arena, gesta_value value,
                                enum json_mode mode, gesta_id own);

/* Decrypts the personal texts of a value that has just been decoded. */
gesta_status subject_open(gesta_unit *unit, gesta_value value);

/* Notes that these subjects' texts go into an entry's state. */
void subject_add_to_entry(gesta_unit *unit, struct entry *entry, struct subject_ids subjects);

/* Adds the subjects of the states that a unit has read, and of the texts that it has encrypted or
 * decrypted. */
void exposure_add_unit(struct exposure *exposure, gesta_arena *arena, const gesta_unit *unit);

/* From now on the unit takes the subject for forgotten, and stores no key that it has made them. */
gesta_status subject_forget(gesta_unit *unit, gesta_id subject);

/* One of the unit's events as a read would give it, with its keys, in the unit's memory. */
gesta_status subject_record(gesta_unit *unit, const struct change_event *event,
                            gesta_record *record);

/* Whether a record's keys include the subject's. */
bool subject_keys_name(gesta_bytes keys, gesta_id subject);

/* As lookup_prefetch(), for the key of one subject, or of all that a measured value names. */
void subject_prefetch(gesta_unit *unit, gesta_id subject);
void subject_prefetch_all(gesta_unit *unit, gesta_value value);

#endif
