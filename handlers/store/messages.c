#include "handlers/store/messages.h"

#include "domain/base/error.h"
#include "domain/erasure/message.h"
#include "domain/model/envelope.h"
#include "lib/db/erasure.h"

#include <jansson.h>

/* Messages that are read together, with one round trip for all their keys. */
struct reading {
    gesta_arena arena;
    struct exposure named; /* by their envelopes */
    struct exposure keyed; /* those of them whose keys this program could unwrap */
};

static void want_keys(struct reading *reading, const char *stored)
{
    const char *separator = strchr(stored, MESSAGE_SEPARATOR);
    if (!separator)
        return;

    struct exposure named = envelope_subjects(&reading->arena, separator + 1);
    for (size_t i = 0; i < named.count; i++)
        exposure_add(&reading->named, &reading->arena, &named.subjects[i]);
}

static void fetch_keys(struct reading *reading, gesta_store *store, int64_t deadline_us)
{
    gesta_arena *arena = &reading->arena;
    size_t count = reading->named.count;
    gesta_id *ids = count ? arena_take(arena, count * sizeof *ids) : NULL;
    for (size_t i = 0; ids && i < count; i++)
        ids[i] = reading->named.subjects[i].id;

    gesta_bytes keys;
    gesta_error error;
    if (ids && !db_read_keys(&store->db, ids, count, arena, &keys, deadline_us, &error))
        exposure_add_keys(&reading->keyed, arena, &store->binding, keys);
}

static const char *open_message(struct reading *reading, const char *stored, gesta_error *buffer)
{
    const char *separator = strchrnul(stored, MESSAGE_SEPARATOR);
    const char *message = NULL;
    if (*separator) {
        struct exposure named = envelope_subjects(&reading->arena, separator + 1);
        for (size_t i = 0; i < named.count; i++) {
            const struct subject *keyed = exposure_find(&reading->keyed, named.subjects[i].id);
            if (keyed)
                named.subjects[i] = *keyed;
        }
        message = envelope_decrypt(&reading->arena, &named, separator + 1);
    }

    if (message)
        error_set(buffer, GESTA_OK, "%s", message);
    else
        error_set(buffer, GESTA_OK, "%.*s", (int)(separator - stored), stored);
    return buffer->message;
}

const char *message_read(gesta_store *store, const char *stored, int64_t deadline_us,
                         gesta_error *buffer)
{
    if (!stored)
        return NULL;

    struct reading reading = {0};
    want_keys(&reading, stored);
    fetch_keys(&reading, store, deadline_us);
    open_message(&reading, stored, buffer);
    arena_free(&reading.arena);
    return buffer->message;
}

struct encrypted_errors {
    json_t **list;
    size_t count;
};

/* The member "error" of each row of each list, if it has an envelope. */
static struct encrypted_errors find_encrypted(gesta_arena *arena, json_t *status)
{
    struct encrypted_errors found = {0};
    for (void *at = json_object_iter(status); at; at = json_object_iter_next(status, at)) {
        const json_t *rows = json_object_iter_value(at);
        for (size_t i = 0; i < json_array_size(rows); i++) {
            json_t *error = json_object_get(json_array_get(rows, i), "error");
            if (json_is_string(error) && strchr(json_string_value(error), MESSAGE_SEPARATOR) &&
                ARENA_PUSH(arena, found.list, found.count))
                found.list[found.count - 1] = error;
        }
    }
    return found;
}

char *messages_read_status(gesta_store *store, const char *json, int64_t deadline_us)
{
    if (!strstr(json, "\\n")) /* which is how JSON spells the separator */
        return strdup(json);

    struct reading reading = {0};
    json_t *status = json_loads(json, 0, NULL);
    struct encrypted_errors encrypted = find_encrypted(&reading.arena, status);
    for (size_t i = 0; i < encrypted.count; i++)
        want_keys(&reading, json_string_value(encrypted.list[i]));
    fetch_keys(&reading, store, deadline_us);

    bool is_whole = status;
    for (size_t i = 0; i < encrypted.count && is_whole; i++) {
        gesta_error buffer;
        const char *message = open_message(&reading, json_string_value(encrypted.list[i]), &buffer);
        is_whole = json_string_set(encrypted.list[i], message) == 0;
    }

    char *read = is_whole && !reading.arena.failed ? json_dumps(status, JSON_COMPACT) : NULL;
    json_decref(status);
    arena_free(&reading.arena);
    return read;
}
