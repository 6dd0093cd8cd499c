#include "lib/ops/batcher.h"

enum {
    AMPLE_LOCKS = 192,
    MOST_WEIGHT = 4 << 20, /* about the bytes that a batch sends or asks for */
    MOST_LEASES = 32,      /* each takes a lock, and they hold no permits */
    MOST_HELD = 2048,      /* that one scan passes over */
    TRIES_BEFORE_WAITING = 3,
    WAIT_EVERY_US = 250000 /* while it waits, for 20 ms, a job keeps others from its other locks */
};

/* How the jobs of a batch use one lock. */
struct use {
    enum lock_mode mode;
    size_t writer; /* the last job to write the aggregate, or the key of a constraint; or 0 */
    gesta_id head; /* which that leaves an aggregate with */
    bool claimed;  /* or whether it leaves the key held */
    bool read_by_writer, looked_up, released;
};

/* Why a job is left in the queue, which decides who must stay behind it. Those of its line always
 * must. Others do so only when the wait is short, so that a blocked job stalls no stranger. */
enum hold {
    HOLD_NONE,
    HOLD_LINE,
    HOLD_ALL
};

void queue_insert(struct job_queue *queue, struct job *job)
{
    struct job *after = queue->last;
    if (after && after->order > job->order) {
        struct job *before = queue->first;
        while (before->order < job->order)
            before = before->next;
        after = before->previous;
    }
    job->previous = after;
    job->next = after ? after->next : queue->first;
    *(job->previous ? &job->previous->next : &queue->first) = job;
    *(job->next ? &job->next->previous : &queue->last) = job;
    job->stage = JOB_QUEUED;
    queue->count++;
}

void queue_remove(struct job_queue *queue, struct job *job)
{
    *(job->previous ? &job->previous->next : &queue->first) = job->next;
    *(job->next ? &job->next->previous : &queue->last) = job->previous;
    queue->count--;
}

static bool clash(enum lock_mode used, enum lock_mode wanted)
{
    return used && (used | wanted) == LOCK_WRITE;
}

static struct use *use_of(const struct batch *batch, const struct lock *lock)
{
    return hashmap_get(&batch->uses, hashmap_key_of(NULL, (uint64_t)lock->key));
}

static bool shares_sql(const struct job *job)
{
    return job->kind == JOB_COMMIT && job->changes.statement_count && job->max_batch_size != 1;
}

static enum hold hold_for_running(const struct job *job, struct batch *const *running, size_t count)
{
    for (size_t b = 0; b < count; b++) {
        const struct batch *batch = running[b];
        if (batch->waits && (!job->line || batch->line != job->line))
            continue;
        /* Two batches of statements would soon lock users' rows in opposite orders. */
        if (batch->shares_sql && !batch->waits && shares_sql(job))
            return HOLD_ALL;
        for (size_t i = 0; i < job->lock_count; i++) {
            const struct use *use = use_of(batch, &job->locks[i]);
            if (use && clash(use->mode, job->locks[i].mode))
                return batch->waits ? HOLD_LINE : HOLD_ALL;
        }
    }
    return HOLD_NONE;
}

bool clashes_with_running(const struct job *job, struct batch *const *running, size_t count)
{
    return (job->line && job->line->soft_running) || hold_for_running(job, running, count);
}

/* `scope` is a line, or NULL for the jobs that hold everybody back. */
static bool clashes_with_held(const struct hashmap *held, const struct job *job, const void *scope)
{
    for (size_t i = 0; held->count && i < job->lock_count; i++) {
        const union hashmap_value *mode =
            hashmap_find(held, hashmap_key_of(scope, (uint64_t)job->locks[i].key));
        if (mode && clash((enum lock_mode)mode->number, job->locks[i].mode))
            return true;
    }
    return false;
}

/* Whether the job and the lock's last writer cannot both commit. */
static bool is_rival(const struct use *use, const struct job *job, const struct lock *lock)
{
    if (lock->aggregate == NO_ITEM)
        return use->claimed && !lock->released;
    return use->writer && !gesta_id_equal(use->head, job->changes.aggregates[lock->aggregate].head);
}

