/* Inspecting and rewriting what is stored, as typed calls of sql/functions/repair/. */
#ifndef LIB_DB_REPAIR_H
#define LIB_DB_REPAIR_H

#include "domain/base/arena.h"
#include "lib/db/db.h"

#include <gesta/raw.h>

struct record_list {
    gesta_record *list;
    size_t count;
};

/* The events that follow these final ones, other than an erasure's or a repeat of the final event.
 * They have only their aggregates, versions and types. */
gesta_status db_find_late_events(const struct db *db, const gesta_record *const *finals,
                                 size_t count, gesta_arena *arena, struct record_list *late,
                                 int64_t deadline_us, gesta_error *error);

struct commands_query {
    const char *const *types;
    size_t type_count;
    gesta_id after; /* nil at first */
    int32_t most;
};

/* A page of sent commands in the order of their ids, as records with only an id, a type and JSON.
 */
gesta_status db_read_commands(const struct db *db, const struct commands_query *query,
                              gesta_arena *arena, struct record_list *page, int64_t deadline_us,
                              gesta_error *error);

/* Gives the stored event at the record's version the record's type and JSON. */
gesta_status db_stage_rewrite_event(gesta_unit *unit, const gesta_record *record);

gesta_status db_stage_rewrite_command(gesta_unit *unit, gesta_id id, const char *json);

/* Says that the record's aggregate now replays differently: because the text of a `forgotten`
 * subject has gone or, if that is nil, for any other reason. */
gesta_status db_stage_note_rewrite(gesta_unit *unit, const gesta_record *record,
                                   gesta_id forgotten);

/* Whether a commit of the above failed because only the store's owner may alter events. */
bool db_rewrite_was_denied(const gesta_error *error);

#endif
