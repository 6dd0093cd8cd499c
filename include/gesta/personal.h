/* Personal data, and forgetting it.
 *
 *     GESTA_FIELD(user_created, email, .personal = true)
 *     GESTA_FIELD(order_placed, address, .personal = true, .subject = "customer")
 *
 * Such a text is stored encrypted under a key of its subject's: the id in the field that `subject`
 * names, in the same struct, or else the event's aggregate. Sent commands, sagas' data and replies
 * that are kept have no aggregate, so they must name it. Handlers see plain text throughout. An
 * aggregate with personal events gets no snapshots. What you copy elsewhere, such as to your own
 * tables or a field that is not personal, is yours to erase: see docs/erasure.md. */
#ifndef GESTA_PERSONAL_H
#define GESTA_PERSONAL_H

#include <gesta/unit.h>

/* What a personal text reads as once its subject is forgotten: "[erased]" and an invisible U+2060.
 * It may be emitted or sent, and as part of a key it is absent; a caller's command may not have it.
 * A wrong secret is GESTA_INCOMPATIBLE instead. */
#define GESTA_ERASED "[erased]\xe2\x81\xa0"

GESTA_API bool gesta_is_erased(const char *text); /* false for NULL */

/* Destroys the subject's key when the unit commits. Every aggregate that has their data, however
 * many there are and even if it was deleted, gets an event as its last in this unit. Each frees the
 * keys that its set handlers no longer give when they are run again over the erased texts, and
 * keeps the others. States that the handler has read stay as they are until it returns. Forgetting
 * a subject again changes nothing. GESTA_INCOMPATIBLE: one of those aggregates has a set that the
 * domain lacks. */
GESTA_API gesta_status gesta_forget(gesta_unit *unit, gesta_id subject);

/* The event of an erasure. Apply functions do not get it. A listener does if it lists the type, or
 * lists no events and has aggregates with personal ones. The rows that its SQL then affects are not
 * counted.
 *
 * Without `needs_state`, it hears of every erasure, whichever aggregates it lists, and the event's
 * aggregate id is the subject. With it, it hears from each of its aggregates that had the subject's
 * data, with that aggregate's id and its state as it now reads. */
struct gesta_forgotten {
    gesta_id subject;
};
GESTA_API const gesta_type gesta_forgotten_type;

/* The event's aggregate type where it comes from no aggregate of the listener's. It has no state.
 * List it among the aggregates of a subscription with `needs_state`, to hear of every erasure. */
GESTA_API const gesta_type gesta_subject_type;

/* The reason given for an event with new personal data of a subject that is forgotten. */
GESTA_API const gesta_reason gesta_subject_forgotten;

#endif
