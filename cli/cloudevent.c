#include "cloudevent.h"

#include <inttypes.h>
#include <stdio.h>

static void print_attribute(struct output *out, const char *name, const char *value)
{
    output_text(out, ",\"");
    output_text(out, name);
    output_text(out, "\":");
    output_string(out, value);
}

static void print_number(struct output *out, const char *name, int64_t value)
{
    char digits[24];
    (void)snprintf(digits, sizeof digits, "%" PRId64, value);
    print_attribute(out, name, digits);
}

/* An extension cannot be an object or a 64-bit number, so ours are strings. */
bool cloudevent_print(void *output, const gesta_record *record)
{
    struct output *out = output;
    output_text(out, "{\"specversion\":\"1.0\"");
    print_attribute(out, "id", gesta_id_format(record->id).text);
    print_attribute(out, "source", record->aggregate_type);
    print_attribute(out, "subject", gesta_id_format(record->aggregate_id).text);
    print_attribute(out, "type", record->type);
    print_attribute(out, "time", gesta_time_format(record->time).text);
    print_number(out, "position", record->position);
    print_number(out, "aggregateversion", record->version);
    if (record->metadata)
        print_attribute(out, "metadata", record->metadata);
    output_text(out, ",\"datacontenttype\":\"application/json\",\"data\":");
    output_json(out, record->json);
    output_text(out, "}");
    return output_end_line(out);
}
