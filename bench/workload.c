/* What one operation of each workload is. docs/performance.md describes them. */
#include "bench.h"

#include <string.h>

enum {
    LARGE_BYTES = 100000,
    PAGE_IDS = 1000
};

static uint64_t random_below(struct client *client, uint64_t bound)
{
    client->seed = client->seed * 6364136223846793005U + 1442695040888963407U;
    return (client->seed >> 32) * bound >> 32;
}

static uint64_t any_stream(struct client *client)
{
    return 1 + random_below(client, client->plan->streams);
}

static uint64_t new_number(struct client *client)
{
    return client->plan->streams + 1 + client->sequence++ * client->stride + client->number;
}

static void aim(struct op *op, enum action action, uint64_t stream, uint64_t name)
{
    op->name = nth_name(name);
    op->doomed = false;
    op->order = (struct order){
        .action = (int32_t)action, .id = nth_id(stream), .name = name ? op->name.text : NULL};
}

static void choose_register(struct client *client, struct op *op)
{
    uint64_t n = new_number(client);
    aim(op, REGISTER, n, n);
}

static void choose_register_dup(struct client *client, struct op *op)
{
    uint64_t n = new_number(client);
    bool doomed = random_below(client, 10) == 0;
    aim(op, REGISTER, n, doomed ? any_stream(client) : n);
    op->doomed = doomed;
}

static void choose_update(struct client *client, struct op *op)
{
    aim(op, UPDATE, any_stream(client), 0);
}

static void choose_hot(struct client *client, struct op *op)
{
    (void)client;
    aim(op, UPDATE, 1, 0);
}

static void choose_load(struct client *client, struct op *op)
{
    aim(op, LOAD, any_stream(client), 0);
}

static void choose_lookup(struct client *client, struct op *op)
{
    uint64_t n = any_stream(client);
    aim(op, FIND, n, n);
}

static void choose_rename(struct client *client, struct op *op)
{
    aim(op, RENAME, any_stream(client), new_number(client));
}

static void choose_transfer(struct client *client, struct op *op)
{
    uint64_t streams = client->plan->streams;
    uint64_t from = any_stream(client);
    aim(op, TRANSFER, from, 0);
    op->order.other = nth_id(1 + (from + random_below(client, streams - 1)) % streams);
}

/* Random letters, which the server cannot compress away. */
static void choose_large(struct client *client, struct op *op)
{
    static _Thread_local char text[LARGE_BYTES + 1];
    for (size_t i = 0; !text[LARGE_BYTES - 1]; i++)
        text[i] = (char)('a' + random_below(client, 26));
    choose_register(client, op);
    op->order.source = text;
}

static void check_state(gesta_value state)
{
    if (state.type != &user_type || ((const struct profile *)state.data)->score != 420)
        die("a load gave the wrong state");
}

void workload_check(const struct op *op, gesta_value reply, const gesta_error *error)
{
    if (op->doomed ? !error->key : error->status != GESTA_OK)
        die("a command ended with %s: %s", gesta_error_name(error), error->message);
    if (op->order.action == LOAD)
        check_state(reply);
    if (op->order.action == FIND && !gesta_id_equal(GESTA_AS(reply, found)->id, op->order.id))
        die("a look-up gave the wrong id");
    gesta_value_free(reply);
}

static uint64_t query_load(struct client *client, const struct op *op)
{
    gesta_value state;
    int64_t version = 0;
    gesta_error error;
    must(gesta_query_state(client->store, &user_type, op->order.id, NULL, NULL, &state, &version,
                           &error),
         &error);
    check_state(state);
    if (version != (int64_t)client->plan->depth)
        die("a load gave the wrong version");
    gesta_value_free(state);
    return 1;
}

static size_t page(struct client *client, const char *name, gesta_id after, gesta_id *ids,
                   size_t capacity)
{
    size_t count = 0;
    gesta_error error;
    must(gesta_query_members(client->store, (gesta_value){&by_login_type, &(struct login){name}},
                             after, NULL, ids, capacity, &count, &error),
         &error);
    return count;
}

