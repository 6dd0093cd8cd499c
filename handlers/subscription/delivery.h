/* Reading a subscription's events and giving them to its listener, a batch to a unit. What becomes
 * of the unit is up to the caller: a worker commits it, and a rebuild takes its statements. */
#ifndef HANDLERS_SUBSCRIPTION_DELIVERY_H
#define HANDLERS_SUBSCRIPTION_DELIVERY_H

#include "domain/model/subscription.h"
#include "handlers/command/repository.h"
#include "handlers/sets/replayer.h"

struct delivery {
    gesta_store *store;
    const struct subscription *subscription;
    uint32_t part;   /* of the subscription, unless this is a rebuild */
    bool is_rebuild; /* it reads all parts, and its batches only fill copies of the tables */
    bool reads_past_horizon;
    bool defers; /* its SQL has met a deferred constraint, so each event's must commit alone */
    const gesta_type *sets[2]; /* for the replayer: the set that it keeps, if any, and NULL */
    struct replayer replayer;

    /* The batch. All but the repository's unit can still be read after its end. */
    struct repository repository;
    const gesta_record *records; /* that it was given */
    size_t record_count;
    size_t handled;             /* how many of them the listener has got through */
    size_t staged[PAGE_EVENTS]; /* how many statements the unit had after each */
};

/* Makes a subscription known to the store, unless it is. */
gesta_status subscription_enrol(gesta_store *store, const struct subscription *subscription,
                                const gesta_call *call, gesta_error *error);

void delivery_init(struct delivery *delivery, gesta_store *store,
                   const struct subscription *subscription);
void delivery_free(struct delivery *delivery);

/* The next page of the log. On success the caller frees `*job`, which has the page. */
gesta_status delivery_read(struct delivery *delivery, gesta_cursor after, int64_t deadline_us,
                           struct job **job, gesta_error *error);

/* Opens a unit, under the call's lease if it has one. Every batch needs an end. */
gesta_unit *delivery_begin(struct delivery *delivery, const gesta_call *call);
void delivery_end(struct delivery *delivery, bool committed);

/* Handles records, up to a page, until they or the unit's room run out. After a failure it gives
 * the place of the record at fault, or NO_ITEM if none is. */
size_t delivery_run(struct delivery *delivery, const gesta_record *records, size_t count);

/* After a worker's commit: the place of the record whose statement failed, or NO_ITEM. */
size_t delivery_rejected_event(const struct delivery *delivery);

static inline gesta_unit *delivery_unit(struct delivery *delivery)
{
    return &delivery->repository.unit;
}

#endif
