/* A model of commit_batch() for a tiny store, in place of the server. It takes the real arguments
 * from the wire. Like the server it checks every command before it writes any, and it knows of
 * their overlaps only what the arguments say. */
#ifndef TESTS_LIB_OPS_BATCHER_SERVER_H
#define TESTS_LIB_OPS_BATCHER_SERVER_H

#include "tests/support/test.h"

#include "lib/ops/commit_arguments.h"

#include <endian.h>

enum {
    AGGREGATES = 6,
    KEYS = 4,    /* of a constraint, numbered from 1 */
    ENTRIES = 2, /* keys of an index, numbered from KEYS + 1 */
    MOST_ITEMS = 512
};

/* Aggregates, keys and events all have ids that are small numbers; 0 is the nil id. */
struct store {
    int64_t version[AGGREGATES + 1], head[AGGREGATES + 1];
    int64_t holders[KEYS + ENTRIES + 1]; /* of each key: a bit for each aggregate */
};

static inline gesta_id id_of(int64_t number)
{
    gesta_id id = {0};
    uint64_t bytes = htobe64((uint64_t)number);
    memcpy(id.bytes, &bytes, sizeof bytes);
    return id;
}

static inline int64_t number_of(const void *bytes)
{
    uint64_t number = 0;
    memcpy(&number, bytes, sizeof number);
    return (int64_t)be64toh(number);
}

/* An array of the arguments, from 1, with ids and answers as numbers. */
struct list {
    size_t count;
    int64_t at[MOST_ITEMS + 1];
    bool is_null[MOST_ITEMS + 1];
};

struct server {
    struct store store;
    int64_t busy_lock; /* that another transaction holds, or 0 */

    /* Of the present call. */
    struct list lists[ARGUMENTS];
    enum finding verdicts[MOST_ITEMS + 1]; /* by command; 0 while it has no finding */
    uint32_t result[5 + 6 * MOST_ITEMS];   /* an int[], in binary */
    size_t result_words;
};

static inline void read_list(const struct parameter *from, struct list *list)
{
    assert_true(from->count <= MOST_ITEMS);
    list->count = from->count;
    size_t offset = 5 * sizeof(uint32_t);
    for (size_t i = 1; i <= list->count; i++) {
        uint32_t size = 0;
        memcpy(&size, from->data + offset, sizeof size);
        offset += sizeof size;
        list->is_null[i] = size == UINT32_MAX;
        size = list->is_null[i] ? 0 : be32toh(size);

        uint64_t value = 0;
        for (size_t b = 0; b < size && b < sizeof value; b++)
            value = value << 8 | (uint8_t)from->data[offset + b];
        list->at[i] = (int64_t)value;
        offset += size;
    }
}

#define ARG(name, i) (server->lists[ARG_##name].at[i])
#define EACH(i, name) for (size_t i = 1; (i) <= server->lists[ARG_##name].count; (i)++)

static inline void find(struct server *server, int64_t command, enum finding finding, size_t item)
{
    assert_true(server->result_words + 6 <= COUNT(server->result));
    const uint32_t triple[] = {(uint32_t)command, finding, (uint32_t)item};
    for (size_t i = 0; i < COUNT(triple); i++) {
        server->result[server->result_words++] = htobe32(sizeof triple[i]);
        server->result[server->result_words++] = htobe32(triple[i]);
    }
    if (!server->verdicts[command] || finding < server->verdicts[command])
        server->verdicts[command] = finding;
}

static inline int64_t command_of_key(const struct server *server, size_t key)
{
    return ARG(AGGREGATE_COMMAND, ARG(KEY_AGGREGATE, key));
}

