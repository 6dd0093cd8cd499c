/* Invariants:
 * - Lines are stored in the order in which they came, and none after the first bad one.
 * - A line leaves `waiting` only once it is durable or is found stored already. So after a conflict
 *   it is safe to make a page of all that still waits.
 * - A line that claims a taken key is bad only if the input has ended, or at least half a page of
 *   later lines has failed to free that key.
 *
 * Example: 2,000 lines wait, and line 1,900 claims a key that is taken. Lines 1 to 1,899 are
 * stored. The rest begin the next page, where that line is the first, and is bad unless another
 * frees the key. */
#include "handlers/import/checked.h"

#include "domain/base/error.h"

#include <assert.h>
#include <stdlib.h>

enum {
    PAGE_LINES = 2000,
    PAGE_LINE_BYTES = 16 << 20,
    LONGEST_BACKOFF_US = 20000
};

struct waiting_line {
    gesta_record record;
    const char *fault;
    size_t size;
    char texts[];
};

static size_t size_of(const char *text)
{
    return text ? strlen(text) + 1 : 0;
}

static const void *pack(char **end, const void *data, size_t size)
{
    const char *start = *end;
    if (size)
        *end = mempcpy(*end, data, size);
    return size ? start : NULL;
}

static struct waiting_line *copy_line(gesta_record record, const char *fault)
{
    const char **texts[] = {&record.aggregate_type, &record.type,   &record.json,
                            &record.metadata,       &record.origin, &fault};
    const size_t count = sizeof texts / sizeof *texts;
    size_t size = record.keys.size;
    for (size_t i = 0; i < count; i++)
        size += size_of(*texts[i]);
    struct waiting_line *line = malloc(sizeof *line + size);
    if (!line)
        return NULL;

    char *end = line->texts;
    record.keys.data = pack(&end, record.keys.data, record.keys.size);
    for (size_t i = 0; i < count; i++)
        *texts[i] = pack(&end, *texts[i], size_of(*texts[i]));
    line->record = record;
    line->fault = fault;
    line->size = size;
    return line;
}

static bool is_full(const struct checked_import *import)
{
    return import->count >= PAGE_LINES || import->bytes >= PAGE_LINE_BYTES;
}

static void drop_lines(struct checked_import *import, size_t count)
{
    assert(count <= import->count);
    for (size_t i = 0; i < count; i++) {
        import->bytes -= import->waiting[i]->size;
        free(import->waiting[i]);
    }
    import->count -= count;
    if (count)
        memmove((void *)import->waiting, (void *)(import->waiting + count),
                import->count * sizeof(void *));
}

/* Free the page whatever this gives. */
static gesta_status make_page(const struct checked_import *import, struct import_page *page,
                              size_t count, size_t strict_lines, size_t *usable, gesta_error *error)
{
    *page = (struct import_page){import->store, import->options, import->dry_run,
                                 .timeout_us = import->timeout_us};
    page->lines = gesta_arena_alloc(&page->arena, count * sizeof *page->lines);
    if (!page->lines)
        return error_no_memory(error);
    page->count = count;
    for (size_t i = 0; i < count; i++)
        page->lines[i] = (struct page_line){.record = import->waiting[i]->record,
                                            .fault = import->waiting[i]->fault};
    gesta_status status = page_fetch(page, error);
    return status ? status : page_check(page, strict_lines, usable, error);
}

static void count_lines(struct checked_import *import, const struct import_page *page, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct page_line *line = &page->lines[i];
        if (line->fault)
            import->visit(import->context, line->record.position, line->fault);
        else if (line->is_new)
            import->stats.stored++;
        else
            import->stats.skipped++;
    }
}

static gesta_status store_page(struct checked_import *import, struct import_page *page, size_t end,
                               size_t *done, gesta_error *error)
{
    size_t good = 0;
    while (good < end && !page->lines[good].fault)
        good++;

    size_t wanted = page_last_end(page, 0, good);
    gesta_status status = page_commit(page, wanted, done, error);
    count_lines(import, page, *done);
    if (status || *done == end)
        return status;

    const struct page_line *bad = &page->lines[*done < wanted ? *done : good];
    import->stats.refused = bad->record.position;
    return error_set(error, GESTA_INVALID, "%s", bad->fault);
}

