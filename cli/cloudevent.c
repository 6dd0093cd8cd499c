#include "cloudevent.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>

/* JSON lets a string hold some characters that end a line or command a terminal: DEL, the C1
 * controls, U+2028 and U+2029. Gives the size of the one at `at`, or 0. */
static size_t unsafe_character(const unsigned char *at, unsigned *code_point)
{
    if (at[0] == 0x7f) {
        *code_point = at[0];
        return 1;
    }
    if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] <= 0x9f) {
        *code_point = at[1];
        return 2;
    }
    if (at[0] == 0xe2 && at[1] == 0x80 && (at[2] == 0xa8 || at[2] == 0xa9)) {
        *code_point = at[2] == 0xa8 ? 0x2028 : 0x2029;
        return 3;
    }
    return 0;
}

/* Copies valid JSON, with the same value. A raw line break can only be between tokens, where a
 * space does as well, and an unsafe character only in a string, where an escape does. */
static void print_on_one_line(FILE *out, const char *json)
{
    for (const unsigned char *at = (const unsigned char *)json; *at;) {
        unsigned code_point;
        size_t size = unsafe_character(at, &code_point);
        if (size)
            fprintf(out, "\\u%04x", code_point);
        else
            putc_unlocked(*at == '\n' || *at == '\r' ? ' ' : *at, out);
        at += size ? size : 1;
    }
}

/* An extension cannot be an object or a 64-bit number, so ours are strings. */
static char *format_attributes(const gesta_record *record)
{
    char position[24];
    char version[24];
    (void)snprintf(position, sizeof position, "%" PRId64, record->position);
    (void)snprintf(version, sizeof version, "%" PRId64, record->version);
    /* clang-format off */
    json_t *attributes = json_pack("{ss ss ss ss ss ss ss ss ss* ss}",
        "specversion", "1.0",
        "id", gesta_id_format(record->id).text,
        "source", record->aggregate_type,
        "subject", gesta_id_format(record->aggregate_id).text,
        "type", record->type,
        "time", gesta_time_format(record->time).text,
        "position", position,
        "aggregateversion", version,
        "metadata", record->metadata,
        "datacontenttype", "application/json");
    /* clang-format on */
    char *members = json_dumps(attributes, JSON_COMPACT | JSON_EMBED);
    json_decref(attributes);
    return members;
}

bool cloudevent_print(FILE *out, const gesta_record *record)
{
    char *attributes = format_attributes(record);
    if (!attributes)
        return false;
    fputs("{", out);
    print_on_one_line(out, attributes);
    fputs(",\"data\":", out);
    print_on_one_line(out, record->json);
    fputs("}\n", out);
    free(attributes);
    return true;
}
