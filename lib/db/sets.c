#include "lib/db/sets.h"

#include "domain/json/json.h"
#include "lib/db/call.h"

static GESTA_TYPE(set_declaration, "Declaration", GESTA_FIELD(set_declaration, kind),
                  GESTA_FIELD(set_declaration, name), GESTA_FIELD(set_declaration, type),
                  GESTA_FIELD(set_declaration, definition),
                  GESTA_FIELD(set_declaration, is_eventual),
                  GESTA_FIELD(set_declaration, is_folded),
                  GESTA_LIST(set_declaration, events, event_count));
static const gesta_field declarations_field =
    GESTA_LIST(set_plan_request, declarations, count, .of = &set_declaration_type);

/* There is a row for each declaration and then one for the summary, or none at all. */
static void read_plan(const PGresult *rows, struct planned_set *sets,
                      struct set_plan_summary *summary)
{
    enum {
        CODE,
        GENERATION,
        BUILDING,
        REACHED,
        SINCE,
        MAY_HAVE_FAULTS,
        IS_UNICODE_NEWER
    };
    int last = row_count(rows) - 1;
    if (last < 0) {
        *summary = (struct set_plan_summary){.is_blocked = true};
        return;
    }

    for (int row = 0; row < last; row++)
        sets[row] = (struct planned_set){.code = column_int4(rows, row, CODE),
                                         .generation = (uint32_t)column_int4(rows, row, GENERATION),
                                         .is_building = column_bool(rows, row, BUILDING)};
    *summary =
        (struct set_plan_summary){.is_building = column_bool(rows, last, BUILDING),
                                  .since = column_int8(rows, last, SINCE),
                                  .reached = column_int8(rows, last, REACHED),
                                  .may_have_faults = column_bool(rows, last, MAY_HAVE_FAULTS),
                                  .is_unicode_newer = column_bool(rows, last, IS_UNICODE_NEWER)};
}

gesta_status db_plan_sets(const struct db *db, const struct set_plan_request *request,
                          struct planned_set *sets, struct set_plan_summary *summary,
                          int64_t deadline_us, gesta_error *error)
{
    gesta_arena scratch = {0};
    struct json_text declared = {0};
    gesta_status status =
        json_encode_field(&scratch, &declarations_field, request, &declared, error);
    if (status) {
        arena_free(&scratch);
        return status;
    }

    const char *outdated = db_int_array(&scratch, request->outdated.list, request->outdated.count);
    PGresult *rows;
    status = db_call_built(db, &scratch,
                           CALL("plan_sets", gesta_id_format(request->secrets.current).text,
                                ID_OR_NULL(request->secrets.previous), declared.text,
                                request->unicode_version, outdated, NUMBER(request->may_build),
                                NUMBER(request->may_enforce)),
                           deadline_us, &rows, error);
    if (!status)
        read_plan(rows, sets, summary);
    PQclear(rows);
    return status;
}

gesta_status db_record_unicode(const struct db *db, struct set_codes codes, const char *version,
                               int64_t deadline_us, gesta_error *error)
{
    gesta_arena scratch = {0};
    const char *list = db_int_array(&scratch, codes.list, codes.count);
    return db_call_built(db, &scratch, CALL("record_unicode", list, version), deadline_us, NULL,
                         error);
}

gesta_status db_retire_set(const struct db *db, const char *name, enum retire_outcome *outcome,
                           int64_t deadline_us, gesta_error *error)
{
    PGresult *rows;
    gesta_status status = db_call_once(db, CALL("retire_set", name), deadline_us, &rows, error);
    if (status)
        return status;

    if (!column_bytes(rows, 0, 0).data)
        *outcome = RETIRE_BLOCKED;
    else
        *outcome = column_bool(rows, 0, 0) ? RETIRE_DONE : RETIRE_NO_SUCH_SET;
    PQclear(rows);
    return GESTA_OK;
}

gesta_status db_sweep_sets(const struct db *db, int32_t most, bool *more, int64_t deadline_us,
                           gesta_error *error)
{
    PGresult *rows;
    gesta_status status = db_call(db, CALL("sweep_sets", NUMBER(most)), deadline_us, &rows, error);
    *more = !status && column_bool(rows, 0, 0);
    PQclear(rows);
    return status;
}
