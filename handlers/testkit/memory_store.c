#include "handlers/testkit/memory_store.h"

#include "domain/base/error.h"

#include <gesta/personal.h>
#include <gesta/scenario.h>

#include <endian.h>
#include <stdlib.h>

gesta_status world_init(struct world *world, gesta_domain *domain, gesta_error *error)
{
    *world = (struct world){.binding.domain = domain};
    gesta_status status = domain_seal(domain, error);
    if (status)
        return status;
    int32_t *codes = arena_take(&world->arena, domain->set_count * sizeof *codes);
    world->binding.set_secrets =
        gesta_arena_alloc(&world->arena, domain->set_count * sizeof(struct key_secret));
    if (world->arena.failed)
        return error_no_memory(error);
    for (size_t i = 0; i < domain->set_count; i++)
        codes[i] = (int32_t)i + 1;
    world->binding.codes = codes;
    return GESTA_OK;
}

void world_free(struct world *world)
{
    for (size_t i = 0; i < world->image_count; i++)
        image_release(world->images[i]);
    for (size_t i = 0; i < world->redacted_count; i++)
        image_release(world->redacted[i]);
    arena_free(&world->arena);
}

static struct image **find(const struct world *world, const struct aggregate *type, gesta_id id)
{
    for (size_t i = 0; i < world->image_count; i++)
        if (world->images[i]->type == type && gesta_id_equal(world->images[i]->id, id))
            return &world->images[i];
    return NULL;
}

/* The code of the set in which the aggregate holds this key, or 0. */
static int32_t code_held(const struct world *world, const struct image *image, gesta_id hash)
{
    for (size_t i = 0; i < image->key_count; i++)
        if (gesta_id_equal(image->keys[i].hash, hash))
            return world->binding.codes[image->type->sets[image->keys[i].set].number];
    return 0;
}

static gesta_status recall(void *context, const struct aggregate *type, gesta_id id, bool creating,
                           struct image **image, gesta_error *error)
{
    (void)creating;
    (void)error;
    struct image **found = find(context, type, id);
    *image = found ? image_retain(*found) : NULL;
    return GESTA_OK;
}

static int by_id(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(gesta_id));
}

static gesta_status answer(void *context, struct look *look, gesta_error *error)
{
    struct world *world = context;
    if (look->kind == LOOK_HOLDERS)
        return world_find_holders(world, look, error);

    char *bytes = arena_take(&world->arena, (world->image_count + 2) * sizeof(gesta_id));
    if (!bytes)
        return error_no_memory(error);
    gesta_id *ids = (gesta_id *)bytes + 1;
    size_t count = 0;
    uint32_t code = 0;
    for (size_t i = 0; i < world->image_count; i++) {
        const struct image *image = world->images[i];
        int32_t held = code_held(world, image, look->hash);
        if (held && by_id(&image->id, &look->after) > 0) {
            ids[count++] = image->id;
            code = htobe32((uint32_t)held);
        }
    }
    qsort(ids, count, sizeof *ids, by_id);
    uint64_t number = htobe64(count);
    if (look->kind == LOOK_COUNT)
        look->answer = (gesta_bytes){memcpy(bytes, &number, sizeof number), sizeof number};
    else if (look->kind == LOOK_OWNER && count)
        look->answer = (gesta_bytes){memcpy((char *)ids - sizeof code, &code, sizeof code),
                                     sizeof code + sizeof *ids};
    else
        look->answer = (gesta_bytes){ids, count * sizeof *ids};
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
    return gesta_scenario_id(((const struct world *)context)->new_ids + n);
}

void world_open_unit(struct world *world, gesta_unit *unit)
{
    static const struct unit_host host = {recall, answer, new_id, world_redact};
    unit_init(unit, &world->binding, &host, world, world->now, NULL);
}

static bool is_taken(const struct world *world, const struct changeset *changes, gesta_id hash)
{
    for (size_t i = 0; i < changes->key_count; i++)
        if (changes->keys[i].change == KEY_RELEASE && gesta_id_equal(changes->keys[i].hash, hash))
            return false;
    for (size_t i = 0; i < world->image_count; i++)
        if (code_held(world, world->images[i], hash))
            return true;
    return false;
}

static void keep_image(struct world *world, struct image *after)
{
    struct image **slot = find(world, after->type, after->id);
    if (slot)
        image_release(*slot);
    else
        slot = ARENA_PUSH(&world->arena, world->images, world->image_count);
    if (slot)
        *slot = image_retain(after);
}

static gesta_status keep_events(struct world *world, gesta_unit *unit)
{
    for (size_t i = 0; i < unit->entry_count; i++)
        if (unit->entries[i]->after)
            keep_image(world, unit->entries[i]->after);
    return world_keep_records(world, unit);
}

static void keep_send(struct world *world, struct send send)
{
    for (size_t i = 0; i < world->send_count; i++) {
        struct send *other = &world->sends[i];
        if (send.name && other->name && strcmp(send.name, other->name) == 0)
            *other = (struct send){0};
    }
    if (!send.type || !ARENA_PUSH(&world->arena, world->sends, world->send_count))
        return;
    send.name = send.name ? arena_print(&world->arena, "%s", send.name) : NULL;
    send.command.text = arena_text(&world->arena, send.command.text, send.command.size);
    send.at.unix_us = (send.at.unix_us ? send.at : world->now).unix_us + 1000 * send.after_ms;
    send.after_ms = 0;
    world->sends[world->send_count - 1] = world->arena.failed ? (struct send){0} : send;
}

gesta_status world_commit(struct world *world, gesta_unit *unit)
{
    const struct changeset *changes = &unit->changes;
    for (size_t i = 0; i < changes->key_count && !unit->error.status; i++)
        if (changes->keys[i].change == KEY_CLAIM && is_taken(world, changes, changes->keys[i].hash))
            unit_taken(unit, &changes->keys[i]);
    if (unit->error.status || keep_events(world, unit))
        return unit->error.status;
    for (size_t i = 0; i < unit->send_count; i++)
        keep_send(world, unit->sends[i]);
    world->new_ids += unit->new_ids;
    return GESTA_OK;
}

gesta_status world_check_past(const struct world *world, gesta_error *error)
{
    for (size_t i = 0; i < world->image_count; i++) {
        const struct image *image = world->images[i];
        for (size_t k = 0; k < image->key_count; k++) {
            const struct set *set = &image->type->sets[image->keys[k].set];
            for (size_t other = 0; set->reason && other < i; other++)
                if (code_held(world, world->images[other], image->keys[k].hash))
                    return error_set(error, GESTA_MISUSE,
                                     "the given events leave %s and %s with one key of \"%s\"",
                                     gesta_id_format(world->images[other]->id).text,
                                     gesta_id_format(image->id).text, set->key->name);
        }
    }
    return GESTA_OK;
}

gesta_status world_append(struct world *world, const gesta_type *aggregate, gesta_id id,
                          gesta_value event, gesta_error *error)
{
    gesta_unit unit;
    world_open_unit(world, &unit);
    const void *state = gesta_get(&unit, aggregate, id);
    if (event.type == &gesta_forgotten_type)
        gesta_forget(&unit, id);
    else
        gesta_emit(&unit, state, event);
    if (!unit_finish(&unit))
        keep_events(world, &unit);
    gesta_status status = error_copy(error, &unit.error);
    unit_free(&unit);
    return status;
}
