/* Encrypting the personal text of a page of records, under the keys that the store has for their
 * subjects. A subject that the store lacks gets the key that came with a record, or else a new one.
 * Nothing is written here: whoever stores the records stores those keys with them. */
#ifndef HANDLERS_REPAIR_ENCRYPTER_H
#define HANDLERS_REPAIR_ENCRYPTER_H

#include "handlers/store/store.h"

struct encrypter_key {
    struct subject subject;
    struct wrapped_key wrapped; /* as the store has it, or is to; unless the subject is unknown */
    gesta_bytes stored;         /* the answer of its look-up; NULL data until that has come */
};

/* A zeroed one is ready once it has its store and its arena. */
struct encrypter {
    gesta_store *store;
    const struct binding *binding;
    gesta_arena *arena;
    struct encrypter_key **keys;
    size_t count;
    size_t fetched; /* the first so many have been fetched */
    struct hashmap by_id;
};

/* Finds a subject's key, or has the next fetch ask for it. NULL when out of memory. */
struct encrypter_key *encrypter_want(struct encrypter *encrypter, gesta_id subject);

/* The same for those that a record most likely needs, to spare it a second try. */
void encrypter_want_for(struct encrypter *encrypter, const struct aggregate_type *type,
                        const gesta_record *record);

gesta_status encrypter_fetch(struct encrypter *encrypter, int64_t deadline_us, gesta_error *error);

/* Takes the answer of a key's look-up, in place of any that it had. */
gesta_status encrypter_learn(struct encrypter *encrypter, struct encrypter_key *key,
                             gesta_bytes answer, gesta_error *error);

/* Gives the record the type, JSON and keys that it is to be stored with. A forgotten subject's
 * plain text becomes GESTA_ERASED. Its keys are zeros for a subject that it or the store has
 * forgotten.
 *
 * GESTA_PENDING: fetch, and call this again. GESTA_INVALID or GESTA_INCOMPATIBLE: the record's
 * fault. After any failure the record is as it was. */
gesta_status encrypt_event(struct encrypter *encrypter, const struct aggregate_type *type,
                           gesta_record *record, gesta_error *error);

/* The same for the JSON of a value outside any event. Of the record, only `json` and `keys` count.
 */
gesta_status encrypt_value(struct encrypter *encrypter, const gesta_type *type,
                           gesta_record *record, gesta_error *error);

/* Makes it a condition of a unit's commit that the store has these keys of an encrypted record, and
 * has it store or destroy those that it does not. `staged` is a zeroed table for each unit. */
void encrypter_stage(struct encrypter *encrypter, gesta_unit *unit, struct hashmap *staged,
                     gesta_bytes keys);

/* Once that unit has committed. The keys must live as long as the encrypter. */
void encrypter_note_stored(struct encrypter *encrypter, gesta_bytes keys);

#endif
