#include "domain/import/imported.h"

#include "domain/base/error.h"
#include "domain/crypto/cipher.h"
#include "domain/json/scanner.h"
#include "domain/model/erasure.h"
#include "domain/model/trace.h"
#include "domain/type/type.h"

#include <inttypes.h>
#include <string.h>

#define RESERVED "gesta:"

bool imported_is_reserved(const char *type)
{
    return strncmp(type, RESERVED, strlen(RESERVED)) == 0;
}

static gesta_status check_json(const char *what, const char *json, bool is_object, size_t limit,
                               gesta_error *error)
{
    struct json_text text = {json, json ? strnlen(json, limit + 1) : 0};
    if (text.size > limit)
        return error_set(error, GESTA_INVALID, "%s is over the limit of %zu bytes", what, limit);
    gesta_status status = json || !is_object ? json_check(text, is_object, error) : GESTA_OK;
    return status ? error_wrap(error, status, "%s", what) : GESTA_OK;
}

static bool are_keys(gesta_bytes keys)
{
    const size_t size = sizeof(struct wrapped_key);
    const char *all = keys.data;
    if (keys.size % size || keys.size > GESTA_MAX_FLUSH_ITEMS * size || (keys.size && !all))
        return false;
    for (size_t at = 0; at < keys.size; at += size) {
        bool is_bad = memcmp(all + at, &(gesta_id){{0}}, sizeof(gesta_id)) == 0;
        for (size_t before = 0; before < at; before += size)
            is_bad |= memcmp(all + at, all + before, sizeof(gesta_id)) == 0;
        if (is_bad)
            return false;
    }
    return true;
}

/* The data of the event in a subject's own stream, which readers of the log go by. */
struct announcement {
    gesta_id subject;
    const char *const *aggregates;
    size_t aggregate_count;
    int64_t others;
};
static GESTA_TYPE(announcement, "Announcement", GESTA_FIELD(announcement, subject),
                  GESTA_LIST(announcement, aggregates, aggregate_count),
                  GESTA_FIELD(announcement, others));

static bool is_announcement(const gesta_record *record)
{
    gesta_arena arena = {0};
    void *data = NULL;
    struct json_text json = {record->json, strlen(record->json)};
    bool is_sound =
        strcmp(record->type, ERASURE_FORGOTTEN) == 0 && record->version <= 1 &&
        !json_decode(&arena, &announcement_type, json, JSON_COMMAND, &data, NULL) &&
        gesta_id_equal(((const struct announcement *)data)->subject, record->aggregate_id);
    arena_free(&arena);
    return is_sound;
}

/* A copy of the log carries its erasures. Anything else with such a name is a mistake. */
static gesta_status check_reserved(const gesta_record *record, gesta_error *error)
{
    bool is_sound = !imported_is_reserved(record->type);
    if (imported_is_reserved(record->aggregate_type))
        is_sound = strcmp(record->aggregate_type, ERASURE_STREAM) == 0 && is_announcement(record);
    else if (erasure_is_event(record->type))
        is_sound = !gesta_id_is_nil(erasure_subject(record));
    if (is_sound)
        return GESTA_OK;
    return error_set(error, GESTA_INVALID,
                     "only the library writes types whose names begin with \"gesta:\", and it has "
                     "no such event; give it another name");
}

gesta_status imported_check(const gesta_record *record, gesta_error *error)
{
    if (gesta_id_is_nil(record->id) || gesta_id_is_nil(record->aggregate_id))
        return error_set(error, GESTA_INVALID, "the nil id names no event and no aggregate");
    if (!are_keys(record->keys))
        return error_set(error, GESTA_INVALID,
                         "its keys are not %zu bytes each, for up to %d different subjects",
                         sizeof(struct wrapped_key), GESTA_MAX_FLUSH_ITEMS);
    if (record->version < 0)
        return error_set(error, GESTA_INVALID, "there is no version %" PRId64, record->version);
    if (!*gesta_time_format(record->time).text)
        return error_set(error, GESTA_INVALID, "its time is outside the years 1 to 9999");
    gesta_status status = type_check_name("its aggregate type", record->aggregate_type, error);
    if (!status)
        status = type_check_name("its type", record->type, error);
    if (!status)
        status = check_json("its data", record->json, false, GESTA_MAX_EVENT_BYTES, error);
    if (!status)
        status = check_json("its metadata", record->metadata, true, STORED_METADATA_BYTES, error);
    if (!status)
        status = check_json("the rest of its attributes", record->origin, true,
                            GESTA_MAX_METADATA_BYTES, error);
    return status ? status : check_reserved(record, error);
}

gesta_status imported_complete_erasure(gesta_arena *arena, gesta_record *record, gesta_error *error)
{
    struct wrapped_key destroyed = {.subject = erasure_subject(record)};
    record->keys = (gesta_bytes){arena_copy(arena, &destroyed, sizeof destroyed), sizeof destroyed};
    if (strcmp(record->aggregate_type, ERASURE_STREAM) == 0)
        record->version = 1;
    return record->keys.data ? GESTA_OK : error_no_memory(error);
}

gesta_status imported_mark_handled(gesta_arena *arena, gesta_record *record, gesta_error *error)
{
    if (imported_is_handled(record))
        return GESTA_OK;
    const char *members = record->origin ? strchr(record->origin, '{') + 1 : "}";
    bool is_empty = members[strspn(members, " \t\r\n")] == '}';
    record->origin = arena_print(arena, "{" ORIGIN_HANDLED "%s%s", is_empty ? "" : ",", members);
    if (!record->origin)
        return error_no_memory(error);
    return check_json("the rest of its attributes", record->origin, true, GESTA_MAX_METADATA_BYTES,
                      error);
}

gesta_status imported_refuse_effects(const char *listener, gesta_error *error)
{
    return error_set(
        error, GESTA_REFUSED,
        "\"%s\" would act on the imported events, and so might repeat a payment or a "
        "mail; give --leave-work if they are history, or --run-listeners if they are new",
        listener);
}
