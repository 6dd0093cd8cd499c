/* What one command or query has asked of the server, and the answers: aggregates, replayed page by
 * page from the cache or a snapshot, and look-ups. All that is open is fetched in one job. */
#ifndef HANDLERS_STORE_LOADER_H
#define HANDLERS_STORE_LOADER_H

#include "domain/model/replay.h"
#include "handlers/store/store.h"

#include <gesta/query.h>

struct fact {
    const struct aggregate *type;
    gesta_id id;
    gesta_as_of as_of;
    bool keyless; /* it will be neither written nor cached */

    unsigned round;       /* of the fetch that completed it, or 0 while it is open */
    struct image *image;  /* then the aggregate, or NULL if it has no events; before, a start */
    gesta_error *failure; /* or why it cannot be read */

    struct replay replay;
    bool replaying;
    bool no_snapshot;

    bool is_redacted;       /* it is replayed a second time, without the facts' `erased` subjects */
    struct image *redacted; /* as far as the first replay has got */
};

static inline bool fact_is_past(const struct fact *fact)
{
    return fact->as_of.version || fact->as_of.time.unix_us;
}

struct look_fact {
    struct look look;
    unsigned round;
};

struct facts {
    gesta_store *store;
    struct pg_conn *transaction; /* to read in, whose answers may yet be undone; or NULL */
    struct reading_plan reading;
    bool is_apart; /* a standby may answer, so the cache is neither used nor told */
    gesta_arena arena;
    struct fact **aggregates;
    size_t aggregate_count;
    struct table by_identity;
    struct look_fact *looks;
    size_t look_count;
    struct table look_places; /* from 1 */
    size_t open;              /* how many are */
    struct subject_ids erased;
    unsigned round; /* answers of one round come from one snapshot */
};

static inline struct facts facts_for(gesta_store *store, const gesta_call *call)
{
    return (struct facts){.store = store, .transaction = call ? call->transaction : NULL};
}

/* For answers that nothing is decided on, which may come from the call's source. */
static inline struct facts facts_for_query(gesta_store *store, const gesta_call *call)
{
    struct facts facts = facts_for(store, call);
    facts.reading = reading_plan_for(call);
    facts.is_apart = facts.reading.source;
    return facts;
}

void facts_free(struct facts *facts);

struct fact *facts_find(const struct facts *facts, const struct aggregate *type, gesta_id id);
struct look_fact *facts_find_look(const struct facts *facts, const struct look *look);

/* Finds or opens a fact. `start`, which may be NULL, is an image that the server once had. NULL
 * when out of memory. A look_fact's address holds until the next is opened. */
struct fact *facts_want(struct facts *facts, const struct aggregate *type, gesta_id id,
                        struct image *start);
struct look_fact *facts_want_look(struct facts *facts, const struct look *look);

/* For a unit's host: see struct unit_host. It opens the facts that this needs, and gives
 * GESTA_PENDING until they have been fetched. */
gesta_status facts_redact(struct facts *facts, struct subject_ids erased, struct redaction **wanted,
                          size_t count, gesta_error *error);

/* Has new facts go on with the redactions that earlier ones had completed. */
void facts_resume_redactions(struct facts *facts, const struct facts *earlier);

/* Drops what a fact has read, to begin again at its first event. */
void fact_restart(struct fact *fact);

/* The job for all that is open, or as much as one holds, or NULL when out of memory; and taking its
 * answer. */
struct job *facts_request(struct facts *facts);
gesta_status facts_absorb(struct facts *facts, const struct job *job, gesta_error *error);

/* Fetches one look-up, whose answer lives as long as the facts. */
gesta_status facts_look(struct facts *facts, struct look *look, int64_t deadline_us,
                        gesta_error *error);

/* Repeats those two until nothing is open. */
gesta_status facts_fetch(struct facts *facts, int64_t deadline_us, gesta_error *error);

/* The same for aggregates alone, until all their answers are of one round. */
gesta_status facts_fetch_together(struct facts *facts, int64_t deadline_us, gesta_error *error);

#endif
