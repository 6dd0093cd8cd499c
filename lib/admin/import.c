#include "lib/admin/import.h"

#include "domain/base/clock.h"
#include "domain/base/error.h"
#include "domain/cloudevents/cloudevent.h"
#include "domain/crypto/cipher.h"
#include "domain/model/erasure.h"
#include "lib/engine/engine.h"
#include "lib/ops/locks.h"
#include "lib/os/backoff.h"
#include "lib/pg/pipeline.h"
#include "lib/pg/version.h"

#include <stdlib.h>

enum {
    BATCH_EVENTS = 4000,
    BATCH_BYTES = 2 << 20,
    LONGEST_BACKOFF_US = 50000
};

/* The parameters and columns of sql/functions/import/import_batch.sql. */
enum {
    LIBRARY,
    STORE,
    SEEKS_IDS,
    LOCKS,
    AGGREGATE_TYPE,
    AGGREGATE_ID,
    KEY_EVENT,
    KEY_SUBJECT,
    KEY_CIPHERTEXT,
    KEYLESS_EVENT,
    KEYLESS_SUBJECT,
    EVENT_AGGREGATE,
    EVENT_ID,
    EVENT_VERSION,
    EVENT_TIME,
    EVENT_TYPE,
    EVENT_DATA,
    EVENT_METADATA,
    EVENT_ORIGIN,
    EVENT_SIZE,
    EVENT_SUBJECTS,
    PARAMETERS
};

enum {
    STORED,
    PASSED,
    CAUSE
};

#define UNIQUE_VIOLATION "23505"

static const char KEY_TAG = 0;  /* tells a subject from an event among the places */
static const char SEEN_TAG = 0; /* and a subject from its key */

struct imported_event {
    gesta_record record;
    size_t aggregate;
    const char *subjects; /* as an SQL array, or NULL */
};

struct imported_key {
    struct wrapped_key key;
    size_t event; /* the first to have it */
};

struct keyless_subject {
    gesta_id id;
    size_t event;
};

static const char *keep(struct import_batch *batch, const char *text)
{
    size_t size = text ? strlen(text) : 0;
    batch->bytes += size;
    return text ? arena_text(&batch->arena, text, size) : NULL;
}

static bool is_repeat(const gesta_record *a, const gesta_record *b)
{
    return gesta_id_equal(a->id, b->id) && gesta_id_equal(a->aggregate_id, b->aggregate_id) &&
           a->version == b->version && strcmp(a->aggregate_type, b->aggregate_type) == 0 &&
           strcmp(a->type, b->type) == 0 && a->keys.size == b->keys.size &&
           strcmp(a->json, b->json) == 0;
}

static void add_lock(struct import_batch *batch, int64_t key)
{
    if (ARENA_PUSH(&batch->arena, batch->locks, batch->lock_count))
        batch->locks[batch->lock_count - 1] = key;
}

static struct wrapped_key key_at(gesta_bytes keys, size_t offset)
{
    struct wrapped_key key;
    memcpy(&key, (const char *)keys.data + offset, sizeof key);
    return key;
}

static bool has_other_key(const struct import_batch *batch, gesta_bytes keys)
{
    for (size_t offset = 0; offset < keys.size; offset += sizeof(struct wrapped_key)) {
        struct wrapped_key key = key_at(keys, offset);
        const union hashmap_value *place =
            hashmap_find(&batch->places, hashmap_key_for(key.subject, &KEY_TAG));
        if (place && memcmp(&batch->keys[place->number - 1].key, &key, sizeof key) != 0)
            return true;
    }
    return false;
}

/* Adds a subject to the last event's SQL array, which lacks its closing brace, unless it is there.
 */
