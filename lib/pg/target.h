/* Where a store is: a server and a schema, from the options or the environment. */
#ifndef LIB_PG_TARGET_H
#define LIB_PG_TARGET_H

#include "lib/pg/hosts.h"

#include <gesta/store.h>

enum {
    SCHEMA_BYTES = 63
};

struct target {
    char *dsn;
    struct host_list *host_list;
    char schema[SCHEMA_BYTES + 1];
    char identifier[2 * SCHEMA_BYTES + 3]; /* the schema, quoted for SQL */
    char literal[2 * SCHEMA_BYTES + 4];    /* and as a string constant */
    bool citus;                            /* the store is to be distributed */
    char own_settings[256];                /* the store's, once read by settings_read() */
};

/* GESTA_INVALID for a bad schema name. The server is left out. */
gesta_status target_name_schema(struct target *target, const gesta_options *options,
                                gesta_error *error);

/* GESTA_INVALID also for a connection string that is malformed, which is never quoted. */
gesta_status target_init(struct target *target, const gesta_options *options, gesta_error *error);
void target_free(struct target *target);

#endif
