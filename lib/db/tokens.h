/* Idempotency tokens, as far as they are not part of a commit. */
#ifndef LIB_DB_TOKENS_H
#define LIB_DB_TOKENS_H

#include "lib/db/db.h"

/* Has up to `most` expired tokens deleted in the background. */
void db_sweep_tokens(const struct db *db, int32_t most, int64_t timeout_us);

#endif
