/* The record of searches for personal text that is not encrypted, as typed calls of
 * sql/functions/repair/. A search covers one aggregate type or one command type, by name. */
#ifndef LIB_DB_PLAINTEXT_H
#define LIB_DB_PLAINTEXT_H

#include "domain/base/arena.h"
#include "lib/db/db.h"

struct plain_search {
    const char *name;
    bool is_personal; /* else there is nothing to search for */
    gesta_id fields;  /* a hash of its personal fields; when they change, it is searched again */
};

/* One for each of a domain's aggregate types and commands. */
struct plain_searches {
    struct plain_search *list;
    size_t count;
};

/* A subject with such text. */
struct plain_finding {
    gesta_id subject;
    const char *search; /* its name */
};

/* A zeroed list is empty. */
struct plain_findings {
    gesta_arena arena; /* of the list and its names */
    struct plain_finding *list;
    size_t count;
};

struct unfinished_search {
    const char *name;
    int64_t reached; /* a position */
};

struct search_state {
    struct unfinished_search *unfinished;
    size_t count;
    bool has_findings; /* the store is known to have such text */
};

/* Registers the searches that are new, and tells which are unfinished. */
gesta_status db_begin_plain_search(const struct db *db, struct plain_searches searches,
                                   gesta_arena *arena, struct search_state *state,
                                   int64_t deadline_us, gesta_error *error);

struct search_progress {
    int64_t reached;
    bool is_done;
    struct plain_findings findings; /* since the last call */
};

gesta_status db_note_plain(const struct db *db, struct plain_searches searches,
                           const struct search_progress *progress, int64_t deadline_us,
                           gesta_error *error);

/* Records that all such text has been encrypted, but for what is `left`. */
gesta_status db_end_encrypt(const struct db *db, struct plain_searches searches,
                            const struct plain_findings *left, int64_t deadline_us,
                            gesta_error *error);

#endif
