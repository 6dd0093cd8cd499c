/* Checking each line of a page. A bad line has no effect on those after it, except that it uses up
 * its version, so a dry run can list them all. */
#include "handlers/import/page.h"

#include "domain/base/error.h"
#include "domain/erasure/forget.h"
#include "domain/import/imported.h"
#include "domain/model/erasure.h"
#include "domain/model/subscription.h"
#include "domain/unit/emit.h"

#include <inttypes.h>

enum {
    ERASURE_ITEMS = 4 /* its aggregate, and its subject's key and locks */
};

gesta_status page_emit(gesta_unit *unit, const struct page_line *line)
{
    const struct page_aggregate *aggregate = line->aggregate;
    unit->now = line->record.time;
    if (line_announces_erasure(line))
        return erasure_import(unit, NULL, &line->record);

    gesta_get(unit, aggregate->type->state, aggregate->id);
    struct entry *entry =
        hashmap_get(&unit->by_identity, hashmap_key_for(aggregate->id, aggregate->type));
    if (unit->error.status)
        return unit->error.status;
    if (erasure_is_event(line->record.type))
        return erasure_import(unit, entry, &line->record);

    return emit_imported(unit, entry, line->event, &line->record);
}

static const struct set *set_of(const struct aggregate *aggregate, gesta_id hash)
{
    size_t i = 0;
    while (!gesta_id_equal(aggregate->keys[i].hash, hash))
        i++;
    return &aggregate->type->sets[aggregate->keys[i].set];
}

static void note_changes(struct import_page *page, struct page_line *line, const gesta_unit *unit)
{
    const struct changeset *changes = &unit->changes;
    size_t subjects = line->record.keys.size / sizeof(struct wrapped_key);
    line->items =
        changes->aggregate_count + changes->lookup_count + changes->key_count + 2 * subjects;
    for (size_t i = 0; i < changes->key_count; i++) {
        const struct change_key *key = &changes->keys[i];
        bool is_claim = key->change == KEY_CLAIM;
        if ((is_claim || key->change == KEY_RELEASE) &&
            ARENA_PUSH(&page->arena, line->moves, line->move_count))
            line->moves[line->move_count - 1] = (struct key_move){
                key->hash, key->code, is_claim ? set_of(unit->entries[0]->after, key->hash) : NULL};
    }
}

/* Which keys an erasure frees is worked out from stored events, so only its commit can tell. Here
 * it is taken to free all. If a later line then claims one that it has kept, that commit is
 * refused, and the line is checked again on what is stored by then. */
static gesta_status apply_erasure(struct import_page *page, struct page_line *line,
                                  gesta_error *error)
{
    struct page_aggregate *aggregate = line->aggregate;
    struct aggregate *before = aggregate->checked;
    line->items = ERASURE_ITEMS + (before ? before->key_count : 0);
    if (!before)
        return GESTA_OK;

    for (size_t i = 0; i < before->key_count; i++) {
        const struct set *set = &aggregate->type->sets[before->keys[i].set];
        if (set->reason && ARENA_PUSH(&page->arena, line->moves, line->move_count))
            line->moves[line->move_count - 1] = (struct key_move){
                before->keys[i].hash, page->store->binding.codes[set->number], NULL};
    }

    struct aggregate model = {.type = before->type,
                              .id = before->id,
                              .version = before->version + 1,
                              .ended = before->ended,
                              .state = before->state};
    struct aggregate *after = NULL;
    if (aggregate_new(&model, &after, error))
        return error->status;
    aggregate->checked = after;
    aggregate_release(before);
    return GESTA_OK;
}

gesta_status page_apply(struct import_page *page, struct page_line *line, gesta_error *error)
{
    if (erasure_is_event(line->record.type))
        return apply_erasure(page, line, error);

    struct page_aggregate *aggregate = line->aggregate;
    gesta_unit unit;
    unit_init(&unit, &page->store->binding, NULL, NULL, line->record.time, NULL);
    page_host(page, &unit);
    page_emit(&unit, line);

    gesta_status status = unit_finish(&unit);
    if (status) {
        error_copy(error, &unit.error);
    } else {
        note_changes(page, line, &unit);
        aggregate_release(aggregate->checked);
        aggregate->checked = aggregate_retain(unit.entries[0]->after);
        line->sends = unit.send_count;
    }
    unit_free(&unit);
    return status;
}

/* An event as the program reads it. Two that were encrypted apart then compare equal. */
static gesta_status canonical_text(struct import_page *page, const struct aggregate_type *type,
                                   gesta_record record, const char **text, gesta_error *error)
{
    gesta_value event;
    struct json_text json;
    gesta_status status = page_encrypt(page, type, &record, error);
    if (!status)
        status = replay_decode(&page->store->binding, &page->arena, type, &record, &event, error);
    if (!status)
        status = json_encode(&page->arena, event, JSON_EVENT, SIZE_MAX / 4, &json, error);
    if (status)
        return status;

    *text = arena_print(&page->arena, "%s %s", event.type->name, json.text);
    return *text ? GESTA_OK : error_no_memory(error);
}