/* What a dry run does in place of store_page(). */
static gesta_status keep_page(struct checked_import *import, struct import_page *page, size_t end,
                              size_t *done, gesta_error *error)
{
    gesta_status status = end ? dry_run_keep(page, error) : GESTA_OK;
    if (!status) {
        count_lines(import, page, end);
        *done = end;
    }
    return status;
}

/* Makes a page of the first `count` lines, and deals with `*done` of them. GESTA_INVALID: a bad
 * line has stopped it. */
static gesta_status take_page(struct checked_import *import, size_t count, size_t strict_lines,
                              size_t *done, gesta_error *error)
{
    struct import_page page;
    size_t usable = 0;
    gesta_status status = make_page(import, &page, count, strict_lines, &usable, error);

    /* A dry run keeps what its whole page leads to, so the page must end with its last usable line.
     */
    if (!status && import->dry_run && usable && usable < count) {
        page_free(&page);
        status = make_page(import, &page, usable, usable, &usable, error);
    }

    if (!status && import->dry_run)
        status = keep_page(import, &page, usable, done, error);
    else if (!status)
        status = store_page(import, &page, usable, done, error);
    page_free(&page);
    return status;
}

/* In how many leading lines of a page a taken key is a fault: see page_check(). */
static size_t count_strict_lines(const struct checked_import *import, size_t count, bool is_last)
{
    if (count < import->count)
        return 0; /* the line that frees the key may be among those left out */
    if (is_last)
        return count;
    return is_full(import) ? (count + 1) / 2 : 0;
}

static gesta_status take_pages(struct checked_import *import, bool is_last, bool until_empty,
                               gesta_error *error)
{
    int64_t deadline_us = time_monotonic_us() + import->timeout_us;
    size_t most_lines = PAGE_LINES; /* fewer while other writers get in the way */
    unsigned conflicts = 0;
    while (import->count && (until_empty || is_full(import))) {
        size_t count = most_lines < import->count ? most_lines : import->count;
        bool has_all_lines = count == import->count;
        size_t done = 0;
        gesta_status status =
            take_page(import, count, count_strict_lines(import, count, is_last), &done, error);
        drop_lines(import, done);

        if (status == GESTA_INVALID) {
            error->status = GESTA_CONFLICT; /* which is how the public calls report a bad line */
            return GESTA_CONFLICT;
        }
        if (status && status != GESTA_CONFLICT)
            return status;
        if (!status && !done && has_all_lines)
            break; /* they need more input */

        if (done) {
            deadline_us = time_monotonic_us() + import->timeout_us;
            conflicts = 0;
        }
        if (status && !poll_pause(conflicts++, LONGEST_BACKOFF_US, deadline_us))
            return error_wrap(error, GESTA_BUSY, "other writers kept getting in the way");
        most_lines = status ? (count + 1) / 2 : 2 * count;
    }
    return error_clear(error);
}

gesta_status checked_import_add(struct checked_import *import, const gesta_record *record,
                                const char *fault, gesta_error *error)
{
    if (!import->waiting)
        import->waiting = (struct waiting_line **)calloc(PAGE_LINES, sizeof(void *));
    if (!import->waiting)
        return error_no_memory(error);

    struct waiting_line *line =
        copy_line(fault ? (gesta_record){.position = record->position} : *record, fault);
    if (!line)
        return error_no_memory(error);

    assert(import->count < PAGE_LINES);
    import->waiting[import->count++] = line;
    import->bytes += line->size;
    return is_full(import) ? take_pages(import, false, false, error) : GESTA_OK;
}

gesta_status checked_import_flush(struct checked_import *import, bool is_last, gesta_error *error)
{
    return take_pages(import, is_last, true, error);
}

void checked_import_free(struct checked_import *import)
{
    drop_lines(import, import->count);
    free((void *)import->waiting);
}
