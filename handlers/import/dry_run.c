#include "handlers/import/dry_run.h"

#include "domain/base/error.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    CACHE_BYTES = 8 << 20
};

/* The kinds of entry in the file. An entry's key is a hash of its kind and of an id. */
#define HEAD "head"       /* by aggregate: its version */
#define VERSION "version" /* by an event's id */
#define TYPE "type"       /* by an event's id: its aggregate type's address */
#define HOLDER "holder"   /* by a key's hash */
#define LET_GO "let go"   /* by a key's hash and an aggregate, where there are clashes */
#define SUBJECT "subject" /* by its id: the wrapped key */

/* By aggregate and version. Its keys, its type and its JSON follow. */
struct event_head {
    gesta_id id;
    gesta_time time;
    size_t keys_size;
};

void dry_run_init(struct dry_run *dry_run)
{
    *dry_run = (struct dry_run){0};
    cache_init(&dry_run->cache, CACHE_BYTES);
}

void dry_run_free(struct dry_run *dry_run)
{
    spill_close(&dry_run->spill);
    cache_free(&dry_run->cache);
}

static gesta_id name_of(const struct page_aggregate *aggregate)
{
    return gesta_id_from_name(aggregate->id, aggregate->type->state->name);
}

static gesta_id name_with_number(gesta_id id, int64_t number)
{
    char text[sizeof "-9223372036854775808"];
    (void)snprintf(text, sizeof text, "%" PRId64, number);
    return gesta_id_from_name(id, text);
}

static void put(struct import_page *page, gesta_id id, const char *kind, const void *data,
                size_t size)
{
    spill_put(&page->dry_run->spill, gesta_id_from_name(id, kind), (gesta_bytes){data, size});
}

/* Leaves `data` as it is if there is no such entry. */
static bool get(struct import_page *page, gesta_id id, const char *kind, void *data, size_t size)
{
    gesta_bytes value =
        spill_get(&page->dry_run->spill, gesta_id_from_name(id, kind), &page->arena);
    if (value.data)
        memcpy(data, value.data, size);
    return value.data;
}

static void put_event(struct import_page *page, const struct page_line *line)
{
    const gesta_record *record = &line->record;
    struct event_head head = {record->id, record->time, record->keys.size};
    size_t size = sizeof head + head.keys_size + strlen(record->type) + strlen(record->json) + 2;
    char *packed = arena_take(&page->arena, size);
    if (!packed)
        return;

    char *end = mempcpy(packed, &head, sizeof head);
    if (head.keys_size)
        end = mempcpy(end, record->keys.data, head.keys_size);
    stpcpy(stpcpy(end, record->type) + 1, record->json);
    spill_put(&page->dry_run->spill, name_with_number(name_of(line->aggregate), record->version),
              (gesta_bytes){packed, size});
    put(page, record->id, VERSION, &record->version, sizeof record->version);
    put(page, record->id, TYPE, &(uintptr_t){(uintptr_t)line->aggregate->type}, sizeof(uintptr_t));
}

/* Its id is nil if there is none, as where a line was at fault. */
static gesta_record get_event(struct dry_run *dry_run, gesta_arena *arena,
                              const struct page_aggregate *aggregate, int64_t version)
{
    gesta_id key = name_with_number(name_of(aggregate), version);
    const struct event_head *head = spill_get(&dry_run->spill, key, arena).data;
    if (!head)
        return (gesta_record){0};

    const char *keys = (const char *)(head + 1);
    const char *type = keys + head->keys_size;
    return (gesta_record){.id = head->id,
                          .aggregate_type = aggregate->type->state->name,
                          .aggregate_id = aggregate->id,
                          .version = version,
                          .time = head->time,
                          .type = type,
                          .json = type + strlen(type) + 1,
                          .keys = {keys, head->keys_size}};
}

bool dry_run_shares_id(struct import_page *page, const struct page_line *line)
{
    uintptr_t type = 0;
    return get(page, line->record.id, TYPE, &type, sizeof type) &&
           type != (uintptr_t)line->aggregate->type;
}

