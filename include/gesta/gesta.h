/* Gesta: event-sourced domains on PostgreSQL. An application includes only this header. The others
 * are the reference, and docs/glossary.md explains their words. Read the first five in order.
 *
 *     declare.h       declaring structs and handlers
 *     type.h          the kinds of member that a struct may have
 *     domain.h        wiring aggregates, constraints, indexes and handlers
 *     unit.h          what a handler may do
 *     store.h         opening a store and running commands
 *     error.h         statuses and domain errors
 *     query.h         reading states and keys outside handlers
 *     queue.h         many commands from one thread
 *     scenario.h      given/when/then tests
 *
 *     worker.h        running the next three in the background
 *     subscription.h  listeners and projections
 *     send.h          commands for later, and timers
 *     saga.h          work of several steps, with compensation
 *
 *     sql.h           your own tables
 *     lease.h         locks across processes
 *     coordinator.h   one transaction across stores
 *     personal.h      encrypting and erasing personal data
 *     upcast.h        changing events
 *     backfill.h      changing constraints and indexes
 *
 *     log.h           reading all events in order
 *     raw.h           events as JSON, without a domain
 *     export.h        moving events out; transfer.h moves them in, and cloudevents.h is the format
 *     verify.h        checking a store
 *     metrics.h       counters and lags
 *     admin.h         operators' subcommands for your program
 *
 * The library never prints, exits or aborts, and leaves signal handlers and rand() alone. Pointer
 * arguments must not be NULL unless their description allows it; `error` always may be. */
#ifndef GESTA_GESTA_H
#define GESTA_GESTA_H

#include <gesta/admin.h>
#include <gesta/backfill.h>
#include <gesta/character.h>
#include <gesta/cloudevents.h>
#include <gesta/coordinator.h>
#include <gesta/declare.h>
#include <gesta/domain.h>
#include <gesta/error.h>
#include <gesta/export.h>
#include <gesta/id.h>
#include <gesta/lease.h>
#include <gesta/log.h>
#include <gesta/metrics.h>
#include <gesta/personal.h>
#include <gesta/query.h>
#include <gesta/queue.h>
#include <gesta/raw.h>
#include <gesta/saga.h>
#include <gesta/scenario.h>
#include <gesta/send.h>
#include <gesta/sql.h>
#include <gesta/store.h>
#include <gesta/subscription.h>
#include <gesta/time.h>
#include <gesta/transfer.h>
#include <gesta/type.h>
#include <gesta/unit.h>
#include <gesta/upcast.h>
#include <gesta/verify.h>
#include <gesta/worker.h>

#endif
