/* The subjects whose personal data a unit deals with. A key is a look-up, and so is checked again
 * when the unit commits: of two first writes for one subject, one is stale and takes the other's
 * key. */
#ifndef DOMAIN_SUBJECT_H
#define DOMAIN_SUBJECT_H

#include "domain/personal.h"
#include "domain/unit.h"

/* Makes it a condition of the unit that nobody has been forgotten since the image was made. */
void subject_rely_on(gesta_unit *unit, const struct image *image);

/* Writes a value as JSON, in `arena`, with its personal texts sealed. `own` is an event's
 * aggregate, or nil. On a failure, which is the unit's, it gives NULL text. */
struct json_text subject_encode(gesta_unit *unit, gesta_arena *arena, gesta_value value,
                                enum json_mode mode, gesta_id own);

/* Opens the personal texts of a value that has just been decoded. */
gesta_status subject_open(gesta_unit *unit, gesta_value value);

/* Gives an image what a later unit needs to go on from it without asking. */
void subject_picture(const gesta_unit *unit, const struct entry *entry, struct image *after);

#endif
