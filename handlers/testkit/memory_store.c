#include "handlers/testkit/memory_store.h"

#include "domain/base/error.h"

#include <gesta/personal.h>
#include <gesta/scenario.h>

#include <endian.h>
#include <stdlib.h>

gesta_status memory_store_init(struct memory_store *memory_store, gesta_domain *domain,
                               gesta_error *error)
{
    *memory_store = (struct memory_store){.binding.domain = domain};
    gesta_status status = domain_freeze(domain, error);
    if (status)
        return status;
    int32_t *codes = arena_take(&memory_store->arena, domain->set_count * sizeof *codes);
    memory_store->binding.set_secrets =
        gesta_arena_alloc(&memory_store->arena, domain->set_count * sizeof(struct key_secret));
    if (memory_store->arena.failed)
        return error_no_memory(error);
    for (size_t i = 0; i < domain->set_count; i++)
        codes[i] = (int32_t)i + 1;
    memory_store->binding.codes = codes;
    return GESTA_OK;
}

void memory_store_free(struct memory_store *memory_store)
{
    for (size_t i = 0; i < memory_store->image_count; i++)
        aggregate_release(memory_store->images[i]);
    for (size_t i = 0; i < memory_store->redacted_count; i++)
        aggregate_release(memory_store->redacted[i]);
    arena_free(&memory_store->arena);
}

static struct aggregate **find(const struct memory_store *memory_store,
                               const struct aggregate_type *type, gesta_id id)
{
    for (size_t i = 0; i < memory_store->image_count; i++)
        if (memory_store->images[i]->type == type &&
            gesta_id_equal(memory_store->images[i]->id, id))
            return &memory_store->images[i];
    return NULL;
}

/* The code of the set in which the aggregate holds this key, or 0. */
static int32_t code_held(const struct memory_store *memory_store, const struct aggregate *aggregate,
                         gesta_id hash)
{
    for (size_t i = 0; i < aggregate->key_count; i++)
        if (gesta_id_equal(aggregate->keys[i].hash, hash))
            return memory_store->binding
                .codes[aggregate->type->sets[aggregate->keys[i].set].number];
    return 0;
}

static gesta_status recall(void *context, const struct aggregate_type *type, gesta_id id,
                           bool creating, struct aggregate **aggregate, gesta_error *error)
{
    (void)creating;
    (void)error;
    struct aggregate **found = find(context, type, id);
    *aggregate = found ? aggregate_retain(*found) : NULL;
    return GESTA_OK;
}

static int by_id(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(gesta_id));
}

static gesta_status answer(void *context, struct lookup *lookup, gesta_error *error)
{
    struct memory_store *memory_store = context;
    if (lookup->kind == LOOKUP_SUBJECT) {
        memory_store_find_subject(memory_store, lookup);
        return GESTA_OK;
    }
    if (lookup->kind == LOOKUP_HOLDERS)
        return memory_store_find_holders(memory_store, lookup, error);

    char *bytes =
        arena_take(&memory_store->arena, (memory_store->image_count + 2) * sizeof(gesta_id));
    if (!bytes)
        return error_no_memory(error);
    gesta_id *ids = (gesta_id *)bytes + 1;
    size_t count = 0;
    uint32_t code = 0;
    for (size_t i = 0; i < memory_store->image_count; i++) {
        const struct aggregate *aggregate = memory_store->images[i];
        int32_t held = code_held(memory_store, aggregate, lookup->hash);
        if (held && by_id(&aggregate->id, &lookup->after) > 0) {
            ids[count++] = aggregate->id;
            code = htobe32((uint32_t)held);
        }
    }
    qsort(ids, count, sizeof *ids, by_id);
    uint64_t number = htobe64(count);
    if (lookup->kind == LOOKUP_COUNT)
        lookup->answer = (gesta_bytes){memcpy(bytes, &number, sizeof number), sizeof number};
    else if (lookup->kind == LOOKUP_OWNER && count)
        lookup->answer = (gesta_bytes){memcpy((char *)ids - sizeof code, &code, sizeof code),
                                       sizeof code + sizeof *ids};
    else
        lookup->answer = (gesta_bytes){ids, count * sizeof *ids};
    return GESTA_OK;
}

gesta_id gesta_scenario_id(uint32_t n)
{
    gesta_id id = {{0x5c, 0xe0, 0, 0, 0, 0, 0x70, 0, 0x80}};
    uint32_t number = htobe32(n);
    memcpy(id.bytes + sizeof id - sizeof number, &number, sizeof number);
    return id;
}

static gesta_id new_id(void *context, uint32_t n)
{
    return gesta_scenario_id(((const struct memory_store *)context)->new_ids + n);
}

