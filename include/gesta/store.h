/* A store runs a domain on one schema of a PostgreSQL database.
 *
 * Open one per process and share it: any thread may call it, and concurrent calls are merged into
 * shared transactions, each with its own result. Handlers run on the calling thread and must not
 * call the store. It reconnects by itself, to whichever of its hosts is the primary.
 *
 * A forked child must open its own. There, calls on the parent's store, units and queues give
 * GESTA_MISUSE or no result, and closing them or stopping its workers does nothing. */
#ifndef GESTA_STORE_H
#define GESTA_STORE_H

#include <gesta/unit.h>

typedef struct gesta_store gesta_store;

typedef enum gesta_level {
    GESTA_INFO,
    GESTA_WARNING, /* something failed, and is tried again */
    GESTA_ERROR    /* work has been set aside, or its outcome is unknown: someone must look */
} gesta_level;

/* Gets a line for each thing that no caller sees, such as a lost connection or a worker's failure.
 * A line is printable UTF-8 without a line feed, and lives until the call returns. Calls come one
 * at a time, on a thread of their own and with no lock held, until gesta_store_close() returns. */
typedef void gesta_logger(void *context, gesta_level level, const char *line);

/* Zeros mean the defaults. Only the logger's context needs to outlive gesta_store_open(). */
typedef struct gesta_options {
    const char *dsn;    /* for libpq; default: GESTA_DSN, else libpq's own environment */
    const char *schema; /* up to 63 printable bytes; default: GESTA_SCHEMA, else "gesta" */
    gesta_bytes secret; /* 16 bytes or more. It protects the hashes of keys, and personal data, from
                           someone who has only the database. Never lose it. */
    const gesta_bytes *previous_secret; /* to change the secret: the old one; empty if none */
    uint32_t timeout_ms;        /* for each step of opening, and for calls; default 30,000 */
    uint32_t connections;       /* for commands and loads, 2 to 64; default 4. A worker and
                                   gesta_query_sql() each take one more. */
    size_t cache_bytes;         /* the most that cached aggregates take; default 64 MiB */
    uint32_t token_retention_s; /* how long a token is remembered; default 24 hours */
    gesta_logger *logger;       /* default: none. It must not call the store. */
    void *logger_context;
    bool no_cache;
    bool no_snapshots;
    bool no_migrate;  /* refuse to open, rather than install or upgrade the schema; run no setups */
    bool no_backfill; /* refuse to open, rather than build a set from stored events */
    bool citus;       /* distribute the store over the workers of a Citus cluster, for good: see
                         docs/scaling.md. Programs that open it afterwards need not say so. */
    bool accept_faults; /* put a set in force although stored aggregates break it: see backfill.h */
} gesta_options;

/* Which server answers a query. The primary answers for a standby that is down, slow or too far
 * behind. */
typedef enum gesta_source {
    GESTA_PRIMARY,
    GESTA_STANDBY, /* one of the connection string's hosts; the answer may be out of date */
    GESTA_STANDBY_CAUGHT_UP /* the same, once it has every command that had returned anywhere */
} gesta_source;

/* Options of one call. Zeros, or a NULL pointer, mean the defaults. */
typedef struct gesta_call {
    uint32_t timeout_ms;  /* a commit that is under way by then gets 250 ms more to be answered */
    const char *metadata; /* a JSON object, stored with each event */

    /* Stored in the metadata of this call's events, and of all that follow from them: see
     * docs/format.md. */
    const char *traceparent;    /* a W3C header's value; ignored unless valid, as W3C asks */
    const char *tracestate;     /* the W3C header that goes with it; up to 512 bytes are kept */
    const char *correlation_id; /* 1 to GESTA_MAX_NAME_BYTES of printable UTF-8 */

    /* For commands only. Once one has succeeded with a token, a repeat gets GESTA_OK and the same
     * reply without being handled, and another command gets gesta_token_mismatch. One that fails
     * leaves the token unused. Tokens are compared byte for byte, within their scope: that is
     * `token_scope`, else `caller`, else "". In a batch, each place has a token of its own. */
    const char *token;
    const char *token_scope;

    /* A write commits only while this lease is held; else it is refused with gesta_lease_lost. */
    const struct gesta_lease *lease;

    /* Runs the call inside a transaction of yours. Give a libpq PGconn with client encoding UTF8,
     * in a READ COMMITTED transaction. Not for batches, queues, leases or the log.
     *
     * GESTA_OK then means only that the work will commit if you commit. After a failure your
     * transaction is as it was, except that with GESTA_UNAVAILABLE the connection is dead. Until
     * the transaction ends, what the call wrote stays locked and holds readers of the log back.
     * GESTA_MAX_FLUSH_ITEMS applies to the whole transaction. */
    struct pg_conn *transaction;

    /* For the calls of query.h and gesta_raw_read(), outside a transaction. Others ignore it. */
    gesta_source source;

    /* If not NULL, gets the list of failures when a command or gesta_unit_flush() ends, and must
     * stay valid until then. For a batch, give an array with one for each command. */
    gesta_failures *failures;

    /* Who makes the call, once you have authenticated them: 1 to GESTA_MAX_NAME_BYTES of printable
     * UTF-8. Handlers get it from gesta_caller(). It scopes the token, is stored in the metadata,
     * and follows as a trace does. It is never encrypted or erased, so give an id, not a name. */
    const char *caller;
} gesta_call;

