/* The registry of sets, as typed calls of sql/functions/sets/.
 *
 * A code is the number of a row of set_registry: one set of one aggregate type, or an event that
 * has set handlers. */
#ifndef LIB_DB_SETS_H
#define LIB_DB_SETS_H

#include "lib/db/erasure.h"

struct set_codes {
    int32_t *list;
    size_t count;
};

/* A set, or an event that has set handlers, as a program declares it. */
struct set_declaration {
    const char *kind;       /* "constraint", "index" or "handler" */
    const char *name;       /* of the key type, or of the event */
    const char *type;       /* of the aggregate */
    const char *definition; /* a change of it has the set built again */
    bool is_eventual;
    bool is_folded;            /* its key has a folded text */
    const char *const *events; /* of a handler: the names that its event is stored under */
    size_t event_count;
};

struct set_plan_request {
    struct secret_checks secrets;
    const struct set_declaration *declarations;
    size_t count;
    const char *unicode_version;
    struct set_codes outdated; /* to be built again, although their definitions are the same */
    bool may_build, may_enforce;
};

struct planned_set {
    int32_t code; /* 0 if it is new and was not registered */
    uint32_t generation;
    bool is_building;
};

struct set_plan_summary {
    bool is_blocked; /* by a commit under way; nothing else is set, so ask again */
    bool is_building;
    int64_t since;         /* the log's position when the build began */
    int64_t reached;       /* the position that it has got to */
    bool may_have_faults;  /* clashes or placeholders */
    bool is_unicode_newer; /* than any that some set has been used with */
};

/* Compares the declarations with the registry, and enforces or begins to build what differs.
 * `sets` has room for each declaration. */
gesta_status db_plan_sets(const struct db *db, const struct set_plan_request *request,
                          struct planned_set *sets, struct set_plan_summary *summary,
                          int64_t deadline_us, gesta_error *error);

/* Notes that a program with this version of Unicode is about to use the sets. */
gesta_status db_record_unicode(const struct db *db, struct set_codes codes, const char *version,
                               int64_t deadline_us, gesta_error *error);

enum retire_outcome {
    RETIRE_DONE,
    RETIRE_NO_SUCH_SET,
    RETIRE_BLOCKED /* by a commit under way; try again */
};

gesta_status db_retire_set(const struct db *db, const char *name, enum retire_outcome *outcome,
                           int64_t deadline_us, gesta_error *error);

/* Deletes about `most` keys of retired sets. */
gesta_status db_sweep_sets(const struct db *db, int32_t most, bool *more, int64_t deadline_us,
                           gesta_error *error);

/* A key that an aggregate holds, or waits for, in one set. */
struct set_key {
    int32_t code;
    gesta_id aggregate, hash;
};

struct set_keys {
    struct set_key *list;
    size_t count;
};

#endif
