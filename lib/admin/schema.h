/* Installing the schema, and what a store reads when it opens. */
#ifndef LIB_ADMIN_SCHEMA_H
#define LIB_ADMIN_SCHEMA_H

#include "lib/pg/connection.h"

struct identity {
    gesta_id id;
    uint8_t salt[32];
    bool distributed; /* by Citus */
};

/* The call's timeout, the store's, or the default: whichever comes first that is not 0. */
int64_t timeout_us_of(const gesta_call *call, uint32_t store_ms);

/* Reads the store's identity, after installing or upgrading the schema if that is allowed. */
gesta_status schema_open(struct connection *connection, bool may_migrate, struct timeouts timeouts,
                         struct identity *identity, gesta_error *error);

#endif
