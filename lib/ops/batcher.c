/* Commits that share a batch must get the results that they would get one at a time. The server
 * cannot see to that alone. A batch is one transaction, so its locks keep other batches out but not
 * its own commits; and the server checks all of them against the stored data before it writes any.
 * So the batcher finds the commits that overlap, which are those whose locks clash.
 *
 * Invariants:
 * 1. A commit that overlaps an earlier one of its batch is listed as its follower, or else only
 *    writes an aggregate that the earlier one read without writing anything. See may_overlap().
 * 2. Batches that run at the same time do not overlap, or they would only find each other's locks
 *    busy. A batch that blocks is exempt, since it may take long.
 * 3. A commit that is left in the queue is not overtaken by one that overlaps it, unless its wait
 *    may be long and the two are not of one sequence. See enum hold.
 * 4. No commit overtakes a barrier of its sequence (see is_barrier()). It goes in the same batch,
 *    as a follower, or in a batch that starts after the barrier's has ended.
 *
 * Example. Account A is stored at version 5, and the queue holds:
 *
 *     1  deposit   A, 5 -> 6
 *     2  deposit   A, 6 -> 7         ran on the state that 1 left in the cache
 *     3  register  B, claims "ada"
 *     4  register  C, claims "ada"
 *     5  look up "ada", write D
 *     6  register  E, claims "eve"
 *
 * The batch is 1, 2, 3, 4 and 6. Commit 2 builds on 1: the server does not check A's version for
 * it, and skips it unless 1 commits. Commit 4 is a rival of 3 and cannot commit. If "ada" is held
 * already, both are refused at once; if not, 4 is skipped, and refused in the next batch. Commit 5
 * stays in the queue, since its look-up would be checked before 3 has written.
 *
 * tests/lib/ops/batcher.c checks these rules against serial execution. */
#include "lib/ops/batcher.h"

enum {
    FEWEST_LOCKS = 32, /* the range of a batch's limit on locks */
    MOST_LOCKS = 1024,
    AMPLE_LOCKS = 192,
    MOST_HELD = 2048, /* commits that one scan passes over with HOLD_ALL */
    TRIES_BEFORE_BLOCKING = 3,
    BLOCK_EVERY_US = 250000 /* while a commit blocks, for 20 ms, it holds some of its locks */
};

/* How the commits of a batch use one lock. */
struct use {
    enum lock_mode mode;      /* of all together */
    size_t writer;            /* the place of the last to write the aggregate or unique key; or 0 */
    gesta_id head;            /* the last event that the writer leaves an aggregate with */
    bool claimed;             /* whether the writer leaves a key held */
    bool released, looked_up; /* a key, by any of them */
    bool read_by_writer;      /* an aggregate, by a commit that writes something else */
};

/* Whom a commit that is left in the queue holds back, of the later ones that overlap it. */
enum hold {
    HOLD_NONE,     /* it is not left */
    HOLD_SEQUENCE, /* only those of its sequence: its wait may be long, and must stall no others */
    HOLD_ALL       /* it waits only for a batch to end */
};

/* One pass over the queue. */
struct scan {
    struct batch *batch;
    struct intake *intake;
    struct hashmap
        held; /* modes of the locks that were passed over, by sequence (or NULL) and key */
};

/* A stale commit runs again, and may then touch anything. So it is a barrier to the later commits
 * of its sequence, unless there is no such risk. There is none if it only creates aggregates: it is
 * stale when one exists, and its rerun is then refused. Nor if the server has found its reads
 * current and only its locks busy: as it is, it would have committed in its turn. */
static bool is_barrier(const struct commit_job *commit)
{
    return commit->sequence && !commit->creates_only && !commit->is_verified;
}

static bool clash(enum lock_mode used, enum lock_mode wanted)
{
    return used && (used | wanted) == LOCK_WRITE;
}

static struct hashmap_key key_of(const struct lock *lock, const struct ordered_sequence *sequence)
{
    return hashmap_key_of(sequence, (uint64_t)lock->key);
}

/* How the batch uses a lock, if that clashes with this use of it. */
static const struct use *clashing_use(const struct commit_batch *commits, const struct lock *lock)
{
    const struct use *use = hashmap_get(&commits->uses, key_of(lock, NULL));
    return use && clash(use->mode, lock->mode) ? use : NULL;
}

static bool shares_sql(const struct commit_job *commit)
{
    return commit->changes.statement_count && commit->job.max_batch_size != 1;
}

