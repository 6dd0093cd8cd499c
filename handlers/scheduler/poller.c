#include "handlers/scheduler/poller.h"

#include "domain/base/error.h"
#include "domain/base/id.h"
#include "handlers/scheduler/task.h"
#include "handlers/sets/register.h"
#include "lib/pg/version.h"

enum {
    MOST_CLAIMS = 256,
    FEWEST_PLACES = 128, /* free in the queue, for a claim to be worth its round trip */
    SOONEST_US = 1000,
    SUSPECT_CLAIMS = 10 /* half of those that park a command */
};

/* Claims up to `most`, and gives how many. Sets when to ask again, unless a ring comes first. */
static size_t claim_due(const struct couriers *couriers, const struct crew *crew, const char *lanes,
                        struct claim **claims, size_t most, int64_t *due_us)
{
    struct job *job = NULL;
    gesta_error error;
    *due_us = INT64_MAX;
    if (store_ask(crew->store,
                  CALL("claim_commands", NUMBER(LIBRARY_VERSION), couriers->types, lanes,
                       NUMBER(most), NUMBER(crew->lease_ms),
                       NUMBER(store_timeout_us(crew->store, NULL) / 1000)),
                  crew_deadline_us(crew), &job, &error)) {
        monitor_nag(&crew->store->monitor, "cannot claim sent commands: %s", error.message);
        return 0;
    }
    size_t count = 0;
    int last = row_count(job->rows) - 1;
    for (int row = 0; row < last; row++)
        count += (claims[count] = claim_new(crew->store, job->rows, row)) != NULL;
    const int wait_column = 4;
    int64_t wait_us = 1000 * (int64_t)column_int4(job->rows, last, wait_column);
    if (wait_us <= 0) /* What is due and was not given is locked, perhaps for long. */
        wait_us = count ? 0 : SOONEST_US - wait_us / 2;
    if (column_bytes(job->rows, last, wait_column).data)
        *due_us = time_monotonic_us() + wait_us;
    job_free(job);
    return count;
}

/* A claim that is dropped comes back when it expires. */
static size_t submit(gesta_queue *queue, struct claim *claim)
{
    if (!gesta_queue_submit(queue, claim_command(claim), &claim->call, claim, NULL))
        return 1;
    claim_free(claim);
    return 0;
}

/* Gives how many claims have ended. */
static size_t take_results(gesta_queue *queue, bool wait)
{
    size_t ended = 0;
    for (gesta_result result; gesta_queue_next(queue, wait, &result);) {
        gesta_value_free(result.reply);
        if (claim_advance(result.tag, &result.error)) {
            ended += !submit(queue, result.tag);
        } else {
            claim_free(result.tag);
            ended++;
        }
    }
    return ended;
}

static void *run_local(void *context)
{
    struct couriers *couriers = context;
    const struct crew *crew = couriers->local.crew;
    size_t places = MOST_CLAIMS;
    int64_t due_us = 0;
    while (!crew->stopping) {
        if (places >= FEWEST_PLACES && time_monotonic_us() >= due_us) {
            struct claim *claims[MOST_CLAIMS];
            size_t count = claim_due(couriers, crew, couriers->lanes, claims, places, &due_us);
            bool is_suspect = count && claims[0]->unreported >= SUSPECT_CLAIMS;
            for (size_t i = 0; i < count; i++) {
                claim_perform_remotely(claims[i], crew->store); /* if its step has moved since */
                places -= submit(couriers->queue, claims[i]);
            }
            if (is_suspect) /* so that the next death is laid at the right door */
                places += take_results(couriers->queue, true);
        }
        bool rung = hand_wait(&couriers->local, gesta_queue_fd(couriers->queue),
                              places >= FEWEST_PLACES ? due_us : INT64_MAX);
        size_t ended = take_results(couriers->queue, false);
        places += ended;
        if (rung || ended) /* What has ended may have sent more. */
            due_us = 0;
    }
    take_results(couriers->queue, true);
    return NULL;
}

