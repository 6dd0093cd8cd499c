/* Reading what the store has of a page's events, aggregates and subjects. */
#include "handlers/import/page.h"

#include "domain/base/error.h"
#include "domain/cloudevents/cloudevent.h"
#include "domain/import/plaintext.h"
#include "domain/model/erasure.h"
#include "handlers/import/dry_run.h"
#include "lib/db/import.h"

static const struct aggregate_type subject_stream = {.state = &gesta_subject_type};

/* NULL when out of memory. */
static struct page_aggregate *find_or_add(struct import_page *page,
                                          const struct aggregate_type *type, gesta_id id)
{
    union hashmap_value *slot =
        hashmap_put(&page->by_identity, &page->arena, hashmap_key_for(id, type));
    if (!slot || slot->pointer)
        return slot ? slot->pointer : NULL;

    struct page_aggregate *aggregate = ARENA_NEW(&page->arena, struct page_aggregate);
    if (!aggregate || !ARENA_PUSH(&page->arena, page->aggregates, page->aggregate_count))
        return NULL;
    *aggregate = (struct page_aggregate){type, id, .place = page->aggregate_count - 1};
    return slot->pointer = page->aggregates[aggregate->place] = aggregate;
}

static void find_aggregate(struct import_page *page, struct page_line *line)
{
    const gesta_record *record = &line->record;
    const struct aggregate_type *type =
        strcmp(record->aggregate_type, ERASURE_STREAM) == 0
            ? &subject_stream
            : domain_aggregate_named(page->store->binding.domain, record->aggregate_type);
    if (type)
        line->aggregate = find_or_add(page, type, record->aggregate_id);
    else
        line->fault = arena_print(&page->arena,
                                  "this program has no aggregate type \"%s\"; correct the source, "
                                  "or give --other-types to store such events unchecked",
                                  record->aggregate_type);
}

/* Lists the lines that have an aggregate, in order. False when out of memory. */
static bool list_incoming(struct import_page *page, struct incoming *incoming)
{
    gesta_arena *arena = &page->arena;
    *incoming = (struct incoming){
        .aggregates = arena_take(arena, page->aggregate_count * sizeof *incoming->aggregates),
        .aggregate_count = page->aggregate_count,
        .events = arena_take(arena, page->count * sizeof *incoming->events)};
    if (arena->failed)
        return false;

    for (size_t i = 0; i < page->aggregate_count; i++)
        incoming->aggregates[i] = (struct incoming_aggregate){
            page->aggregates[i]->type->state->name, page->aggregates[i]->id};
    for (size_t i = 0; i < page->count; i++) {
        const struct page_line *line = &page->lines[i];
        if (line->aggregate)
            incoming->events[incoming->event_count++] =
                (struct incoming_event){.aggregate = line->aggregate->place,
                                        .id = line->record.id,
                                        .version = line->record.version};
    }
    return true;
}

/* Gives other ids to the events whose own belong to another aggregate type. */
static gesta_status replace_shared_ids(struct import_page *page, gesta_error *error)
{
    for (size_t i = 0; page->dry_run && i < page->count; i++)
        if (page->lines[i].aggregate && dry_run_shares_id(page, &page->lines[i]))
            cloudevent_set_apart(&page->arena, &page->lines[i].record);

    struct incoming incoming;
    if (!list_incoming(page, &incoming))
        return error_no_memory(error);
    const bool *is_shared;
    gesta_status status = db_find_shared_ids(&page->store->db, &incoming, &page->arena, &is_shared,
                                             page_deadline_us(page), error);

    for (size_t i = 0; !status && i < page->count; i++) {
        if (!page->lines[i].aggregate)
            continue;
        if (*is_shared++)
            cloudevent_set_apart(&page->arena, &page->lines[i].record);
    }
    return status;
}

static void take_match(struct import_page *page, struct page_line *line,
                       const struct import_match *match)
{
    line->aggregate->version = match->head;
    line->match = match->version;
    line->stored = (gesta_record){.id = match->id,
                                  .aggregate_id = line->aggregate->id,
                                  .version = match->version,
                                  .type = match->type,
                                  .json = match->json};
    if (page->dry_run && !line->match)
        dry_run_match(page, line);
    if (!line->match && !line_announces_erasure(line))
        line->aggregate->is_needed = true;
}

static gesta_status fetch_matches(struct import_page *page, gesta_error *error)
{
    gesta_status status = replace_shared_ids(page, error);
    if (status)
        return status;

    struct incoming incoming;
    if (!list_incoming(page, &incoming))
        return error_no_memory(error);
    const struct import_match *match;
    status = db_find_imports(&page->store->db, &incoming, &page->arena, &match,
                             page_deadline_us(page), error);

    for (size_t i = 0; !status && i < page->count; i++)
        if (page->lines[i].aggregate)
            take_match(page, &page->lines[i], match++);
    return status;
}

static void take_loaded(struct import_page *page, struct page_aggregate *aggregate,
                        const struct loaded_aggregate *loaded)
{
    if (loaded && loaded->failure)
        aggregate->failure = arena_copy(&page->arena, loaded->failure, sizeof *loaded->failure);
    aggregate->stored = loaded && !loaded->failure ? aggregate_retain(loaded->aggregate) : NULL;
    aggregate->checked = aggregate_retain(aggregate->stored);
}

