/* What an import asks of the store before it commits, as typed calls of sql/functions/import/.
 * The batches of a raw import are in lib/admin/import.h. */
#ifndef LIB_DB_IMPORT_H
#define LIB_DB_IMPORT_H

#include "domain/base/arena.h"
#include "lib/db/db.h"

#include <gesta/raw.h>

struct incoming_aggregate {
    const char *type;
    gesta_id id;
};

struct incoming_event {
    size_t aggregate; /* a place in the list of those */
    gesta_id id;
    int64_t version; /* 0 if the source gives none */
};

/* Events that are about to be imported. Each aggregate is listed once. */
struct incoming {
    struct incoming_aggregate *aggregates;
    size_t aggregate_count;
    struct incoming_event *events;
    size_t event_count;
};

/* `*is_shared` has an item for each event: whether its id belongs to another aggregate type, in
 * the store or earlier in the list. */
gesta_status db_find_shared_ids(const struct db *db, const struct incoming *incoming,
                                gesta_arena *arena, const bool **is_shared, int64_t deadline_us,
                                gesta_error *error);

struct import_match {
    int64_t head;    /* the aggregate's last version */
    int64_t version; /* that the event, or another in its place, is stored as; or 0 */
    gesta_id id;     /* of that stored event; nil if it is another aggregate's */
    const char *type, *json;
};

/* `*matches` has an item for each event. */
gesta_status db_find_imports(const struct db *db, const struct incoming *incoming,
                             gesta_arena *arena, const struct import_match **matches,
                             int64_t deadline_us, gesta_error *error);

/* Records that these events of the unit are imported, so that a later import skips them. */
gesta_status db_stage_imported(gesta_unit *unit, const gesta_record *const *records, size_t count);

/* Who might act on the events of a raw import. */
struct acting_subscription {
    const char *name;     /* of one that has effects beyond its tables, or NULL */
    bool ends_in_history; /* the log's last events were imported as history */
};

gesta_status db_find_acting_subscription(const struct db *db, gesta_arena *arena,
                                         struct acting_subscription *acting, int64_t deadline_us,
                                         gesta_error *error);

#endif
