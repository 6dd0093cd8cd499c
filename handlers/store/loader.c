#include "handlers/store/loader.h"

#include "domain/base/error.h"
#include "domain/base/id.h"
#include "domain/unit/lookup.h"
#include "domain/unit/retrace.h"
#include "handlers/store/snapshot.h"

/* Each is asked for again until it is complete, and one answer cannot complete many more. */
enum {
    MOST_STREAMS = 2 * GESTA_MAX_FLUSH_ITEMS
};

void fact_restart(struct fact *fact)
{
    image_release(fact->image);
    image_release(fact->redacted);
    fact->image = fact->redacted = NULL;
    fact->replaying = false;
}

void facts_free(struct facts *facts)
{
    for (size_t i = 0; i < facts->aggregate_count; i++) {
        fact_restart(facts->aggregates[i]);
        replay_free(&facts->aggregates[i]->replay);
    }
    arena_free(&facts->arena);
    *facts = (struct facts){
        .store = facts->store, .transaction = facts->transaction, .round = facts->round};
}

struct fact *facts_find(const struct facts *facts, const struct aggregate *type, gesta_id id)
{
    return table_get(&facts->by_identity, table_key_for(id, type));
}

struct fact *facts_want(struct facts *facts, const struct aggregate *type, gesta_id id,
                        struct image *start)
{
    union table_value *slot =
        table_put(&facts->by_identity, &facts->arena, table_key_for(id, type));
    if (!slot || slot->pointer)
        return slot ? slot->pointer : NULL;
    struct fact *fact = ARENA_NEW(&facts->arena, struct fact);
    if (!fact || !ARENA_PUSH(&facts->arena, facts->aggregates, facts->aggregate_count))
        return NULL;
    *fact = (struct fact){.type = type, .id = id, .image = image_retain(start)};
    slot->pointer = facts->aggregates[facts->aggregate_count - 1] = fact;
    facts->open++;
    return fact;
}

struct look_fact *facts_find_look(const struct facts *facts, const struct look *look)
{
    const union table_value *place = table_find(&facts->look_places, look_identity(look));
    return place && place->number ? &facts->looks[place->number - 1] : NULL;
}

struct look_fact *facts_want_look(struct facts *facts, const struct look *look)
{
    struct look_fact *fact = facts_find_look(facts, look);
    if (fact)
        return fact;
    union table_value *place = table_put(&facts->look_places, &facts->arena, look_identity(look));
    fact = place ? ARENA_PUSH(&facts->arena, facts->looks, facts->look_count) : NULL;
    if (fact) {
        place->number = facts->look_count;
        *fact = (struct look_fact){.look = *look};
        fact->look.answer = (gesta_bytes){0};
        facts->open++;
    }
    return fact;
}

/* Where the fact has got to; NULL at the very start. */
static const struct image *reached(const struct fact *fact)
{
    return fact->replaying ? &fact->replay.now : fact->image;
}

static void start_from_cache(struct facts *facts, struct fact *fact)
{
    struct image *cached = cache_get(&facts->store->cache, fact->type, fact->id, NULL);
    counter_add(cached ? &facts->store->tally.cache_hits : &facts->store->tally.cache_misses, 1);
    bool newer = image_version(cached) > image_version(fact->image);
    image_release(newer ? fact->image : cached);
    if (newer)
        fact->image = cached;
}

static void request_stream(struct facts *facts, struct fact *fact, struct job *job)
{
    struct needs *needs = &job->needs;
    bool first = !fact->replaying && !fact_is_past(fact) && !fact->is_redacted;
    if (first && !facts->is_apart)
        start_from_cache(facts, fact);
    struct stream_need *stream = ARENA_PUSH(&job->arena, needs->streams, needs->stream_count);
    if (!stream)
        return;
    *stream = (struct stream_need){.type = fact->type->state->name,
                                   .id = fact->id,
                                   .after = image_version(reached(fact)),
                                   .limit = PAGE_EVENTS,
                                   .whole = fact->as_of.time.unix_us};
    if (fact->as_of.version && fact->as_of.version - stream->after < PAGE_EVENTS)
        stream->limit = (int32_t)(fact->as_of.version - stream->after);
    if (first && facts->store->snapshots && !fact->no_snapshot && !fact->type->is_personal)
        stream->shape = fact->type->shape;

    /* With every page, since the keys must come from the snapshot that sees the last event. */
    for (size_t i = 0; !fact->keyless && i < fact->type->set_count; i++) {
        const struct set *set = &fact->type->sets[i];
        struct held_need *held = ARENA_PUSH(&job->arena, needs->held, needs->held_count);
        if (held)
            *held = (struct held_need){.id = fact->id,
                                       .code = facts->store->binding.codes[set->number],
                                       .unique = set->reason};
    }
}