/* The matches hold only for the versions that they were found at. */
static gesta_status fetch_aggregates(struct import_page *page, gesta_error *error)
{
    size_t count = page->aggregate_count; /* a listener may add more */
    for (size_t i = 0; i < count; i++) {
        const struct page_aggregate *aggregate = page->aggregates[i];
        if (aggregate->is_needed && aggregate->version)
            loader_want(&page->loader, aggregate->type, aggregate->id, NULL);
    }
    gesta_status status = loader_fetch(&page->loader, page_deadline_us(page), error);

    for (size_t i = 0; !status && i < count; i++) {
        struct page_aggregate *aggregate = page->aggregates[i];
        if (!aggregate->is_needed)
            continue;
        take_loaded(page, aggregate, loader_find(&page->loader, aggregate->type, aggregate->id));
        if (!aggregate->failure && aggregate_version(aggregate->stored) != aggregate->version)
            status = error_set(error, GESTA_CONFLICT, "%s %s has changed since it was read",
                               aggregate->type->state->name, gesta_id_format(aggregate->id).text);
    }
    for (size_t i = 0; !status && page->dry_run && i < count; i++)
        if (page->aggregates[i]->is_needed && !page->aggregates[i]->failure)
            status = dry_run_advance(page, page->aggregates[i], error);
    return status;
}

static gesta_status fetch_keys(struct import_page *page, gesta_error *error)
{
    struct encrypter *encrypter = &page->encrypter;
    size_t first = encrypter->fetched;
    gesta_status status = encrypter_fetch(encrypter, page_deadline_us(page), error);
    for (size_t i = first; !status && page->dry_run && i < encrypter->count; i++)
        status = dry_run_subject(page, encrypter->keys[i], error);
    return status;
}

/* Subjects other than the aggregate are named in the JSON. */
static void want_keys(struct import_page *page, const struct page_line *line)
{
    const struct aggregate_type *type = line->aggregate->type;
    encrypter_want_for(&page->encrypter, type, &line->record);
    if (line->record.keys.size || !plain_concerns(page->store->binding.domain, type))
        return;

    gesta_error ignored; /* until it is checked */
    struct plain_subjects found = {.arena = &page->arena};
    plain_find(&page->store->binding, type, &line->record, &found, &ignored);
    for (size_t i = 0; i < found.count; i++)
        if (!gesta_id_is_nil(found.ids[i]))
            encrypter_want(&page->encrypter, found.ids[i]);
}

gesta_status page_fetch(struct import_page *page, gesta_error *error)
{
    page->loader = loader_for(page->store, NULL);
    page->encrypter = (struct encrypter){page->store, &page->store->binding, .arena = &page->arena};
    page->holders = (struct key_holders){.arena = &page->arena};
    for (size_t i = 0; i < page->count; i++) {
        struct page_line *line = &page->lines[i];
        if (!line->fault)
            find_aggregate(page, line);
        if (line->aggregate)
            want_keys(page, line);
    }

    gesta_status status = page->aggregate_count ? fetch_matches(page, error) : GESTA_OK;
    if (!status)
        status = fetch_aggregates(page, error);
    return status ? status : fetch_keys(page, error);
}

gesta_status page_encrypt(struct import_page *page, const struct aggregate_type *type,
                          gesta_record *record, gesta_error *error)
{
    gesta_status status = GESTA_PENDING;
    while (status == GESTA_PENDING) {
        status = encrypt_event(&page->encrypter, type, record, error);
        if (status == GESTA_PENDING && fetch_keys(page, error))
            return error->status;
    }
    return status;
}

/* A listener at flush may read aggregates that no line is about. */
static gesta_status read_aggregate(void *context, const struct aggregate_type *type, gesta_id id,
                                   enum wish wish, struct aggregate **stored, gesta_error *error)
{
    (void)wish;
    struct import_page *page = context;
    struct page_aggregate *aggregate = find_or_add(page, type, id);
    if (!aggregate)
        return error_no_memory(error);

    if (!aggregate->is_needed) {
        const struct loaded_aggregate *loaded = loader_want(&page->loader, type, id, NULL);
        gesta_status status = loader_fetch(&page->loader, page_deadline_us(page), error);
        if (status)
            return status;
        aggregate->is_needed = true;
        take_loaded(page, aggregate, loaded);
        if (page->dry_run && (status = dry_run_advance(page, aggregate, error)))
            return status;
    }

    if (aggregate->failure)
        return error_copy(error, aggregate->failure);
    *stored = aggregate_retain(page->is_committing ? aggregate->stored : aggregate->checked);
    return GESTA_OK;
}

static gesta_status read_lookup(void *context, struct lookup *lookup, gesta_error *error)
{
    struct import_page *page = context;
    return loader_lookup(&page->loader, lookup, page_deadline_us(page), error);
}

static gesta_status read_redactions(void *context, struct subject_ids erased,
                                    struct redaction **wanted, size_t count, gesta_error *error)
{
    struct import_page *page = context;
    gesta_status status = loader_redact(&page->loader, erased, wanted, count, error);
    if (status == GESTA_PENDING &&
        !(status = loader_fetch(&page->loader, page_deadline_us(page), error)))
        status = loader_redact(&page->loader, erased, wanted, count, error);
    return status;
}

static gesta_id new_id(void *context, uint32_t n)
{
    (void)context;
    (void)n;
    return gesta_id_new();
}

void page_host(struct import_page *page, gesta_unit *unit)
{
    static const struct unit_host host = {.aggregate = read_aggregate,
                                          .lookup = read_lookup,
                                          .new_id = new_id,
                                          .redact = read_redactions};
    unit->host = &host;
    unit->context = page;
}

void page_free(struct import_page *page)
{
    for (size_t i = 0; i < page->aggregate_count; i++) {
        aggregate_release(page->aggregates[i]->stored);
        aggregate_release(page->aggregates[i]->checked);
    }
    loader_free(&page->loader);
    arena_free(&page->arena);
}
