/* Encrypting the personal text of a page of records, under the keys that the store has for their
 * subjects. A subject that the store lacks gets the key that came with a record, or else a new one.
 * Nothing is written here: whoever stores the records stores those keys with them. */
#ifndef HANDLERS_REPAIR_ENCRYPTER_H
#define HANDLERS_REPAIR_ENCRYPTER_H

#include "handlers/store/store.h"

struct sealer_key {
    struct subject subject;
    struct wrapped_key wrapped; /* as the store has it, or is to; unless the subject is unknown */
    gesta_bytes stored;         /* the answer of its look-up; NULL data until that has come */
};

/* A zeroed one is ready once it has its store and its arena. */
struct sealer {
    gesta_store *store;
    const struct binding *binding;
    gesta_arena *arena;
    struct sealer_key **keys;
    size_t count;
    size_t fetched; /* how many of them are */
    struct table by_id;
};

/* Finds a subject's key, or has the next fetch ask for it. NULL when out of memory. */
struct sealer_key *sealer_want(struct sealer *sealer, gesta_id subject);

/* The same for those that a record most likely needs, to spare it a second try. */
void sealer_want_for(struct sealer *sealer, const struct aggregate *type,
                     const gesta_record *record);

gesta_status sealer_fetch(struct sealer *sealer, int64_t deadline_us, gesta_error *error);

/* Takes the answer of a key's look-up, in place of any that it had. */
gesta_status sealer_learn(struct sealer *sealer, struct sealer_key *key, gesta_bytes answer,
                          gesta_error *error);

/* Gives the record the type, JSON and keys that it is to be stored with. A forgotten subject's
 * plain text becomes GESTA_ERASED. Its keys are zeros for a subject that it or the store has
 * forgotten.
 *
 * GESTA_PENDING: fetch, and call this again. GESTA_INVALID or GESTA_INCOMPATIBLE: the record's
 * fault. After any failure the record is as it was. */
gesta_status sealer_seal(struct sealer *sealer, const struct aggregate *type, gesta_record *record,
                         gesta_error *error);

/* The same for the JSON of a value outside any event. Of the record, only `json` and `keys` count.
 */
gesta_status sealer_seal_value(struct sealer *sealer, const gesta_type *type, gesta_record *record,
                               gesta_error *error);

/* Makes it a condition of a unit's commit that the store has these keys of a sealed record, and has
 * it store or destroy those that it does not. `staged` is a zeroed table for each unit. */
void sealer_stage(struct sealer *sealer, gesta_unit *unit, struct table *staged, gesta_bytes keys);

/* Once that unit has committed. The keys must live as long as the sealer. */
void sealer_note_stored(struct sealer *sealer, gesta_bytes keys);

#endif