struct job *facts_request(struct facts *facts)
{
    struct job *job = job_new(JOB_READ);
    if (!job)
        return NULL;
    struct needs *needs = &job->needs;
    for (size_t i = 0; i < facts->aggregate_count && needs->stream_count < MOST_STREAMS; i++)
        if (!facts->aggregates[i]->round)
            request_stream(facts, facts->aggregates[i], job);
    for (size_t i = 0; i < facts->look_count; i++)
        if (!facts->looks[i].round && ARENA_PUSH(&job->arena, needs->looks, needs->look_count))
            needs->looks[needs->look_count - 1] = facts->looks[i].look;
    return job;
}

static bool has_plain_text_of(const struct fact *fact, gesta_id subject)
{
    return fact->replaying ? exposure_find(&fact->replay.subjects, subject)
                           : image_subject(fact->image, subject);
}

/* Whether the page tells of an erasure that came after the events before it were read. Such an
 * event brings its subject's destroyed key, unless it is one of format 1 that an import has
 * brought. */
static bool has_later_erasure(const struct fact *fact, const struct stream_need *stream)
{
    for (size_t i = 0; fact->type->is_personal && i < stream->record_count; i++) {
        const gesta_record *record = &stream->records[i];
        if (fact->image && erasure_is_format_1(record))
            return true;

        const struct wrapped_key *keys = record->keys.data;
        for (size_t k = 0; k < record->keys.size / sizeof *keys; k++)
            if (seal_is_forgotten(&keys[k]) && has_plain_text_of(fact, keys[k].subject))
                return true;
    }
    return false;
}

/* False if the page does not follow on what the fact has, which then starts afresh. */
static bool join(struct facts *facts, struct fact *fact, const struct stream_need *stream)
{
    if (stream->snapshot.version) {
        fact->replaying = snapshot_restore(fact->type, stream, &fact->replay);
        fact->no_snapshot = true;
        return fact->replaying;
    }
    if (!stream->after ||
        (gesta_id_equal(stream->anchor, reached(fact)->head) && !has_later_erasure(fact, stream)))
        return true;
    if (fact->image && !facts->is_apart)
        cache_forget(&facts->store->cache, fact->image);
    fact_restart(fact);
    return false;
}

/* Sets `*complete` unless another page is needed. */
static gesta_status replay_page(const struct facts *facts, struct fact *fact,
                                const struct stream_need *stream, bool *complete,
                                gesta_error *error)
{
    *complete = !stream->more;
    for (size_t i = 0; i < stream->record_count; i++) {
        const gesta_record *record = &stream->records[i];
        if (fact->as_of.time.unix_us && record->time.unix_us > fact->as_of.time.unix_us) {
            *complete = true;
            break;
        }
        if (!fact->replaying &&
            replay_start(&fact->replay, fact->type, fact->id, fact->image, error))
            return error->status;
        fact->replaying = true;
        if (replay_event(&facts->store->binding, &fact->replay, record, error))
            return error->status;
        if (record->version == fact->as_of.version) {
            *complete = true;
            break;
        }
    }
    return GESTA_OK;
}

static gesta_status picture(struct facts *facts, struct fact *fact, const struct held_need *held,
                            gesta_error *error)
{
    struct held_key *keys = NULL;
    struct image *model = &fact->replay.now;
    for (size_t set = 0; held && set < fact->type->set_count; set++) {
        for (size_t i = 0; i < held[set].hash_count; i++) {
            if (!ARENA_PUSH(&fact->replay.arena, keys, model->key_count))
                return error_no_memory(error);
            keys[model->key_count - 1] = (struct held_key){held[set].hashes[i], set};
        }
    }
    model->keys = keys;
    image_release(fact->image);
    fact->image = NULL;
    gesta_status status = image_new(model, &fact->image, error);
    if (!status && !fact_is_past(fact) && !facts->transaction && !facts->is_apart)
        store_learn(facts->store, fact->image);
    return status;
}

