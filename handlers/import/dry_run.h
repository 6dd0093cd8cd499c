/* What a dry run would have stored so far. It lies over what a page reads from the store, and is
 * kept in a temporary file, where personal text is encrypted as it would be in the store. */
#ifndef HANDLERS_IMPORT_DRY_RUN_H
#define HANDLERS_IMPORT_DRY_RUN_H

#include "handlers/import/page.h"
#include "handlers/import/spill.h"

struct rehearsal {
    struct spill spill;
    struct cache cache; /* spares replaying an aggregate's events from the file */
};

void rehearsal_init(struct rehearsal *rehearsal);
void rehearsal_free(struct rehearsal *rehearsal);

/* Each brings one thing that the page has read from the store up to date. */
void rehearsal_match(struct intake_page *page, struct page_line *line);
void rehearsal_holder(struct intake_page *page, struct contested_key *key);
gesta_status rehearsal_subject(struct intake_page *page, struct sealer_key *key,
                               gesta_error *error);
gesta_status rehearsal_advance(struct intake_page *page, struct page_aggregate *aggregate,
                               gesta_error *error);

/* In place of the commit of a whole page. It reports a failure of the file in any of the above. */
gesta_status rehearsal_keep(struct intake_page *page, gesta_error *error);

/* Whether an earlier page had an aggregate give up a key that it waits for in the store. */
bool rehearsal_has_let_go(struct intake_page *page, gesta_id hash, struct key_holder waiter);

/* Whether an earlier page had the line's id under another aggregate type. */
bool rehearsal_shares_id(struct intake_page *page, const struct page_line *line);

#endif
