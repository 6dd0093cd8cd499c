#include "domain/erasure.h"

#include "domain/error.h"

#include <string.h>

GESTA_EMPTY_TYPE(gesta_subject, ERASURE_STREAM);

/* The data of both events. Format 1 stored none. */
static const gesta_type stored_type = {"Erasure", sizeof(struct gesta_forgotten),
                                       (const gesta_field[]){GESTA_FIELD(gesta_forgotten, subject)},
                                       1};

bool subject_ids_have(struct subject_ids list, gesta_id subject)
{
    for (size_t i = 0; i < list.count; i++)
        if (gesta_id_equal(list.ids[i], subject))
            return true;
    return false;
}

bool erasure_is_event(const char *type)
{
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
    gesta_status status = json_decode(arena, &stored_type, json, JSON_EVENT, &data, error);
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
