/* Reading the events and the sent commands that a store holds, a page at a time while others write.
 * A command comes as a record with no aggregate type, and only its id, its type and its JSON. */
#ifndef HANDLERS_REPAIR_STORED_H
#define HANDLERS_REPAIR_STORED_H

#include "domain/import/plaintext.h"
#include "handlers/store/store.h"

struct stored_page {
    const gesta_record *records;
    size_t count;
    int64_t position; /* that the walk has reached in the log */
    bool more;
};

/* A failure ends the walk. */
struct stored_visitor {
    gesta_status (*visit)(void *context, const struct stored_page *page, gesta_error *error);
    void *context;
};

/* Every event that had committed when it began, and perhaps some more. `types` ends with NULL. */
gesta_status stored_events(gesta_store *store, const char *const *types, int64_t after,
                           struct stored_visitor visitor, gesta_error *error);

/* Those of the domain's commands that have personal fields. */
gesta_status stored_personal_commands(gesta_store *store, const gesta_domain *domain,
                                      struct stored_visitor visitor, gesta_error *error);

/* The names of the domain's aggregate types, or of those that can have personal text. NULL when out
 * of memory. */
const char *const *stored_types(gesta_arena *arena, const gesta_domain *domain, bool only_personal);

/* plain_find(), for either kind of record. */
gesta_status stored_find_plain(const struct binding *binding, const gesta_record *record,
                               struct plain_subjects *found, gesta_error *error);

/* For messages: "event 2 ("Renamed") of Member ID", or "sent command ID ("Remind")". */
const char *stored_describe(gesta_arena *arena, const gesta_record *record);

#endif
