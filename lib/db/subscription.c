#include "lib/db/subscription.h"

#include "lib/db/call.h"
#include "lib/pg/session.h"
#include "lib/pg/version.h"

gesta_status db_subscribe(const struct db *db, const gesta_subscription *subscription,
                          bool may_act_outside, int64_t deadline_us, gesta_error *error)
{
    return db_call(db,
                   CALL("subscribe", subscription->name, NUMBER(subscription->parts),
                        NUMBER(subscription->skips_history), NUMBER(may_act_outside)),
                   deadline_us, NULL, error);
}

gesta_status db_heartbeat(const struct db *db, const struct heartbeat *heartbeat,
                          struct rank *ranks, int64_t deadline_us, gesta_error *error)
{
    enum {
        SENIORITY,
        WORKERS
    };
    gesta_arena scratch = {0};
    const char **names = gesta_arena_alloc(&scratch, (heartbeat->count + 1) * sizeof *names);
    const char **parts = gesta_arena_alloc(&scratch, (heartbeat->count + 1) * sizeof *parts);
    for (size_t i = 0; names && parts && i < heartbeat->count; i++) {
        names[i] = heartbeat->subscriptions[i]->name;
        parts[i] = arena_print(&scratch, "%s", NUMBER(heartbeat->subscriptions[i]->parts));
    }

    PGresult *rows;
    gesta_status status =
        db_call_built(db, &scratch,
                      CALL("worker_heartbeat", NUMBER(LIBRARY_VERSION),
                           gesta_id_format(heartbeat->worker).text, json_of_names(&scratch, names),
                           json_of_names(&scratch, parts), NUMBER(heartbeat->ttl_ms)),
                      deadline_us, &rows, error);
    for (int row = 0; !status && row < (int)heartbeat->count; row++)
        ranks[row] = (struct rank){.seniority = (uint32_t)column_int4(rows, row, SENIORITY),
                                   .workers = (uint32_t)column_int4(rows, row, WORKERS)};
    PQclear(rows);
    return status;
}

static gesta_status call_open_checkpoint(const struct db *db,
                                         const struct checkpoint_request *request, bool leaving,
                                         int64_t deadline_us, PGresult **rows, gesta_error *error)
{
    struct part_id part = request->part;
    gesta_arena scratch = {0};
    const char *known_codes =
        db_int_array(&scratch, request->known_codes.list, request->known_codes.count);
    return db_call_built(db, &scratch,
                         CALL("open_checkpoint", NUMBER(LIBRARY_VERSION), part.subscription->name,
                              NUMBER(part.number), NUMBER(part.subscription->parts),
                              NUMBER(request->fence), NUMBER(leaving),
                              request->set_code ? NUMBER(*request->set_code) : NULL, known_codes),
                         deadline_us, rows, error);
}

gesta_status db_open_checkpoint(const struct db *db, const struct checkpoint_request *request,
                                struct stored_checkpoint *checkpoint, int64_t deadline_us,
                                gesta_error *error)
{
    enum {
        REVISION,
        POSITION,
        EVENT_ID,
        ATTEMPTS,
        FAILING,
        STOPPED,
        FRESH,
        ORPHANED,
        HAS_PARKED,
        HAS_RETRIES
    };
    PGresult *rows;
    gesta_status status = call_open_checkpoint(db, request, false, deadline_us, &rows, error);

    *checkpoint = (struct stored_checkpoint){0};
    if (!status && row_count(rows))
        *checkpoint = (struct stored_checkpoint){
            .exists = true,
            .revision = column_int8(rows, 0, REVISION),
            .mark = {.cursor = {column_int8(rows, 0, POSITION), column_id(rows, 0, EVENT_ID)},
                     .attempts = (uint32_t)column_int4(rows, 0, ATTEMPTS),
                     .stopped = column_bool(rows, 0, STOPPED)},
            .failing = column_bool(rows, 0, FAILING),
            .fresh = column_bool(rows, 0, FRESH),
            .orphaned = column_bool(rows, 0, ORPHANED),
            .has_parked = column_bool(rows, 0, HAS_PARKED),
            .has_retries = column_bool(rows, 0, HAS_RETRIES)};
    PQclear(rows);
    return status;
}

gesta_status db_leave_checkpoint(const struct db *db, struct part_id part, int64_t fence,
                                 int64_t deadline_us, gesta_error *error)
{
    struct checkpoint_request request = {.part = part, .fence = fence};
    return call_open_checkpoint(db, &request, true, deadline_us, NULL, error);
}

gesta_status db_stage_checkpoint(gesta_unit *unit, struct part_id part, int64_t revision,
                                 struct mark mark, const char *failure)
{
    return db_stage_once(unit, CALL("save_checkpoint", part.subscription->name, NUMBER(part.number),
                                    NUMBER(revision), NUMBER(mark.cursor.position),
                                    ID_OR_NULL(mark.cursor.id), NUMBER(mark.attempts), failure,
                                    NUMBER(mark.stopped)));
}

gesta_status db_stage_restart(gesta_unit *unit, const gesta_subscription *subscription,
                              const char *set_name)
{
    return db_stage(unit, CALL("restart_subscription", subscription->name, set_name),
                    GESTA_ANY_ROWS);
}

