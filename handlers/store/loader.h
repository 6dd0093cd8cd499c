/* What one command or query has asked of the server, and the answers: aggregates, replayed page by
 * page from the cache or a snapshot, and look-ups. A question is open until it has its answer. Each
 * round trip, or round, asks all that is open, and is answered from one snapshot.
 *
 *     loader.c         the questions, and the rounds
 *     loader_stream.c  one aggregate's pages
 *     loader_redact.c  aggregates that are read for an erasure */
#ifndef HANDLERS_STORE_LOADER_H
#define HANDLERS_STORE_LOADER_H

#include "domain/model/replay.h"
#include "handlers/store/standby.h"
#include "handlers/store/store.h"

#include <gesta/query.h>

struct loaded_aggregate {
    const struct aggregate_type *type;
    gesta_id id;
    gesta_as_of as_of;
    bool keyless; /* it will be neither written nor cached */

    unsigned round; /* that completed it, or 0 while it is open */
    /* Where to start; once it is complete, the aggregate, or NULL if that has no events. */
    struct aggregate *aggregate;
    gesta_error *failure; /* or why it cannot be read */

    bool is_requested; /* in the round that is under way */
    struct replay replay;
    bool replaying;
    bool no_snapshot;
    struct shared_replay *shared; /* that it is a user of, or NULL */
    bool has_shared;              /* once is enough, or a busy aggregate could keep it waiting */

    bool is_redacted; /* it is replayed a second time, without the loader's `erased` subjects */
    struct aggregate *redacted; /* as far as the first replay has got */
};

static inline bool loaded_is_past(const struct loaded_aggregate *loaded)
{
    return loaded->as_of.version || loaded->as_of.time.unix_us;
}

struct loaded_lookup {
    struct lookup lookup;
    unsigned round;
};

struct loader {
    gesta_store *store;
    struct pg_conn *transaction; /* to read in, whose answers may yet be undone; or NULL */
    struct reading_plan reading;
    bool from_standby; /* a standby may answer, so the cache is neither used nor told */
    bool is_for_write; /* see struct job */
    gesta_arena arena;
    struct loaded_aggregate **aggregates;
    size_t aggregate_count;
    struct hashmap by_identity;
    struct loaded_lookup *lookups;
    size_t lookup_count;
    struct hashmap lookup_places; /* from 1 */
    size_t open;                  /* how many questions are */
    struct subject_ids erased;
    unsigned round; /* the last that was answered, from 1 */
    unsigned polls; /* rounds that only waited for others' replays */
};

static inline struct loader loader_for(gesta_store *store, const gesta_call *call)
{
    return (struct loader){.store = store, .transaction = call ? call->transaction : NULL};
}

/* For answers that nothing is decided on, which may come from the call's source. */
static inline struct loader loader_for_query(gesta_store *store, const gesta_call *call)
{
    struct loader loader = loader_for(store, call);
    loader.reading = reading_plan_for(call);
    loader.from_standby = loader.reading.source;
    return loader;
}

/* An empty loader that reads where `earlier` did, and whose rounds come after its. */
static inline struct loader loader_after(const struct loader *earlier)
{
    return (struct loader){
        .store = earlier->store, .transaction = earlier->transaction, .round = earlier->round};
}

/* Leaves it empty. */
void loader_free(struct loader *loader);

struct loaded_aggregate *loader_find(const struct loader *loader, const struct aggregate_type *type,
                                     gesta_id id);
struct loaded_lookup *loader_find_lookup(const struct loader *loader, const struct lookup *lookup);

/* Find or open a question. NULL when out of memory. `start`, which may be NULL, is a state that the
 * server once had. A look-up's address holds until the next is opened. */
struct loaded_aggregate *loader_want(struct loader *loader, const struct aggregate_type *type,
                                     gesta_id id, struct aggregate *start);
struct loaded_lookup *loader_want_lookup(struct loader *loader, const struct lookup *lookup);

/* Asks for what has come after an aggregate's answer. */
void loader_reopen(struct loader *loader, struct loaded_aggregate *loaded);

/* For a unit's host: see struct unit_host. It opens the questions that this needs, and gives
 * GESTA_PENDING until they have been fetched. */
gesta_status loader_redact(struct loader *loader, struct subject_ids erased,
                           struct redaction **wanted, size_t count, gesta_error *error);

/* Has a new loader go on with the redactions that an earlier one had completed. */
void loader_resume_redactions(struct loader *loader, const struct loader *earlier);

/* The job for the next round, or NULL when out of memory; and taking its answer. Nothing may be
 * opened in between. */
struct job *loader_request(struct loader *loader);
gesta_status loader_absorb(struct loader *loader, const struct job *job, gesta_error *error);

/* Repeats those two until nothing is open. */
gesta_status loader_fetch(struct loader *loader, int64_t deadline_us, gesta_error *error);

/* The same for aggregates alone, until all their answers are of one round. */
gesta_status loader_fetch_together(struct loader *loader, int64_t deadline_us, gesta_error *error);

/* Fetches one look-up, whose answer lives as long as the loader. */
gesta_status loader_lookup(struct loader *loader, struct lookup *lookup, int64_t deadline_us,
                           gesta_error *error);

/* loader_stream.c, for the other two files. */

/* Adds an aggregate's next page to a read. False if another user is fetching that. */
bool loaded_request(struct loader *loader, struct loaded_aggregate *loaded, struct job *job);

/* Takes the page, and the keys unless `held` is NULL. True if it is then complete. */
bool loaded_absorb(struct loader *loader, struct loaded_aggregate *loaded,
                   const struct stream_need *stream, const struct held_need *held);

/* Drops what it has read, to begin again at its first event. */
void loaded_restart(struct loaded_aggregate *loaded);
void loaded_free(struct loaded_aggregate *loaded);

#endif
