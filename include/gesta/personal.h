/* Encrypting personal data, and erasing it by destroying the key.
 *
 *     GESTA_STRUCT(joined, "Joined", (const char *, email, .personal = true));
 *     GESTA_STRUCT(ordered, "Ordered", (gesta_id, customer),
 *                  (const char *, address, .personal = true, .subject = "customer"));
 *
 * Such a text is stored encrypted, under a key that belongs to its subject: the person whom it is
 * about. `.subject` names the field of the same struct that holds their id. Without it, the subject
 * is the event's aggregate. Sent commands, sagas' data and stored replies have no aggregate, so
 * they must name a subject.
 *
 * Handlers always see plain text. An aggregate with personal events gets no snapshots. What you
 * copy elsewhere, such as to your own tables or to a field that is not personal, you must erase
 * yourself: see docs/erasure.md. */
#ifndef GESTA_PERSONAL_H
#define GESTA_PERSONAL_H

#include <gesta/unit.h>

/* What a personal text reads as once its subject is forgotten: "[erased]" and an invisible U+2060.
 * A handler may emit or send it, but a caller's command may not contain it. A key with such a part
 * claims nothing. A wrong secret gives GESTA_INCOMPATIBLE, never this. */
#define GESTA_ERASED "[erased]\xe2\x81\xa0"

GESTA_API bool gesta_is_erased(const char *text); /* false for NULL */

/* Destroys the subject's encryption key when the unit commits. Forgetting them again changes
 * nothing.
 *
 * Every aggregate that has their data, even a deleted one, gets an erasure event after all else
 * that this unit emits. Its set handlers are run again with the texts erased, and it frees the keys
 * that they no longer give. States that the handler has already read do not change.
 *
 * GESTA_INCOMPATIBLE: one of those aggregates has a constraint or an index that this domain
 * lacks. */
GESTA_API gesta_status gesta_forget(gesta_unit *unit, gesta_id subject);

/* The event of an erasure. Apply functions do not get it. A listener gets it if its subscription
 * lists this type, or lists no events and has an aggregate type with personal events. For this
 * event, gesta_sql() does not check the number of rows.
 *
 * Without `needs_state`, the listener hears of every erasure, whichever aggregates it lists, and
 * the event's aggregate id is the subject. With `needs_state`, it hears once from each of its
 * aggregates that had the subject's data, with that aggregate's id and its state after the
 * erasure. */
struct gesta_forgotten {
    gesta_id subject;
};
GESTA_API const gesta_type gesta_forgotten_type;

/* The aggregate type of an erasure event that comes from none of the listener's aggregates. It has
 * no state. A subscription with `needs_state` lists it among its aggregates to hear of every
 * erasure. */
GESTA_API const gesta_type gesta_subject_type;

/* The reason given for an event with new personal data of a subject that is forgotten. */
GESTA_API const gesta_reason gesta_subject_forgotten;

#endif