static gesta_status check_repeat(struct import_page *page, const struct page_line *line,
                                 gesta_error *error)
{
    const gesta_record *given = &line->record;
    const gesta_record *stored = &line->stored;
    if (gesta_id_is_nil(stored->id))
        return error_set(error, GESTA_INVALID, "an event of another aggregate has its id");
    /* Two stores may each forget a subject by themselves. */
    if (erasure_is_event(given->type) && erasure_is_event(stored->type) &&
        gesta_id_equal(erasure_subject(given), erasure_subject(stored)))
        return GESTA_OK;
    if (!gesta_id_equal(stored->id, given->id))
        return error_set(error, GESTA_INVALID,
                         "its aggregate has another event, %s, as version %" PRId64,
                         gesta_id_format(stored->id).text, line->match);
    if (given->version && given->version != line->match)
        return error_set(error, GESTA_INVALID, "it is stored as version %" PRId64, line->match);
    if (strcmp(given->type, stored->type) == 0 && strcmp(given->json, stored->json) == 0)
        return GESTA_OK;

    /* The record's keys say if it is erased by now, which the store may have yet to hear. */
    gesta_record keyed = *stored;
    keyed.keys = given->keys;
    const char *texts[2];
    gesta_status status = canonical_text(page, line->aggregate->type, *given, &texts[0], error);
    if (!status)
        status = canonical_text(page, line->aggregate->type, keyed, &texts[1], error);
    if (status)
        return status;
    return strcmp(texts[0], texts[1]) == 0
               ? GESTA_OK
               : error_set(error, GESTA_INVALID, "it is stored with another type or other data");
}

static gesta_status check_new(struct import_page *page, struct page_line *line, gesta_error *error)
{
    struct page_aggregate *aggregate = line->aggregate;
    gesta_record *record = &line->record;
    if (aggregate->failure)
        return error_wrap(error, error_copy(error, aggregate->failure),
                          "its aggregate cannot be read");
    int64_t next = aggregate->version + 1;
    if (record->version && record->version != next)
        return error_set(error, GESTA_INVALID,
                         "it is version %" PRId64 ", but its aggregate's next is %" PRId64,
                         record->version, next);

    gesta_record numbered = *record;
    numbered.version = next;
    gesta_status status = replay_decode(&page->store->binding, &page->arena, aggregate->type,
                                        &numbered, &line->event, error);
    if (status)
        return status;
    bool is_erasure = erasure_is_event(record->type);
    if (aggregate->checked && aggregate->checked->ended && !is_erasure)
        return error_set(error, GESTA_INVALID, "%s %s has had its final event",
                         aggregate->type->state->name, gesta_id_format(aggregate->id).text);

    record->version = next;
    status = page_apply(page, line, error);
    line->is_new = !status;
    return status;
}

/* Later lines of the page are checked as of the erasure. */
static gesta_status note_erasures(struct import_page *page, struct page_line *line,
                                  gesta_error *error)
{
    const struct wrapped_key *keys = line->record.keys.data;
    for (size_t i = 0; i < line->record.keys.size / sizeof *keys; i++) {
        if (!cipher_is_forgotten(&keys[i]))
            continue;
        struct encrypter_key *key = encrypter_want(&page->encrypter, keys[i].subject);
        if (!key)
            return error_no_memory(error);
        line->erases |= key->subject.state == SUBJECT_KNOWN;
        key->subject.state = SUBJECT_FORGOTTEN;
        key->wrapped = keys[i];
    }
    return GESTA_OK;
}

/* An event may come twice within the page. */
static gesta_status match_earlier(struct import_page *page, struct hashmap *by_id,
                                  struct page_line *line, gesta_error *error)
{
    union hashmap_value *slot =
        hashmap_put(by_id, &page->arena, hashmap_key_for(line->record.id, NULL));
    if (!slot)
        return error_no_memory(error);
    const struct page_line *earlier = slot->pointer;
    if (!earlier || earlier->fault) {
        slot->pointer = line;
    } else if (!line->match) {
        line->match = earlier->match ? earlier->match : earlier->record.version;
        line->stored = earlier->aggregate == line->aggregate ? earlier->record : (gesta_record){0};
    }
    return GESTA_OK;
}

static gesta_status check_line(struct import_page *page, struct hashmap *by_id,
                               struct page_line *line, gesta_error *error)
{
    struct page_aggregate *aggregate = line->aggregate;
    int64_t claimed_version = line->record.version;
    gesta_status status = match_earlier(page, by_id, line, error);
    if (!status)
        status = page_encrypt(page, aggregate->type, &line->record, error);
    if (!status)
        status = line->match ? check_repeat(page, line, error) : check_new(page, line, error);
    if (!status)
        status = note_erasures(page, line, error);

    int64_t version = line->is_new ? line->record.version : claimed_version;
    if (!line->match && version > aggregate->version)
        aggregate->version = version;
    if (!status || is_transient(status))
        return status;
    line->fault = arena_print(&page->arena, "%s", error->message);
    return page->arena.failed ? error_no_memory(error) : GESTA_OK;
}

/* Only a listener that has been allowed to may act on an event from elsewhere. */
static gesta_status check_effects(const struct import_page *page, const struct page_line *line,
                                  gesta_error *error)
{
    const gesta_domain *domain = page->store->binding.domain;
    if (!line->is_new || page->options.run_listeners || erasure_is_event(line->record.type) ||
        imported_is_handled(&line->record))
        return GESTA_OK;

    for (size_t i = 0; i < domain->subscription_count; i++) {
        const struct subscription *subscription = domain->subscriptions[i];
        const gesta_subscription *given = &subscription->given;
        bool has_effects = given->tables ? given->at_flush && line->sends : !subscription->set;
        if (has_effects && subscription_wants_record(domain, subscription, &line->record))
            return imported_refuse_effects(given->name, error);
    }
    return GESTA_OK;
}

gesta_status page_check(struct import_page *page, size_t strict_lines, size_t *usable,
                        gesta_error *error)
{
    struct hashmap by_id = {0};
    gesta_status status = GESTA_OK;
    for (size_t i = 0; !status && i < page->count; i++) {
        struct page_line *line = &page->lines[i];
        if (line->fault)
            continue;
        status = check_line(page, &by_id, line, error);
        if (!status)
            status = check_effects(page, line, error);
    }
    return status ? status : page_check_keys(page, strict_lines, usable, error);
}
