#include "domain/unit/turn.h"

#include "domain/base/clock.h"
#include "domain/base/error.h"
#include "domain/unit/entry.h"
#include "domain/unit/failure.h"
#include "domain/unit/lookup.h"

struct turns {
    size_t number;      /* of the turn that is under way, from 1 */
    size_t event_count; /* that the unit had when that began */
    size_t work;

    struct hashmap by_hash;  /* of struct key_history */
    struct hashmap by_entry; /* of struct entry_history; by entry and hash, of struct turn_key */
};

/* What the turns have done with one key. */
struct key_history {
    const struct turn_key *changes;
    size_t turn; /* the last that changed it */
};

/* What they have done with one aggregate's keys. */
struct entry_history {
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
static void check_holders(gesta_unit *unit, const struct key_history *history)
{
    const struct change_key *claim = NULL;
    size_t holders = 0;
    bool is_released = false;
    for (const struct turn_key *it = history->changes; it; it = it->next_of_hash) {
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
    struct key_history *history = find_or_add(
        unit, &turns->by_hash, hashmap_key_for(changed->key.hash, NULL), sizeof *history);
    if (!history)
        return;

    bool is_unique = changed->key.change == KEY_CLAIM || changed->key.change == KEY_RELEASE;
    if (is_unique && history->turn != turns->number)
        check_holders(unit, history);
    history->turn = turns->number;

    if (!changed->turn) {
        changed->next_of_hash = history->changes;
        history->changes = changed;
    }
    changed->stands = stands;
}

static void note_key(gesta_unit *unit, const struct entry *entry, struct entry_history *history,
                     struct change_key key)
{
    struct turns *turns = unit->turns;
    struct turn_key *noted =
        find_or_add(unit, &turns->by_entry, hashmap_key_for(key.hash, entry), sizeof *noted);
    if (!noted)
        return;

    if (!noted->entry) {
        *noted = (struct turn_key){.key = key, .entry = entry, .next_of_entry = history->changes};
        history->changes = noted;
    }
    if (!noted->stands)
        set_standing(unit, noted, true);
    noted->turn = turns->number;
}

/* Works out the aggregate's keys as a commit would now. That stages its net changes, so they are
 * taken out of the changeset again: unit_finish() will stage them for good. */
static void note_keys(gesta_unit *unit, struct entry *entry)
{
    struct turns *turns = unit->turns;
    struct changeset *changes = &unit->changes;
    struct entry_history *history =
        find_or_add(unit, &turns->by_entry, hashmap_key_of(entry, 0), sizeof *history);
    if (!history || entry_stage_keys(unit, entry))
        return;

    size_t count = changes->key_count;
    changes->key_count = 0;
    for (size_t i = 0; i < count && !unit->error.status; i++)
        note_key(unit, entry, history, changes->keys[i]);

    for (struct turn_key *it = history->changes; it && !unit->error.status;
         it = it->next_of_entry) {
        if (it->stands && it->turn != turns->number)
            set_standing(unit, it, false);
        turns->work++;
    }
    turns->work += entry->draft.key_count;
}

/* The aggregate, if this is the last event that it has emitted; else NULL. */
static struct entry *last_emitted(const gesta_unit *unit, size_t place)
{
    const struct change_event *event = &unit->changes.events[place];
    struct entry *entry = unit->entries[event->aggregate];
    return event->version == entry->draft.version ? entry : NULL;
}

static void end_turn(gesta_unit *unit)
{
    for (size_t i = unit->turns->event_count; i < unit->changes.event_count; i++) {
        struct entry *entry = last_emitted(unit, i);
        if (entry && entry->type->set_count && !unit->error.status)
            note_keys(unit, entry);
    }
}

/* Makes the unit's aggregates look as though they had been committed, and then read again. */
static void begin_turn(gesta_unit *unit)
{
    struct turns *turns = unit->turns;
    for (size_t i = turns->event_count; i < unit->changes.event_count; i++) {
        struct entry *entry = unit->entries[unit->changes.events[i].aggregate];
        entry->found_version = entry->draft.ended ? GESTA_ABSENT : entry->draft.version;
        if (entry->draft.ended)
            memcpy((void *)entry->draft.state, entry->type->blank, entry->type->state->size);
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
    if (unit->privacy.erasure_count && turn_work(unit))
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
    const struct key_history *history =
        unit->turns ? hashmap_get(&unit->turns->by_hash, hashmap_key_for(hash, NULL)) : NULL;
    return history ? history->changes : NULL;
}