static inline void check_all(struct server *server)
{
    const struct store *store = &server->store;
    EACH(i, LOCK_KEY)
    {
        if (ARG(LOCK_KEY, i) == server->busy_lock)
            find(server, ARG(LOCK_COMMAND, i), FOUND_BUSY, 0);
    }
    EACH(i, AGGREGATE_KEY)
    {
        int64_t aggregate = ARG(AGGREGATE_KEY, i);
        bool is_current = ARG(AGGREGATE_VERSION, i) == store->version[aggregate] &&
                          ARG(AGGREGATE_HEAD, i) == store->head[aggregate];
        if (!is_current && !server->lists[ARG_AGGREGATE_VERSION].is_null[i])
            find(server, ARG(AGGREGATE_COMMAND, i), FOUND_STALE_AGGREGATE, i);
    }
    EACH(i, LOOKUP_HASH)
    {
        if (ARG(LOOKUP_ANSWER, i) != store->holders[ARG(LOOKUP_HASH, i)])
            find(server, ARG(LOOKUP_COMMAND, i), FOUND_STALE_LOOKUP, i);
    }
    EACH(i, KEY_CHECKED)
    {
        if (ARG(KEY_CHECKED, i) && store->holders[ARG(KEY_CHECKED, i)])
            find(server, command_of_key(server, i), FOUND_TAKEN, i);
    }
}

static inline void skip_followers(struct server *server)
{
    EACH(i, FOLLOW_KIND)
    {
        enum finding leader = server->verdicts[ARG(FOLLOW_LEADER, i)];
        enum finding follower = server->verdicts[ARG(FOLLOW_COMMAND, i)];
        bool stays = false;
        if (ARG(FOLLOW_KIND, i) == FOLLOW_ORDER)
            stays = !leader || leader == FOUND_TAKEN;
        else if (ARG(FOLLOW_KIND, i) == FOLLOW_BUILD)
            stays = !leader;
        else
            stays = leader == FOUND_TAKEN && follower;
        if (!stays)
            find(server, ARG(FOLLOW_COMMAND, i), FOUND_SKIPPED, 0);
    }
}

/* Each fails the test where a unique index would fail the batch. */
static inline void change_key(struct store *store, enum key_change change, int64_t key,
                              int64_t aggregate)
{
    int64_t bit = 1 << aggregate;
    if (change == KEY_CLAIM || change == KEY_ENTER) {
        assert_int_equal(store->holders[key] & (change == KEY_CLAIM ? -1 : bit), 0);
        store->holders[key] |= bit;
    } else {
        store->holders[key] &= change == KEY_RELEASE ? 0 : ~bit;
    }
}

static inline void append_event(struct store *store, int64_t aggregate, int64_t version, int64_t id)
{
    assert_int_equal(version, store->version[aggregate] + 1);
    store->version[aggregate] = version;
    store->head[aggregate] = id;
}

static inline void write_all(struct server *server)
{
    EACH(i, UNDO_KEY)
    {
        if (!server->verdicts[ARG(UNDO_COMMAND, i)])
            ARG(KEY_CHANGE, ARG(UNDO_KEY, i)) = 0;
    }
    static const enum key_change order[] = {KEY_RELEASE, KEY_LEAVE, KEY_CLAIM, KEY_ENTER};
    for (size_t step = 0; step < COUNT(order); step++) {
        EACH(i, KEY_HASH)
        {
            if (ARG(KEY_CHANGE, i) == order[step] && !server->verdicts[command_of_key(server, i)])
                change_key(&server->store, order[step], ARG(KEY_HASH, i),
                           ARG(AGGREGATE_KEY, ARG(KEY_AGGREGATE, i)));
        }
    }
    EACH(i, EVENT_ID)
    {
        int64_t place = ARG(EVENT_AGGREGATE, i);
        if (!server->verdicts[ARG(AGGREGATE_COMMAND, place)])
            append_event(&server->store, ARG(AGGREGATE_KEY, place), ARG(EVENT_VERSION, i),
                         ARG(EVENT_ID, i));
    }
}

/* Gives what commit_batch() would, for PQclear(). */
static inline PGresult *server_commit(struct server *server, const struct wire *wire)
{
    for (int i = ARG_KNOWN_CODES; i < ARGUMENTS; i++)
        read_list(&wire->parameters[i], &server->lists[i]);
    memset(server->verdicts, 0, sizeof server->verdicts);
    server->result_words = 5; /* the array's header, which the library does not read */

    check_all(server);
    skip_followers(server);
    write_all(server);

    PGresult *rows = PQmakeEmptyPGresult(NULL, PGRES_TUPLES_OK);
    assert_true(PQsetResultAttrs(rows, 1, &(PGresAttDesc){0}));
    assert_true(PQsetvalue(rows, 0, 0, (char *)server->result,
                           (int)(server->result_words * sizeof *server->result)));
    return rows;
}

#endif
