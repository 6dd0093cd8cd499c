#include "domain/unit/reply.h"

#include "domain/base/error.h"
#include "domain/model/envelope.h"
#include "domain/type/field.h"
#include "domain/type/value.h"
#include "domain/unit/failure.h"
#include "domain/unit/subject.h"

enum {
    MOST_CHECKED_KEYS = 100
};

/* Gives whether it held anything. */
static bool erase_item(const gesta_field *field, char *item)
{
    if (field->kind == GESTA_KIND_BYTES) {
        gesta_bytes bytes;
        memcpy(&bytes, item, sizeof bytes);
        memset(item, 0, sizeof bytes);
        return bytes.size > 0;
    }

    const char *text = load_pointer(item);
    if (!text || !*text || gesta_is_erased(text))
        return false;
    store_pointer(item, field->kind == GESTA_KIND_JSON ? "\"" GESTA_ERASED "\"" : GESTA_ERASED);
    return true;
}

/* Erases, in place, all that could hold a text and is not marked as personal. Gives whether there
 * was any. */
static bool erase_unmarked(const gesta_type *type, const void *data)
{
    bool has_erased = false;
    for (size_t i = 0; i < type->field_count; i++) {
        const gesta_field *field = &type->fields[i];
        bool could_hold_text = field->kind == GESTA_KIND_TEXT || field->kind == GESTA_KIND_BYTES ||
                               field->kind == GESTA_KIND_JSON;
        if (field->personal || !(could_hold_text || field->of))
            continue;

        struct items items = field_items(field, data);
        for (size_t k = 0; k < items.count; k++) {
            char *item = (char *)items.first + k * field->size;
            has_erased |= field->of ? erase_unmarked(field->of, item) : erase_item(field, item);
        }
    }
    return has_erased;
}

/* The handler has seen the personal texts of its command, so their subjects need keys too. */
static gesta_status expose_subject(const struct cipher *cipher, struct subject *subject,
                                   bool encrypting, gesta_error *error)
{
    (void)error; /* which is the unit's */
    gesta_unit *unit = cipher->context;
    gesta_status status = subject_find(unit, subject, encrypting);
    if (!status)
        exposure_add(&unit->privacy.exposure, &unit->arena, subject);
    return status;
}

struct json_text reply_encode(gesta_unit *unit, gesta_arena *arena)
{
    const gesta_id no_aggregate = {0};
    struct json_text whole = subject_encode(unit, arena, unit->reply, JSON_EVENT, no_aggregate);
    if (!whole.text || !unit->binding->domain->has_personal)
        return whole;

    gesta_value erased = {unit->reply.type, value_copy(&unit->arena, unit->reply)};
    if (unit_accept(unit, GESTA_OK, ""))
        return (struct json_text){0};
    if (!erase_unmarked(erased.type, erased.data))
        return whole;

    gesta_value command = unit->preconditions->command;
    if (command.type) {
        subject_prefetch_all(unit, command);
        personal_visit(&(struct cipher){.find = expose_subject, .context = unit}, command,
                       &unit->error);
    }
    struct exposure exposure = {0};
    exposure_add_unit(&exposure, &unit->arena, unit);
    if (unit->error.status)
        return (struct json_text){0};
    if (exposure_is_empty(&exposure))
        return whole;

    /* There is no envelope for the data of a subject who is forgotten already. */
    struct json_text rest = subject_encode(unit, arena, erased, JSON_EVENT, no_aggregate);
    const char *envelope = envelope_encrypt(&unit->arena, &exposure, whole.text);
    if (unit_accept(unit, GESTA_OK, ""))
        return (struct json_text){0};
    if (!envelope)
        return rest;

    const char *both = arena_print(arena, "[%s,\"%s\"]", rest.text, envelope);
    if (!both)
        error_no_memory(&unit->error);
    return (struct json_text){both, both ? strlen(both) : 0};
}

/* Each key is read as a look-up that the commit checks again, so that a repeated command notices an
 * erasure earlier in its batch. An envelope may have more subjects than a flush has room for, so
 * those past MOST_CHECKED_KEYS are read without that check. */
static void find_keys(gesta_unit *unit, struct exposure *exposure)
{
    for (size_t i = 0; i < exposure->count; i++)
        subject_prefetch(unit, exposure->subjects[i].id);

    for (size_t i = 0; i < exposure->count && unit_may_read(unit); i++) {
        struct subject *subject = &exposure->subjects[i];
        if (i < MOST_CHECKED_KEYS) {
            subject_find(unit, subject, false);
            continue;
        }

        struct lookup lookup = {
            .kind = LOOKUP_SUBJECT, .hash = subject->id, .after = unit->binding->secret_check};
        gesta_error failure;
        gesta_status status = unit->host->lookup(unit->context, &lookup, &failure);
        if (!status)
            status = personal_find(unit->binding, lookup.answer, subject, &failure);
        if (status)
            unit_take_failure(unit, &failure);
    }
}

/* The JSON of the reply itself, whole or with its texts erased. */
static struct json_text choose_form(gesta_unit *unit, const char *stored)
{
    /* An envelope has no quotes, so the last two enclose it. */
    const char *end = *stored == '[' ? strrchr(stored, '"') : NULL;
    const char *start = end ? memrchr(stored, '"', (size_t)(end - stored)) : NULL;
    if (!start || start < stored + 2)
        return (struct json_text){stored, strlen(stored)};

    const char *envelope = arena_text(&unit->arena, start + 1, (size_t)(end - start - 1));
    struct exposure exposure = envelope_subjects(&unit->arena, envelope ? envelope : "");
    find_keys(unit, &exposure);

    const char *text = NULL;
    if (!unit->error.status)
        text = envelope_decrypt(&unit->arena, &exposure, envelope);
    if (!text)
        text = arena_text(&unit->arena, stored + 1, (size_t)(start - stored - 2));
    return (struct json_text){text, text ? strlen(text) : 0};
}

static gesta_status decode(gesta_unit *unit, const gesta_type *type, const char *stored)
{
    struct json_text json = choose_form(unit, stored);
    void *data = NULL;
    if (unit_accept(unit, GESTA_OK, "") ||
        json_decode(&unit->arena, type, json, JSON_EVENT, &data, &unit->error) ||
        subject_open(unit, (gesta_value){type, data}))
        return unit->error.status;
    return value_clone((gesta_value){type, data}, true, &unit->reply, &unit->error);
}

gesta_status reply_read(gesta_unit *unit, const char *name, const char *json)
{
    const gesta_type *type = domain_reply_named(unit->binding->domain, name);
    gesta_error *error = &unit->error;
    if (!type)
        error_set(error, GESTA_INVALID, "this program has no gesta_reply_type() of that name");
    else if (!decode(unit, type, json))
        return GESTA_OK;
    return error_wrap(error, error->status == GESTA_INVALID ? GESTA_INCOMPATIBLE : error->status,
                      "the command has succeeded, but its reply \"%s\" cannot be read", name);
}
