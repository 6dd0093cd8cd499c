/* The events that an erasure leaves in the log. Forgetting a subject writes, in one transaction:
 *
 *     aggregate                        event
 *     each with the subject's id       gesta:Forgotten
 *     each other that has their data   gesta:Redacted
 *     gesta:Subject, with their id     gesta:Forgotten, last and always
 *
 * So the aggregate id of a gesta:Forgotten is always the subject. Every aggregate whose state
 * changes gets a new version, which outdates whatever any process has cached of it. */
#ifndef DOMAIN_MODEL_ERASURE_H
#define DOMAIN_MODEL_ERASURE_H

#include "domain/json/json.h"
#include "domain/model/subject_ids.h"

#include <gesta/personal.h>
#include <gesta/raw.h>

#define ERASURE_STREAM "gesta:Subject"
#define ERASURE_FORGOTTEN "gesta:Forgotten"
#define ERASURE_REDACTED "gesta:Redacted"

/* Puts `mark` in place of each erased text of a value, whose structs it changes. Gives whether
 * there was any. */
bool erasure_respell(gesta_value value, const char *mark);

/* Whether any of a record's keys is destroyed, so that some of its texts may read as erased. */
bool erasure_is_among(gesta_bytes keys);

/* Whether a stored event type is one of the two. */
bool erasure_is_event(const char *type);

/* Whom such an event is about; nil if its data does not say. */
gesta_id erasure_subject(const gesta_record *record);

/* Whether the record is an erasure as format 1 stored it. Those freed all of their aggregate's
 * keys, which others may hold by now, so a replay must free them all too. */
bool erasure_is_format_1(const gesta_record *record);

/* Either event, as a value of gesta_forgotten_type in `arena`. */
gesta_status erasure_decode(gesta_arena *arena, const gesta_record *record, gesta_value *event,
                            gesta_error *error);

#endif
