/* Sent commands and sagas' tasks, as typed calls of sql/functions/scheduler/. */
#ifndef LIB_DB_SCHEDULER_H
#define LIB_DB_SCHEDULER_H

#include "domain/base/arena.h"
#include "lib/db/db.h"

/* Which commands a thread runs. Queue 0 has those that run in this store, and each further queue
 * has sagas' steps in another. */
struct command_filter {
    const char *types, *queues; /* as claim_commands() takes them */
};

/* `types` ends with NULL. The filter lives in the arena, whose `failed` tells of a lack of memory.
 */
struct command_filter db_command_filter(gesta_arena *arena, const char *const *types,
                                        uint32_t first_queue, uint32_t last_queue);

struct claim_request {
    struct command_filter filter;
    size_t most;
    int64_t ttl_ms;     /* how long a first claim hides a command from other workers */
    int64_t timeout_ms; /* each claim that ends without a report doubles that, up to this */
};

struct claimed_command {
    gesta_id id;
    const char *type;
    gesta_bytes json;
    const char *metadata; /* or NULL */
    uint32_t attempts;    /* that have failed */
    uint32_t lost_claims; /* the earlier claims in a row that ended without a report */
    int64_t overdue_ms;   /* since it first fell due */
};

struct claims {
    struct claimed_command *commands; /* one with lost claims comes alone */
    size_t count;
    bool has_next;      /* some command is waiting, which may be one of these */
    int64_t next_in_ms; /* until the first is due, or its claim expires; negative if that is past */
};

/* Claims commands that are due. */
gesta_status db_claim_commands(const struct db *db, const struct claim_request *request,
                               gesta_arena *arena, struct claims *claims, int64_t deadline_us,
                               gesta_error *error);

enum command_state {
    COMMAND_ABSENT,
    COMMAND_WAITING,
    COMMAND_PARKED,
    COMMAND_DONE
};

/* What became of a command's last try. Each text may be NULL. */
struct command_outcome {
    enum command_state state;
    gesta_status status;
    const char *reason;
    const char *message; /* as stored: see domain/erasure/message.h */
    const char *reply_type;
    const char *reply; /* as JSON */
};

struct command_report {
    gesta_id id;
    struct command_outcome outcome; /* COMMAND_ABSENT deletes the command */
    uint32_t attempts;              /* that have failed */
    int64_t pause_ms; /* until it is due again or, if it is done, until its outcome is deleted */
};

/* Records a try, ahead of the unit's other statements. The unit is refused with
 * `statement_overtaken` unless the command is still waiting. */
gesta_status db_stage_command_report(gesta_unit *unit, const struct command_report *report);

gesta_status db_command_outcome(const struct db *db, gesta_id id, gesta_arena *arena,
                                struct command_outcome *outcome, int64_t deadline_us,
                                gesta_error *error);

#endif
