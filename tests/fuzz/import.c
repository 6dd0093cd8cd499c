/* A line that can be imported comes out of an export as one that imports the same. */
#include "tests/fuzz/fuzz.h"

#include "cli/cloudevent.h"
#include "cli/parse.h"
#include "domain/json.h"

#define HEAD "{\"specversion\":\"1.0\",\"id\":\"1\",\"source\":\"s\",\"type\":\"t\""

static bool is_json(const char *text, bool is_object)
{
    return !text || !json_check((struct json_text){text, strlen(text)}, is_object, NULL);
}

static bool same(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static void go_round(gesta_record *record)
{
    static struct output out;
    static struct parsed again;
    record->version += !record->version;
    out.size = 0;
    require(cloudevent_print(&out, record) && out.size);
    out.buffer[out.size - 1] = '\0';
    require(!strchr(out.buffer, '\n') && parse_event(out.buffer, &again));
    const gesta_record *copy = &again.record;
    require(gesta_id_equal(copy->id, record->id));
    require(gesta_id_equal(copy->aggregate_id, record->aggregate_id));
    require(copy->version == record->version && copy->time.unix_us == record->time.unix_us);
    require(same(copy->aggregate_type, record->aggregate_type) && same(copy->type, record->type));
    require(same(copy->json, record->json) && same(copy->metadata, record->metadata));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct parsed parsed;
    if (!size)
        return 0;
    size_t choice = *data % (AT_OTHER + 2);
    char head[128] = "";
    if (choice < AT_OTHER)
        (void)snprintf(head, sizeof head, HEAD ",\"%s\":", attribute_names[choice]);
    char *line = framed(choice == AT_OTHER ? HEAD : head, data + 1, size - 1, *head ? "}" : "");
    gesta_record *record = &parsed.record;
    if (!parse_event(line, &parsed))
        require(*parsed.cause);
    else if (is_json(record->json, false) && is_json(record->metadata, true) &&
             is_json(record->origin, true) && *gesta_time_format(record->time).text)
        go_round(record);
    free(line);
    return 0;
}
