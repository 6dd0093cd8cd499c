#include "handlers/import/checked.h"

#include "domain/base/error.h"

#include <stdlib.h>

/* A key that is taken has at least half a page to be freed in. */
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

static bool is_full(const struct intake *intake)
{
    return intake->count >= PAGE_LINES || intake->bytes >= PAGE_LINE_BYTES;
}

static void drop_lines(struct intake *intake, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        intake->bytes -= intake->waiting[i]->size;
        free(intake->waiting[i]);
    }
    intake->count -= count;
    if (count)
        memmove((void *)intake->waiting, (void *)(intake->waiting + count),
                intake->count * sizeof(void *));
}

/* Free the page whatever this gives. */
static gesta_status make_page(const struct intake *intake, struct intake_page *page, size_t count,
                              size_t sure, size_t *usable, gesta_error *error)
{
    *page = (struct intake_page){intake->store, intake->options, intake->dry_run,
                                 .timeout_us = intake->timeout_us};
    page->lines = gesta_arena_alloc(&page->arena, count * sizeof *page->lines);
    if (!page->lines)
        return error_no_memory(error);
    page->count = count;
    for (size_t i = 0; i < count; i++)
        page->lines[i] = (struct page_line){.record = intake->waiting[i]->record,
                                            .fault = intake->waiting[i]->fault};
    gesta_status status = page_fetch(page, error);
    return status ? status : page_judge(page, sure, usable, error);
}

static void count_lines(struct intake *intake, const struct intake_page *page, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct page_line *line = &page->lines[i];
        if (line->fault)
            intake->visit(intake->context, line->record.position, line->fault);
        else if (line->is_new)
            intake->stats.stored++;
        else
            intake->stats.skipped++;
    }
}

static gesta_status store_page(struct intake *intake, struct intake_page *page, size_t end,
                               size_t *done, gesta_error *error)
{
    size_t good = 0;
    while (good < end && !page->lines[good].fault)
        good++;

    size_t wanted = page_last_end(page, 0, good);
    gesta_status status = page_commit(page, wanted, done, error);
    count_lines(intake, page, *done);
    if (status || *done == end)
        return status;

    const struct page_line *bad = &page->lines[*done < wanted ? *done : good];
    intake->stats.refused = bad->record.position;
    return error_set(error, GESTA_INVALID, "%s", bad->fault);
}

/* Deals with some of the first `count` lines. GESTA_INVALID: with all up to a bad one. */
static gesta_status take_page(struct intake *intake, size_t count, size_t sure, size_t *done,
                              gesta_error *error)
{
    struct intake_page page;
    size_t usable = 0;
    gesta_status status = make_page(intake, &page, count, sure, &usable, error);

    /* A dry run keeps what its whole page leads to, so the page must end where the verdicts do. */
    if (!status && intake->dry_run && usable && usable < count) {
        page_free(&page);
        status = make_page(intake, &page, usable, usable, &usable, error);
    }

    if (!status && !intake->dry_run) {
        status = store_page(intake, &page, usable, done, error);
    } else if (!status && usable && !(status = dry_run_keep(&page, error))) {
        count_lines(intake, &page, usable);
        *done = usable;
    }
    page_free(&page);
    return status;
}

static gesta_status take_pages(struct intake *intake, bool is_last, bool until_empty,
                               gesta_error *error)
{
    int64_t deadline_us = time_monotonic_us() + intake->timeout_us;
    size_t reach = PAGE_LINES; /* shorter while other writers get in the way */
    for (unsigned conflicts = 0; intake->count && (until_empty || is_full(intake));) {
        size_t count = reach < intake->count ? reach : intake->count;
        bool is_whole = count == intake->count;
        size_t sure = 0;
        if (is_whole && (is_last || is_full(intake)))
            sure = is_last ? count : (count + 1) / 2;

        size_t done = 0;
        gesta_status status = take_page(intake, count, sure, &done, error);
        drop_lines(intake, done);
        if (status == GESTA_INVALID)
            return error->status = GESTA_CONFLICT;
        if (status && status != GESTA_CONFLICT)
            return status;
        if (!status && !done && is_whole)
            break;

        if (done) {
            deadline_us = time_monotonic_us() + intake->timeout_us;
            conflicts = 0;
        }
        if (status && !poll_pause(conflicts++, LONGEST_BACKOFF_US, deadline_us))
            return error_wrap(error, GESTA_BUSY, "other writers kept getting in the way");
        reach = status ? (count + 1) / 2 : 2 * count;
    }
    return error_clear(error);
}

gesta_status intake_add(struct intake *intake, const gesta_record *record, const char *fault,
                        gesta_error *error)
{
    if (!intake->waiting)
        intake->waiting = (struct waiting_line **)calloc(PAGE_LINES, sizeof(void *));
    struct waiting_line *line =
        intake->waiting
            ? copy_line(fault ? (gesta_record){.position = record->position} : *record, fault)
            : NULL;
    if (!line)
        return error_no_memory(error);

    intake->waiting[intake->count++] = line;
    intake->bytes += line->size;
    return is_full(intake) ? take_pages(intake, false, false, error) : GESTA_OK;
}

gesta_status intake_flush(struct intake *intake, bool is_last, gesta_error *error)
{
    return take_pages(intake, is_last, true, error);
}

void intake_free(struct intake *intake)
{
    drop_lines(intake, intake->count);
    free((void *)intake->waiting);
}
