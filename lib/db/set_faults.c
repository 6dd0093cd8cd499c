#include "lib/db/set_faults.h"

#include "lib/db/call.h"

enum {
    PAGE_ROWS = 1000
};

gesta_status db_count_set_faults(const struct db *db, struct set_codes codes, int64_t *count,
                                 int64_t deadline_us, gesta_error *error)
{
    gesta_arena scratch = {0};
    const char *list = db_int_array(&scratch, codes.list, codes.count);
    PGresult *rows;
    gesta_status status =
        db_call_built(db, &scratch, CALL("count_set_faults", list), deadline_us, &rows, error);
    *count = status ? 0 : column_int8(rows, 0, 0);
    PQclear(rows);
    return status;
}

/* The first columns of every function here that lists keys. */
enum {
    CODE,
    AGGREGATE,
    HASH
};

static struct set_key key_at(const PGresult *rows, int row)
{
    return (struct set_key){.code = column_int4(rows, row, CODE),
                            .aggregate = column_id(rows, row, AGGREGATE),
                            .hash = column_id(rows, row, HASH)};
}

static void read_keys(const PGresult *rows, gesta_arena *arena, struct set_keys *keys)
{
    keys->list = db_list_for_rows(arena, rows, sizeof *keys->list, &keys->count);
    for (int row = 0; (size_t)row < keys->count; row++)
        keys->list[row] = key_at(rows, row);
}

gesta_status db_find_placeholders(const struct db *db, struct set_codes codes, gesta_id after,
                                  gesta_arena *arena, struct set_keys *page, int64_t deadline_us,
                                  gesta_error *error)
{
    gesta_arena scratch = {0};
    const char *list = db_int_array(&scratch, codes.list, codes.count);
    PGresult *rows;
    gesta_status status = db_call_built(
        db, &scratch, CALL("find_placeholders", list, ID_OR_NULL(after), NUMBER(PAGE_ROWS)),
        deadline_us, &rows, error);
    read_keys(rows, arena, page);
    return db_finish(status, rows, arena, error);
}

gesta_status db_list_clashes(const struct db *db, struct set_codes codes, struct set_key after,
                             gesta_arena *arena, struct clashes *page, int64_t deadline_us,
                             gesta_error *error)
{
    enum {
        HOLDER_CODE = HASH + 1,
        HOLDER,
        HOLDER_TYPE
    };
    gesta_arena scratch = {0};
    const char *list = db_int_array(&scratch, codes.list, codes.count);
    PGresult *rows;
    gesta_status status = db_call_built(db, &scratch,
                                        CALL("list_clashes", list, NUMBER(after.code),
                                             gesta_id_format(after.aggregate).text,
                                             gesta_id_format(after.hash).text, NUMBER(PAGE_ROWS)),
                                        deadline_us, &rows, error);

    page->list = db_list_for_rows(arena, rows, sizeof *page->list, &page->count);
    for (int row = 0; (size_t)row < page->count; row++)
        page->list[row] =
            (struct clash){.waiter = key_at(rows, row),
                           .holder = {.code = column_int4(rows, row, HOLDER_CODE),
                                      .aggregate = column_id(rows, row, HOLDER),
                                      .hash = column_id(rows, row, HASH)},
                           .holder_type = db_copy_text(arena, rows, row, HOLDER_TYPE)};
    return db_finish(status, rows, arena, error);
}

gesta_status db_find_waiting(const struct db *db, const gesta_id *hashes, size_t count,
                             gesta_arena *arena, struct set_keys *waiters, int64_t deadline_us,
                             gesta_error *error)
{
    gesta_arena scratch = {0};
    const char *list = id_array(&scratch, hashes, count);
    PGresult *rows;
    gesta_status status =
        db_call_built(db, &scratch, CALL("find_waiting", list), deadline_us, &rows, error);
    read_keys(rows, arena, waiters);
    return db_finish(status, rows, arena, error);
}

gesta_status db_find_heirs(const struct db *db, gesta_id hash, gesta_arena *arena,
                           struct set_keys *heirs, int64_t deadline_us, gesta_error *error)
{
    PGresult *rows;
    gesta_status status =
        db_call(db, CALL("find_heirs", gesta_id_format(hash).text), deadline_us, &rows, error);

    heirs->list = db_list_for_rows(arena, rows, sizeof *heirs->list, &heirs->count);
    for (int row = 0; (size_t)row < heirs->count; row++)
        heirs->list[row] = (struct set_key){.code = column_int4(rows, row, CODE),
                                            .aggregate = column_id(rows, row, AGGREGATE),
                                            .hash = hash};
    return db_finish(status, rows, arena, error);
}

gesta_status db_audit_sets(const struct db *db, struct set_codes codes, gesta_id start,
                           gesta_arena *arena, struct audit_page *page, int64_t deadline_us,
                           gesta_error *error)
{
    enum {
        VERSION = AGGREGATE + 1,
        BEHIND,
        HASHES
    };
    gesta_arena scratch = {0};
    const char *list = db_int_array(&scratch, codes.list, codes.count);
    PGresult *rows;
    gesta_status status = db_call_built(
        db, &scratch, CALL("audit_sets", list, gesta_id_format(start).text, NUMBER(PAGE_ROWS)),
        deadline_us, &rows, error);

    page->list = db_list_for_rows(arena, rows, sizeof *page->list, &page->count);
    if (!page->count)
        return db_finish(status, rows, arena, error);

    page->count--; /* the last row only says how far the page reaches */
    page->last = column_id(rows, (int)page->count, AGGREGATE);
    for (int row = 0; (size_t)row < page->count; row++) {
        gesta_bytes hashes = db_copy_bytes(arena, rows, row, HASHES);
        page->list[row] = (struct held_keys){.code = column_int4(rows, row, CODE),
                                             .aggregate = column_id(rows, row, AGGREGATE),
                                             .version = column_int8(rows, row, VERSION),
                                             .is_behind = column_bool(rows, row, BEHIND),
                                             .hashes = hashes.data,
                                             .hash_count = hashes.size / sizeof(gesta_id)};
    }
    return db_finish(status, rows, arena, error);
}

gesta_status db_explain_key(const struct db *db, const struct key_difference *difference,
                            gesta_arena *arena, struct key_explanation *explanation,
                            int64_t deadline_us, gesta_error *error)
{
    enum {
        HOLDER_TYPE,
        HOLDER,
        IS_ERASED,
        MAY_CHANGE
    };
    PGresult *rows;
    gesta_status status = db_call(
        db,
        CALL("explain_key", difference->aggregate_type, gesta_id_format(difference->aggregate).text,
             NUMBER(difference->version), gesta_id_format(difference->hash).text),
        deadline_us, &rows, error);
    if (!status)
        *explanation =
            (struct key_explanation){.holder_type = db_copy_text(arena, rows, 0, HOLDER_TYPE),
                                     .holder = column_id(rows, 0, HOLDER),
                                     .is_erased = column_bool(rows, 0, IS_ERASED),
                                     .may_change = column_bool(rows, 0, MAY_CHANGE)};
    return db_finish(status, rows, arena, error);
}
