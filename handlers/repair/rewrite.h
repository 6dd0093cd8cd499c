/* Replacing the JSON of stored events and sent commands, which only `admin encrypt` and `admin
 * mend` do. Ids, versions, positions and times stay, and so do all checkpoints. */
#ifndef HANDLERS_REPAIR_REWRITE_H
#define HANDLERS_REPAIR_REWRITE_H

#include "handlers/command/repository.h"
#include "handlers/repair/encrypter.h"

/* One transaction. */
struct rewrite {
    gesta_arena arena;
    struct encrypter encrypter;
    struct repository repository;
    struct hashmap staged; /* subjects */
};

/* `binding` has the domain, which the store need not have been opened with. */
void rewrite_init(struct rewrite *rewrite, gesta_store *store, const struct binding *binding);
void rewrite_free(struct rewrite *rewrite);

/* encrypt_event(), for an event or a command as handlers/repair/stored.h gives them, with whatever
 * fetch that takes. */
gesta_status rewrite_encrypt(struct rewrite *rewrite, gesta_record *record, gesta_error *error);

/* Stages an encrypted record in place of the stored one. */
void rewrite_stage(struct rewrite *rewrite, const gesta_record *record);

/* Says that the record's aggregate now replays differently: because the text of a `forgotten`
 * subject has gone or, if that is nil, for any other reason. */
void rewrite_note_change(struct rewrite *rewrite, const gesta_record *record, gesta_id forgotten);

/* GESTA_CONFLICT: a subject's key has changed meanwhile. */
gesta_status rewrite_commit(struct rewrite *rewrite, gesta_error *error);

#endif
