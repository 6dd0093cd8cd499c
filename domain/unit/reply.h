/* How a reply is kept, with a token or as the outcome of a sent command.
 *
 * Its personal fields are encrypted as an event's are. But a handler may also put personal data
 * into fields that are not marked, as when it replies with its state. So if its unit had such data
 * in hand, a reply that has other texts, bytes or JSON is kept as an array of two:
 *
 *     [the reply with all of those erased, the whole reply in an envelope]
 *
 * A reader takes the second for as long as it can be decrypted, and then the first. */
#ifndef DOMAIN_UNIT_REPLY_H
#define DOMAIN_UNIT_REPLY_H

#include "domain/json/json.h"

#include <gesta/unit.h>

/* Writes the unit's reply as JSON, in `arena`. On a failure, which is the unit's, it gives NULL
 * text. */
struct json_text reply_encode(gesta_unit *unit, gesta_arena *arena);

/* Makes a stored reply the unit's. */
gesta_status reply_read(gesta_unit *unit, const char *name, const char *json);

#endif
