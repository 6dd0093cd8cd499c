/* A seeded model check of the batcher, with no database.
 *
 * Random commands run on a cache that may be behind or ahead of the store. Their commits go through
 * the real commit operation: its locks, batcher, arguments and verdicts. Only the engine's loop and
 * the server are models. Several batches are under way at a time, and end in any order. Meanwhile
 * another transaction may hold a lock, and another process may commit. */
#include "tests/lib/ops/batcher_commands.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    SEEDS = 3000,
    COMMANDS = 24,
    CONNECTIONS = 3,
    SEQUENCES = 2,
    STEP_US = 20000,
    MOST_STEPS = 5000
};

/* One command's way from its caller to its result. */
struct call {
    struct command command;
    struct ordered_sequence *sequence; /* or NULL */
    struct job *job;                   /* while the engine has it */
    bool is_done;
    uint64_t reply; /* 0 if a key was taken */
};

struct model {
    uint64_t seed;
    bool has_other_writers;
    struct history history;
    int64_t cache[AGGREGATES + 1]; /* heads, with those of commits that are pending */
    struct ordered_sequence sequences[SEQUENCES];
    struct call calls[COMMANDS];
    size_t submitted, done;

    /* In place of the engine. */
    int64_t now_us;
    uint64_t last_order;
    void *state; /* the operation's */
    struct job_queue queue;
    struct batch *running[CONNECTIONS];
    size_t running_count;
    struct connection connection;
    gesta_arena arena;
};

static struct server server;
static struct model model;
static char present_seed[64];

/* What the runs have met, to show that they reach each rule. */
static struct {
    size_t follows[FOLLOW_RIVAL + 1], verdicts[VERDICT_FAILED + 1], blocking, concurrent;
} met;