/* The server checks all jobs before it writes any. So a job may overlap an earlier one only by
 * building on it: on its events, by releasing what it claims or claiming what it releases. Or it
 * may write an aggregate that the other read for a refusal or a no-op. Or it may come along as a
 * rival, to learn whether it has lost already, unless failing that it would hold up a line. */
static bool may_follow(const struct use *use, const struct job *job, const struct lock *lock)
{
    bool of_key = lock->aggregate == NO_ITEM;
    if (of_key && (!use->writer || use->looked_up || lock->looked_up))
        return false;
    if (is_rival(use, job, lock))
        return !use->released && (!job->line || (job->firm && of_key));
    if (of_key)
        return lock->released == use->claimed;
    return (lock->mode != LOCK_WRITE || !use->read_by_writer) &&
           (use->mode == LOCK_READ || use->writer);
}

static bool fits(const struct batch *batch, const struct job *job)
{
    if (batch->count && job->raw != batch->jobs[0]->raw)
        return false;
    for (size_t i = 0; i < job->lock_count; i++) {
        const struct lock *lock = &job->locks[i];
        const struct use *use = use_of(batch, lock);
        if (use && clash(use->mode, lock->mode) && !may_follow(use, job, lock))
            return false;
    }
    return true;
}

static enum hold hold_for(const struct batch *batch, const struct gathering *gathering,
                          const struct hashmap *held, const struct job *job)
{
    if (job->not_before_us > gathering->now_us || (job->slow && !gathering->may_wait) ||
        (job->line && (job->line->stopped || clashes_with_held(held, job, job->line))))
        return HOLD_LINE;
    enum hold hold = hold_for_running(job, gathering->running, gathering->running_count);
    if (!hold && (clashes_with_held(held, job, NULL) || !fits(batch, job)))
        return HOLD_ALL;
    return hold;
}

static bool note_held(struct batch *batch, struct hashmap *held, struct job *job, enum hold hold)
{
    /* A soft job may yet touch anything, so nothing of its line may pass it. */
    if (job->line && !job->firm)
        job->line->stopped = true;
    if (hold == HOLD_LINE && (!job->line || job->line->stopped))
        return true;
    for (size_t i = 0; i < job->lock_count; i++) {
        union hashmap_value *mode = hashmap_put(
            held, &batch->arena,
            hashmap_key_of(hold == HOLD_ALL ? NULL : job->line, (uint64_t)job->locks[i].key));
        if (!mode)
            return false;
        mode->number |= job->locks[i].mode;
    }
    return true;
}

static bool add_follow(struct batch *batch, size_t leader, enum follow_kind kind, size_t aggregate)
{
    struct follow *follow = ARENA_PUSH(&batch->arena, batch->follows, batch->follow_count);
    if (follow)
        *follow = (struct follow){batch->count + 1, leader, kind, aggregate};
    return follow;
}

static bool note_use(struct batch *batch, const struct job *job, const struct lock *lock)
{
    union hashmap_value *slot =
        hashmap_put(&batch->uses, &batch->arena, hashmap_key_of(NULL, (uint64_t)lock->key));
    if (!slot || (!slot->pointer && !(slot->pointer = ARENA_NEW(&batch->arena, struct use))))
        return false;
    struct use *use = slot->pointer;
    use->mode |= lock->mode;
    use->looked_up |= lock->looked_up;
    enum follow_kind kind = is_rival(use, job, lock) ? FOLLOW_RIVAL : FOLLOW_BUILD;
    if (use->writer && !add_follow(batch, use->writer, kind, lock->aggregate))
        return false;
    if (kind == FOLLOW_RIVAL && lock->aggregate != NO_ITEM)
        return true; /* it will not write, and others may build on its leader */
    if (lock->mode == LOCK_READ) {
        use->read_by_writer |= job_writes(job);
    } else if (lock->mode == LOCK_WRITE) {
        use->writer = batch->count + 1;
        use->claimed = lock->claimed;
        use->released |= lock->released;
        if (lock->aggregate != NO_ITEM)
            use->head = job->changes.aggregates[lock->aggregate].new_head;
    }
    return true;
}