/* Connects, installs the schema if need be, and builds the domain's new or changed constraints and
 * indexes: see backfill.h. `domain` must outlive the store. `options` may be NULL. On failure
 * `*store` is NULL.
 *
 * GESTA_INCOMPATIBLE has these causes:
 * - the schema, a set or its version of Unicode is newer than this program's;
 * - the secret is wrong;
 * - stored aggregates break a set that must be built;
 * - this program could not read the stored events: see upcast.h. */
GESTA_API GESTA_CHECKED gesta_status gesta_store_open(gesta_domain *domain,
                                                      const gesta_options *options,
                                                      gesta_store **store, gesta_error *error);

/* Call it when no call is under way and its units and queues are closed. NULL is ignored. */
GESTA_API void gesta_store_close(gesta_store *store);

/* Installs or upgrades the schema. Safe to repeat, and to run from many processes at once. It
 * leaves alone what a newer library has installed. The timeout limits only an upgrade's wait for
 * other transactions, which ends in GESTA_BUSY. The upgrade itself takes as long as it needs. */
GESTA_API GESTA_CHECKED gesta_status gesta_schema_migrate(const gesta_options *options,
                                                          gesta_error *error);

/* The SQL that does the same, for psql. The caller passes `*sql` to free(). */
GESTA_API GESTA_CHECKED gesta_status gesta_schema_sql(const gesta_options *options, char **sql,
                                                      gesta_error *error);

/* Runs a command to its end, again after each conflict, until the deadline. `reply` may be NULL;
 * else it gets the handler's reply, for gesta_value_free(), or zeros. Any status may come back but
 * GESTA_CONFLICT. */
GESTA_API GESTA_CHECKED gesta_status gesta_execute(gesta_store *store, gesta_value command,
                                                   const gesta_call *call, gesta_value *reply,
                                                   gesta_error *error);

/* Parses `size` bytes of JSON as a command of the domain. Pass `*command` to gesta_value_free().
 * GESTA_INVALID names the cause.
 *
 * The JSON is an object with the command's fields and no other members, except these two:
 * - If `name` is NULL, the member "command" names the command's type.
 * - If `token` is not NULL, there may be a text "token". `*token` gets a copy to free(), or
 *   NULL. */
GESTA_API GESTA_CHECKED gesta_status gesta_command_parse(gesta_store *store, const char *name,
                                                         const char *json, size_t size,
                                                         gesta_value *command, char **token,
                                                         gesta_error *error);

/* A unit of work for use as a repository, without a command: add aggregates with gesta_create(),
 * load others, emit events, then flush. Its reads wait for the server, as a handler's do.
 * Each read and the flush get the call's timeout. */
GESTA_API GESTA_CHECKED gesta_status gesta_unit_open(gesta_store *store, const gesta_call *call,
                                                     gesta_unit **unit, gesta_error *error);

/* Commits all that the unit staged, or nothing; a unit flushes once. GESTA_CONFLICT: something it
 * read has changed, so repeat the work in a new unit. */
GESTA_API GESTA_CHECKED gesta_status gesta_unit_flush(gesta_unit *unit, gesta_error *error);

/* Frees a unit from gesta_unit_open(), and drops what was not flushed. NULL is ignored. */
GESTA_API void gesta_unit_close(gesta_unit *unit);

#endif