static void list_subject(struct import_batch *batch, char **list, size_t *size, gesta_id subject)
{
    union hashmap_value *last_event =
        hashmap_put(&batch->places, &batch->arena, hashmap_key_for(subject, &SEEN_TAG));
    if (!last_event || last_event->number == batch->event_count)
        return;
    last_event->number = batch->event_count;
    char *room = arena_extend(&batch->arena, (void *)list, size, sizeof(gesta_id_text), 1);
    if (room) {
        *room = room == *list ? '{' : ',';
        memcpy(room + 1, gesta_id_format(subject).text, sizeof(gesta_id_text) - 1);
    }
}

static void add_key(struct import_batch *batch, gesta_id store, struct wrapped_key key)
{
    union hashmap_value *place =
        hashmap_put(&batch->places, &batch->arena, hashmap_key_for(key.subject, &KEY_TAG));
    if (!place || place->number || !ARENA_PUSH(&batch->arena, batch->keys, batch->key_count))
        return;
    place->number = batch->key_count;
    batch->keys[batch->key_count - 1] = (struct imported_key){key, batch->event_count};
    add_lock(batch, subject_lock(store, key.subject));
}

/* For the last event: takes its keys, and notes the subjects whose keys the store must have
 * already. Gives its `subjects`. */
static const char *add_subjects(struct import_batch *batch, gesta_id store,
                                const gesta_record *record)
{
    char *list = NULL;
    size_t size = 0;
    for (size_t offset = 0; offset < record->keys.size; offset += sizeof(struct wrapped_key)) {
        struct wrapped_key key = key_at(record->keys, offset);
        add_key(batch, store, key);
        if (!erasure_is_format_1(record))
            list_subject(batch, &list, &size, key.subject);
    }
    batch->bytes += record->keys.size;

    gesta_id subject;
    for (const char *at = record->json; (at = cipher_find(at, &subject)); at++) {
        if (at == record->json || at[-1] != '"')
            continue; /* it is in the middle of a text */
        list_subject(batch, &list, &size, subject);
        if (!hashmap_find(&batch->places, hashmap_key_for(subject, &KEY_TAG)) &&
            ARENA_PUSH(&batch->arena, batch->keyless, batch->keyless_count))
            batch->keyless[batch->keyless_count - 1] =
                (struct keyless_subject){subject, batch->event_count};
    }
    return list ? arena_print(&batch->arena, "%.*s}", (int)size, list) : NULL;
}

/* From 1, or 0 when out of memory. */
static size_t place_aggregate(struct import_batch *batch, gesta_id store,
                              const gesta_record *record)
{
    struct change_aggregate aggregate = {.type = record->aggregate_type,
                                         .id = record->aggregate_id};
    struct hashmap_key key = hashmap_key_for(aggregate.id, NULL);
    key.words[2] = (uint64_t)aggregate_lock(store, &aggregate);
    union hashmap_value *place = hashmap_put(&batch->places, &batch->arena, key);
    if (place && !place->number &&
        ARENA_PUSH(&batch->arena, batch->aggregates, batch->aggregate_count)) {
        aggregate.type = keep(batch, aggregate.type);
        batch->aggregates[batch->aggregate_count - 1] = aggregate;
        place->number = batch->aggregate_count;
        add_lock(batch, (int64_t)key.words[2]);
    }
    return place ? place->number : 0;
}

/* An id names an event only within its aggregate type: see find_shared_ids(). An export's event
 * that was given another id goes by its original one, or replace_shared_ids() could make two of a
 * batch equal. */
static struct hashmap_key event_key(gesta_id store, const gesta_record *record)
{
    struct change_aggregate type_alone = {.type = record->aggregate_type};
    gesta_id original = cloudevent_spelled_id(members_find(record->origin, "id"));
    struct hashmap_key key =
        hashmap_key_for(gesta_id_is_nil(original) ? record->id : original, NULL);
    key.words[2] = (uint64_t)aggregate_lock(store, &type_alone);
    return key;
}