/* The linker puts this in place of pipeline_run(). */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
gesta_status __wrap_pipeline_run(struct connection *, struct round_trip *, gesta_error *);
gesta_status __wrap_pipeline_run(struct connection *connection, struct round_trip *round_trip,
                                 UNUSED gesta_error *error)
{
    round_trip->rows = server_commit(&server, &connection->wire);
    return GESTA_OK;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static size_t draw(size_t bound)
{
    return random_below(&model.seed, bound);
}

/* Runs a command with nothing else going on, and gives its reply. */
static uint64_t run_alone(struct store *store, struct command command)
{
    uint64_t reply = 0;
    struct job *job = run_command(command, &model.history, store->head, store, &reply);
    enum verdict verdict = commit_alone(store, &commit_of(job)->changes);
    job_free(job);
    return verdict == VERDICT_DONE ? reply : 0;
}

static void submit(struct call *call)
{
    struct job *job =
        run_command(call->command, &model.history, model.cache, &server.store, &call->reply);
    struct commit_job *commit = commit_of(job);
    commit->sequence = call->sequence;
    assert_true(job_prepare(job, (gesta_id){0}));
    assert_true(commit_operation.admit(job, model.state));
    for (size_t i = 0; i < commit->changes.aggregate_count; i++) {
        const struct change_aggregate *aggregate = &commit->changes.aggregates[i];
        if (!gesta_id_is_nil(aggregate->new_head))
            model.cache[number_of(&aggregate->id)] = number_of(&aggregate->new_head);
    }

    call->job = job;
    job->owner = call;
    job->order = ++model.last_order;
    queue_insert(&model.queue, job);
}

/* Submits the calls that are new or must run again, in order. A broken sequence first waits for all
 * its jobs to come back. */
static void submit_ready(void)
{
    for (size_t s = 0; s < SEQUENCES; s++) {
        bool has_job_out = false;
        for (size_t i = 0; i < model.submitted; i++)
            has_job_out |= model.calls[i].job && model.calls[i].sequence == &model.sequences[s];
        if (!has_job_out)
            model.sequences[s].is_broken = false;
    }
    for (size_t i = 0; i < model.submitted; i++) {
        struct call *call = &model.calls[i];
        if (!call->is_done && !call->job && !(call->sequence && call->sequence->is_broken))
            submit(call);
    }
}

static void answer(struct job *job)
{
    struct call *call = job->owner;
    const struct changeset *changes = &commit_of(job)->changes;
    assert_int_not_equal(job->verdict, VERDICT_FAILED);
    met.verdicts[job->verdict]++;
    for (size_t i = 0; job->verdict != VERDICT_DONE && i < changes->aggregate_count; i++) {
        int64_t aggregate = number_of(&changes->aggregates[i].id);
        model.cache[aggregate] = server.store.head[aggregate];
    }

    if (job->verdict == VERDICT_TAKEN)
        call->reply = 0;
    call->is_done = job->verdict == VERDICT_DONE || job->verdict == VERDICT_TAKEN;
    if (call->is_done)
        model.done++;
    call->job = NULL;
    job_free(job);
}

/* Whether one of the two would find a lock of the other's busy, were they in two transactions. */
static bool contend(const struct job *a, const struct job *b)
{
    const struct lock_set *first = &commit_of(a)->locks;
    const struct lock_set *second = &commit_of(b)->locks;
    for (size_t i = 0; i < first->count; i++)
        for (size_t k = 0; k < second->count; k++)
            if (first->items[i].key == second->items[k].key &&
                (first->items[i].mode != second->items[k].mode ||
                 first->items[i].mode == LOCK_WRITE))
                return true;
    return false;
}

static void assert_apart(const struct batch *a, const struct batch *b)
{
    met.concurrent++;
    for (size_t i = 0; i < a->count; i++)
        for (size_t k = 0; k < b->count; k++)
            if (contend(a->jobs[i], b->jobs[k]))
                fail_msg("%s: two batches that overlap run at the same time", present_seed);
}

static void start_batch(void)
{
    static const struct engine_plan plan;
    if (model.running_count == CONNECTIONS)
        return;
    struct batch *batch = ARENA_NEW(&model.arena, struct batch);
    *batch = (struct batch){.operation = &commit_operation,
                            .plan = &plan,
                            .data = ARENA_NEW(&model.arena, struct commit_batch)};
    struct intake intake = {.queue = &model.queue,
                            .running = model.running,
                            .running_count = model.running_count,
                            .now_us = model.now_us,
                            .may_block = draw(2)};
    commit_operation.fill(batch, &intake, model.state);
    if (!batch->count) {
        arena_free(&batch->arena);
        return;
    }

    for (size_t i = 0; i < model.running_count; i++)
        if (!model.running[i]->blocks)
            assert_apart(batch, model.running[i]);
    for (size_t i = 0; i < commit_batch_of(batch)->follow_count; i++)
        met.follows[commit_batch_of(batch)->follows[i].kind]++;
    if (batch->blocks)
        met.blocking++;
    model.running[model.running_count++] = batch;
}

static bool is_refused_on(struct store store, const struct job *job)
{
    return commit_alone(&store, &commit_of(job)->changes) == VERDICT_TAKEN;
}

/* Each verdict must be the one that the commit would get alone, after those before it. But a lone
 * caller's refusal may take an earlier turn: it writes nothing, and no order was promised to it. */
static void assert_serial(const struct batch *batch, struct store serial)
{
    struct store turns[COMMANDS];
    for (size_t i = 0; i < batch->count; i++) {
        const struct job *job = batch->jobs[i];
        turns[i] = serial;
        if (job->verdict == VERDICT_AGAIN)
            continue;

        enum verdict alone = commit_alone(&serial, &commit_of(job)->changes);
        bool may_be_earlier = job->verdict == VERDICT_TAKEN && !commit_of(job)->sequence;
        for (size_t turn = 0; may_be_earlier && turn < i; turn++)
            if (is_refused_on(turns[turn], job))
                alone = VERDICT_TAKEN;
        if (alone != job->verdict)
            fail_msg("%s: commit %zu of %zu has verdict %d, and alone would have %d", present_seed,
                     i + 1, batch->count, job->verdict, alone);
    }
    if (memcmp(&serial, &server.store, sizeof serial) != 0)
        fail_msg("%s: the batch wrote other than its commits would one by one", present_seed);
}

static void end_batch(void)
{
    if (!model.running_count)
        return;
    size_t place = draw(model.running_count);
    struct batch *batch = model.running[place];
    model.running[place] = model.running[--model.running_count];

    struct store before = server.store;
    commit_operation.send(batch, &model.connection);
    assert_serial(batch, before);
    bool needs_review = commit_operation.finish(batch, model.state);

    for (size_t i = 0; i < batch->count; i++) {
        struct job *job = batch->jobs[i];
        if (job->verdict != VERDICT_AGAIN) {
            answer(job);
            continue;
        }
        /* The library's backoff is by the real clock, and random. */
        job->not_before_us = job->tries ? model.now_us + STEP_US * (int64_t)draw(8) : 0;
        met.verdicts[VERDICT_AGAIN]++;
        queue_insert(&model.queue, job);
    }
    struct job *next = NULL;
    for (struct job *job = model.queue.first; needs_review && job; job = next) {
        next = job->next;
        if (!commit_operation.admit(job, model.state)) {
            queue_remove(&model.queue, job);
            answer(job);
        }
    }
    arena_free(&batch->arena);
}

static int64_t random_lock(void)
{
    if (draw(2))
        return lock_key(id_of(1 + (int64_t)draw(KEYS + ENTRIES)).bytes);
    struct change_aggregate aggregate = {.type = "T", .id = id_of(1 + (int64_t)draw(AGGREGATES))};
    return aggregate_lock((gesta_id){0}, &aggregate);
}

static void disturb(void)
{
    size_t what = draw(4);
    int64_t aggregate = 1 + (int64_t)draw(AGGREGATES);
    if (what == 0)
        model.cache[aggregate] = draw(2) ? server.store.head[aggregate] : 0;
    else if (what == 1 && model.has_other_writers)
        run_alone(&server.store, random_command(&model.seed));
    else if (what >= 2)
        server.busy_lock = draw(2) ? random_lock() : 0;
}

/* Starts with a store that has had a few commands, and a cache that may know of them. */
static void begin(uint64_t seed)
{
    (void)snprintf(present_seed, sizeof present_seed, "seed %" PRIu64, seed);
    model = (struct model){.seed = seed << 32};
    model.state = gesta_arena_alloc(&model.arena, commit_operation.state_size);
    server.store = (struct store){0};
    server.busy_lock = 0;

    for (size_t i = draw(24); i > 0; i--)
        run_alone(&server.store, random_command(&model.seed));
    if (draw(4))
        memcpy(model.cache, server.store.head, sizeof model.cache);
    for (size_t i = 0; i < COMMANDS; i++)
        model.calls[i].command = random_command(&model.seed);
}

static void run_to_the_end(void)
{
    for (size_t steps = 0; model.done < COMMANDS; steps++) {
        if (steps == MOST_STEPS)
            fail_msg("%s: %zu commands never finish", present_seed, COMMANDS - model.done);
        model.now_us += STEP_US;

        size_t what = draw(8);
        for (size_t more = draw(8); what == 0 && more && model.submitted < COMMANDS; more--)
            model.submitted++;
        submit_ready();
        if (what == 1 || what == 2)
            disturb();
        else if (what == 3 || what == 4)
            end_batch();
        else if (what > 4)
            start_batch();
    }

    for (size_t s = 0; s < SEQUENCES; s++)
        assert_int_equal(model.sequences[s].barriers_running, 0);
    wire_free(&model.connection.wire);
    arena_free(&model.arena);
}

static void assert_all_were_met(size_t least)
{
    for (size_t kind = FOLLOW_ORDER; kind <= FOLLOW_RIVAL; kind++)
        assert_in_range(met.follows[kind], least, SIZE_MAX);
    for (size_t verdict = VERDICT_AGAIN; verdict <= VERDICT_REQUEUED; verdict++)
        assert_in_range(met.verdicts[verdict], least, SIZE_MAX);
    assert_in_range(met.blocking, least, SIZE_MAX);
    assert_in_range(met.concurrent, least, SIZE_MAX);
    memset(&met, 0, sizeof met);
}

/* Lone callers, two sequences and another process, all at once. end_batch() does the checking. */
static void commits_that_share_a_batch_get_the_results_of_one_at_a_time(UNUSED void **state)
{
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        begin(seed);
        model.has_other_writers = true;
        for (size_t i = 0; i < COMMANDS; i++) {
            size_t caller = draw(2 * (size_t)SEQUENCES);
            model.calls[i].sequence = caller < SEQUENCES ? &model.sequences[caller] : NULL;
        }
        run_to_the_end();
    }
    assert_all_were_met(50);
}

