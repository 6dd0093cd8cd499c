/* What a unit of work hands to the store: all that it read and all that it would write, as plain
 * values that refer to no user's struct. */
#ifndef DOMAIN_UNIT_CHANGESET_H
#define DOMAIN_UNIT_CHANGESET_H

#include "domain/crypto/cipher.h"
#include "domain/model/key_change.h"
#include "domain/model/subject_ids.h"
#include "domain/model/trace.h"

#include <gesta/raw.h>

struct change_aggregate {
    const char *type;
    gesta_id id;
    int64_t version;   /* that it must be at */
    gesta_id head;     /* the event that must be its last; nil to go by the version alone */
    gesta_id new_head; /* nil if it is only read */
};

struct change_event {
    gesta_id id;
    size_t aggregate; /* a place in the changeset's list */
    int64_t version;
    const char *type;
    struct json_text json;
    const char *plain_json; /* before encryption, or NULL. Never stored; it dies with the unit. */
    struct json_text metadata;   /* neighbours that have the same share its text */
    struct subject_ids subjects; /* of its personal data, each once */
    gesta_time time;             /* of an imported event; else it gets the time of its commit */
    const char *origin;          /* the same; or NULL */
    bool is_imported;            /* it comes with its id and metadata too */
    bool is_erasure;             /* it comes with its metadata, and no limit refuses it */
};

/* The numbers and the answers are those of sql/functions/read/lookup.sql. */
enum lookup_kind {
    LOOKUP_OWNER = 1,
    LOOKUP_COUNT,
    LOOKUP_MEMBERS,
    LOOKUP_TOKEN,
    LOOKUP_LEASE,
    LOOKUP_SUBJECT,
    LOOKUP_HOLDERS
};

struct lookup {
    enum lookup_kind kind;
    int32_t code;
    gesta_id hash;
    gesta_id after;
    int32_t limit;
    gesta_bytes answer;
};

/* A subject is locked as an aggregate of this type would be. */
#define SUBJECT_LOCK_TYPE ""

struct change_token {
    gesta_id hash; /* nil for none */
    gesta_id request;
    int64_t keep_s;
    const char *reply_type; /* NULL for none */
    struct json_text reply;
};

/* A command to store for workers, or the cancellation of the one that has this name. */
struct send {
    gesta_id id;      /* nil for a cancellation */
    const char *name; /* or NULL */
    const char *type; /* NULL for a cancellation */
    struct json_text command;
    struct json_text metadata;
    gesta_time at;
    int64_t after_ms;
    uint32_t queue;  /* see saga_queue() */
    bool hides_name; /* it may quote personal data, so only its hash is stored */
};

/* Forgetting a subject. The store destroys their key, and gives the erasure's event to their own
 * stream and to each holder that the changeset has none for. */
struct change_erasure {
    gesta_id subject;
    bool is_whole; /* else it only destroys the key, and an import brings the events */
    struct json_text metadata;
    gesta_id id;     /* of the event in the subject's own stream */
    gesta_time time; /* the same, if that is imported */
};

/* Aggregates that get an erasure's event. The store drops their keys from the sets that no commit
 * keeps, such as one that is being built. */
struct change_redacted {
    const char *type;
    const gesta_id *ids;
    size_t count;
};

enum statement_kind {
    STATEMENT_SQL,
    STATEMENT_SEND,
    STATEMENT_ERASURE,
    STATEMENT_REDACTED,
    STATEMENT_UNICODE_CHECK /* fails if a set's keys were folded by a newer Unicode than ours */
};

/* Work that a commit does after it has written its events and keys, in the order of staging. */
struct change_statement {
    enum statement_kind kind;
    union {
        struct send *send;
        const struct change_erasure *erasure;
        const struct change_redacted *redacted;
        int32_t set_code;
    };

    /* A STATEMENT_SQL comes with these. For the other kinds they are the store's to fill in. */
    const char *sql;
    char name[24]; /* a hash of the SQL, to prepare it under */
    const char *const *values;
    int value_count;

    int64_t rows; /* that it must affect, unless negative */
    const gesta_reason *reason;
    struct stand_ins *stand_ins; /* NULL until the server has refused an erased text */
};

/* Why statements failed, beyond what the error says. */
struct rejection {
    const struct change_statement *statement; /* that failed, if that is known */
    bool miscounted;
    const char *constraint;
};

struct changeset {
    struct change_aggregate *aggregates;
    size_t aggregate_count;
    struct lookup *lookups;
    size_t lookup_count;
    struct change_key *keys;
    size_t key_count;
    struct change_event *events;
    size_t event_count;
    struct change_statement *statements;
    size_t statement_count;
    struct wrapped_key *subjects; /* keys that are new */
    size_t subject_count;
    struct change_aggregate *erased; /* the subjects that it forgets and their holders, to lock */
    size_t erased_count;
    bool sends; /* some statement stores a command for workers */
    struct change_token token;
    struct json_text metadata; /* for the next event */

    /* The event that a worker's listener is handling; else its id is nil. While an event is being
     * imported, this has only its metadata, for the listeners at flush. */
    struct cause cause;
    bool follows_history; /* that event is imported history, whose effects must not be repeated */
    size_t bytes;
    gesta_id first_event_id;
};

static inline bool changeset_writes(const struct changeset *changes)
{
    return changes->event_count || changes->statement_count || changes->subject_count ||
           changes->token.keep_s;
}

/* Checks a call's metadata, which may be NULL, and copies it into the changeset. */
gesta_status changeset_set_metadata(struct changeset *changes, gesta_arena *arena,
                                    const char *metadata, gesta_error *error);

/* What is staged from now on follows from this stored event, or with NULL from none. It must last
 * until the next such call. */
void changeset_follow(struct changeset *changes, const gesta_record *record);

/* The metadata that an event would get now. */
gesta_status changeset_next_metadata(struct changeset *changes, gesta_arena *arena,
                                     struct json_text *metadata, gesta_error *error);

/* An event as another store's record has it, with its texts copied to `arena`, which may fail. Its
 * aggregate, version and subjects are left to the caller. */
struct change_event changeset_imported_event(gesta_arena *arena, const gesta_record *record);

/* Adds an event, whose texts it borrows, within the limits of a flush. Gives it an id that no other
 * changeset has, a rerun's included: an id stands for all the history up to its event. */
gesta_status changeset_add_event(struct changeset *changes, gesta_arena *arena,
                                 struct change_event event, gesta_error *error);

#endif