static uint64_t query_lookup(struct client *client, const struct op *op)
{
    gesta_id ids[2];
    if (page(client, op->order.name, (gesta_id){0}, ids, 2) != 1 ||
        !gesta_id_equal(ids[0], op->order.id))
        die("a look-up gave the wrong ids");
    return 1;
}

static uint64_t query_members(struct client *client, const struct op *op)
{
    (void)op;
    gesta_id ids[PAGE_IDS];
    uint64_t seen = 0;
    for (size_t count = PAGE_IDS; count == PAGE_IDS; seen += count)
        count = page(client, COMMON_KEY, seen ? ids[PAGE_IDS - 1] : (gesta_id){0}, ids, PAGE_IDS);
    if (seen != client->plan->streams)
        die("paging gave the wrong number of ids");
    return seen;
}

static uint64_t query_count(struct client *client, const struct op *op)
{
    (void)op;
    int64_t count = 0;
    gesta_error error;
    must(gesta_query_count(client->store,
                           (gesta_value){&by_login_type, &(struct login){COMMON_KEY}}, NULL, &count,
                           &error),
         &error);
    if (count != (int64_t)client->plan->streams)
        die("a count was wrong");
    return 1;
}

static bool count_record(void *seen, const gesta_record *record)
{
    *(int64_t *)seen += record->json[0] == '{';
    return true;
}

static bool count_event(void *seen, const gesta_record *record, const gesta_type *aggregate,
                        gesta_value event)
{
    (void)record;
    *(int64_t *)seen +=
        aggregate == &user_type && ((const struct profile *)event.data)->score == 420;
    return true;
}

static uint64_t catch_up(struct client *client, const struct op *op)
{
    (void)op;
    gesta_cursor cursor = {0};
    int64_t seen = 0;
    gesta_error error;
    must(client->plan->via == VIA_RAW
             ? gesta_log_read_raw(client->store, &cursor, NULL, count_record, &seen, &error)
             : gesta_log_read(client->store, &cursor, NULL, count_event, &seen, &error),
         &error);
    if ((uint64_t)seen != client->plan->streams * client->plan->depth)
        die("the log gave the wrong number of events");
    return (uint64_t)seen;
}

static int64_t read_raw(struct client *client, const char *type, const struct op *op,
                        int64_t version)
{
    gesta_error error;
    must(gesta_raw_read(client->store, type, op->order.id, version, NULL, count_record, &version,
                        &error),
         &error);
    return version;
}

static uint64_t raw_load(struct client *client, const struct op *op)
{
    if (read_raw(client, "User", op, 0) != (int64_t)client->plan->depth)
        die("a raw read gave the wrong number of events");
    return 1;
}

/* The domain has declared "User", so raw events go to a type of their own. */
static uint64_t raw_hot(struct client *client, const struct op *op)
{
    gesta_error error;
    gesta_status status = GESTA_CONFLICT;
    while (status == GESTA_CONFLICT) {
        client->version = read_raw(client, "RawUser", op, client->version);
        status = gesta_raw_append(client->store, "RawUser", op->order.id, client->version,
                                  &(gesta_raw_event){"Updated", PAYLOAD}, 1, NULL, &error);
    }
    must(status, &error);
    client->version++;
    return 1;
}

static uint64_t raw_update(struct client *client, const struct op *op)
{
    client->version = 0;
    return raw_hot(client, op);
}

static uint64_t take_lease(struct client *client, const struct op *op)
{
    gesta_lease lease = {.name = op->order.name};
    gesta_error error;
    must(gesta_lease_acquire(client->store, &lease, 10000, NULL, &error), &error);
    must(gesta_lease_release(client->store, &lease, NULL, &error), &error);
    return 1;
}

static uint64_t backfill(struct client *client, const struct op *op)
{
    (void)op;
    struct plan revised = *client->plan;
    revised.domain = domain_revised((uint32_t)++client->sequence);
    gesta_store_close(open_store(&revised));
    gesta_domain_free(revised.domain);
    return revised.streams;
}