static void a_sequence_comes_out_as_its_commands_would_in_order(UNUSED void **state)
{
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        begin(seed);
        struct store serial = server.store;
        for (size_t i = 0; i < COMMANDS; i++)
            model.calls[i].sequence = &model.sequences[0];
        run_to_the_end();

        for (size_t i = 0; i < COMMANDS; i++)
            if (model.calls[i].reply != run_alone(&serial, model.calls[i].command))
                fail_msg("%s: command %zu has another result than in order", present_seed, i + 1);
        assert_memory_equal(server.store.holders, serial.holders, sizeof serial.holders);
        for (size_t i = 1; i <= AGGREGATES; i++)
            assert_int_equal(model.history.states[server.store.head[i]].value,
                             model.history.states[serial.head[i]].value);
    }
    assert_all_were_met(10);
}

/* Aggregates and keys, for the two cases below. */
enum {
    A = 1,
    B,
    C,
    D,
    E
};
enum {
    ADA = 1,
    EVE
};

static void begin_with(const struct command *stored, size_t count)
{
    begin(1);
    server.store = (struct store){0};
    for (size_t i = 0; i < count; i++)
        run_alone(&server.store, stored[i]);
    memcpy(model.cache, server.store.head, sizeof model.cache);
}

static void send_command(struct command command)
{
    model.calls[model.submitted++].command = command;
    submit_ready();
}

