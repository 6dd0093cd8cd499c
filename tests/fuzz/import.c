/* A line that can be imported comes out of an export as one that imports the same. */
#include "tests/fuzz/fuzz.h"

#include "domain/cloudevents/cloudevent.h"
#include "domain/json/json.h"

#define HEAD "{\"specversion\":\"1.0\",\"id\":\"1\",\"source\":\"s\",\"type\":\"t\""

static bool is_json(const char *text, bool is_object)
{
    return !text || !json_check((struct json_text){text, strlen(text)}, is_object, NULL);
}

static bool same(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static bool parse(gesta_arena *arena, char *text, gesta_record *record)
{
    const char *work_left;
    gesta_error error;
    gesta_status status = cloudevent_parse(arena, text, record, &work_left, &error);
    require(!status || (status == GESTA_INVALID && *error.message));
    return !status;
}

static void go_round(gesta_arena *arena, gesta_record *record)
{
    record->version += !record->version;
    size_t size = gesta_cloudevent_format(record, NULL, 0);
    char *line = arena_take(arena, size + 1);
    require(line && gesta_cloudevent_format(record, line, size + 1) == strlen(line));

    gesta_record again;
    require(!strchr(line, '\n') && parse(arena, line, &again));
    const gesta_record *copy = &again;
    require(gesta_id_equal(copy->id, record->id));
    require(gesta_id_equal(copy->aggregate_id, record->aggregate_id));
    require(copy->version == record->version && copy->time.unix_us == record->time.unix_us);
    require(same(copy->aggregate_type, record->aggregate_type) && same(copy->type, record->type));
    require(same(copy->json, record->json) && same(copy->metadata, record->metadata));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    size_t choice = *data % (AT_OTHER + 2);
    char head[128] = "";
    if (choice < AT_OTHER)
        (void)snprintf(head, sizeof head, HEAD ",\"%s\":", attribute_names[choice]);
    char *line = framed(choice == AT_OTHER ? HEAD : head, data + 1, size - 1, *head ? "}" : "");
    gesta_arena arena = {0};
    gesta_record record;
    if (parse(&arena, line, &record) && is_json(record.json, false) &&
        is_json(record.origin, true) && *gesta_time_format(record.time).text)
        go_round(&arena, &record);
    arena_free(&arena);
    free(line);
    return 0;
}
