#include "domain/unit/turn.h"

#include "domain/base/clock.h"
#include "domain/base/error.h"
#include "domain/unit/keys.h"
#include "domain/unit/lookup.h"

struct turns {
    size_t number;      /* of the turn that is under way, from 1 */
    size_t event_count; /* that the unit had when that began */
    size_t work;

    struct hashmap by_hash;  /* of struct key_story */
    struct hashmap by_entry; /* of struct ledger; by entry and hash, of struct turn_key */
};

/* What the turns have done with one key. */
struct key_story {
    const struct turn_key *changes;
    size_t turn; /* the last that changed it */
};

/* And with one aggregate's keys. */
struct ledger {
    struct turn_key *changes;
};

static void *find_or_add(gesta_unit *unit, struct hashmap *table, struct hashmap_key key,
                         size_t size)
{
    union hashmap_value *slot = hashmap_put(table, &unit->arena, key);
    if (slot && !slot->pointer)
        slot->pointer = gesta_arena_alloc(&unit->arena, size);
    if (slot && slot->pointer)
        return slot->pointer;

    unit_fail(unit, GESTA_FAILED, "out of memory");
    return NULL;
}

bool turn_may_follow_release(gesta_unit *unit)
{
    if (!unit->binding->may_have_clashes)
        return true;
    unit_fail(unit, GESTA_FAILED, "an event of the batch released a key that may have an heir");
    return false;
}

/* Fails the unit, or its commit, unless one aggregate at most holds a constraint's key as the turns
 * have left it. */
static void check_holders(gesta_unit *unit, const struct key_story *story)
{
    const struct change_key *claim = NULL;
    size_t holders = 0;
    bool is_released = false;
    for (const struct turn_key *it = story->changes; it; it = it->next_of_hash) {
        is_released |= it->stands && it->key.change == KEY_RELEASE;
        if (it->stands && it->key.change == KEY_CLAIM) {
            claim = &it->key;
            holders++;
        }
    }

    if (is_released && !turn_may_follow_release(unit))
        return;
    if (holders == 1 && !is_released) {
        struct lookup stored = {.kind = LOOKUP_OWNER, .code = claim->code, .hash = claim->hash};
        lookup_assume(unit, &stored); /* that nobody has it */
        holders += stored.answer.size > 0;
    }
    if (holders > 1)
        unit_fail(unit, GESTA_FAILED, "an event of the batch claimed a key that was taken");
}

/* Makes a change stand, or undoes it. */
static void set_standing(gesta_unit *unit, struct turn_key *changed, bool stands)
{
    struct turns *turns = unit->turns;
    struct key_story *story =
        find_or_add(unit, &turns->by_hash, hashmap_key_for(changed->key.hash, NULL), sizeof *story);
    if (!story)
        return;

    bool is_unique = changed->key.change == KEY_CLAIM || changed->key.change == KEY_RELEASE;
    if (is_unique && story->turn != turns->number)
        check_holders(unit, story);
    story->turn = turns->number;

    if (!changed->turn) {
        changed->next_of_hash = story->changes;
        story->changes = changed;
    }
    changed->stands = stands;
}

static void note_key(gesta_unit *unit, const struct entry *entry, struct ledger *ledger,
                     struct change_key key)
{
    struct turns *turns = unit->turns;
    struct turn_key *noted =
        find_or_add(unit, &turns->by_entry, hashmap_key_for(key.hash, entry), sizeof *noted);
    if (!noted)
        return;

    if (!noted->entry) {
        *noted = (struct turn_key){.key = key, .entry = entry, .next_of_entry = ledger->changes};
        ledger->changes = noted;
    }
    if (!noted->stands)
        set_standing(unit, noted, true);
    noted->turn = turns->number;
}

/* Works out the aggregate's keys as a commit would now. That stages its net changes, which are only
 * borrowed: unit_finish() will stage them for good. */
static void note_keys(gesta_unit *unit, struct entry *entry)
{
    struct turns *turns = unit->turns;
    struct changeset *changes = &unit->changes;
    struct ledger *ledger =
        find_or_add(unit, &turns->by_entry, hashmap_key_of(entry, 0), sizeof *ledger);
    struct aggregate after = {0};
    if (!ledger || key_set_settle(unit, entry, &after))
        return;

    size_t count = changes->key_count;
    changes->key_count = 0;
    for (size_t i = 0; i < count && !unit->error.status; i++)
        note_key(unit, entry, ledger, changes->keys[i]);

    for (struct turn_key *it = ledger->changes; it && !unit->error.status; it = it->next_of_entry) {
        if (it->stands && it->turn != turns->number)
            set_standing(unit, it, false);
        turns->work++;
    }
    turns->work += after.key_count;
}

/* The aggregate, if this is the last event that it has emitted; else NULL. */
static struct entry *last_emitted(const gesta_unit *unit, size_t place)
{
    const struct change_event *event = &unit->changes.events[place];
    struct entry *entry = unit->entries[event->aggregate];
    return event->version == entry->version ? entry : NULL;
}

static void end_turn(gesta_unit *unit)
{
    for (size_t i = unit->turns->event_count; i < unit->changes.event_count; i++) {
        struct entry *entry = last_emitted(unit, i);
        if (entry && entry->type->set_count && !unit->error.status)
            note_keys(unit, entry);
    }
}

/* Has the unit's aggregates look as though they had been committed, and then read again. */
static void begin_turn(gesta_unit *unit)
{
    struct turns *turns = unit->turns;
    for (size_t i = turns->event_count; i < unit->changes.event_count; i++) {
        struct entry *entry = unit->entries[unit->changes.events[i].aggregate];
        entry->found_version = entry->ended ? GESTA_ABSENT : entry->version;
        if (entry->ended)
            memcpy(entry->state, entry->type->blank, entry->type->state->size);
    }
    for (size_t i = 0; i < unit->entry_count; i++)
        unit->entries[i]->created = false;

    unit->remapping_count = 0;
    unit->now = time_now();
    turns->number++;
    turns->event_count = unit->changes.event_count;
}

gesta_status turn_next(gesta_unit *unit)
{
    if (!unit->turns)
        unit->turns = arena_copy(&unit->arena, &(struct turns){.number = 1}, sizeof *unit->turns);
    if (!unit->turns)
        return unit_fail(unit, GESTA_FAILED, "out of memory");

    end_turn(unit);
    begin_turn(unit);
    return unit->error.status;
}

gesta_status turn_finish(gesta_unit *unit)
{
    if (unit->erasure_count && turn_work(unit))
        return unit_fail(unit, GESTA_FAILED, "an erasure follows changes of keys in its batch");
    if (unit->turns)
        end_turn(unit);
    return unit->error.status;
}

size_t turn_work(const gesta_unit *unit)
{
    return unit->turns ? unit->turns->work : 0;
}

const struct turn_key *turn_keys(const gesta_unit *unit, gesta_id hash)
{
    const struct key_story *story =
        unit->turns ? hashmap_get(&unit->turns->by_hash, hashmap_key_for(hash, NULL)) : NULL;
    return story ? story->changes : NULL;
}