static bool add(struct batch *batch, struct job *job)
{
    size_t follow_count = batch->follow_count;
    struct line *line = job->line;
    bool noted =
        !line || !line->last_soft || add_follow(batch, line->last_soft, FOLLOW_ORDER, NO_ITEM);
    for (size_t i = 0; noted && i < job->lock_count; i++)
        noted = note_use(batch, job, &job->locks[i]);
    if (!noted || !ARENA_PUSH(&batch->arena, batch->jobs, batch->count)) {
        batch->follow_count = follow_count;
        if (batch->count)
            return false;
        batch->jobs = &batch->starved;
        batch->count = 1;
    }
    batch->jobs[batch->count - 1] = job;
    batch->shares_sql |= shares_sql(job);
    if (line && !job->firm) {
        line->last_soft = batch->count;
        line->soft_running++;
    }
    if (job->max_batch_size &&
        (!batch->max_batch_size || job->max_batch_size < batch->max_batch_size))
        batch->max_batch_size = job->max_batch_size;
    return true;
}

static size_t weight_of(const struct job *job)
{
    if (job->kind == JOB_LEASE)
        return MOST_WEIGHT / MOST_LEASES;
    if (job->kind != JOB_COMMIT && job->kind != JOB_READ)
        return job->kind == JOB_SNAPSHOT ? job->snapshot.state.size : 0;
    bool commit = job->kind == JOB_COMMIT;
    const struct lookup *lookups = commit ? job->changes.lookups : job->needs.lookups;
    size_t lookup_count = commit ? job->changes.lookup_count : job->needs.lookup_count;
    size_t weight = commit ? job->changes.bytes + 200 * job->changes.event_count +
                                 2000 * job->changes.statement_count
                           : 4096 * job->needs.stream_count;
    for (size_t i = 0; i < lookup_count; i++)
        weight += sizeof(gesta_id) * (size_t)lookups[i].limit;
    return weight;
}

static bool has_room(const struct batch *batch, const struct gathering *gathering,
                     const struct job *job)
{
    /* Past this, a larger batch saves little, and would leave the other connections idle. */
    if (batch->uses.count >= AMPLE_LOCKS && batch->count * 2 >= gathering->queue->count)
        return false;
    return !batch->count ||
           (!batch->waits &&
            batch->count < (batch->max_batch_size ? batch->max_batch_size : MOST_JOBS) &&
            (!job->max_batch_size || batch->count < job->max_batch_size) &&
            batch->weight + weight_of(job) <= MOST_WEIGHT &&
            batch->uses.count + job->lock_count <= gathering->most_locks);
}

void gather(struct batch *batch, struct gathering *gathering)
{
    struct hashmap held = {0};
    size_t held_jobs = 0;
    struct job *next = NULL;
    for (struct job *job = gathering->queue->first; job && held_jobs < MOST_HELD; job = next) {
        next = job->next;
        struct line *line = job->line;
        if (line && line->scan != gathering->scan) {
            line->scan = gathering->scan;
            line->stopped = line->soft_running > 0;
            line->last_soft = 0;
        }
        if (job->not_before_us > gathering->now_us && job->not_before_us < gathering->due_us)
            gathering->due_us = job->not_before_us;
        enum hold hold = hold_for(batch, gathering, &held, job);
        if (hold ? !note_held(batch, &held, job, hold)
                 : !has_room(batch, gathering, job) || !add(batch, job))
            return;
        held_jobs += hold == HOLD_ALL;
        if (hold)
            continue;
        queue_remove(gathering->queue, job);
        job->stage = JOB_RUNNING;
        batch->weight += weight_of(job);
        if (batch->count == 1 && job_writes(job) && gathering->may_wait &&
            (job->slow ||
             (job->tries >= TRIES_BEFORE_WAITING && job->wait_after_us <= gathering->now_us))) {
            job->wait_after_us = gathering->now_us + WAIT_EVERY_US;
            batch->waits = true;
            batch->line = line;
        }
        if (batch->arena.failed)
            return;
    }
}
