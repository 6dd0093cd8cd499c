/* The keys of data subjects, as typed calls of sql/functions/erasure/. */
#ifndef LIB_DB_ERASURE_H
#define LIB_DB_ERASURE_H

#include "domain/crypto/cipher.h"
#include "lib/db/db.h"

/* The wrapped keys of those of the subjects that have one, as exposure_add_keys() takes them. */
gesta_status db_read_keys(const struct db *db, const gesta_id *subjects, size_t count,
                          gesta_arena *arena, gesta_bytes *keys, int64_t deadline_us,
                          gesta_error *error);

/* Those of the subjects that have been forgotten. */
gesta_status db_find_forgotten(const struct db *db, const gesta_id *subjects, size_t count,
                               gesta_arena *arena, const gesta_id **forgotten,
                               size_t *forgotten_count, int64_t deadline_us, gesta_error *error);

/* Fingerprints of the application's secret, and of the one that it replaces or else nil. */
struct secret_checks {
    gesta_id current, previous;
};

/* GESTA_INCOMPATIBLE unless the store's secret is one of them. */
gesta_status db_confirm_secret(const struct db *db, struct secret_checks secrets,
                               int64_t deadline_us, gesta_error *error);

struct wrapped_keys {
    struct wrapped_key *list;
    size_t count;
};

/* One step of a change of secret. */
struct rewrap_step {
    gesta_id secret_check;         /* of the new secret */
    struct wrapped_keys rewrapped; /* to store */
    gesta_id after;                /* the last subject that has been read, or nil */
    int32_t most;
};

/* Stores the step's keys and reads the `next` ones. If there are none, the change is finished. */
gesta_status db_rewrap_keys(const struct db *db, const struct rewrap_step *step, gesta_arena *arena,
                            struct wrapped_keys *next, int64_t deadline_us, gesta_error *error);

#endif