static enum hold hold_for_running(const struct commit_job *commit, struct batch *const *running,
                                  size_t count)
{
    for (size_t b = 0; b < count; b++) {
        const struct commit_batch *commits = commit_batch_of(running[b]);
        bool blocks = running[b]->blocks;
        if (blocks && (!commit->sequence || commit->sequence != commits->sequence))
            continue;

        /* Two batches of statements would soon lock users' rows in opposite orders. */
        if (!blocks && commits->shares_sql && shares_sql(commit))
            return HOLD_ALL;
        for (size_t i = 0; i < commit->locks.count; i++)
            if (clashing_use(commits, &commit->locks.items[i]))
                return blocks ? HOLD_SEQUENCE : HOLD_ALL;
    }
    return HOLD_NONE;
}

bool batcher_must_wait(const struct job *job, struct batch *const *running, size_t count)
{
    const struct commit_job *commit = commit_of(job);
    if (commit->sequence && commit->sequence->barriers_running)
        return true;
    return hold_for_running(commit, running, count) != HOLD_NONE;
}

/* Whether it overlaps a commit that holds back this sequence, or with NULL one that holds all. */
static bool overlaps_held(const struct scan *scan, const struct commit_job *commit,
                          const struct ordered_sequence *sequence)
{
    for (size_t i = 0; scan->held.count && i < commit->locks.count; i++) {
        const struct lock *lock = &commit->locks.items[i];
        const union hashmap_value *mode = hashmap_find(&scan->held, key_of(lock, sequence));
        if (mode && clash((enum lock_mode)mode->number, lock->mode))
            return true;
    }
    return false;
}

static bool is_of_key(const struct lock *lock)
{
    return lock->aggregate == NO_ITEM;
}

/* Whether the commit and the lock's last writer cannot both commit: both claim the key, or this one
 * ran on another state of the aggregate than the writer leaves. */
static bool is_rival(const struct use *use, const struct commit_job *commit,
                     const struct lock *lock)
{
    if (is_of_key(lock))
        return use->claimed && !lock->released;
    gesta_id head = commit->changes.aggregates[lock->aggregate].head;
    return use->writer && !gesta_id_equal(use->head, head);
}

static bool may_overlap_on_key(const struct use *use, const struct commit_job *commit,
                               const struct lock *lock)
{
    /* A look-up is checked against the stored keys, so it would miss what the batch writes. */
    if (!use->writer || use->looked_up || lock->looked_up)
        return false;

    /* The server does not check a claim of a key that the batch releases, so that rival would learn
     * nothing. And a barrier that was skipped would take the rest of its sequence with it. */
    if (is_rival(use, commit, lock))
        return !use->released && !is_barrier(commit);

    /* It releases what the writer claims, or claims what the writer releases. */
    return lock->released == use->claimed;
}

static bool may_overlap_on_aggregate(const struct use *use, const struct commit_job *commit,
                                     const struct lock *lock)
{
    /* A rival ends up stale or skipped, and either would hold up its sequence. */
    if (is_rival(use, commit, lock))
        return !commit->sequence;

    /* No follow ties it to a reader. Were that one busy, this write would overtake it and make
     * it stale. */
    if (lock->mode == LOCK_WRITE && use->read_by_writer)
        return false;

    /* It builds on the writer's events, or is the first to write what others have only read. */
    return use->writer || use->mode == LOCK_READ;
}

/* Whether the commit may join the batch, on each lock where the two clash. */
static bool may_overlap(const struct commit_batch *commits, const struct commit_job *commit)
{
    bool builds = false;
    bool missed_a_write = false;
    for (size_t i = 0; i < commit->locks.count; i++) {
        const struct lock *lock = &commit->locks.items[i];
        const struct use *use = clashing_use(commits, lock);
        if (!use)
            continue;
        if (is_of_key(lock) ? !may_overlap_on_key(use, commit, lock)
                            : !may_overlap_on_aggregate(use, commit, lock))
            return false;

        if (!is_rival(use, commit, lock))
            builds |= use->writer != 0;
        else if (!is_of_key(lock))
            missed_a_write = true;
    }

    /* A rival can be refused on the stored data, which is right for a turn before the whole batch.
     * One that also builds on the batch saw some of its writes and not others, and fits no turn. */
    return !(builds && missed_a_write);
}

