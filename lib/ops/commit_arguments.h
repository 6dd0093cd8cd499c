/* A batch of commits as the arguments of commit_batch(), which documents them. */
#ifndef LIB_OPS_COMMIT_ARGUMENTS_H
#define LIB_OPS_COMMIT_ARGUMENTS_H

#include "lib/ops/verdict.h"

/* The parameters of sql/functions/commit/commit_batch.sql, by name. */
enum {
    ARG_LIBRARY,
    ARG_STORE,
    ARG_ATTEMPT,
    ARG_COMMANDS,
    ARG_WAIT,
    ARG_PERMITS,
    ARG_STATEMENT_MS,
    ARG_KNOWN_CODES,
    ARG_WHOLE_TYPES,
    ARG_METADATA_TEXT,
    ARG_LOCK_COMMAND,
    ARG_LOCK_KEY,
    ARG_LOCK_SHARED,
    ARG_FOLLOW_COMMAND,
    ARG_FOLLOW_LEADER,
    ARG_FOLLOW_KIND,
    ARG_AGGREGATE_COMMAND,
    ARG_AGGREGATE_NAME,
    ARG_AGGREGATE_KEY,
    ARG_AGGREGATE_VERSION,
    ARG_AGGREGATE_HEAD,
    ARG_LOOKUP_COMMAND,
    ARG_LOOKUP_ANSWER,
    ARG_LOOKUP_KIND,
    ARG_LOOKUP_CODE,
    ARG_LOOKUP_HASH,
    ARG_LOOKUP_AFTER,
    ARG_LOOKUP_LIMIT,
    ARG_KEY_AGGREGATE,
    ARG_KEY_CHANGE,
    ARG_KEY_CODE,
    ARG_KEY_HASH,
    ARG_KEY_CHECKED,
    ARG_UNDO_COMMAND,
    ARG_UNDO_KEY,
    ARG_TOKEN_COMMAND,
    ARG_TOKEN_HASH,
    ARG_TOKEN_REQUEST,
    ARG_TOKEN_KEEP_S,
    ARG_TOKEN_REPLY_TYPE,
    ARG_TOKEN_REPLY,
    ARG_SUBJECT_COMMAND,
    ARG_SUBJECT_ID,
    ARG_SUBJECT_KEY,
    ARG_EVENT_AGGREGATE,
    ARG_EVENT_ID,
    ARG_EVENT_VERSION,
    ARG_EVENT_TYPE,
    ARG_EVENT_DATA,
    ARG_EVENT_SIZE,
    ARG_EVENT_METADATA,
    ARG_EVENT_SUBJECTS,
    ARG_EVENT_TIME,
    ARG_EVENT_ORIGIN,
    ARGUMENTS
};

/* Puts all but ARG_STATEMENT_MS on the wire, and notes in `sent` where each job's items are. */
void commit_arguments_put(struct wire *wire, struct batch *batch, gesta_id attempt,
                          struct sent *sent);

#endif
