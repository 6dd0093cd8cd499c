/* Given, when, then: tests of a domain that need no database.
 *
 *     gesta_scenario *s = gesta_scenario_new(domain);
 *     gesta_given(s, &user_type, ada, GESTA_VALUE(user_created, .login = "ada"));
 *     gesta_when(s, GESTA_VALUE(create_user, .id = bob, .login = "ADA"));
 *     gesta_then_refused(s, &login_not_unique);
 *     assert(gesta_scenario_end(s, stderr));
 *
 * The real handlers run, set handlers included, so the given events hold their keys. Values are
 * copied. A mistake in any step fails the scenario at its end. */
#ifndef GESTA_SCENARIO_H
#define GESTA_SCENARIO_H

#include <gesta/saga.h>

#include <stdio.h>

typedef struct gesta_scenario gesta_scenario;

/* Out of memory this gives NULL, which the other calls accept and the end reports. */
GESTA_API gesta_scenario *gesta_scenario_new(gesta_domain *domain);

/* What the nth gesta_new_id() of a scenario gives, from 0. */
GESTA_API gesta_id gesta_scenario_id(uint32_t n);

/* Adds an event to the past. */
GESTA_API void gesta_given(gesta_scenario *scenario, const gesta_type *aggregate, gesta_id id,
                           gesta_value event);

/* Sets what gesta_now() gives; by default, 2000-01-01T00:00:00Z. */
GESTA_API void gesta_given_time(gesta_scenario *scenario, gesta_time now);

/* Stands in for the `run` of the sagas' steps of this name, which then ends with `status`, and with
 * `reason` if that is GESTA_REFUSED. A step in another store succeeds unless this says otherwise,
 * and its compensation always does. */
GESTA_API void gesta_given_step(gesta_scenario *scenario, const char *step, gesta_status status,
                                const gesta_reason *reason);

/* Runs a command on what the steps before it left. What all of them do is the outcome. */
GESTA_API void gesta_when(gesta_scenario *scenario, gesta_value command);

/* Moves the clock on, by 0 or more, and runs the sent commands and sagas' steps as they fall due.
 * Their events join the outcome, and so do the failures of sent commands; those of steps, and the
 * sagas' own events, do not. Subscriptions do not run, unless `at_flush`. */
GESTA_API void gesta_when_time_passes(gesta_scenario *scenario, int64_t ms);

/* Expect the next event, a reply, a refusal or another failure. With none of these, the command
 * must succeed and emit nothing. A reply that is not expected is ignored. */
GESTA_API void gesta_then(gesta_scenario *scenario, const gesta_type *aggregate, gesta_id id,
                          gesta_value event);
GESTA_API void gesta_then_reply(gesta_scenario *scenario, gesta_value reply);
GESTA_API void gesta_then_refused(gesta_scenario *scenario, const gesta_reason *reason);
GESTA_API void gesta_then_fails(gesta_scenario *scenario, gesta_status status);

GESTA_API void gesta_then_saga(gesta_scenario *scenario, const gesta_saga *saga, gesta_id id,
                               gesta_saga_phase phase);

/* Expect the next statement that was staged with gesta_sql(), which is never run. A scenario that
 * expects none ignores them. */
GESTA_API void gesta_then_sql(gesta_scenario *scenario, const char *sql, gesta_value parameters);

/* Frees the scenario. True if all went as expected; else the difference is written to `report`,
 * unless that is NULL. */
GESTA_API GESTA_CHECKED bool gesta_scenario_end(gesta_scenario *scenario, FILE *report);

#endif
