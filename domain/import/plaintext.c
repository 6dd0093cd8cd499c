#include "domain/import/plaintext.h"

#include "domain/base/error.h"
#include "domain/json/tree.h"
#include "domain/model/replay.h"
#include "domain/model/upcast.h"
#include "domain/saga/saga.h"
#include "domain/type/type.h"

/* Over a JSON tree and its field table. The tree need not decode: a text is no less personal for a
 * member that is missing beside it. */
struct walk {
    gesta_arena *arena;
    struct rewriter rewriter;
    bool has_changed;
    gesta_error *error;
};

static gesta_status walk_text(struct walk *walk, const gesta_field *field, json_t *node,
                              gesta_id subject)
{
    const char *before = json_string_value(node);
    if (!before || gesta_is_erased(before))
        return GESTA_OK;

    const char *text = before;
    gesta_id encrypted_for;
    bool is_encrypted = cipher_subject_of(text, &encrypted_for);
    gesta_status status =
        walk->rewriter.rewrite(walk->rewriter.context, is_encrypted ? encrypted_for : subject,
                               is_encrypted, &text, walk->error);
    if (status)
        return error_wrap(walk->error, status, "%s", field->name);
    if (text == before)
        return GESTA_OK;
    if (strlen(before) != json_string_length(node)) /* so the rewriter saw only its start */
        return error_set(walk->error, GESTA_INVALID,
                         "%s: has \\u0000, which a C string cannot hold", field->name);

    walk->has_changed = true;
    return text && json_string_set(node, text) == 0 ? GESTA_OK : error_no_memory(walk->error);
}

/* A member under its former name is never read beside the present one, and would keep the text. */
static void drop_former(struct walk *walk, json_t *object, const gesta_field *field)
{
    if (field->was && json_object_get(object, field->name))
        walk->has_changed |= json_object_del(object, field->was) == 0;
}

/* What an id field reads as; nil if it does not. */
static gesta_id id_in(const json_t *object, const gesta_field *field)
{
    const json_t *member = json_tree_member(object, field);
    json_t *fallback =
        member || !field->fallback ? NULL : json_loads(field->fallback, JSON_DECODE_ANY, NULL);
    gesta_id id = {0};
    bool is_id = gesta_id_parse(json_string_value(member ? member : fallback), &id);
    json_decref(fallback);
    return is_id ? id : (gesta_id){0};
}

static gesta_status walk_struct(struct walk *walk, const gesta_type *type, json_t *object,
                                gesta_id own)
{
    gesta_status status = GESTA_OK;
    for (size_t i = 0; i < type->field_count && !status; i++) {
        const gesta_field *field = &type->fields[i];
        bool is_personal = field->of ? type_is_personal(field->of) : field->personal;
        json_t *member = is_personal ? json_tree_member(object, field) : NULL;
        if (!member)
            continue;

        drop_former(walk, object, field);
        gesta_id subject =
            field->subject ? id_in(object, type_field_named(type, field->subject)) : own;
        bool is_list = json_is_array(member);
        for (size_t k = 0; k < (is_list ? json_array_size(member) : 1) && !status; k++) {
            json_t *node = is_list ? json_array_get(member, k) : member;
            status = field->of ? walk_struct(walk, field->of, node, subject)
                               : walk_text(walk, field, node, subject);
        }
    }
    return status;
}

/* The value is the JSON's `member`, or all of it if that is NULL. */
static gesta_status walk_json(struct walk *walk, const gesta_type *type, const char *member,
                              gesta_id own, const char **json)
{
    struct json_tree tree = {0};
    gesta_status status =
        json_tree_parse((struct json_text){*json, strlen(*json)}, 0, NULL, &tree, walk->error);
    json_t *object = member ? json_object_get(tree.root, member) : tree.root;
    if (status == GESTA_INVALID)
        status = error_clear(walk->error);
    else if (!status)
        status = walk_struct(walk, type, object, own);

    struct json_text printed = {*json, 0};
    if (!status && walk->has_changed)
        status = json_tree_check(tree.root, 0, tree.rounded, NULL, walk->error);
    if (!status && walk->has_changed)
        status = json_tree_print(walk->arena, tree.root, json_tree_is_short(tree.root),
                                 GESTA_MAX_EVENT_BYTES, &printed, walk->error);
    if (!status)
        *json = printed.text;
    json_decref(tree.root);
    return status;
}

/* The type of a saga's data, if the aggregate is a saga and that is personal. */
static const gesta_type *personal_saga_data(const gesta_domain *domain,
                                            const struct aggregate_type *type)
{
    for (size_t i = 0; type->is_saga && i < domain->saga_count; i++) {
        const struct saga *saga = domain->sagas[i];
        if (&saga->state == type->state && type_is_personal(saga->given->data))
            return saga->given->data;
    }
    return NULL;
}

bool plain_concerns(const gesta_domain *domain, const struct aggregate_type *type)
{
    return type->is_saga ? personal_saga_data(domain, type) != NULL : type->is_personal;
}

gesta_status plain_rewrite_value(gesta_arena *arena, const gesta_type *type, const char **json,
                                 struct rewriter rewriter, gesta_error *error)
{
    return walk_json(&(struct walk){arena, rewriter, .error = error}, type, NULL, (gesta_id){0},
                     json);
}

