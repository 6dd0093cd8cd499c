#include "handlers/repair/plaintext_search.h"

#include "domain/base/error.h"
#include "domain/type/type.h"

#define COMMAND_PREFIX "command:"

struct searcher {
    gesta_store *store;
    bool may_take_long;
    gesta_arena arena;
    struct plain_searches searches;
    bool has_found;
    bool is_cut_short;
};

static const char *name_of_command(gesta_arena *arena, const char *type)
{
    return arena_print(arena, COMMAND_PREFIX "%s", type);
}

static gesta_status list_searches(struct searcher *searcher, gesta_error *error)
{
    const gesta_domain *domain = searcher->store->binding.domain;
    size_t count = domain->aggregate_count + domain->command_count;
    struct plain_search *next = arena_take(&searcher->arena, (count + 1) * sizeof *next);
    if (!next)
        return error_no_memory(error);
    searcher->searches = (struct plain_searches){next, count};

    for (size_t i = 0; i < domain->aggregate_count; i++) {
        const struct aggregate_type *type = domain->aggregates[i];
        *next++ = (struct plain_search){.name = type->state->name,
                                        .is_personal = plain_concerns(domain, type),
                                        .fields = plain_fields_of_aggregate(domain, type)};
    }
    for (size_t i = 0; i < domain->command_count; i++) {
        const gesta_type *type = domain->commands[i]->type;
        *next++ = (struct plain_search){.name = name_of_command(&searcher->arena, type->name),
                                        .is_personal = type_is_personal(type),
                                        .fields = plain_fields_of(type)};
    }
    return searcher->arena.failed ? error_no_memory(error) : GESTA_OK;
}

gesta_status plain_findings_add(struct plain_findings *findings, const struct binding *binding,
                                const gesta_record *record, gesta_error *error)
{
    gesta_arena scratch = {0};
    struct plain_subjects found = {.arena = &scratch};
    gesta_status status = stored_find_plain(binding, record, &found, error);

    gesta_arena *arena = &findings->arena;
    const char *search = NULL;
    if (found.count)
        search = record->aggregate_type ? arena_print(arena, "%s", record->aggregate_type)
                                        : name_of_command(arena, record->type);
    for (size_t i = 0; i < found.count; i++) {
        if (gesta_id_is_nil(found.ids[i]))
            continue; /* nobody can ask to have it erased */
        if (ARENA_PUSH(arena, findings->list, findings->count))
            findings->list[findings->count - 1] = (struct plain_finding){found.ids[i], search};
    }

    if (!status && (scratch.failed || arena->failed))
        status = error_no_memory(error);
    arena_free(&scratch);
    return status;
}

static gesta_status save_progress(const struct searcher *searcher,
                                  const struct search_progress *progress, gesta_error *error)
{
    return db_note_plain(&searcher->store->db, searcher->searches, progress,
                         store_deadline_us(searcher->store, NULL), error);
}

/* GESTA_PENDING: the rest is left for `admin encrypt`. */
static gesta_status search_page(void *context, const struct stored_page *page, gesta_error *error)
{
    struct searcher *searcher = context;
    struct search_progress progress = {.reached = page->position};
    gesta_status status = GESTA_OK;
    for (size_t i = 0; !status && i < page->count; i++)
        status = plain_findings_add(&progress.findings, &searcher->store->binding,
                                    &page->records[i], error);
    if (!status)
        status = save_progress(searcher, &progress, error);

    searcher->has_found |= progress.findings.count > 0;
    arena_free(&progress.findings.arena);
    return !status && page->more && !searcher->may_take_long ? GESTA_PENDING : status;
}

static gesta_status search_from(struct searcher *searcher, const char *const *types, int64_t after,
                                gesta_error *error)
{
    gesta_store *store = searcher->store;
    struct stored_visitor visitor = {search_page, searcher};
    gesta_status status = stored_events(store, types, after, visitor, error);
    if (!status)
        status = stored_personal_commands(store, store->binding.domain, visitor, error);
    if (!status)
        status = save_progress(searcher, &(struct search_progress){.is_done = true}, error);

    searcher->is_cut_short = status == GESTA_PENDING;
    return searcher->is_cut_short ? GESTA_OK : status;
}

/* One pass over the log serves all the unfinished searches, from the one that is furthest behind.
 */
static gesta_status resume(struct searcher *searcher, const struct search_state *state,
                           gesta_error *error)
{
    const char **types = gesta_arena_alloc(&searcher->arena, (state->count + 1) * sizeof *types);
    if (!types)
        return error_no_memory(error);

    int64_t after = INT64_MAX;
    for (size_t i = 0, count = 0; i < state->count; i++) {
        const struct unfinished_search *search = &state->unfinished[i];
        const struct aggregate_type *type =
            domain_aggregate_named(searcher->store->binding.domain, search->name);
        if (!type)
            continue; /* it is a command's, and those are always searched from the start */
        types[count++] = type->state->name;
        if (search->reached < after)
            after = search->reached;
    }
    return search_from(searcher, types, after, error);
}

gesta_status plain_search_at_open(gesta_store *store, bool may_take_long, gesta_error *error)
{
    if (!store->binding.domain->has_personal)
        return GESTA_OK;

    struct searcher searcher = {store, .may_take_long = may_take_long};
    struct search_state state = {0};
    gesta_status status = list_searches(&searcher, error);
    if (!status)
        status = db_begin_plain_search(&store->db, searcher.searches, &searcher.arena, &state,
                                       store_deadline_us(store, NULL), error);
    if (!status && state.count)
        status = resume(&searcher, &state, error);
    arena_free(&searcher.arena);

    bool has_plaintext = state.has_findings || searcher.has_found;
    if (!status && (has_plaintext || searcher.is_cut_short)) {
        store->cache.shuns_personal = true;
        monitor_log(&store->monitor, GESTA_WARNING,
                    "the store %s personal text that is not encrypted, so its subjects cannot be "
                    "forgotten and no personal state is cached; run `admin encrypt`, and restart",
                    has_plaintext ? "has" : "may have");
    }
    return status;
}

gesta_status plain_search_end(gesta_store *store, const struct plain_findings *left,
                              gesta_error *error)
{
    struct searcher searcher = {.store = store};
    gesta_status status = list_searches(&searcher, error);
    if (!status)
        status = db_end_encrypt(&store->db, searcher.searches, left, store_deadline_us(store, NULL),
                                error);
    arena_free(&searcher.arena);
    return status;
}