gesta_status import_batch_add(struct import_batch *batch, gesta_id store,
                              const gesta_record *record, gesta_error *error)
{
    if (batch->event_count == BATCH_EVENTS || batch->bytes >= BATCH_BYTES ||
        batch->lock_count >= GESTA_MAX_FLUSH_ITEMS || has_other_key(batch, record->keys))
        return GESTA_BUSY;

    union hashmap_value *place =
        hashmap_put(&batch->places, &batch->arena, event_key(store, record));
    if (place && place->number) {
        if (!is_repeat(&batch->events[place->number - 1].record, record))
            return GESTA_BUSY; /* and the server will say how they differ */
        batch->repeats++;
        return GESTA_OK;
    }

    struct imported_event *event = ARENA_PUSH(&batch->arena, batch->events, batch->event_count);
    if (!place || !event)
        return error_no_memory(error);
    place->number = batch->event_count;
    *event = (struct imported_event){*record, place_aggregate(batch, store, record),
                                     add_subjects(batch, store, record)};
    if (!event->aggregate)
        return error_no_memory(error);

    event->record.aggregate_type = batch->aggregates[event->aggregate - 1].type;
    event->record.type = keep(batch, record->type);
    event->record.json = keep(batch, record->json);
    event->record.metadata = keep(batch, record->metadata);
    event->record.origin = keep(batch, record->origin);
    return batch->arena.failed ? error_no_memory(error) : GESTA_OK;
}

void import_batch_free(struct import_batch *batch)
{
    arena_free(&batch->arena);
    *batch = (struct import_batch){0};
}

static size_t put_json(struct parameter *to, const char *json)
{
    size_t size = json ? strlen(json) : 0;
    wire_json(to, json, size);
    return size;
}

static void put_batch(struct import_sender *sender, const struct import_batch *batch)
{
    struct parameter *p = wire_start(&sender->session.connection.wire, PARAMETERS, LOCKS);
    wire_int4(&p[LIBRARY], LIBRARY_VERSION);
    wire_id(&p[STORE], sender->store);
    wire_bool(&p[SEEKS_IDS], sender->seeks_ids);
    for (size_t i = 0; i < batch->lock_count; i++)
        wire_int8(&p[LOCKS], batch->locks[i]);
    for (size_t i = 0; i < batch->aggregate_count; i++) {
        wire_text(&p[AGGREGATE_TYPE], batch->aggregates[i].type);
        wire_id(&p[AGGREGATE_ID], batch->aggregates[i].id);
    }
    for (size_t i = 0; i < batch->key_count; i++) {
        const struct wrapped_key *key = &batch->keys[i].key;
        wire_int4(&p[KEY_EVENT], (int32_t)batch->keys[i].event);
        wire_id(&p[KEY_SUBJECT], key->subject);
        wire_bytes(&p[KEY_CIPHERTEXT], (gesta_bytes){key->box, sizeof key->box});
    }
    for (size_t i = 0; i < batch->keyless_count; i++) {
        wire_int4(&p[KEYLESS_EVENT], (int32_t)batch->keyless[i].event);
        wire_id(&p[KEYLESS_SUBJECT], batch->keyless[i].id);
    }
    for (size_t i = 0; i < batch->event_count; i++) {
        const gesta_record *record = &batch->events[i].record;
        wire_int4(&p[EVENT_AGGREGATE], (int32_t)batch->events[i].aggregate);
        wire_id(&p[EVENT_ID], record->id);
        if (record->version)
            wire_int8(&p[EVENT_VERSION], record->version);
        else
            wire_no_int8(&p[EVENT_VERSION]);
        wire_time(&p[EVENT_TIME], record->time);
        wire_text(&p[EVENT_TYPE], record->type);
        size_t size = put_json(&p[EVENT_DATA], record->json) +
                      put_json(&p[EVENT_METADATA], record->metadata) +
                      put_json(&p[EVENT_ORIGIN], record->origin);
        wire_int4(&p[EVENT_SIZE], (int32_t)size);
        wire_text(&p[EVENT_SUBJECTS], batch->events[i].subjects);
    }
}

