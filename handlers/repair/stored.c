#include "handlers/repair/stored.h"

#include "domain/base/error.h"
#include "domain/type/type.h"
#include "lib/db/repair.h"

#include <inttypes.h>

enum {
    PAGE_COMMANDS = 100
};

/* A job may outlive its sender's wait, so it has its own list. The names are the domain's. */
static struct job *job_for_page(const char *const *types, int64_t after)
{
    struct job *job = job_new(&log_operation);
    size_t count = 0;
    while (types[count])
        count++;
    if (job)
        *page_of(job) = (struct log_page){
            .after = {.position = after},
            .parts = 1,
            .past_horizon = true,
            .aggregates = arena_copy(&job->arena, types, (count + 1) * sizeof *types)};
    return job;
}

gesta_status stored_events(gesta_store *store, const char *const *types, int64_t after,
                           struct stored_visitor visitor, gesta_error *error)
{
    gesta_status status = GESTA_OK;
    for (bool more = *types; more && !status;) {
        struct job *job = job_for_page(types, after);
        status = store_run(store, NULL, &job, store_deadline_us(store, NULL), error);
        if (status)
            break;

        const struct log_page *page = page_of(job);
        after = page->last.position;
        more = page->more;
        status = visitor.visit(
            visitor.context, &(struct stored_page){page->records, page->count, after, more}, error);
        job_free(job);
    }
    return status;
}

gesta_status stored_personal_commands(gesta_store *store, const gesta_domain *domain,
                                      struct stored_visitor visitor, gesta_error *error)
{
    gesta_arena arena = {0};
    const char **types = arena_take(&arena, (domain->command_count + 1) * sizeof *types);
    if (!types)
        return error_no_memory(error);
    struct commands_query query = {.types = types, .most = PAGE_COMMANDS};
    for (size_t i = 0; i < domain->command_count; i++)
        if (type_is_personal(domain->commands[i]->type))
            types[query.type_count++] = domain->commands[i]->type->name;

    gesta_arena page_arena = {0};
    gesta_status status = GESTA_OK;
    for (bool more = query.type_count; more && !status;) {
        struct record_list page;
        arena_reset(&page_arena);
        status = db_read_commands(&store->db, &query, &page_arena, &page,
                                  store_deadline_us(store, NULL), error);
        if (status || !page.count)
            break;

        query.after = page.list[page.count - 1].id;
        more = page.count == PAGE_COMMANDS;
        status = visitor.visit(visitor.context,
                               &(struct stored_page){page.list, page.count, 0, more}, error);
    }
    arena_free(&page_arena);
    arena_free(&arena);
    return status;
}

const char *const *stored_types(gesta_arena *arena, const gesta_domain *domain, bool only_personal)
{
    const char **names = gesta_arena_alloc(arena, (domain->aggregate_count + 1) * sizeof *names);
    for (size_t i = 0, count = 0; names && i < domain->aggregate_count; i++)
        if (!only_personal || plain_concerns(domain, domain->aggregates[i]))
            names[count++] = domain->aggregates[i]->state->name;
    return names;
}

gesta_status stored_find_plain(const struct binding *binding, const gesta_record *record,
                               struct plain_subjects *found, gesta_error *error)
{
    const gesta_domain *domain = binding->domain;
    if (!record->aggregate_type)
        return plain_find_in_value(domain_command_named(domain, record->type), record->json, found,
                                   error);
    const struct aggregate_type *type = domain_aggregate_named(domain, record->aggregate_type);
    return type ? plain_find(binding, type, record, found, error) : GESTA_OK;
}

const char *stored_describe(gesta_arena *arena, const gesta_record *record)
{
    const char *text = record->aggregate_type
                           ? arena_print(arena, "event %" PRId64 " (\"%s\") of %s %s",
                                         record->version, record->type, record->aggregate_type,
                                         gesta_id_format(record->aggregate_id).text)
                           : arena_print(arena, "sent command %s (\"%s\")",
                                         gesta_id_format(record->id).text, record->type);
    return text ? text : record->type;
}