gesta_status plain_rewrite(const gesta_domain *domain, gesta_arena *arena,
                           const struct aggregate_type *type, gesta_record *record,
                           struct rewriter rewriter, gesta_error *error)
{
    struct walk walk = {arena, rewriter, .error = error};
    const struct former *former = NULL;
    const gesta_type *stored = upcast_stored_type(type, record->type, &former);
    const gesta_type *saga_data = personal_saga_data(domain, type);
    if (saga_data && stored == &saga_started_type)
        return walk_json(&walk, saga_data, "data", (gesta_id){0}, &record->json);
    if (!type->is_personal || !stored || !type_is_personal(stored))
        return GESTA_OK;
    return walk_json(&walk, stored, NULL, record->aggregate_id, &record->json);
}

static gesta_status erase(void *context, gesta_id subject, bool is_encrypted, const char **text,
                          gesta_error *error)
{
    (void)context;
    (void)subject;
    (void)is_encrypted;
    (void)error;
    *text = GESTA_ERASED;
    return GESTA_OK;
}

static gesta_status note_subject(void *context, gesta_id subject, bool is_encrypted,
                                 const char **text, gesta_error *error)
{
    (void)text;
    struct plain_subjects *found = context;
    if (is_encrypted)
        return GESTA_OK;
    if (!ARENA_PUSH(found->arena, found->ids, found->count))
        return error_no_memory(error);
    found->ids[found->count - 1] = subject;
    return GESTA_OK;
}

static gesta_status make_current(const struct binding *binding, gesta_arena *arena,
                                 const struct aggregate_type *type, gesta_record *record,
                                 gesta_error *error)
{
    gesta_value event;
    struct json_text json;
    gesta_status status = replay_decode(binding, arena, type, record, &event, error);
    if (status ||
        (status = json_encode(arena, event, JSON_EVENT, GESTA_MAX_EVENT_BYTES, &json, error)))
        return status;
    record->type = event.type->name;
    record->json = json.text;
    return GESTA_OK;
}

static bool upcasts_to_personal(const struct former *former)
{
    for (const struct former *step = former; step; step = step->next)
        if (step->upcaster)
            return type_is_personal(former->current);
    return false;
}

gesta_status plain_upcast(const struct binding *binding, gesta_arena *arena,
                          const struct aggregate_type *type, gesta_record *record,
                          gesta_error *error)
{
    const struct former *former = NULL;
    upcast_stored_type(type, record->type, &former);
    if (!upcasts_to_personal(former))
        return GESTA_OK;

    /* Nobody can see into an upcaster, so try it: erase the old event, and see what is left. */
    gesta_record erased = *record;
    struct plain_subjects left = {.arena = arena};
    bool is_erasable = !plain_rewrite(binding->domain, arena, type, &erased,
                                      (struct rewriter){.rewrite = erase}, error) &&
                       !make_current(binding, arena, type, &erased, error) &&
                       !plain_rewrite(binding->domain, arena, type, &erased,
                                      (struct rewriter){note_subject, &left}, error) &&
                       !left.count;
    error_clear(error);
    return is_erasable ? GESTA_OK : make_current(binding, arena, type, record, error);
}

gesta_status plain_find(const struct binding *binding, const struct aggregate_type *type,
                        const gesta_record *record, struct plain_subjects *found,
                        gesta_error *error)
{
    gesta_record copy = *record;
    struct rewriter noter = {note_subject, found};
    gesta_status status = plain_rewrite(binding->domain, found->arena, type, &copy, noter, error);
    if (status)
        return status;

    status = plain_upcast(binding, found->arena, type, &copy, error);
    if (status == GESTA_INCOMPATIBLE || status == GESTA_INVALID)
        return error_clear(error); /* nothing reads it, and `admin verify` says so */
    if (status || copy.type == record->type)
        return status;
    return plain_rewrite(binding->domain, found->arena, type, &copy, noter, error);
}

gesta_status plain_find_in_value(const gesta_type *type, const char *json,
                                 struct plain_subjects *found, gesta_error *error)
{
    return plain_rewrite_value(found->arena, type, &json, (struct rewriter){note_subject, found},
                               error);
}

static void mix(gesta_id *sum, gesta_id part, const char *name)
{
    part = gesta_id_from_name(part, name);
    for (size_t i = 0; i < sizeof part.bytes; i++)
        sum->bytes[i] ^= part.bytes[i];
}

/* A struct may hold its own type, so this visits each type that it contains once, without
 * recursion. */
gesta_id plain_fields_of(const gesta_type *type)
{
    gesta_id sum = {0};
    struct family family = {{type}, 1};
    for (size_t i = 0; i < family.count; i++) {
        const gesta_type *member = family.types[i];
        for (size_t k = 0; k < member->field_count; k++) {
            const gesta_field *field = &member->fields[k];
            if (field->of ? !type_is_personal(field->of) : !field->personal)
                continue;
            if (field->of)
                family_place(&family, field->of);
            gesta_id part = gesta_id_from_name((gesta_id){0}, member->name);
            part = gesta_id_from_name(part, field->subject ? field->subject : "");
            part = gesta_id_from_name(part, field->was ? field->was : "");
            mix(&sum, part, field->name);
        }
    }
    return sum;
}

gesta_id plain_fields_of_aggregate(const gesta_domain *domain, const struct aggregate_type *type)
{
    const gesta_type *saga_data = personal_saga_data(domain, type);
    if (saga_data)
        return plain_fields_of(saga_data);

    gesta_id sum = {0};
    for (size_t i = 0; i < type->event_count; i++) {
        const gesta_type *event = type->events[i].type;
        if (type_is_personal(event))
            mix(&sum, plain_fields_of(event), event->name);
    }
    for (size_t i = 0; i < type->former_count; i++) {
        const struct former *former = type->formers[i];
        if (type_is_personal(former->type) || type_is_personal(former->current))
            mix(&sum, plain_fields_of(former->type), former->name);
    }
    return sum;
}