/* Gives other ids to the events whose own belong to another aggregate type. Unlike
 * db_find_shared_ids() it bypasses the engine, so as to share the batch's connection, deadline and
 * retries, and it sends its lists in binary. */
static gesta_status replace_shared_ids(struct import_batch *batch, struct connection *connection,
                                       struct timeouts timeouts, gesta_error *error)
{
    struct parameter *p = wire_start(&connection->wire, 4, 0);
    for (size_t i = 0; i < batch->aggregate_count; i++) {
        wire_text(&p[0], batch->aggregates[i].type);
        wire_id(&p[1], batch->aggregates[i].id);
    }
    for (size_t i = 0; i < batch->event_count; i++) {
        wire_int4(&p[2], (int32_t)batch->events[i].aggregate);
        wire_id(&p[3], batch->events[i].record.id);
    }

    PGresult *rows = NULL;
    gesta_status status = pipeline_call(connection, "find_shared_ids", timeouts, &rows, error);
    for (int row = 0; !status && row < PQntuples(rows); row++) {
        batch->has_shared_ids = true;
        if (!cloudevent_set_apart(&batch->arena,
                                  &batch->events[column_int4(rows, row, 0) - 1].record))
            status = error_no_memory(error);
    }
    PQclear(rows);
    return status;
}

static gesta_status read_outcome(const struct import_batch *batch, PGresult *rows,
                                 struct import_sender *sender, gesta_error *error)
{
    gesta_import_tally *stats = &sender->stats;
    int32_t stored = column_int4(rows, 0, STORED);
    size_t passed = (size_t)column_int4(rows, 0, PASSED);
    stats->stored += stored;
    stats->skipped += (int64_t)passed - stored;
    sender->seeks_ids = passed > (size_t)stored || batch->has_shared_ids;
    gesta_status status = GESTA_OK;
    if (passed < batch->event_count) {
        stats->refused = batch->events[passed].record.position;
        const gesta_record *record = &batch->events[passed].record;
        status = error_set(error, GESTA_CONFLICT, "%s (%s %s)", PQgetvalue(rows, 0, CAUSE),
                           record->aggregate_type, gesta_id_format(record->aggregate_id).text);
    } else {
        stats->skipped += batch->repeats;
    }
    PQclear(rows);
    return status;
}

static int by_value(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

gesta_status import_batch_send(struct import_batch *batch, struct import_sender *sender,
                               gesta_error *error)
{
    qsort(batch->locks, batch->lock_count, sizeof *batch->locks, by_value);
    struct connection *connection = &sender->session.connection;
    struct timeouts timeouts = session_timeouts(&sender->session);
    bool may_have_committed = false;
    for (unsigned tries = 0;; tries++) {
        gesta_status status =
            connection_probe(connection) ? GESTA_OK : connection_open(connection, timeouts, error);
        if (!status && sender->seeks_ids) /* else a shared id raises a unique violation */
            status = replace_shared_ids(batch, connection, timeouts, error);
        if (!status) {
            PGresult *rows = NULL;
            put_batch(sender, batch);
            status = pipeline_call(connection, "import_batch", timeouts, &rows, error);
            if (!status)
                return read_outcome(batch, rows, sender, error);
            may_have_committed |= status == GESTA_UNAVAILABLE;
        }

        sender->seeks_ids = true;
        if (error_has_state(error, BUSY_STATES " " UNIQUE_VIOLATION))
            status = GESTA_BUSY;
        else if (status != GESTA_UNAVAILABLE)
            return status;

        int64_t pause_us = backoff_us(tries, LONGEST_BACKOFF_US);
        if (time_monotonic_us() + pause_us >= timeouts.deadline_us)
            return may_have_committed ? error_wrap(error, GESTA_UNKNOWN, UNKNOWN_MESSAGE)
                                      : error_wrap(error, status, "the deadline passed");
        connection_pause(connection, pause_us);
    }
}
