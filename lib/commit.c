/* Sending changesets to commit_batch(), and finding out what became of them. */
#include "lib/batch.h"

#include "domain/error.h"
#include "domain/id.h"

/* The parameters of sql/functions/commit_batch.sql. Each name is the first column of a list. */
enum {
    ATTEMPT,
    COMMANDS,
    WAIT,
    PERMITS,
    KNOWN_CODES,
    LOCKS,
    FOLLOWS = LOCKS + 3,
    READS = FOLLOWS + 3,
    LOOKS = READS + 5,
    KEYS = LOOKS + 7,
    EVENTS = KEYS + 4 * KEY_CHANGES,
    PARAMETERS = EVENTS + 9
};

/* Its verdicts. */
enum finding {
    FOUND_OUTDATED = 1,
    FOUND_STALE_AGGREGATE,
    FOUND_STALE_LOOK,
    FOUND_SKIPPED,
    FOUND_BUSY,
    FOUND_CROWDED,
    FOUND_TAKEN,
    FOUND_NOTHING
};

/* See sql/functions/lock_batch.sql. */
enum {
    FREE_LOCKS = 32,
    LOCKS_PER_PERMIT = 128
};

/* What a job sent, and what came back. */
struct sent {
    const struct follow *follows;
    size_t follow_count;
    uint32_t reads_before, claims_before;
    enum finding finding;
    int32_t item;
    int row;
};

/* The follow by which a job builds on a leader for this aggregate, or for any. */
static const struct follow *built_on(const struct sent *sent, size_t aggregate)
{
    for (size_t i = 0; i < sent->follow_count; i++)
        if (sent->follows[i].aggregate != NO_ITEM &&
            (aggregate == NO_ITEM || sent->follows[i].aggregate == aggregate))
            return &sent->follows[i];
    return NULL;
}

static void put_conditions(struct parameter *p, int32_t command, const struct job *job,
                           const struct sent *sent)
{
    const struct changeset *changes = &job->changes;
    /* One snapshot is enough for a job that only reads what has been committed. */
    bool needs_locks = job_writes(job) || built_on(sent, NO_ITEM);
    for (size_t i = 0; needs_locks && i < job->lock_count; i++) {
        wire_int4(&p[LOCKS], command);
        wire_int8(&p[LOCKS + 1], job->locks[i].key);
        wire_bool(&p[LOCKS + 2], job->locks[i].shared);
    }
    for (size_t i = 0; i < sent->follow_count; i++) {
        wire_int4(&p[FOLLOWS], command);
        wire_int4(&p[FOLLOWS + 1], (int32_t)sent->follows[i].leader);
        wire_bool(&p[FOLLOWS + 2], sent->follows[i].aggregate != NO_ITEM);
    }
    for (size_t i = 0; i < changes->aggregate_count; i++) {
        const struct change_aggregate *aggregate = &changes->aggregates[i];
        if (built_on(sent, i))
            continue;
        wire_int4(&p[READS], command);
        wire_text(&p[READS + 1], aggregate->type);
        wire_id(&p[READS + 2], aggregate->id);
        wire_int8(&p[READS + 3], aggregate->version);
        wire_id(&p[READS + 4], aggregate->head);
    }
    for (size_t i = 0; i < changes->look_count; i++) {
        wire_int4(&p[LOOKS], command);
        wire_bytes(&p[LOOKS + 1], changes->looks[i].answer);
        put_look(&p[LOOKS + 2], &changes->looks[i]);
    }
}

static void put_writes(struct parameter *p, int32_t command, const struct changeset *changes)
{
    for (size_t i = 0; i < changes->key_count; i++) {
        const struct change_key *key = &changes->keys[i];
        struct parameter *list = &p[KEYS + 4 * key->change];
        wire_int4(&list[0], command);
        wire_id(&list[1], key->hash);
        wire_id(&list[2], changes->aggregates[key->aggregate].id);
        wire_int4(&list[3], key->code);
    }
    for (size_t i = 0; i < changes->event_count; i++) {
        const struct change_event *event = &changes->events[i];
        const struct change_aggregate *aggregate = &changes->aggregates[event->aggregate];
        wire_int4(&p[EVENTS], command);
        wire_id(&p[EVENTS + 1], event->id);
        wire_text(&p[EVENTS + 2], aggregate->type);
        wire_id(&p[EVENTS + 3], aggregate->id);
        wire_int8(&p[EVENTS + 4], event->version);
        wire_text(&p[EVENTS + 5], event->type);
        wire_json(&p[EVENTS + 6], event->json.text, event->json.size);
        wire_json(&p[EVENTS + 7], changes->metadata.text, changes->metadata.size);
        wire_int4(&p[EVENTS + 8], (int32_t)(event->json.size + changes->metadata.size));
    }
}

static void put_batch(struct wire *wire, const struct batch *batch, gesta_id attempt,
                      struct sent *sent)
{
    struct parameter *p = wire_start(wire, PARAMETERS, KNOWN_CODES);
    wire_id(&p[ATTEMPT], attempt);
    wire_int4(&p[COMMANDS], (int32_t)batch->count);
    wire_bool(&p[WAIT], batch->waits);
    wire_int4(&p[PERMITS], (int32_t)((batch->uses.count + LOCKS_PER_PERMIT - 1 - FREE_LOCKS) /
                                     LOCKS_PER_PERMIT));
    wire_int4(&p[KNOWN_CODES], 0); /* no row's code: an empty list would be NULL */
    for (size_t i = 0; !batch->jobs[0]->raw && i < batch->known_count; i++)
        wire_int4(&p[KNOWN_CODES], batch->known_codes[i]);

