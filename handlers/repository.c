/* A unit of work that the application holds itself. It waits for what it reads, and a conflict is
 * the application's to handle. */
#include "domain/error.h"
#include "domain/id.h"
#include "handlers/facts.h"

#include <stdlib.h>

struct repository {
    gesta_unit unit;
    struct facts facts;
    int64_t timeout_us;
    gesta_id seed;
};

static gesta_status fetch(struct repository *repository, gesta_error *error)
{
    return facts_fetch(&repository->facts, time_monotonic_us() + repository->timeout_us, error);
}

static gesta_status read_aggregate(void *context, const struct aggregate *type, gesta_id id,
                                   bool creating, struct image **image, gesta_error *error)
{
    struct repository *repository = context;
    if (creating)
        return GESTA_OK;
    const struct fact *fact = facts_want(&repository->facts, type, id, NULL);
    gesta_status status = fact ? fetch(repository, error) : error_no_memory(error);
    if (status)
        return status;
    if (fact->failure)
        return error_copy(error, fact->failure);
    *image = image_retain(fact->image);
    return GESTA_OK;
}

static gesta_status read_look(void *context, struct look *look, gesta_error *error)
{
    struct repository *repository = context;
    const struct look_fact *fact = facts_want_look(&repository->facts, look);
    gesta_status status = fact ? fetch(repository, error) : error_no_memory(error);
    if (!status)
        look->answer = fact->look.answer;
    return status;
}

static gesta_id new_id(void *context, uint32_t n)
{
    return id_derive(((const struct repository *)context)->seed, n);
}

static const struct unit_host host = {read_aggregate, read_look, new_id};

gesta_status gesta_unit_open(gesta_store *store, const gesta_call *call, gesta_unit **unit,
                             gesta_error *error)
{
    *unit = NULL;
    struct repository *repository = malloc(sizeof *repository);
    if (!repository)
        return error_no_memory(error);
    repository->facts = (struct facts){.store = store};
    repository->timeout_us = store_timeout_us(store, call);
    repository->seed = gesta_id_new();
    unit_init(&repository->unit, &store->binding, &host, repository, time_now(),
              call ? call->metadata : NULL);
    gesta_status status = error_copy(error, &repository->unit.error);
    if (status)
        gesta_unit_close(&repository->unit);
    else
        *unit = &repository->unit;
    return status;
}

static void note_stale(gesta_unit *unit, size_t item)
{
    const struct entry *entry = item == NO_ITEM ? NULL : unit->entries[item];
    if (!entry) {
        error_set(&unit->error, GESTA_CONFLICT, "a look-up's answer has changed since it was read");
    } else if (entry->assumed) {
        entry_exists(entry, &unit->error);
    } else {
        error_set(&unit->error, GESTA_CONFLICT, "%s %s has changed since it was read",
                  entry->type->state->name, gesta_id_format(entry->id).text);
        entry_blame(entry, &unit->error);
    }
}

static void commit(struct repository *repository)
{
    gesta_unit *unit = &repository->unit;
    gesta_store *store = repository->facts.store;
    struct job *job = job_for_commit(&unit->changes, &unit->outgoing);
    if (engine_run(store->engine, &job, time_monotonic_us() + repository->timeout_us, &unit->error))
        return;
    if (job->verdict == VERDICT_STALE)
        note_stale(unit, job->item);
    else if (job->verdict == VERDICT_TAKEN)
        unit_taken(unit, &job->changes.keys[job->item], &unit->error);
    else
        store_learn_unit(store, unit, true);
    job_free(job);
}

gesta_status gesta_unit_flush(gesta_unit *unit, gesta_error *error)
{
    if (unit->host != &host) {
        unit_fail(unit, GESTA_MISUSE, "a handler's unit is flushed by the library when it returns");
    } else if (unit->finished) {
        unit_is_open(unit);
    } else {
        /* A refusal too must rest on reads that still hold. */
        gesta_status status = unit_finish(unit);
        if ((!status || status == GESTA_REFUSED) && (unit->entry_count || unit->changes.look_count))
            commit(unit->context);
    }
    return error_copy(error, &unit->error);
}

void gesta_unit_close(gesta_unit *unit)
{
    if (!unit || unit->host != &host)
        return;
    struct repository *repository = unit->context;
    unit_free(unit);
    facts_free(&repository->facts);
    free(repository);
}