gesta_status db_stage_effects_note(gesta_unit *unit, struct part_id part,
                                   enum staged_effects effects)
{
    static const char *const names[] = {
        [STAGED_ONLY_SQL] = NULL, [STAGED_EVENTS] = "events", [STAGED_COMMANDS] = "commands"};
    return db_stage(unit,
                    CALL("note_effects", part.subscription->name, NUMBER(part.number),
                         json_of_names(&unit->arena, part.subscription->tables), names[effects]),
                    GESTA_ANY_ROWS);
}

gesta_status db_stage_deferred_check(gesta_unit *unit, const gesta_reason *reason)
{
    gesta_status status = db_stage(unit, (struct call){.function = "may_batch"}, 1);
    if (!status)
        unit->changes.statements[unit->changes.statement_count - 1].reason = reason;
    return status;
}

/* `ids` is a JSON array, or NULL for one that is to be retried. */
static gesta_status find_parked(const struct db *db, struct part_id part, const char *ids,
                                gesta_arena *arena, struct parked_aggregates *parked,
                                int64_t deadline_us, gesta_error *error)
{
    enum {
        ID,
        TYPE,
        SINCE
    };
    PGresult *rows;
    gesta_status status = db_call(db,
                                  CALL("find_parked", part.subscription->name, ids,
                                       NUMBER(part.number), NUMBER(part.subscription->parts)),
                                  deadline_us, &rows, error);

    parked->list = db_list_for_rows(arena, rows, sizeof *parked->list, &parked->count);
    for (int row = 0; row < (int)parked->count; row++)
        parked->list[row] = (struct parked_aggregate){.type = db_copy_text(arena, rows, row, TYPE),
                                                      .id = column_id(rows, row, ID),
                                                      .since = column_int8(rows, row, SINCE)};
    return db_finish(status, rows, arena, error);
}

gesta_status db_find_parked(const struct db *db, struct part_id part, const gesta_record *records,
                            size_t count, gesta_arena *arena, struct parked_aggregates *parked,
                            int64_t deadline_us, gesta_error *error)
{
    gesta_id *ids = arena_take(arena, count * sizeof *ids);
    for (size_t i = 0; ids && i < count; i++)
        ids[i] = records[i].aggregate_id;

    const char *json = ids ? json_of_ids(arena, ids, count) : NULL;
    if (!json)
        return error_no_memory(error);
    return find_parked(db, part, json, arena, parked, deadline_us, error);
}

gesta_status db_find_retry(const struct db *db, struct part_id part, gesta_arena *arena,
                           struct parked_aggregates *parked, int64_t deadline_us,
                           gesta_error *error)
{
    return find_parked(db, part, NULL, arena, parked, deadline_us, error);
}

gesta_status db_stage_parking(gesta_unit *unit, struct part_id part,
                              struct parked_aggregate aggregate, const char *failure)
{
    return db_stage(unit,
                    CALL("park_event", part.subscription->name, aggregate.type,
                         gesta_id_format(aggregate.id).text,
                         aggregate.since ? NUMBER(aggregate.since) : NULL, failure),
                    GESTA_ANY_ROWS);
}

gesta_status db_subscription_progress(const struct db *db, const char *name, const int64_t *target,
                                      gesta_arena *arena, struct subscription_progress *progress,
                                      int64_t deadline_us, gesta_error *error)
{
    enum {
        LAST,
        REACHED,
        HAS_STOPPED,
        FAILURE
    };
    PGresult *rows;
    gesta_status status =
        db_call(db, CALL("subscription_progress", name, target ? NUMBER(*target) : NULL),
                deadline_us, &rows, error);
    if (!status)
        *progress =
            (struct subscription_progress){.exists = column_bytes(rows, 0, REACHED).data != NULL,
                                           .last = column_int8(rows, 0, LAST),
                                           .reached = column_int8(rows, 0, REACHED),
                                           .has_stopped = column_bool(rows, 0, HAS_STOPPED),
                                           .failure = db_copy_text(arena, rows, 0, FAILURE)};
    return db_finish(status, rows, arena, error);
}

gesta_status db_last_position(const struct db *db, int64_t *position, int64_t deadline_us,
                              gesta_error *error)
{
    gesta_arena arena = {0};
    struct subscription_progress progress = {0};
    gesta_status status =
        db_subscription_progress(db, NULL, NULL, &arena, &progress, deadline_us, error);
    *position = progress.last;
    arena_free(&arena);
    return status;
}

#define MOVE_CALL(name, to)                                               \
    CALL("move_subscription", name, (to) ? NUMBER((to)->position) : NULL, \
         (to) ? ID_OR_NULL((to)->id) : NULL)

gesta_status db_move_subscription(struct session *session, const char *name, const gesta_cursor *to,
                                  gesta_error *error)
{
    return session_call(session, MOVE_CALL(name, to), NULL, error);
}

gesta_status db_reset_subscription(const struct db *db, const char *name, bool *exists,
                                   int64_t deadline_us, gesta_error *error)
{
    const gesta_cursor *start = &(gesta_cursor){0};
    PGresult *rows;
    gesta_status status = db_call_once(db, MOVE_CALL(name, start), deadline_us, &rows, error);
    *exists = !status && column_int4(rows, 0, 0) > 0;
    PQclear(rows);
    return status;
}

gesta_status db_retry_parked(const struct db *db, const char *name, int64_t *count,
                             int64_t deadline_us, gesta_error *error)
{
    PGresult *rows;
    gesta_status status = db_call_once(db, CALL("retry_parked", name), deadline_us, &rows, error);
    *count = status ? 0 : column_int8(rows, 0, 0);
    PQclear(rows);
    return status;
}
