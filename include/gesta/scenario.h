/* Given, when, then: tests of a domain that need no database. See docs/testing.md.
 *
 *     gesta_scenario *s = gesta_scenario_new(domain);
 *     gesta_given(s, &user_type, ada, GESTA_VALUE(user_created, .login = "ada"));
 *     gesta_when(s, GESTA_VALUE(create_user, .id = bob, .login = "ADA"));
 *     gesta_then_refused(s, &login_not_unique);
 *     assert(gesta_scenario_end(s, stderr));
 *
 * The real handlers run, under the rules and limits of a store. Only your own SQL is not run.
 * Values are copied. A mistake in any step fails the scenario at its end.
 *
 * Every scenario also makes two checks of its own:
 * - Each handler first runs once for each of its reads, with that read failing, and those runs are
 *   discarded. Code that cannot bear a blank state crashes here, and not in production.
 * - After each commit, every state that the handler had must equal a replay of the stored events.
 */
#ifndef GESTA_SCENARIO_H
#define GESTA_SCENARIO_H

#include <gesta/saga.h>
#include <gesta/send.h>

#include <stdio.h>

typedef struct gesta_scenario gesta_scenario;

/* Out of memory this gives NULL, which the other calls accept and the end reports. */
GESTA_API gesta_scenario *gesta_scenario_new(gesta_domain *domain);

/* What the nth gesta_new_id() of a scenario gives, from 0. */
GESTA_API gesta_id gesta_scenario_id(uint32_t n);

/* Adds an event to the past, where it holds its keys. It is stored as JSON and read back, so its
 * type may be any whose name the aggregate reads: an old one too (see upcast.h). With
 * GESTA_EMPTY(gesta_forgotten), the subject `id` is forgotten. */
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

/* The same with a call's caller, metadata, token and list of failures, as in gesta_execute(). No
 * lease is ever held, and a transaction is a mistake. */
GESTA_API void gesta_when_with(gesta_scenario *scenario, gesta_value command,
                               const gesta_call *call);

/* Moves the clock on, by 0 or more, and runs the sent commands and sagas' steps as they fall due,
 * retries included. Their events join the outcome, and so does the failure of a sent command,
 * unless it repeats that of the try before. Steps' failures and the sagas' own events do not. */
GESTA_API void gesta_when_time_passes(gesta_scenario *scenario, int64_t ms);

/* Runs the subscription of this name, or with NULL all of them and the eventual sets, until they
 * have caught up. Only those `at_flush` run without it. What listeners and compensators do joins
 * the outcome, and so does a failure that stops a subscription, parks an event or is transient.
 *
 * As a scenario's first "when", it delivers the given events. Else those count as handled. */
GESTA_API void gesta_when_subscriptions_run(gesta_scenario *scenario, const char *name);

/* Expect the next event, refusal or other failure. With none of these, all must succeed and emit
 * nothing. */
GESTA_API void gesta_then(gesta_scenario *scenario, const gesta_type *aggregate, gesta_id id,
                          gesta_value event);
GESTA_API void gesta_then_refused(gesta_scenario *scenario, const gesta_reason *reason);
GESTA_API void gesta_then_fails(gesta_scenario *scenario, gesta_status status);

/* Expect the last reply; the next command that was given to gesta_send(), with its schedule; or the
 * next statement that was given to gesta_sql(). Those of a kind that is not expected are ignored.
 */
GESTA_API void gesta_then_reply(gesta_scenario *scenario, gesta_value reply);
GESTA_API void gesta_then_sent(gesta_scenario *scenario, gesta_value command,
                               const gesta_schedule *schedule);
GESTA_API void gesta_then_sql(gesta_scenario *scenario, const char *sql, gesta_value parameters);

/* Expect, at this point of the scenario, the state that gesta_get() would give, or a saga's phase.
 */
GESTA_API void gesta_then_state(gesta_scenario *scenario, gesta_id id, gesta_value state);
GESTA_API void gesta_then_saga(gesta_scenario *scenario, const gesta_saga *saga, gesta_id id,
                               gesta_saga_phase phase);

/* Lets the outcome have other events, sent commands and statements before, between and after those
 * that are expected. A failure must still be expected. */
GESTA_API void gesta_then_ignore_others(gesta_scenario *scenario);

/* Frees the scenario. True if all went as expected; else the difference is written to `report`,
 * unless that is NULL. */
GESTA_API GESTA_CHECKED bool gesta_scenario_end(gesta_scenario *scenario, FILE *report);

#endif
