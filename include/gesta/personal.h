/* Personal data, and forgetting it.
 *
 *     GESTA_FIELD(user_created, email, .personal = true)
 *     GESTA_FIELD(order_placed, address, .personal = true, .subject = "customer")
 *
 * Such a text is stored encrypted under a key of its subject's: the id in the field that `subject`
 * names, in the same struct, or else the event's aggregate. Sent commands, sagas' data and replies
 * that are kept have no aggregate, so they must name it. Handlers see plain text throughout. An
 * aggregate with personal events gets no snapshots. What you copy elsewhere, such as to your own
 * tables, a message or a field that is not personal, is yours to erase. */
#ifndef GESTA_PERSONAL_H
#define GESTA_PERSONAL_H

#include <gesta/unit.h>

/* What a personal text reads as once its subject is forgotten: "[erased]" and an invisible U+2060.
 * It may be emitted or sent, and as part of a key it is absent; a caller's command may not have it.
 * A wrong secret is GESTA_INCOMPATIBLE instead. */
#define GESTA_ERASED "[erased]\xe2\x81\xa0"

GESTA_API bool gesta_is_erased(const char *text); /* false for NULL */

/* Destroys the subject's key when the unit commits. Each aggregate with that id and personal events
 * gets the event below, even if it was deleted, as its last in this unit. That frees all its keys;
 * later events claim keys as usual. States that this unit has read stay as they are. */
GESTA_API gesta_status gesta_forget(gesta_unit *unit, gesta_id subject);

/* An event without fields. Listeners get it, and apply functions do not. */
GESTA_API const gesta_type gesta_forgotten_type;

/* The reason given for an event with new personal data of a subject that is forgotten. */
GESTA_API const gesta_reason gesta_subject_forgotten;

#endif