void memory_store_open_unit(struct memory_store *memory_store, gesta_unit *unit)
{
    static const struct unit_host host = {recall, answer, new_id, memory_store_redact};
    unit_init(unit, &memory_store->binding, &host, memory_store, memory_store->now, NULL);
}

static bool is_taken(const struct memory_store *memory_store, const struct changeset *changes,
                     gesta_id hash)
{
    for (size_t i = 0; i < changes->key_count; i++)
        if (changes->keys[i].change == KEY_RELEASE && gesta_id_equal(changes->keys[i].hash, hash))
            return false;
    for (size_t i = 0; i < memory_store->image_count; i++)
        if (code_held(memory_store, memory_store->images[i], hash))
            return true;
    return false;
}

void memory_store_keep_aggregate(struct memory_store *memory_store, struct aggregate *after)
{
    struct aggregate **slot = find(memory_store, after->type, after->id);
    if (slot)
        aggregate_release(*slot);
    else
        slot = ARENA_PUSH(&memory_store->arena, memory_store->images, memory_store->image_count);
    if (slot)
        *slot = aggregate_retain(after);
}

static gesta_status keep_events(struct memory_store *memory_store, gesta_unit *unit)
{
    for (size_t i = 0; i < unit->entry_count; i++)
        if (unit->entries[i]->after)
            memory_store_keep_aggregate(memory_store, unit->entries[i]->after);
    return memory_store_keep_records(memory_store, unit);
}

static void keep_send(struct memory_store *memory_store, struct send send)
{
    for (size_t i = 0; i < memory_store->send_count; i++) {
        struct send *other = &memory_store->sends[i];
        if (send.name && other->name && strcmp(send.name, other->name) == 0)
            *other = (struct send){0};
    }
    if (!send.type ||
        !ARENA_PUSH(&memory_store->arena, memory_store->sends, memory_store->send_count))
        return;
    send.name = send.name ? arena_print(&memory_store->arena, "%s", send.name) : NULL;
    send.command.text = arena_text(&memory_store->arena, send.command.text, send.command.size);
    send.at.unix_us =
        (send.at.unix_us ? send.at : memory_store->now).unix_us + 1000 * send.after_ms;
    send.metadata = (struct json_text){0};
    send.after_ms = 0;
    memory_store->sends[memory_store->send_count - 1] =
        memory_store->arena.failed ? (struct send){0} : send;
}

gesta_status memory_store_commit(struct memory_store *memory_store, gesta_unit *unit)
{
    const struct changeset *changes = &unit->changes;
    for (size_t i = 0; i < changes->key_count && !unit->error.status; i++)
        if (changes->keys[i].change == KEY_CLAIM &&
            is_taken(memory_store, changes, changes->keys[i].hash))
            unit_taken(unit, &changes->keys[i]);
    if (unit->error.status || keep_events(memory_store, unit))
        return unit->error.status;
    for (size_t i = 0; i < changes->statement_count; i++)
        if (changes->statements[i].kind == STATEMENT_SEND)
            keep_send(memory_store, *changes->statements[i].send);
    memory_store->new_ids += unit->new_ids;
    return GESTA_OK;
}

gesta_status memory_store_check_past(const struct memory_store *memory_store, gesta_error *error)
{
    for (size_t i = 0; i < memory_store->image_count; i++) {
        const struct aggregate *aggregate = memory_store->images[i];
        for (size_t k = 0; k < aggregate->key_count; k++) {
            const struct set *set = &aggregate->type->sets[aggregate->keys[k].set];
            for (size_t other = 0; set->reason && other < i; other++)
                if (code_held(memory_store, memory_store->images[other], aggregate->keys[k].hash))
                    return error_set(error, GESTA_MISUSE,
                                     "the given events leave %s and %s with one key of \"%s\"",
                                     gesta_id_format(memory_store->images[other]->id).text,
                                     gesta_id_format(aggregate->id).text, set->key->name);
        }
    }
    return GESTA_OK;
}

gesta_status memory_store_append(struct memory_store *memory_store, const gesta_type *aggregate,
                                 gesta_id id, gesta_value event, gesta_error *error)
{
    gesta_unit unit;
    memory_store_open_unit(memory_store, &unit);
    const void *state = gesta_get(&unit, aggregate, id);
    if (event.type == &gesta_forgotten_type)
        gesta_forget(&unit, id);
    else
        gesta_emit(&unit, state, event);
    if (!unit_finish(&unit))
        keep_events(memory_store, &unit);
    gesta_status status = error_copy(error, &unit.error);
    unit_free(&unit);
    return status;
}
