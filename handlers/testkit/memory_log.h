/* A scenario's events and its subjects' keys, kept as a store keeps them: as JSON, with personal
 * texts encrypted. Every state that a scenario reads is replayed from here. */
#ifndef HANDLERS_TESTKIT_MEMORY_LOG_H
#define HANDLERS_TESTKIT_MEMORY_LOG_H

#include "domain/model/aggregate.h"
#include "domain/model/erasure.h"

/* How far one reader has replayed one stream. A zeroed one is at the start. */
struct memory_replay {
    struct aggregate *aggregate; /* with the keys that it wants in the reader's sets */
    size_t erasures;             /* the log's count when it began; after another it is outdated */
};

struct memory_stream {
    const struct aggregate_type *type; /* NULL for a subject's own stream */
    gesta_id id;
    gesta_record *records; /* by version, less one */
    size_t count;
    struct memory_replay replay; /* of the state alone */
};

struct memory_position {
    struct memory_stream *stream;
    size_t record;
};

struct memory_log {
    const struct binding *binding;
    gesta_arena arena;
    struct memory_position *order; /* of all the records, as they were appended */
    size_t count;
    struct memory_stream **streams;
    size_t stream_count;
    struct hashmap by_identity;  /* the streams */
    struct hashmap subject_keys; /* struct wrapped_key by subject; destroyed ones too */
    size_t erasures;
};

void memory_log_free(struct memory_log *log);

/* NULL if it has no events. */
struct memory_stream *memory_log_stream(const struct memory_log *log,
                                        const struct aggregate_type *type, gesta_id id);

/* Copies a record that has its id, aggregate id, time, type, JSON and metadata, and fills in the
 * rest. NULL when out of memory. */
struct memory_stream *memory_log_append(struct memory_log *log, const struct aggregate_type *type,
                                        gesta_record record);

/* NULL if the subject has never had one. */
const struct wrapped_key *memory_log_key(const struct memory_log *log, gesta_id subject);
void memory_log_keep_key(struct memory_log *log, struct wrapped_key key);
void memory_log_destroy_key(struct memory_log *log, gesta_id subject);

/* The keys of the subjects whose encrypted texts are in `json`, as a record has them. */
gesta_bytes memory_log_keys_for(const struct memory_log *log, gesta_arena *arena, const char *json);

/* What a replay works out besides the state. */
struct memory_view {
    const gesta_type *set;     /* the keys of this set, */
    bool has_commit_sets;      /* or of all those that commits keep */
    struct subject_ids erased; /* read as forgotten already */
};

/* Moves a replay to a version of its stream. It must always be given the same view. */
gesta_status memory_log_replay(const struct memory_log *log, const struct memory_stream *stream,
                               struct memory_view view, size_t version,
                               struct memory_replay *replay, gesta_error *error);

/* Moves the stream's own replay to its last event. */
gesta_status memory_log_catch_up(const struct memory_log *log, struct memory_stream *stream,
                                 gesta_error *error);

#endif
