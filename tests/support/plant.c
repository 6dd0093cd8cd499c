#include "tests/support/plant.h"

#include <string.h>

void plant_event(struct test_db *db, const char *aggregate_type, gesta_id id, gesta_raw_event event)
{
    gesta_id_text aggregate = gesta_id_format(id);
    int64_t count = db_number(
        db, "SELECT count(*) FROM gesta.event WHERE aggregate_id = '%s' AND aggregate_type = '%s'",
        aggregate.text, aggregate_type);
    int64_t position = db_number(db, "SELECT nextval('gesta.event_position')");
    db_run(
        db,
        "INSERT INTO gesta.event (position, version, recorded_at, id, aggregate_id, size, "
        "aggregate_type, type, data) VALUES (%lld, %lld, now(), '%s', '%s', %zu, '%s', '%s', '%s')",
        (long long)position, (long long)count + 1, gesta_id_format(gesta_id_new()).text,
        aggregate.text, strlen(event.json), aggregate_type, event.type, event.json);
}