#define WRITES(events_added, rows_added) \
    .commands = true, .events = (events_added), .keys_rows = (rows_added)

const struct workload workloads[] = {
    {"register", 10000, 1, OWN_KEYS, .choose = choose_register, WRITES(1, 1)},
    {"register-dup", 10000, 1, OWN_KEYS, .choose = choose_register_dup, WRITES(1, 1)},
    {"update", 10000, 10, OWN_KEYS, .choose = choose_update, .raw = raw_update, WRITES(1, 0)},
    {"hot", 10000, 10, OWN_KEYS, .choose = choose_hot, .raw = raw_hot, WRITES(1, 0)},
    {"load", 1000, 100, OWN_KEYS, .no_cache = true, .no_snapshots = true, .choose = choose_load,
     .query = query_load, .raw = raw_load, .commands = true},
    {"lookup", 100000, 1, OWN_KEYS, .choose = choose_lookup, .query = query_lookup,
     .commands = true},
    {"catchup", 2000, 100, OWN_KEYS, .choose = choose_hot, .query = catch_up, .raw = catch_up},
    {"update-cold", 10000, 10, OWN_KEYS, .no_cache = true, .choose = choose_update, WRITES(1, 0)},
    {"rename", 10000, 1, OWN_KEYS, .choose = choose_rename, WRITES(1, 0)},
    {"transfer", 10000, 1, OWN_KEYS, .choose = choose_transfer, .sql = baseline_transfer,
     WRITES(2, 0)},
    {"transfer-token", 10000, 1, OWN_KEYS, .choose = choose_transfer, .tokens = true, WRITES(2, 0)},
    {"transfer-lines", 10000, 1, OWN_KEYS, .choose = choose_transfer, .wire = domain_keep_lines,
     WRITES(2, 0)},
    {"lease", 10000, 1, OWN_KEYS, .choose = choose_lookup, .query = take_lease},
    {"register-large", 10000, 1, OWN_KEYS, .choose = choose_large, WRITES(1, 1)},
    {"load-snapshot", 1, 1000000, OWN_KEYS, .no_cache = true, .choose = choose_load,
     .query = query_load, .commands = true},
    {"members", 100000, 1, ONE_INDEX_KEY, .choose = choose_hot, .query = query_members},
    {"count", 100000, 1, ONE_INDEX_KEY, .choose = choose_hot, .query = query_count},
    {"register-followed", 10000, 1, OWN_KEYS, .choose = choose_register, .wire = wire_follower,
     .worker = true, WRITES(1, 1)},
    {"register-projected", 10000, 1, OWN_KEYS, .choose = choose_register, .wire = wire_projection,
     .worker = true, WRITES(1, 1)},
    {"notice", 10000, 1, OWN_KEYS, .choose = choose_update, .query = eventual_notice,
     .wire = wire_waker, .worker = true, .rest_us = 5000, .events = 1},
    {"idle", 10000, 1, OWN_KEYS, .choose = choose_hot, .query = eventual_idle,
     .wire = wire_follower, .worker = true},
    {"replay", 3000, 100, OWN_KEYS, .choose = choose_hot, .query = eventual_replay,
     .wire = wire_follower, .worker = true},
    {"rebuild", 1000, 100, OWN_KEYS, .choose = choose_hot, .query = eventual_rebuild,
     .wire = wire_projection},
    {"send", 10000, 1, OWN_KEYS, .choose = choose_hot, .query = eventual_send, .worker = true,
     .events = 1},
    {"saga", 10000, 1, OWN_KEYS, .choose = choose_hot, .query = eventual_sagas, .wire = wire_saga,
     .worker = true, .events = 3},
    {"backfill", 100000, 1, OWN_KEYS, .choose = choose_hot, .query = backfill},
    {"across", 10000, 1, OWN_KEYS, .choose = choose_update, .query = across_atomic,
     .wire = wire_across, .events = 1},
    {"across-saga", 10000, 1, OWN_KEYS, .choose = choose_hot, .query = across_sagas,
     .wire = wire_across, .worker = true, .events = 1},
    {0}};