void dry_run_match(struct import_page *page, struct page_line *line)
{
    if (!get(page, line->record.id, VERSION, &line->match, sizeof line->match))
        return;
    line->stored = get_event(page->dry_run, &page->arena, line->aggregate, line->match);
    if (!gesta_id_equal(line->stored.id, line->record.id))
        line->stored = (gesta_record){0};
}

void dry_run_holder(struct import_page *page, struct contested_key *key)
{
    get(page, key->hash, HOLDER, &key->stored, sizeof key->stored);
}

static gesta_id name_of_ownership(gesta_id hash, struct key_holder holder)
{
    return gesta_id_from_name(name_with_number(hash, holder.code), gesta_id_format(holder.id).text);
}

bool dry_run_has_let_go(struct import_page *page, gesta_id hash, struct key_holder waiter)
{
    return get(page, name_of_ownership(hash, waiter), LET_GO, &(bool){false}, sizeof(bool));
}

static void put_key(struct import_page *page, const struct contested_key *key)
{
    struct key_holder holder = key_holders_winner(key);
    put(page, key->hash, HOLDER, &holder, sizeof holder);

    for (const struct ownership *it = key->ownerships; it; it = it->next)
        if (page->store->binding.may_have_clashes && !it->from && it->until)
            put(page, name_of_ownership(key->hash, it->holder), LET_GO, &(bool){true},
                sizeof(bool));
}

gesta_status dry_run_subject(struct import_page *page, struct encrypter_key *key,
                             gesta_error *error)
{
    struct wrapped_key wrapped;
    if (!get(page, key->subject.id, SUBJECT, &wrapped, sizeof wrapped))
        return GESTA_OK;
    return encrypter_learn(&page->encrypter, key, (gesta_bytes){&wrapped, sizeof wrapped}, error);
}

gesta_status dry_run_advance(struct import_page *page, struct page_aggregate *aggregate,
                             gesta_error *error)
{
    int64_t version = aggregate_version(aggregate->checked);
    int64_t head = 0;
    if (!get(page, name_of(aggregate), HEAD, &head, sizeof head) || head <= version)
        return GESTA_OK;
    aggregate->version = head;

    struct aggregate *cached =
        cache_get(&page->dry_run->cache, aggregate->type, aggregate->id, NULL);
    if (cached) {
        aggregate_release(aggregate->checked);
        aggregate->checked = cached;
        return GESTA_OK;
    }

    gesta_arena arena = {0};
    gesta_status status = GESTA_OK;
    while (!status && version < head) {
        arena_reset(&arena);
        struct page_line line = {get_event(page->dry_run, &arena, aggregate, ++version),
                                 .aggregate = aggregate};
        if (!line.record.json)
            continue;
        status = replay_decode(&page->store->binding, &arena, aggregate->type, &line.record,
                               &line.event, error);
        if (!status)
            status = page_apply(page, &line, error);
    }
    arena_free(&arena);
    return status;
}

gesta_status dry_run_keep(struct import_page *page, gesta_error *error)
{
    for (size_t i = 0; i < page->count; i++)
        if (page->lines[i].is_new)
            put_event(page, &page->lines[i]);

    for (size_t i = 0; i < page->aggregate_count; i++) {
        const struct page_aggregate *aggregate = page->aggregates[i];
        if (!aggregate->is_needed || aggregate->version <= aggregate_version(aggregate->stored))
            continue;
        put(page, name_of(aggregate), HEAD, &aggregate->version, sizeof aggregate->version);
        cache_confirm(&page->dry_run->cache, aggregate->checked);
    }

    for (size_t i = 0; i < page->holders.count; i++)
        put_key(page, page->holders.keys[i]);

    for (size_t i = 0; i < page->encrypter.count; i++) {
        const struct encrypter_key *key = page->encrypter.keys[i];
        if (key->subject.state != SUBJECT_UNKNOWN)
            put(page, key->subject.id, SUBJECT, &key->wrapped, sizeof key->wrapped);
    }
    return page->arena.failed ? error_no_memory(error)
                              : error_copy(error, &page->dry_run->spill.failure);
}
