/* Gesta: event-sourced domains on PostgreSQL. This header is all that an application needs.
 *
 * Read the others in this order: declare.h (a domain), type.h (kinds of member), domain.h (wiring),
 * unit.h (what a handler may do), store.h (running commands), query.h, queue.h, sql.h, lease.h,
 * raw.h, log.h, subscription.h, send.h, saga.h, worker.h, coordinator.h, backfill.h (changing
 * sets), upcast.h (changing events), export.h, transfer.h, cloudevents.h, verify.h, metrics.h,
 * personal.h (erasure), admin.h (subcommands) and scenario.h (tests).
 *
 * The library never prints, exits or aborts, and leaves signal handlers and rand() alone. Pointer
 * arguments must not be NULL unless their description allows it; `error` always may be. */
#ifndef GESTA_GESTA_H
#define GESTA_GESTA_H

#include <gesta/admin.h>
#include <gesta/backfill.h>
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
