/* Committing a page's good lines, as many to a unit as a flush has room for. */
#include "handlers/import/page.h"

#include "domain/base/error.h"
#include "domain/erasure/forget.h"
#include "domain/model/erasure.h"
#include "domain/model/subscription.h"
#include "handlers/command/repository.h"
#include "lib/db/import.h"

enum {
    CHUNK_ITEMS = GESTA_MAX_FLUSH_ITEMS * 9 / 10,
    CHUNK_BYTES = 4 << 20
};

/* The announcement of an erasure gives an event to each aggregate that the store shows to lack one,
 * so it shares a unit with no other kind of line. And a unit ends an aggregate with its erasure. */
static bool must_begin_unit(const struct import_page *page, size_t start, size_t place)
{
    const struct page_line *line = &page->lines[place];
    for (size_t i = start; line->is_new && i < place; i++) {
        const struct page_line *earlier = &page->lines[i];
        if (!earlier->is_new)
            continue;
        if (line_announces_erasure(earlier) != line_announces_erasure(line) ||
            (earlier->aggregate == line->aggregate && erasure_is_event(earlier->record.type)))
            return true;
    }
    return false;
}

/* Where a unit that begins at `start` should end, with at most `most` lines if that can be done. */
static size_t chunk_end(const struct import_page *page, size_t start, size_t count, size_t most)
{
    size_t end = start;
    size_t items = 0;
    size_t bytes = 0;
    for (; end < count && end - start < most && bytes < CHUNK_BYTES; end++) {
        const struct page_line *line = &page->lines[end];
        items += line->items;
        if (line->erases)
            items++;
        bytes += line->is_new ? strlen(line->record.json) : 0;
        if (items > CHUNK_ITEMS || must_begin_unit(page, start, end))
            break;
    }

    end = page_last_end(page, start, end);
    if (end > start)
        return end;
    while (!page->lines[end].may_end)
        end++;
    return end + 1;
}

static void stage(struct import_page *page, gesta_unit *unit, size_t start, size_t end)
{
    struct hashmap staged = {0};
    const gesta_record **imported = NULL;
    size_t count = 0;
    for (size_t i = start; i < end && !unit->error.status; i++) {
        const struct page_line *line = &page->lines[i];
        const gesta_record *record = &line->record;
        bool stages_keys = line->is_new ? !erasure_is_event(record->type) : line->erases;
        if (stages_keys)
            encrypter_stage(&page->encrypter, unit, &staged, record->keys);
        if (!line->is_new)
            continue;
        if (page_emit(unit, line) || line_announces_erasure(line))
            continue;

        /* An announcement may have given the aggregate an event that the page did not foresee. */
        if (unit->changes.events[unit->changes.event_count - 1].version != record->version)
            unit_fail(unit, GESTA_CONFLICT, "an erasure has changed an aggregate");
        if (ARENA_PUSH(&unit->arena, imported, count))
            imported[count - 1] = record;
    }

    if (unit->arena.failed || unit->outgoing.failed)
        unit_fail(unit, GESTA_FAILED, "out of memory");
    else if (count)
        db_stage_imported(unit, imported, count);
}

/* The next unit starts from what this one has stored. */
static gesta_status adopt_committed(struct import_page *page, const gesta_unit *unit, size_t start,
                                    size_t end, gesta_error *error)
{
    for (size_t i = 0; i < unit->entry_count; i++) {
        const struct entry *entry = unit->entries[i];
        struct page_aggregate *aggregate =
            hashmap_get(&page->by_identity, hashmap_key_for(entry->id, entry->type));
        if (entry->after) {
            aggregate_release(aggregate->stored);
            aggregate->stored = aggregate_retain(entry->after);
        }
    }

    for (size_t i = start; i < end; i++)
        if (page->lines[i].is_new || page->lines[i].erases)
            encrypter_note_stored(&page->encrypter, page->lines[i].record.keys);
    return page->arena.failed ? error_no_memory(error) : GESTA_OK;
}

/* GESTA_INVALID: the lines are at fault. GESTA_CONFLICT: the page is out of date. */
static gesta_status commit_chunk(struct import_page *page, size_t start, size_t end,
                                 gesta_error *error)
{
    struct repository repository;
    gesta_unit *unit = &repository.unit;
    repository_init(&repository, page->store, NULL, (gesta_value){0});
    repository.timeout_us = page->timeout_us;
    repository.goes_alone = true;
    loader_free(&page->loader); /* which the last unit may have outdated */
    page_host(page, unit);
    stage(page, unit, start, end);

    gesta_status status = unit_finish(unit);
    bool is_at_fault = status && status != GESTA_CONFLICT && !is_transient(status);
    if (!status)
        status = repository_commit(&repository);
    error_copy(error, &unit->error);
    if (!status)
        status = adopt_committed(page, unit, start, end, error);
    else if (is_at_fault || (repository.rejected != NO_ITEM && !is_transient(status)))
        status = error->status = GESTA_INVALID;
    else if (status == GESTA_REFUSED) /* a key has been taken since it was checked */
        status = error->status = GESTA_CONFLICT;
    repository_free(&repository);
    return status;
}

gesta_status page_commit(struct import_page *page, size_t count, size_t *done, gesta_error *error)
{
    const struct monitor *monitor = &page->store->monitor;
    page->is_committing = true;
    *done = 0;
    for (size_t most = count; *done < count;) {
        size_t end = chunk_end(page, *done, count, most);
        uint64_t lost_answers = counter_read(&monitor->lost_answers);
        gesta_status status = commit_chunk(page, *done, end, error);

        /* A lost answer is resolved by the first event's id, which another import of the same file
         * may have stored instead. So look at all of them again. */
        if (!status && counter_read(&monitor->lost_answers) != lost_answers)
            return error_set(error, GESTA_CONFLICT, "the answer of a commit was lost");
        if (!status) {
            *done = end;
            continue;
        }
        if (status != GESTA_INVALID)
            return status;

        /* A projection's SQL has failed, say. Halve the unit until the line is found. */
        if (most == 1 || end - *done == 1) {
            page->lines[*done].fault = arena_print(&page->arena, "%s", error->message);
            return page->arena.failed ? error_no_memory(error) : GESTA_OK;
        }
        most = (end - *done < most ? end - *done : most) / 2;
    }
    return GESTA_OK;
}
