#include "lib/db/import.h"

#include "domain/unit/unit.h"
#include "lib/db/call.h"

struct incoming_arrays {
    struct sql_array types, ids;               /* of the aggregates */
    struct sql_array places, events, versions; /* of the events; places count from 1 */
};

static struct incoming_arrays arrays_of(gesta_arena *arena, const struct incoming *incoming)
{
    struct incoming_arrays arrays = {0};
    for (size_t i = 0; i < incoming->aggregate_count; i++) {
        sql_array_add(arena, &arrays.types, incoming->aggregates[i].type);
        sql_array_add(arena, &arrays.ids, gesta_id_format(incoming->aggregates[i].id).text);
    }

    for (size_t i = 0; i < incoming->event_count; i++) {
        const struct incoming_event *event = &incoming->events[i];
        sql_array_add(arena, &arrays.places, NUMBER(event->aggregate + 1));
        sql_array_add(arena, &arrays.events, gesta_id_format(event->id).text);
        sql_array_add(arena, &arrays.versions, event->version ? NUMBER(event->version) : NULL);
    }
    return arrays;
}

gesta_status db_find_shared_ids(const struct db *db, const struct incoming *incoming,
                                gesta_arena *arena, const bool **is_shared, int64_t deadline_us,
                                gesta_error *error)
{
    gesta_arena scratch = {0};
    struct incoming_arrays in = arrays_of(&scratch, incoming);
    PGresult *rows;
    gesta_status status = db_call_built(
        db, &scratch,
        CALL("find_shared_ids", in.types.text, in.ids.text, in.places.text, in.events.text),
        deadline_us, &rows, error);

    bool *flags = gesta_arena_alloc(arena, incoming->event_count * sizeof *flags);
    for (int row = 0; !status && flags && row < row_count(rows); row++)
        flags[column_int4(rows, row, 0) - 1] = true;
    *is_shared = flags;
    return db_finish(status, rows, arena, error);
}

gesta_status db_find_imports(const struct db *db, const struct incoming *incoming,
                             gesta_arena *arena, const struct import_match **matches,
                             int64_t deadline_us, gesta_error *error)
{
    enum {
        HEAD,
        VERSION,
        ID,
        TYPE,
        DATA
    };
    gesta_arena scratch = {0};
    struct incoming_arrays in = arrays_of(&scratch, incoming);
    PGresult *rows;
    gesta_status status = db_call_built(db, &scratch,
                                        CALL("find_imports", in.types.text, in.ids.text,
                                             in.places.text, in.events.text, in.versions.text),
                                        deadline_us, &rows, error);

    size_t count;
    struct import_match *list = db_list_for_rows(arena, rows, sizeof *list, &count);
    for (int row = 0; (size_t)row < count; row++)
        list[row] = (struct import_match){.head = column_int8(rows, row, HEAD),
                                          .version = column_int8(rows, row, VERSION),
                                          .id = column_id(rows, row, ID),
                                          .type = db_copy_text(arena, rows, row, TYPE),
                                          .json = db_copy_text(arena, rows, row, DATA)};
    *matches = list;
    return db_finish(status, rows, arena, error);
}

gesta_status db_stage_imported(gesta_unit *unit, const gesta_record *const *records, size_t count)
{
    gesta_arena scratch = {0};
    struct sql_array types = {0};
    struct sql_array aggregates = {0};
    struct sql_array versions = {0};
    struct sql_array ids = {0};
    for (size_t i = 0; i < count; i++) {
        sql_array_add(&scratch, &types, records[i]->aggregate_type);
        sql_array_add(&scratch, &aggregates, gesta_id_format(records[i]->aggregate_id).text);
        sql_array_add(&scratch, &versions, NUMBER(records[i]->version));
        sql_array_add(&scratch, &ids, gesta_id_format(records[i]->id).text);
    }

    gesta_status status =
        scratch.failed
            ? unit_fail(unit, GESTA_FAILED, "out of memory")
            : db_stage(unit,
                       CALL("note_imports", types.text, aggregates.text, versions.text, ids.text),
                       1);
    arena_free(&scratch);
    return status;
}

gesta_status db_find_acting_subscription(const struct db *db, gesta_arena *arena,
                                         struct acting_subscription *acting, int64_t deadline_us,
                                         gesta_error *error)
{
    enum {
        NAME,
        ENDS_IN_HISTORY
    };
    PGresult *rows;
    gesta_status status =
        db_call(db, (struct call){.function = "acting_subscription"}, deadline_us, &rows, error);
    if (!status)
        *acting =
            (struct acting_subscription){.name = db_copy_text(arena, rows, 0, NAME),
                                         .ends_in_history = column_bool(rows, 0, ENDS_IN_HISTORY)};
    return db_finish(status, rows, arena, error);
}