    size_t follow = 0;
    for (size_t i = 0; i < batch->count; i++) {
        sent[i] = (struct sent){.reads_before = p[READS].count,
                                .claims_before = p[KEYS + 4 * KEY_CLAIM].count,
                                .finding = FOUND_NOTHING};
        for (; follow < batch->follow_count && batch->follows[follow].follower == i + 1; follow++)
            if (!sent[i].follow_count++)
                sent[i].follows = &batch->follows[follow];
        put_conditions(p, (int32_t)i + 1, batch->jobs[i], &sent[i]);
        put_writes(p, (int32_t)i + 1, &batch->jobs[i]->changes);
    }
}

/* Keeps each job's lowest verdict, and of those its first item. */
static void note_findings(const PGresult *result, struct sent *sent, size_t count)
{
    for (int row = 0; row < PQntuples(result); row++) {
        size_t place = (size_t)column_int4(result, row, 0) - 1;
        enum finding finding = (enum finding)column_int4(result, row, 1);
        int32_t item = column_int4(result, row, 2);
        if (place < count && (finding < sent[place].finding ||
                              (finding == sent[place].finding && item < sent[place].item))) {
            sent[place].finding = finding;
            sent[place].item = item;
            sent[place].row = row;
        }
    }
}

static size_t stale_aggregate(const struct job *job, const struct sent *sent)
{
    uint32_t item = sent->reads_before;
    for (size_t i = 0; i < job->changes.aggregate_count; i++)
        if (!built_on(sent, i) && ++item == (uint32_t)sent->item)
            return i;
    return NO_ITEM;
}

static size_t taken_key(const struct job *job, const struct sent *sent)
{
    uint32_t item = sent->claims_before;
    for (size_t i = 0; i < job->changes.key_count; i++)
        if (job->changes.keys[i].change == KEY_CLAIM && ++item == (uint32_t)sent->item)
            return i;
    return NO_ITEM;
}

/* A skipped job is stale if it built on events that will never be, and else has another try. */
static void judge_skipped(const struct batch *batch, struct job *job, const struct sent *sent)
{
    job->verdict = VERDICT_AGAIN;
    for (size_t i = 0; i < sent->follow_count; i++) {
        enum verdict leader = batch->jobs[sent->follows[i].leader - 1]->verdict;
        if (sent->follows[i].aggregate != NO_ITEM && leader != VERDICT_AGAIN &&
            leader != VERDICT_DONE) {
            job->verdict = VERDICT_STALE;
            job->item = sent->follows[i].aggregate;
        }
    }
}

static void refuse_outdated(struct job *job, const char *detail)
{
    job->verdict = VERDICT_FAILED;
    error_set(&job->error, GESTA_INCOMPATIBLE,
              job->raw ? "the store has %s for this aggregate type, which raw events would slip "
                         "past; write through the domain"
                       : "the store has %s, which this program lacks or defines otherwise; "
                         "upgrade the program",
              detail);
}

static void judge(struct batch *batch, const PGresult *result, const struct sent *sent)
{
    int64_t not_before_us = 0;
    for (size_t i = 0; i < batch->count; i++) {
        struct job *job = batch->jobs[i];
        job->item = NO_ITEM;
        switch (sent[i].finding) {
        case FOUND_NOTHING:
            job->verdict = VERDICT_DONE;
            break;
        case FOUND_OUTDATED:
            refuse_outdated(job, PQgetvalue(result, sent[i].row, 3));
            break;
        case FOUND_STALE_AGGREGATE:
            job->item = stale_aggregate(job, &sent[i]);
            /* fall through */
        case FOUND_STALE_LOOK:
            job->verdict = VERDICT_STALE;
            break;
        case FOUND_SKIPPED:
            judge_skipped(batch, job, &sent[i]);
            break;
        case FOUND_TAKEN:
            job->item = taken_key(job, &sent[i]);
            job->verdict = VERDICT_TAKEN;
            break;
        default:
            job->verified = sent[i].finding == FOUND_BUSY;
            batch->crowded |= !job->verified;
            error_set(&job->error, GESTA_BUSY, "%s",
                      job->verified ? "another transaction holds one of its aggregates or keys"
                                    : "the server has no room for its locks");
            batch_defer(job, &not_before_us);
        }
    }
}

void commit_batch(struct batch *batch, struct connection *connection)
{
    gesta_error error;
    struct sent *sent = arena_take(&batch->arena, batch->count * sizeof *sent);
    if (!sent) {
        error_no_memory(&error);
        batch_fail(batch, &error);
        return;
    }
    gesta_id attempt = gesta_id_new();
    put_batch(&connection->wire, batch, attempt, sent);
    PGresult *result = NULL;
    gesta_status status =
        connection_call(connection, STATEMENT_COMMIT, batch->patience, &result, &error);
    if (status == GESTA_UNAVAILABLE) {
        resolve_batch(batch, connection, attempt, &error);
    } else if (status) {
        batch_fail(batch, &error);
    } else {
        note_findings(result, sent, batch->count);
        judge(batch, result, sent);
        PQclear(result);
    }
}
