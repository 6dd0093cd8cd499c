#include "lib/db/backfill.h"

#include "lib/db/call.h"

#include <endian.h>

#define IDLE_IN_TRANSACTION_TIMEOUT "25P03"

gesta_status db_find_touched(const struct db *db, const struct touched_query *query,
                             gesta_arena *arena, struct touched_page *page, int64_t deadline_us,
                             gesta_error *error)
{
    enum {
        ID,
        TYPE,
        REACHED,
        LAST
    };
    gesta_arena scratch = {0};
    const char *types = json_of_names(&scratch, query->types);
    PGresult *rows;
    gesta_status status =
        db_call_built(db, &scratch,
                      CALL("find_touched", types, NUMBER(query->after), NUMBER(query->since),
                           NUMBER(query->final), NUMBER(query->most)),
                      deadline_us, &rows, error);

    page->list = db_list_for_rows(arena, rows, sizeof *page->list, &page->count);
    if (!page->count)
        return db_finish(status, rows, arena, error);

    page->count--; /* the last row has only the positions */
    page->reached = column_int8(rows, (int)page->count, REACHED);
    page->last = column_int8(rows, (int)page->count, LAST);
    for (int row = 0; (size_t)row < page->count; row++)
        page->list[row] = (struct touched_aggregate){.type = db_copy_text(arena, rows, row, TYPE),
                                                     .id = column_id(rows, row, ID)};
    return db_finish(status, rows, arena, error);
}

enum {
    PACKED_KEY_BYTES = 36
};

/* put_keys() takes one bytea, with each key as it is in memory but for the byte order. */
static const char *pack_keys(gesta_arena *arena, struct set_keys keys)
{
    _Static_assert(sizeof(struct set_key) == PACKED_KEY_BYTES,
                   "a packed key is a code and two ids");
    size_t size = keys.count * sizeof *keys.list;
    struct set_key *packed = size ? arena_copy(arena, keys.list, size) : NULL;
    if (arena->failed)
        return NULL;

    for (size_t i = 0; packed && i < keys.count; i++)
        packed[i].code = (int32_t)htobe32((uint32_t)packed[i].code);
    return bytes_for_sql(arena, (gesta_bytes){packed, size});
}

gesta_status db_put_keys(const struct db *db, const struct build_step *step, bool *is_stored,
                         int64_t deadline_us, gesta_error *error)
{
    gesta_arena scratch = {0};
    const char *codes = db_int_array(&scratch, step->building.list, step->building.count);
    const char *keys = pack_keys(&scratch, step->keys);
    PGresult *rows;
    gesta_status status = db_call_built(
        db, &scratch, CALL("put_keys", codes, NUMBER(step->from), NUMBER(step->to), keys),
        deadline_us, &rows, error);
    *is_stored = !status && column_bool(rows, 0, 0);
    PQclear(rows);
    return status;
}

static int64_t int8_of(gesta_bytes value)
{
    uint64_t number = 0;
    if (value.size == sizeof number)
        memcpy(&number, value.data, sizeof number);
    return (int64_t)be64toh(number);
}

gesta_status db_lock_build(struct session *session, const struct build_lock *lock, bool *is_locked,
                           int64_t *final, gesta_error *error)
{
    *is_locked = false;
    const char *codes = db_int_array(&session->arena, lock->building.list, lock->building.count);
    if (!codes)
        return error_no_memory(error);

    gesta_bytes position = {0};
    gesta_status status = session_begin(session, error);
    if (!status)
        status = session_call(
            session,
            CALL("lock_build", codes, ID_OR_NULL(lock->secret_check), NUMBER(lock->hold_ms)),
            &position, error);
    if (status)
        return status;
    if (!position.size)
        return session_script(session, "ROLLBACK", error);

    *is_locked = true;
    *final = int8_of(position);
    return GESTA_OK;
}

gesta_status db_settle_clashes(struct session *session, struct set_codes building, int64_t *faults,
                               gesta_error *error)
{
    const char *codes = db_int_array(&session->arena, building.list, building.count);
    if (!codes)
        return error_no_memory(error);

    gesta_bytes count = {0};
    gesta_status status = session_call(session, CALL("settle_clashes", codes), &count, error);
    *faults = int8_of(count);
    return status;
}

gesta_status db_move_set_subscription(struct session *session, const char *set, int64_t position,
                                      gesta_error *error)
{
    return session_call(session, CALL("move_set_subscription", set, NUMBER(position)), NULL, error);
}

gesta_status db_enforce_sets(struct session *session, const struct enforce_request *request,
                             bool *is_enforced, gesta_error *error)
{
    const char *codes = db_int_array(&session->arena, request->codes.list, request->codes.count);
    if (!codes)
        return error_no_memory(error);

    gesta_bytes answer = {0};
    gesta_status status =
        session_call(session,
                     CALL("enforce_sets", codes, gesta_id_format(request->secrets.current).text,
                          ID_OR_NULL(request->secrets.previous), NUMBER(request->has_faults)),
                     &answer, error);
    *is_enforced = answer.size && *(const char *)answer.data;
    return status;
}

gesta_status db_commit_build(struct session *session, gesta_error *error)
{
    return session_script(session, "COMMIT", error);
}

bool db_lost_build_lock(gesta_status status, const gesta_error *error)
{
    return status == GESTA_UNAVAILABLE ||
           (status && error_has_state(error, IDLE_IN_TRANSACTION_TIMEOUT));
}
