#include "lib/db/plaintext.h"

#include "lib/db/call.h"

struct search_arrays {
    struct sql_array all;           /* names */
    struct sql_array names, fields; /* of those that have personal fields */
};

static struct search_arrays arrays_of_searches(gesta_arena *arena, struct plain_searches searches)
{
    struct search_arrays arrays = {0};
    for (size_t i = 0; i < searches.count; i++) {
        const struct plain_search *search = &searches.list[i];
        sql_array_add(arena, &arrays.all, search->name);
        if (search->is_personal) {
            sql_array_add(arena, &arrays.names, search->name);
            sql_array_add(arena, &arrays.fields, gesta_id_format(search->fields).text);
        }
    }
    return arrays;
}

struct finding_arrays {
    struct sql_array subjects, names;
};

static struct finding_arrays arrays_of_findings(gesta_arena *arena,
                                                const struct plain_findings *findings)
{
    struct finding_arrays arrays = {0};
    for (size_t i = 0; i < findings->count; i++) {
        sql_array_add(arena, &arrays.subjects, gesta_id_format(findings->list[i].subject).text);
        sql_array_add(arena, &arrays.names, findings->list[i].search);
    }
    return arrays;
}

gesta_status db_begin_plain_search(const struct db *db, struct plain_searches searches,
                                   gesta_arena *arena, struct search_state *state,
                                   int64_t deadline_us, gesta_error *error)
{
    gesta_arena scratch = {0};
    struct search_arrays in = arrays_of_searches(&scratch, searches);
    PGresult *rows;
    gesta_status status =
        db_call_built(db, &scratch, CALL("begin_plain_search", in.names.text, in.fields.text),
                      deadline_us, &rows, error);

    enum {
        NAME,
        REACHED
    };
    size_t count;
    *state = (struct search_state){
        .unfinished = db_list_for_rows(arena, rows, sizeof *state->unfinished, &count)};
    for (int row = 0; (size_t)row < count; row++) {
        const char *name = db_copy_text(arena, rows, row, NAME);
        if (name)
            state->unfinished[state->count++] =
                (struct unfinished_search){name, column_int8(rows, row, REACHED)};
        else
            state->has_findings = true;
    }
    return db_finish(status, rows, arena, error);
}

gesta_status db_note_plain(const struct db *db, struct plain_searches searches,
                           const struct search_progress *progress, int64_t deadline_us,
                           gesta_error *error)
{
    gesta_arena scratch = {0};
    struct search_arrays in = arrays_of_searches(&scratch, searches);
    struct finding_arrays found = arrays_of_findings(&scratch, &progress->findings);
    return db_call_built(db, &scratch,
                         CALL("note_plain", in.names.text, in.fields.text,
                              NUMBER(progress->reached), NUMBER(progress->is_done),
                              found.subjects.text, found.names.text),
                         deadline_us, NULL, error);
}

gesta_status db_end_encrypt(const struct db *db, struct plain_searches searches,
                            const struct plain_findings *left, int64_t deadline_us,
                            gesta_error *error)
{
    gesta_arena scratch = {0};
    struct search_arrays in = arrays_of_searches(&scratch, searches);
    struct finding_arrays found = arrays_of_findings(&scratch, left);
    return db_call_built(db, &scratch,
                         CALL("end_encrypt", in.all.text, in.names.text, in.fields.text,
                              found.subjects.text, found.names.text),
                         deadline_us, NULL, error);
}