static void absorb_stream(struct facts *facts, struct fact *fact, const struct stream_need *stream,
                          const struct held_need *held)
{
    if (!stream->served || !join(facts, fact, stream))
        return;
    gesta_error error;
    bool complete = false;
    gesta_status status = replay_page(facts, fact, stream, &complete, &error);
    if (!status && fact->is_redacted)
        status = retrace_inline(
            (struct retrace){&facts->store->binding, fact->type, fact->id, .erased = facts->erased},
            &fact->redacted, stream->records, stream->record_count, &error);
    if (!status && !complete)
        return;
    if (!status && fact->replaying)
        status = picture(facts, fact, held, &error);
    else if (!status && !facts->transaction && !facts->is_apart)
        cache_confirm(&facts->store->cache, fact->image);
    if (status)
        fact->failure = arena_copy(&facts->arena, &error, sizeof error);
    replay_free(&fact->replay);
    fact->replaying = false;
    fact->round = facts->round;
    facts->open--;
}

gesta_status facts_absorb(struct facts *facts, const struct job *job, gesta_error *error)
{
    const struct needs *needs = &job->needs;
    size_t streams = 0;
    size_t held = 0;
    size_t looks = 0;
    facts->round++;
    for (size_t i = 0; i < facts->aggregate_count && streams < needs->stream_count; i++) {
        struct fact *fact = facts->aggregates[i];
        size_t sets = fact->keyless ? 0 : fact->type->set_count;
        if (fact->round)
            continue;
        absorb_stream(facts, fact, &needs->streams[streams++], sets ? &needs->held[held] : NULL);
        held += sets;
    }
    for (size_t i = 0; i < facts->look_count; i++) {
        struct look_fact *fact = &facts->looks[i];
        if (fact->round)
            continue;
        gesta_bytes answer = needs->looks[looks++].answer;
        if (!answer.data)
            return error_set(
                error, GESTA_INCOMPATIBLE,
                "a set, the secret or the store itself has been replaced since the store "
                "was opened; upgrade or restart the program");
        fact->look.answer =
            (gesta_bytes){arena_copy(&facts->arena, answer.data, answer.size), answer.size};
        fact->round = facts->round;
        facts->open--;
    }
    return facts->arena.failed ? error_no_memory(error) : GESTA_OK;
}

gesta_status facts_fetch(struct facts *facts, int64_t deadline_us, gesta_error *error)
{
    gesta_status status =
        facts->arena.failed ? error_no_memory(error) : store_check(facts->store, error);
    while (!status && facts->open) {
        struct job *job = facts_request(facts);
        status = standby_run(facts->store, &facts->reading, facts->transaction, &job, deadline_us,
                             error);
        if (status == GESTA_PENDING)
            status = GESTA_OK;
        else if (!status)
            status = facts_absorb(facts, job, error);
        job_free(job);
        if (!status && facts->open && time_monotonic_us() >= deadline_us)
            status = error_set(error, GESTA_BUSY, "the deadline passed during a long replay");
    }
    return status;
}

gesta_status facts_look(struct facts *facts, struct look *look, int64_t deadline_us,
                        gesta_error *error)
{
    const struct look_fact *fact = facts_want_look(facts, look);
    gesta_status status = fact ? facts_fetch(facts, deadline_us, error) : error_no_memory(error);
    if (!status)
        look->answer = fact->look.answer;
    return status;
}

/* Each pass goes on from where the last got to, so it has less to read. */
gesta_status facts_fetch_together(struct facts *facts, int64_t deadline_us, gesta_error *error)
{
    for (;;) {
        gesta_status status = facts_fetch(facts, deadline_us, error);
        bool together = true;
        for (size_t i = 0; !status && i < facts->aggregate_count; i++) {
            const struct fact *fact = facts->aggregates[i];
            status = fact->failure ? error_copy(error, fact->failure) : GESTA_OK;
            together &= fact->round == facts->round;
        }
        if (status || together)
            return status;
        for (size_t i = 0; i < facts->aggregate_count; i++)
            facts->aggregates[i]->round = 0;
        facts->open = facts->aggregate_count;
    }
}
