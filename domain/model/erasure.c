#include "domain/model/erasure.h"

#include "domain/base/error.h"
#include "domain/crypto/cipher.h"
#include "domain/type/field.h"

#include <string.h>

GESTA_EMPTY_TYPE(gesta_subject, ERASURE_STREAM);

bool erasure_respell(gesta_value value, const char *mark)
{
    if (!value.data)
        return false;

    bool has_any = false;
    for (size_t i = 0; i < value.type->field_count; i++) {
        const gesta_field *field = &value.type->fields[i];
        if (!field->of && field->kind != GESTA_KIND_TEXT)
            continue;

        struct items items = field_items(field, value.data);
        for (size_t k = 0; items.first && k < items.count; k++) {
            char *item = (char *)items.first + k * field->size;
            if (field->of) {
                has_any |= erasure_respell((gesta_value){field->of, item}, mark);
            } else if (gesta_is_erased(load_pointer(item))) {
                store_pointer(item, mark);
                has_any = true;
            }
        }
    }
    return has_any;
}

bool erasure_is_among(gesta_bytes keys)
{
    const struct wrapped_key *all = keys.data;
    for (size_t i = 0; i < keys.size / sizeof *all; i++)
        if (cipher_is_forgotten(&all[i]))
            return true;
    return false;
}

bool erasure_is_event(const char *type)
{
    if (type[0] != ERASURE_FORGOTTEN[0]) /* a replay asks this of every event */
        return false;
    return strcmp(type, ERASURE_FORGOTTEN) == 0 || strcmp(type, ERASURE_REDACTED) == 0;
}

bool erasure_is_format_1(const gesta_record *record)
{
    return strcmp(record->type, ERASURE_FORGOTTEN) == 0 && !strstr(record->json, "\"subject\"");
}

static gesta_status read_subject(gesta_arena *arena, const gesta_record *record, gesta_id *subject,
                                 gesta_error *error)
{
    *subject = record->aggregate_id;
    if (strcmp(record->type, ERASURE_FORGOTTEN) == 0)
        return GESTA_OK;

    void *data = NULL;
    struct json_text json = {record->json, strlen(record->json)};
    gesta_status status = json_decode(arena, &gesta_forgotten_type, json, JSON_EVENT, &data, error);
    *subject = status ? (gesta_id){0} : ((const struct gesta_forgotten *)data)->subject;
    return status;
}

gesta_id erasure_subject(const gesta_record *record)
{
    gesta_arena arena = {0};
    gesta_id subject;
    read_subject(&arena, record, &subject, NULL);
    arena_free(&arena);
    return subject;
}

gesta_status erasure_decode(gesta_arena *arena, const gesta_record *record, gesta_value *event,
                            gesta_error *error)
{
    struct gesta_forgotten *body = ARENA_NEW(arena, struct gesta_forgotten);
    *event = (gesta_value){&gesta_forgotten_type, body};
    return body ? read_subject(arena, record, &body->subject, error) : error_no_memory(error);
}
