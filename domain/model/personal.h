/* Finding the personal texts of a value, to encrypt or decrypt them. */
#ifndef DOMAIN_MODEL_PERSONAL_H
#define DOMAIN_MODEL_PERSONAL_H

#include "domain/model/registry.h"
#include "domain/model/subject_ids.h"

#include <gesta/personal.h>
#include <gesta/raw.h>

/* A person whose data is encrypted under a key of their own. */
struct subject {
    gesta_id id;
    enum {
        SUBJECT_UNKNOWN, /* it has no key */
        SUBJECT_KNOWN,
        SUBJECT_FORGOTTEN
    } state;
    struct cipher_key key;
};

/* Where a walk over a value gets its keys and its memory. */
struct cipher {
    /* Completes a subject that has its id. When `encrypting`, one that has no key is given one. */
    gesta_status (*find)(const struct cipher *cipher, struct subject *subject, bool encrypting,
                         gesta_error *error);
    void *context;
    gesta_arena *arena;
    bool refuses_forgotten; /* when encrypting; else their texts are stored as erased */
};

/* Both change the value's own structs in place. `own` is the default subject, or nil. */
gesta_status personal_encrypt(const struct cipher *cipher, gesta_value value, gesta_id own,
                              gesta_error *error);
gesta_status personal_decrypt(const struct cipher *cipher, gesta_value value, gesta_error *error);

/* Only finds, as if to encrypt, each subject that a personal text of the value names. */
gesta_status personal_visit(const struct cipher *cipher, gesta_value value, gesta_error *error);

/* Whether any text of a measured value is GESTA_ERASED. */
bool personal_has_erased(const gesta_type *type, const void *data);

/* Completes a subject from stored keys, among which it need not be. */
gesta_status personal_find(const struct binding *binding, gesta_bytes keys, struct subject *subject,
                           gesta_error *error);

/* personal_decrypt() with the keys that came with a record. */
gesta_status personal_open_record(const struct binding *binding, const gesta_record *record,
                                  gesta_arena *arena, gesta_value event, gesta_error *error);

/* The subjects of the encrypted texts in JSON, each once. If memory runs out, the arena fails. */
struct subject_ids personal_subjects(gesta_arena *arena, const char *json);

/* Wiring: notes that an aggregate's events may be stored as this type. */
void personal_note_event(gesta_domain *domain, struct aggregate_type *type,
                         const gesta_type *event);

#endif
