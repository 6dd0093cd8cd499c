/* A page of an import through a domain's rules: some consecutive records, which are called lines;
 * what the store has of them; and whether each is good. It goes through three stages:
 *
 *     fetch   what is stored already, the aggregates, and the subjects' keys   page_fetch.c
 *     check   each line in a unit of its own                                   page_check.c
 *             the keys that they claim, all together                           page_keys.c
 *     commit  the good lines, many to a unit                                   page_commit.c
 *
 * The checks rest on reads that hold no locks. The commit verifies those reads, as it does for any
 * command, and after a conflict the page is made anew. */
#ifndef HANDLERS_IMPORT_PAGE_H
#define HANDLERS_IMPORT_PAGE_H

#include "domain/base/clock.h"
#include "domain/import/key_holders.h"
#include "handlers/repair/encrypter.h"
#include "handlers/store/loader.h"

#include <gesta/transfer.h>

struct page_aggregate {
    const struct aggregate_type *type;
    gesta_id id;
    size_t place;               /* among the page's */
    bool is_needed;             /* some line may be new */
    int64_t version;            /* that the lines checked so far lead to */
    struct aggregate *stored;   /* as it is committed; NULL without events */
    struct aggregate *checked;  /* after those lines */
    const gesta_error *failure; /* why it cannot be read */
};

/* A key of a constraint that a line claims or releases. */
struct key_move {
    gesta_id hash;
    int32_t code;
    const struct set *claimed; /* NULL if it is released */
};

struct page_line {
    gesta_record record; /* as it came, and then as it is to be stored */
    struct page_aggregate *aggregate;
    const char *fault; /* or NULL */

    int64_t match;       /* the version that it, or another in its place, is stored as; or 0 */
    gesta_record stored; /* that event; its id is nil if the match is of another aggregate */

    bool is_new;       /* it has been applied, and is to be stored */
    bool erases;       /* a subject whose data the store, or the page, has in plain */
    bool may_end;      /* a commit may end here, since no key then has two holders */
    bool sends;        /* a listener at flush sent a command for it */
    size_t items;      /* that it adds to a flush, at most */
    gesta_value event; /* decoded */
    struct key_move *moves;
    size_t move_count;
};

struct import_page {
    gesta_store *store;
    gesta_import_options options;
    struct dry_run *dry_run; /* NULL unless this is a dry run */
    int64_t timeout_us;

    gesta_arena arena;
    struct page_line *lines;
    size_t count;
    struct page_aggregate **aggregates;
    size_t aggregate_count;
    struct hashmap by_identity; /* aggregates */
    struct encrypter encrypter;
    struct key_holders holders;
    struct loader loader;
    bool is_committing; /* so units start from the stored aggregates */
};

/* Whether the line is the event in a subject's own stream, which no domain declares. */
static inline bool line_announces_erasure(const struct page_line *line)
{
    return line->aggregate->type->state == &gesta_subject_type;
}

static inline int64_t page_deadline_us(const struct import_page *page)
{
    return time_monotonic_us() + page->timeout_us;
}

/* For a page that has its lines, with their records and any faults that are known. GESTA_CONFLICT:
 * an aggregate was written meanwhile. */
gesta_status page_fetch(struct import_page *page, gesta_error *error);
void page_free(struct import_page *page);

/* encrypt_event(), with whatever fetch that takes. */
gesta_status page_encrypt(struct import_page *page, const struct aggregate_type *type,
                          gesta_record *record, gesta_error *error);

/* Checks every line, and sets `*usable` to the number of leading lines whose results later input
 * cannot change. A taken key is a fault only in the first `strict_lines` lines: after those, the
 * line that frees it may be yet to come. */
gesta_status page_check(struct import_page *page, size_t strict_lines, size_t *usable,
                        gesta_error *error);

/* The part of that which concerns keys. */
gesta_status page_check_keys(struct import_page *page, size_t strict_lines, size_t *usable,
                             gesta_error *error);

/* The last place from `start` to `end` where a commit may end; else `start`. */
size_t page_last_end(const struct import_page *page, size_t start, size_t end);

/* Applies an event to its aggregate's `checked` state, and notes in the line what that changes. */
gesta_status page_apply(struct import_page *page, struct page_line *line, gesta_error *error);

/* Has a unit read from the page. */
void page_host(struct import_page *page, gesta_unit *unit);

/* Emits a line's event, which may be an erasure's only in a unit that is to commit. */
gesta_status page_emit(gesta_unit *unit, const struct page_line *line);

/* Commits the first `count` lines, which have no fault and of which the last `may_end`. `*done`
 * counts those that are durable. If the next is at fault after all, it is given that, and the
 * result is GESTA_OK. */
gesta_status page_commit(struct import_page *page, size_t count, size_t *done, gesta_error *error);

#endif
