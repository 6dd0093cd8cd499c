/* A scenario, which scenario.c runs and expect.c holds to its expectations. */
#ifndef HANDLERS_TESTKIT_SCENARIO_H
#define HANDLERS_TESTKIT_SCENARIO_H

#include "handlers/testkit/memory_scheduler.h"
#include "handlers/testkit/memory_subscription.h"
#include "handlers/testkit/transcript.h"

#include <gesta/scenario.h>

struct gesta_scenario {
    struct memory_store store;
    struct memory_scheduler scheduler;
    struct memory_subscriptions subscriptions;
    const char *subject; /* what its report names: the last command. NULL before the first "when" */
    struct transcript expected, actual;
    bool ignores_others;
    gesta_error last_failure;
};

/* Whether the scenario, which may be NULL, can take a step that must follow a "when". */
bool scenario_has_run(gesta_scenario *scenario, const char *call);

/* NULL if JSON cannot carry the value. `error` may be NULL. */
const char *scenario_json(gesta_scenario *scenario, gesta_value value, enum json_mode mode,
                          gesta_error *error);

#endif
