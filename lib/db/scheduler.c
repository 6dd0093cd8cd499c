#include "lib/db/scheduler.h"

#include "lib/db/call.h"
#include "lib/pg/version.h"

#include <string.h>

static const char *const state_names[] = {[COMMAND_ABSENT] = NULL,
                                          [COMMAND_WAITING] = "waiting",
                                          [COMMAND_PARKED] = "parked",
                                          [COMMAND_DONE] = "done"};

static enum command_state state_named(const char *name)
{
    for (enum command_state state = COMMAND_WAITING; name && state <= COMMAND_DONE; state++)
        if (strcmp(name, state_names[state]) == 0)
            return state;
    return COMMAND_ABSENT;
}

struct command_filter db_command_filter(gesta_arena *arena, const char *const *types,
                                        uint32_t first_queue, uint32_t last_queue)
{
    struct sql_array queues = {0};
    for (uint32_t queue = first_queue; queue <= last_queue; queue++)
        sql_array_add(arena, &queues, NUMBER(queue));
    return (struct command_filter){.types = json_of_names(arena, types), .queues = queues.text};
}

static void read_claims(const PGresult *rows, gesta_arena *arena, struct claims *claims)
{
    enum {
        ID,
        TYPE,
        COMMAND,
        METADATA,
        ATTEMPTS,
        CLAIMS,
        OVERDUE_MS
    };
    int last = row_count(rows) - 1; /* which is no command, but tells of the next */
    claims->has_next = column_bytes(rows, last, OVERDUE_MS).data != NULL;
    claims->next_in_ms = -column_int8(rows, last, OVERDUE_MS);

    claims->count = (size_t)last;
    claims->commands = arena_take(arena, claims->count * sizeof *claims->commands);
    for (int row = 0; claims->commands && row < last; row++)
        claims->commands[row] =
            (struct claimed_command){.id = column_id(rows, row, ID),
                                     .type = db_copy_text(arena, rows, row, TYPE),
                                     .json = db_copy_bytes(arena, rows, row, COMMAND),
                                     .metadata = db_copy_text(arena, rows, row, METADATA),
                                     .attempts = (uint32_t)column_int4(rows, row, ATTEMPTS),
                                     .lost_claims = (uint32_t)column_int4(rows, row, CLAIMS) - 1,
                                     .overdue_ms = column_int8(rows, row, OVERDUE_MS)};
}

gesta_status db_claim_commands(const struct db *db, const struct claim_request *request,
                               gesta_arena *arena, struct claims *claims, int64_t deadline_us,
                               gesta_error *error)
{
    struct command_filter filter = request->filter;
    PGresult *rows;
    gesta_status status =
        db_call(db,
                CALL("claim_commands", NUMBER(LIBRARY_VERSION), filter.types, filter.queues,
                     NUMBER(request->most), NUMBER(request->ttl_ms), NUMBER(request->timeout_ms)),
                deadline_us, &rows, error);
    if (!status)
        read_claims(rows, arena, claims);
    return db_finish(status, rows, arena, error);
}

gesta_status db_stage_command_report(gesta_unit *unit, const struct command_report *report)
{
    const struct command_outcome *outcome = &report->outcome;
    return db_stage_once(
        unit, CALL("finish_command", gesta_id_format(report->id).text, state_names[outcome->state],
                   NUMBER(report->pause_ms), NUMBER(report->attempts), NUMBER(outcome->status),
                   outcome->reason, outcome->message, outcome->reply_type, outcome->reply));
}

gesta_status db_command_outcome(const struct db *db, gesta_id id, gesta_arena *arena,
                                struct command_outcome *outcome, int64_t deadline_us,
                                gesta_error *error)
{
    enum {
        STATE,
        STATUS,
        REASON,
        MESSAGE,
        REPLY_TYPE,
        REPLY
    };
    PGresult *rows;
    gesta_status status =
        db_call(db, CALL("command_outcome", gesta_id_format(id).text), deadline_us, &rows, error);
    if (!status)
        *outcome = (struct command_outcome){.state = state_named(column_bytes(rows, 0, STATE).data),
                                            .status = (gesta_status)column_int4(rows, 0, STATUS),
                                            .reason = db_copy_text(arena, rows, 0, REASON),
                                            .message = db_copy_text(arena, rows, 0, MESSAGE),
                                            .reply_type = db_copy_text(arena, rows, 0, REPLY_TYPE),
                                            .reply = db_copy_text(arena, rows, 0, REPLY)};
    return db_finish(status, rows, arena, error);
}
