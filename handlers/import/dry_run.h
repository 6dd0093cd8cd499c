/* What a dry run would have stored so far. It overrides what a page reads from the store, and is
 * kept in a temporary file, where personal text is encrypted as it would be in the store. */
#ifndef HANDLERS_IMPORT_DRY_RUN_H
#define HANDLERS_IMPORT_DRY_RUN_H

#include "handlers/import/page.h"
#include "handlers/import/spill.h"

struct dry_run {
    struct spill spill;
    struct cache cache; /* spares replaying an aggregate's events from the file */
};

void dry_run_init(struct dry_run *dry_run);
void dry_run_free(struct dry_run *dry_run);

/* Each brings one thing that the page has read from the store up to date. */
void dry_run_match(struct import_page *page, struct page_line *line);
void dry_run_holder(struct import_page *page, struct contested_key *key);
gesta_status dry_run_subject(struct import_page *page, struct encrypter_key *key,
                             gesta_error *error);
gesta_status dry_run_advance(struct import_page *page, struct page_aggregate *aggregate,
                             gesta_error *error);

/* In place of the commit of a whole page. It reports a failure of the file in any of the above. */
gesta_status dry_run_keep(struct import_page *page, gesta_error *error);

/* Whether an earlier page had an aggregate give up a key that it waits for in the store. */
bool dry_run_has_let_go(struct import_page *page, gesta_id hash, struct key_holder waiter);

/* Whether an earlier page had the line's id under another aggregate type. */
bool dry_run_shares_id(struct import_page *page, const struct page_line *line);

#endif
