#include "handlers/repair/plaintext_search.h"

#include "domain/base/error.h"
#include "domain/type/type.h"

#define COMMAND_PREFIX "command:"

/* The columns of sql/functions/repair/begin_plain_search.sql. */
enum {
    NAME,
    REACHED
};

struct search {
    gesta_store *store;
    bool may_take_long;
    gesta_arena arena;
    struct sql_array known;         /* all the domain's aggregate types and commands */
    struct sql_array names, fields; /* those that have personal fields */
    bool has_found;
    bool is_cut_short;
};

static const char *name_of_command(gesta_arena *arena, const char *type)
{
    return arena_print(arena, COMMAND_PREFIX "%s", type);
}

static void add_name(struct search *search, const char *name, bool is_personal, gesta_id fields)
{
    sql_array_add(&search->arena, &search->known, name);
    if (!is_personal)
        return;
    sql_array_add(&search->arena, &search->names, name);
    sql_array_add(&search->arena, &search->fields, gesta_id_format(fields).text);
}

static gesta_status list_names(struct search *search, gesta_error *error)
{
    const gesta_domain *domain = search->store->binding.domain;
    for (size_t i = 0; i < domain->aggregate_count; i++) {
        const struct aggregate_type *type = domain->aggregates[i];
        add_name(search, type->state->name, plain_concerns(domain, type),
                 plain_fields_of_aggregate(domain, type));
    }
    for (size_t i = 0; i < domain->command_count; i++) {
        const gesta_type *type = domain->commands[i]->type;
        add_name(search, name_of_command(&search->arena, type->name), type_is_personal(type),
                 plain_fields_of(type));
    }
    return search->arena.failed ? error_no_memory(error) : GESTA_OK;
}

gesta_status plain_findings_add(struct plain_findings *findings, const struct binding *binding,
                                const gesta_record *record, gesta_error *error)
{
    gesta_arena scratch = {0};
    struct plain_subjects found = {.arena = &scratch};
    gesta_status status = stored_find_plain(binding, record, &found, error);
    const char *name =
        record->aggregate_type ? record->aggregate_type : name_of_command(&scratch, record->type);
    for (size_t i = 0; i < found.count; i++) {
        if (gesta_id_is_nil(found.ids[i]))
            continue; /* nobody can ask to have it erased */
        sql_array_add(&findings->arena, &findings->subjects, gesta_id_format(found.ids[i]).text);
        sql_array_add(&findings->arena, &findings->names, name);
    }

    if (!status && (scratch.failed || findings->arena.failed))
        status = error_no_memory(error);
    arena_free(&scratch);
    return status;
}

static gesta_status note(const struct search *search, int64_t position, bool is_done,
                         const struct plain_findings *findings, gesta_error *error)
{
    return store_call(search->store,
                      CALL("note_plain", search->names.text, search->fields.text, NUMBER(position),
                           NUMBER(is_done), findings->subjects.text, findings->names.text),
                      store_deadline_us(search->store, NULL), NULL, error);
}

/* GESTA_PENDING: the rest is left for `admin encrypt`. */
static gesta_status search_page(void *context, const struct stored_page *page, gesta_error *error)
{
    struct search *search = context;
    struct plain_findings findings = {0};
    gesta_status status = GESTA_OK;
    for (size_t i = 0; !status && i < page->count; i++)
        status = plain_findings_add(&findings, &search->store->binding, &page->records[i], error);
    if (!status)
        status = note(search, page->position, false, &findings, error);

    search->has_found |= findings.subjects.size > 0;
    arena_free(&findings.arena);
    return !status && page->more && !search->may_take_long ? GESTA_PENDING : status;
}

static gesta_status search_from(struct search *search, const char *const *types, int64_t after,
                                gesta_error *error)
{
    gesta_store *store = search->store;
    struct stored_visitor visitor = {search_page, search};
    gesta_status status = stored_events(store, types, after, visitor, error);
    if (!status)
        status = stored_personal_commands(store, store->binding.domain, visitor, error);
    if (!status)
        status = note(search, 0, true, &(struct plain_findings){0}, error);

    search->is_cut_short = status == GESTA_PENDING;
    return search->is_cut_short ? GESTA_OK : status;
}

static gesta_status search_on(struct search *search, const PGresult *rows, gesta_error *error)
{
    const gesta_domain *domain = search->store->binding.domain;
    const char **types =
        gesta_arena_alloc(&search->arena, (domain->aggregate_count + 1) * sizeof *types);
    if (!types)
        return error_no_memory(error);

    bool is_done = true;
    int64_t after = INT64_MAX;
    for (int row = 0, count = 0; row < row_count(rows); row++) {
        const char *name = column_bytes(rows, row, NAME).data;
        const struct aggregate_type *type = name ? domain_aggregate_named(domain, name) : NULL;
        search->has_found |= !name;
        is_done &= !name;
        if (!type)
            continue;
        types[count++] = type->state->name;
        if (column_int8(rows, row, REACHED) < after)
            after = column_int8(rows, row, REACHED);
    }
    return is_done ? GESTA_OK : search_from(search, types, after, error);
}

gesta_status plain_search_at_open(gesta_store *store, bool may_take_long, gesta_error *error)
{
    if (!store->binding.domain->has_personal)
        return GESTA_OK;

    struct search search = {store, .may_take_long = may_take_long};
    struct job *unfinished = NULL;
    gesta_status status = list_names(&search, error);
    if (!status)
        status =
            store_call(store, CALL("begin_plain_search", search.names.text, search.fields.text),
                       store_deadline_us(store, NULL), &unfinished, error);
    if (!status)
        status = search_on(&search, unfinished->rows, error);
    job_free(unfinished);
    arena_free(&search.arena);

    if (!status && (search.has_found || search.is_cut_short)) {
        store->cache.shuns_personal = true;
        monitor_log(&store->monitor, GESTA_WARNING,
                    "the store %s personal text that is not encrypted, so its subjects cannot be "
                    "forgotten and no personal state is cached; run `admin encrypt`, and restart",
                    search.has_found ? "has" : "may have");
    }
    return status;
}

gesta_status plain_search_end(gesta_store *store, const struct plain_findings *left,
                              gesta_error *error)
{
    struct search search = {.store = store};
    gesta_status status = list_names(&search, error);
    if (!status)
        status = store_call(store,
                            CALL("end_encrypt", search.known.text, search.names.text,
                                 search.fields.text, left->subjects.text, left->names.text),
                            store_deadline_us(store, NULL), NULL, error);
    arena_free(&search.arena);
    return status;
}