static enum hold hold_for(struct scan *scan, const struct commit_job *commit)
{
    struct intake *intake = scan->intake;
    const struct ordered_sequence *sequence = commit->sequence;
    if (intake_is_early(intake, &commit->job) || (commit->is_slow && !intake->may_block))
        return HOLD_SEQUENCE;
    if (sequence && (sequence->is_stopped || overlaps_held(scan, commit, sequence)))
        return HOLD_SEQUENCE;

    enum hold hold = hold_for_running(commit, intake->running, intake->running_count);
    if (hold != HOLD_NONE)
        return hold;

    /* The server takes a whole batch as raw, or as knowing the sets. */
    const struct batch *batch = scan->batch;
    if (batch->count && commit->raw != commit_of(batch->jobs[0])->raw)
        return HOLD_ALL;
    if (overlaps_held(scan, commit, NULL) || !may_overlap(commit_batch_of(batch), commit))
        return HOLD_ALL;
    return HOLD_NONE;
}

/* Notes a commit that stays in the queue, for the later ones. False when out of memory. */
static bool pass_over(struct scan *scan, const struct commit_job *commit, enum hold hold)
{
    struct ordered_sequence *sequence = commit->sequence;
    if (is_barrier(commit))
        sequence->is_stopped = true;
    if (hold == HOLD_SEQUENCE && (!sequence || sequence->is_stopped))
        return true; /* its locks would hold back nobody else */

    for (size_t i = 0; i < commit->locks.count; i++) {
        const struct lock *lock = &commit->locks.items[i];
        union hashmap_value *mode = hashmap_put(&scan->held, &scan->batch->arena,
                                                key_of(lock, hold == HOLD_ALL ? NULL : sequence));
        if (!mode)
            return false;
        mode->number |= lock->mode;
    }
    return true;
}

/* The follower is the commit that is about to be added. */
static bool add_follow(struct batch *batch, size_t leader, enum follow_kind kind, size_t aggregate)
{
    struct commit_batch *commits = commit_batch_of(batch);
    assert(leader >= 1 && leader <= batch->count);
    struct follow *follow = ARENA_PUSH(&batch->arena, commits->follows, commits->follow_count);
    if (follow)
        *follow = (struct follow){batch->count + 1, leader, kind, aggregate};
    return follow;
}

static bool add_use(struct batch *batch, const struct commit_job *commit, const struct lock *lock)
{
    union hashmap_value *slot =
        hashmap_put(&commit_batch_of(batch)->uses, &batch->arena, key_of(lock, NULL));
    if (slot && !slot->pointer)
        slot->pointer = ARENA_NEW(&batch->arena, struct use);
    if (!slot || !slot->pointer)
        return false;
    struct use *use = slot->pointer;
    use->mode |= lock->mode;
    use->looked_up |= lock->looked_up;

    enum follow_kind kind = is_rival(use, commit, lock) ? FOLLOW_RIVAL : FOLLOW_BUILD;
    if (use->writer && !add_follow(batch, use->writer, kind, lock->aggregate))
        return false;
    if (kind == FOLLOW_RIVAL && !is_of_key(lock))
        return true; /* it will not write, and others may still build on its leader */

    if (lock->mode == LOCK_READ) {
        use->read_by_writer |= changeset_writes(&commit->changes);
    } else if (lock->mode == LOCK_WRITE) {
        use->writer = batch->count + 1;
        use->claimed = lock->claimed;
        use->released |= lock->released;
        if (!is_of_key(lock))
            use->head = commit->changes.aggregates[lock->aggregate].new_head;
    }
    return true;
}

/* False when out of memory. */
static bool add(struct scan *scan, struct commit_job *commit)
{
    struct batch *batch = scan->batch;
    struct commit_batch *commits = commit_batch_of(batch);
    struct ordered_sequence *sequence = commit->sequence;
    assert(!sequence || (!sequence->is_broken && !sequence->is_stopped));

    size_t follows_before = commits->follow_count;
    bool has_memory = true;
    if (sequence && sequence->last_barrier)
        has_memory = add_follow(batch, sequence->last_barrier, FOLLOW_ORDER, NO_ITEM);
    for (size_t i = 0; has_memory && i < commit->locks.count; i++)
        has_memory = add_use(batch, commit, &commit->locks.items[i]);
    assert(has_memory || batch->arena.failed); /* so the batch will not reach the server */

    if (!batch_take(batch, scan->intake, &commit->job)) {
        commits->follow_count = follows_before;
        return false;
    }
    commits->shares_sql |= shares_sql(commit);
    if (sequence && is_barrier(commit)) {
        sequence->last_barrier = batch->count;
        sequence->barriers_running++;
    }
    return !batch->arena.failed;
}

