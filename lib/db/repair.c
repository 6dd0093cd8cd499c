#include "lib/db/repair.h"

#include "domain/unit/unit.h"
#include "lib/db/call.h"

#define INSUFFICIENT_PRIVILEGE "42501"

gesta_status db_find_late_events(const struct db *db, const gesta_record *const *finals,
                                 size_t count, gesta_arena *arena, struct record_list *late,
                                 int64_t deadline_us, gesta_error *error)
{
    gesta_arena scratch = {0};
    struct sql_array types = {0};
    struct sql_array ids = {0};
    struct sql_array versions = {0};
    struct sql_array names = {0};
    for (size_t i = 0; i < count; i++) {
        sql_array_add(&scratch, &types, finals[i]->aggregate_type);
        sql_array_add(&scratch, &ids, gesta_id_format(finals[i]->aggregate_id).text);
        sql_array_add(&scratch, &versions, NUMBER(finals[i]->version));
        sql_array_add(&scratch, &names, finals[i]->type);
    }

    PGresult *rows;
    gesta_status status = db_call_built(
        db, &scratch, CALL("find_late_events", types.text, ids.text, versions.text, names.text),
        deadline_us, &rows, error);

    enum {
        PLACE,
        VERSION,
        TYPE
    };
    late->list = db_list_for_rows(arena, rows, sizeof *late->list, &late->count);
    for (int row = 0; (size_t)row < late->count; row++) {
        const gesta_record *final = finals[column_int4(rows, row, PLACE) - 1];
        late->list[row] = (gesta_record){.aggregate_type = final->aggregate_type,
                                         .aggregate_id = final->aggregate_id,
                                         .version = column_int8(rows, row, VERSION),
                                         .type = db_copy_text(arena, rows, row, TYPE)};
    }
    return db_finish(status, rows, arena, error);
}

gesta_status db_read_commands(const struct db *db, const struct commands_query *query,
                              gesta_arena *arena, struct record_list *page, int64_t deadline_us,
                              gesta_error *error)
{
    gesta_arena scratch = {0};
    struct sql_array types = {0};
    for (size_t i = 0; i < query->type_count; i++)
        sql_array_add(&scratch, &types, query->types[i]);

    PGresult *rows;
    gesta_status status = db_call_built(
        db, &scratch,
        CALL("read_commands", types.text, gesta_id_format(query->after).text, NUMBER(query->most)),
        deadline_us, &rows, error);

    enum {
        ID,
        TYPE,
        COMMAND
    };
    page->list = db_list_for_rows(arena, rows, sizeof *page->list, &page->count);
    for (int row = 0; (size_t)row < page->count; row++)
        page->list[row] = (gesta_record){.id = column_id(rows, row, ID),
                                         .type = db_copy_text(arena, rows, row, TYPE),
                                         .json = db_copy_text(arena, rows, row, COMMAND)};
    return db_finish(status, rows, arena, error);
}

gesta_status db_stage_rewrite_event(gesta_unit *unit, const gesta_record *record)
{
    struct subject_ids found = personal_subjects(&unit->arena, record->json);
    const char *subjects = found.count ? id_array(&unit->arena, found.ids, found.count) : NULL;
    return db_stage(unit,
                    CALL("rewrite_event", record->aggregate_type,
                         gesta_id_format(record->aggregate_id).text, NUMBER(record->version),
                         record->type, record->json, subjects),
                    GESTA_ANY_ROWS);
}

gesta_status db_stage_rewrite_command(gesta_unit *unit, gesta_id id, const char *json)
{
    return db_stage(unit, CALL("rewrite_command", gesta_id_format(id).text, json), GESTA_ANY_ROWS);
}

gesta_status db_stage_note_rewrite(gesta_unit *unit, const gesta_record *record, gesta_id forgotten)
{
    return db_stage(unit,
                    CALL("note_rewrite", record->aggregate_type,
                         gesta_id_format(record->aggregate_id).text, ID_OR_NULL(forgotten)),
                    GESTA_ANY_ROWS);
}

bool db_rewrite_was_denied(const gesta_error *error)
{
    return error_has_state(error, INSUFFICIENT_PRIVILEGE);
}
