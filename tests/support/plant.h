/* Events that no rule has checked, as an older release or another tool may have left them. */
#ifndef TESTS_SUPPORT_PLANT_H
#define TESTS_SUPPORT_PLANT_H

#include "tests/support/db.h"

#include <gesta/raw.h>

/* Stores an event as its aggregate's next, in the schema "gesta". No text may have a quote ('). */
void plant_event(struct test_db *db, const char *aggregate_type, gesta_id id,
                 gesta_raw_event event);

#endif
