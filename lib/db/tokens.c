#include "lib/db/tokens.h"

#include "lib/db/call.h"

void db_sweep_tokens(const struct db *db, int32_t most, int64_t timeout_us)
{
    db_call_in_background(db, CALL("sweep_tokens", NUMBER(most)), timeout_us);
}