static struct claim *await_remote(struct team *team, const struct crew *crew)
{
    struct claim *claim = NULL;
    int64_t due_us = 0;
    pthread_mutex_lock(&team->turn);
    while (!crew->stopping && !claim_due(team->couriers, crew, team->lanes, &claim, 1, &due_us))
        hand_wait(team->envoys, -1, due_us);
    pthread_mutex_unlock(&team->turn);
    return claim;
}

static void *run_remote(void *context)
{
    struct team *team = context;
    const struct crew *crew = team->envoys->crew;
    for (struct claim *claim; (claim = await_remote(team, crew)); claim_free(claim)) {
        claim_perform_remotely(claim, crew->store);
        gesta_error result;
        do {
            result.status =
                gesta_execute(crew->store, claim_command(claim), &claim->call, NULL, &result);
        } while (claim_advance(claim, &result));
    }
    return NULL;
}

static uint32_t last_lane(const gesta_domain *domain)
{
    uint32_t last = 0;
    for (size_t i = 0; i < domain->saga_count; i++) {
        for (size_t k = 0; k < domain->sagas[i]->given->step_count; k++) {
            uint32_t lane = saga_lane(domain, &domain->sagas[i]->given->steps[k]);
            last = lane > last ? lane : last;
        }
    }
    return last;
}

/* The last takes the lanes after it too, which another version of the program may have used. */
static const char *list_lanes(gesta_arena *arena, uint32_t lane, uint32_t last)
{
    int32_t lanes[MOST_LANES + 1];
    size_t count = lane == last ? MOST_LANES + 1 - lane : 1;
    for (size_t i = 0; i < count; i++)
        lanes[i] = (int32_t)(lane + i);
    return sets_list_codes(arena, lanes, count, NULL);
}

static gesta_status start_team(struct team *team, struct crew *crew, gesta_error *error)
{
    gesta_status status = GESTA_OK;
    team->turn = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    for (size_t i = 0; !status && i < ENVOYS; i++) {
        team->envoys[i].crew = crew;
        status = hand_start(&team->envoys[i], run_remote, team, error);
    }
    return status;
}

gesta_status couriers_start(struct couriers *couriers, struct crew *crew, gesta_arena *arena,
                            gesta_error *error)
{
    const gesta_domain *domain = crew->store->binding.domain;
    size_t count = domain->command_count + domain->saga_count;
    const char **types = gesta_arena_alloc(arena, (count + 1) * sizeof *types);
    for (size_t i = 0; types && i < count; i++)
        types[i] = i < domain->saga_count ? domain->sagas[i]->task.name
                                          : domain->commands[i - domain->saga_count]->type->name;
    couriers->types = json_of_names(arena, types);
    uint32_t last = last_lane(domain);
    couriers->lanes = list_lanes(arena, 0, last);
    for (uint32_t i = 0; i < last; i++)
        couriers->teams[i] = (struct team){couriers, .lanes = list_lanes(arena, i + 1, last)};
    if (arena->failed)
        return error_no_memory(error);
    if (!count)
        return GESTA_OK;
    couriers->local.crew = crew;
    gesta_status status = gesta_queue_open(crew->store, NULL, &couriers->queue, error);
    if (!status)
        status = hand_start(&couriers->local, run_local, couriers, error);
    for (uint32_t i = 0; !status && i < last; i++)
        status = start_team(&couriers->teams[i], crew, error);
    return status;
}

void couriers_ring(const struct couriers *couriers)
{
    hand_ring(&couriers->local);
    for (size_t i = 0; i < MOST_LANES; i++)
        hand_ring(couriers->teams[i].envoys);
}

void couriers_join(struct couriers *couriers)
{
    couriers_ring(couriers);
    hand_join(&couriers->local);
    for (size_t i = 0; i < MOST_LANES; i++)
        for (size_t k = 0; k < ENVOYS; k++)
            hand_join(&couriers->teams[i].envoys[k]);
}

void couriers_free(struct couriers *couriers)
{
    hand_free(&couriers->local);
    for (size_t i = 0; i < MOST_LANES; i++)
        for (size_t k = 0; k < ENVOYS; k++)
            hand_free(&couriers->teams[i].envoys[k]);
    gesta_queue_close(couriers->queue);
}