static bool has_room(const struct batcher *batcher, const struct scan *scan,
                     const struct commit_job *commit)
{
    const struct batch *batch = scan->batch;
    size_t locks = commit_batch_of(batch)->uses.count;

    /* Past this, a larger batch saves little, and would leave the other connections idle. */
    if (locks >= AMPLE_LOCKS && batch->count * 2 >= scan->intake->queue->count)
        return false;
    if (batch->count && locks + commit->locks.count > MOST_LOCKS - batcher->locks_withheld)
        return false;
    return batch_has_room(batch, &commit->job);
}

/* Batches only try their locks, so a commit could find them busy for ever. One that has done so
 * several times goes alone on a spare connection, and waits for them there. So does a slow one. */
static void block_if_due(struct scan *scan, struct commit_job *commit)
{
    int64_t now_us = scan->intake->now_us;
    bool is_starved =
        commit->job.tries >= TRIES_BEFORE_BLOCKING && commit->block_after_us <= now_us;
    if (!scan->intake->may_block || !changeset_writes(&commit->changes) ||
        !(commit->is_slow || is_starved))
        return;

    commit->block_after_us = now_us + BLOCK_EVERY_US;
    scan->batch->blocks = true;
    commit_batch_of(scan->batch)->sequence = commit->sequence;
}

static void meet_sequence(const struct batcher *batcher, struct ordered_sequence *sequence)
{
    if (sequence->scan == batcher->scans)
        return;
    sequence->scan = batcher->scans;
    sequence->is_stopped = sequence->barriers_running > 0;
    sequence->last_barrier = 0;
}

void batcher_fill(struct batcher *batcher, struct batch *batch, struct intake *intake)
{
    assert(batch->count == 0);
    struct scan scan = {.batch = batch, .intake = intake};
    batcher->scans++;

    size_t held = 0;
    struct job *next = NULL;
    for (struct job *job = intake->queue->first; job && held < MOST_HELD; job = next) {
        next = job->next;
        assert(!next || job->order < next->order);
        struct commit_job *commit = commit_of(job);
        if (commit->sequence)
            meet_sequence(batcher, commit->sequence);

        enum hold hold = hold_for(&scan, commit);
        if (hold != HOLD_NONE) {
            if (!pass_over(&scan, commit, hold))
                return;
            if (hold == HOLD_ALL)
                held++;
            continue;
        }

        if (!has_room(batcher, &scan, commit) || !add(&scan, commit))
            return;
        if (batch->count == 1)
            block_if_due(&scan, commit);
    }
}

static void note_returned(const struct commit_job *commit)
{
    if (!is_barrier(commit))
        return;
    assert(commit->sequence->barriers_running > 0);
    commit->sequence->barriers_running--;
}

void batcher_abandon(struct job *job)
{
    struct commit_job *commit = commit_of(job);
    note_returned(commit);
    commit->sequence = NULL;
}

/* The limit halves when the server had no room for a batch's locks, and otherwise grows back. */
static void adjust_lock_limit(struct batcher *batcher, const struct commit_batch *commits)
{
    size_t limit = MOST_LOCKS - batcher->locks_withheld;
    limit = commits->is_crowded ? commits->uses.count / 2 : limit + FEWEST_LOCKS;
    if (limit < FEWEST_LOCKS)
        limit = FEWEST_LOCKS;
    if (limit > MOST_LOCKS)
        limit = MOST_LOCKS;
    batcher->locks_withheld = MOST_LOCKS - limit;
}

bool batcher_finish(struct batcher *batcher, const struct batch *batch)
{
    adjust_lock_limit(batcher, commit_batch_of(batch));

    bool is_any_broken = false;
    for (size_t i = 0; i < batch->count; i++) {
        struct commit_job *commit = commit_of(batch->jobs[i]);
        struct ordered_sequence *sequence = commit->sequence;
        if (!sequence)
            continue;
        note_returned(commit);
        if (commit->job.verdict == VERDICT_STALE)
            sequence->is_broken = true;
        is_any_broken |= sequence->is_broken;

        /* Only now, so that it was a barrier for all of its run or for none. A commit that writes
         * nothing has no effect to keep in order, and users' statements read what no lock shows. */
        if (commit->was_only_busy && changeset_writes(&commit->changes) &&
            !commit->changes.statement_count)
            commit->is_verified = true;
    }
    return is_any_broken;
}