/* The third would see A as before the swap and B as after it, and be refused on that. */
static void a_refusal_never_rests_on_half_of_another_commit(UNUSED void **state)
{
    begin_with((struct command[]){{CREATE, .aggregate = A},
                                  {CREATE, .aggregate = B},
                                  {CREATE, C, .key = ADA}},
               3);
    send_command((struct command){SWAP, A, .other = B});
    send_command((struct command){UPDATE, A, .key = ADA});
    model.cache[A] = server.store.head[A];
    send_command((struct command){UPDATE, A, .other = B, .key = ADA});

    start_batch();
    end_batch();
    assert_false(model.calls[2].is_done);
    run_to_the_end();
}

/* The example at the top of lib/ops/batcher.c. */
static void the_worked_example_is_batched_as_it_says(UNUSED void **state)
{
    begin_with((struct command[]){{CREATE, .aggregate = A}, {CREATE, .aggregate = D}}, 2);
    send_command((struct command){UPDATE, .aggregate = A});
    send_command((struct command){UPDATE, .aggregate = A});
    send_command((struct command){CREATE, B, .key = ADA});
    send_command((struct command){CREATE, C, .key = ADA});
    send_command((struct command){UPDATE, D, .lookup = ADA});
    send_command((struct command){CREATE, E, .key = EVE});

    start_batch();
    const struct commit_batch *commits = commit_batch_of(model.running[0]);
    assert_int_equal(model.running[0]->count, 5);
    assert_ptr_equal(model.queue.first, model.calls[4].job);
    assert_int_equal(commits->follow_count, 2);
    assert_true(commits->follows[0].follower == 2 && commits->follows[0].kind == FOLLOW_BUILD);
    assert_true(commits->follows[1].follower == 4 && commits->follows[1].kind == FOLLOW_RIVAL);

    end_batch();
    assert_int_equal(model.done, 4);
    assert_false(model.calls[3].is_done);
    run_to_the_end();
    assert_int_equal(model.calls[3].reply, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(commits_that_share_a_batch_get_the_results_of_one_at_a_time),
        cmocka_unit_test(a_sequence_comes_out_as_its_commands_would_in_order),
        cmocka_unit_test(a_refusal_never_rests_on_half_of_another_commit),
        cmocka_unit_test(the_worked_example_is_batched_as_it_says),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
