#include "domain/unit/keys.h"

#include "domain/base/error.h"
#include "domain/unit/lookup.h"
#include "domain/unit/statement.h"

/* A key is wanted while it has its set's era, so dropping all of a set's keys takes one step. */
struct ring_key {
    struct held_key key;
    size_t era;
    bool held; /* before this unit */
};

struct key_set {
    struct ring_key *keys;
    size_t count;
    struct hashmap places; /* by hash: the place in `keys`, plus one */
    size_t *eras;          /* by set, from 1 */
};

struct gesta_sets {
    gesta_unit *unit;
    struct entry *entry;
    gesta_state_handler *of_state; /* the handler at work, or NULL for an event's */
    const struct event_rule *rule; /* else it is all of this event's */
    const gesta_event *event;
    struct hashmap *unerased; /* the keys that a probe gave, or NULL if there is none */
    bool is_probe;
};

static struct ring_key *find_or_add(gesta_unit *unit, struct key_set *ring, struct held_key key)
{
    union hashmap_value *place =
        hashmap_put(&ring->places, &unit->arena, hashmap_key_for(key.hash, ring));
    if (place && !place->number && ARENA_PUSH(&unit->arena, ring->keys, ring->count)) {
        ring->keys[ring->count - 1] = (struct ring_key){.key = key};
        place->number = ring->count;
    }
    return place && place->number ? &ring->keys[place->number - 1] : NULL;
}

static bool open_ring(gesta_unit *unit, struct entry *entry)
{
    if (entry->keys)
        return true;
    struct key_set *ring = ARENA_NEW(&unit->arena, struct key_set);
    size_t *eras = arena_take(&unit->arena, entry->type->set_count * sizeof *eras);
    if (!ring || !eras)
        return false;
    ring->eras = eras;
    for (size_t i = 0; i < entry->type->set_count; i++)
        eras[i] = 1;
    for (size_t i = 0; entry->base && i < entry->base->key_count; i++) {
        struct ring_key *key = find_or_add(unit, ring, entry->base->keys[i]);
        if (!key)
            return false;
        key->held = true;
        key->era = 1;
    }
    entry->keys = ring;
    return true;
}

/* Gives the set's place, with the entry's ring open, or fails the unit. */
static gesta_status open_set(gesta_sets *sets, const gesta_type *key, size_t *place)
{
    gesta_unit *unit = sets->unit;
    const struct aggregate_type *type = sets->entry->type;
    const struct set *set = aggregate_type_set(type, key);
    if (unit->error.status)
        return unit->error.status;
    if (!set)
        return unit_fail(unit, GESTA_MISUSE,
                         "\"%s\" is not a set of aggregate \"%s\"; declare it with "
                         "gesta_constraint() or gesta_index()",
                         key ? key->name : "NULL", type->state->name);
    if (set->of_state != sets->of_state)
        return unit_fail(unit, GESTA_MISUSE,
                         set->of_state ? "set \"%s\" belongs to its state handler alone"
                                       : "set \"%s\" is not in the list given to gesta_on_state()",
                         key->name);
    *place = (size_t)(set - type->sets);
    return open_ring(unit, sets->entry) ? GESTA_OK : error_no_memory(&unit->error);
}

static bool is_kept(const gesta_unit *unit, const struct set *set)
{
    const gesta_type *const *key = unit->derived;
    while (key && *key && *key != set->key)
        key++;
    return key ? *key != NULL : !set->is_eventual;
}

static gesta_status change(gesta_sets *sets, gesta_value key, bool wanted)
{
    gesta_unit *unit = sets->unit;
    struct held_key changed = {0};
    if (open_set(sets, key.type, &changed.set))
        return unit->error.status;
    const struct set *set = &sets->entry->type->sets[changed.set];
    if (unit->is_replay && !is_kept(unit, set))
        return GESTA_OK;
    struct key_set *ring = sets->entry->keys;
    const struct key_secret *secret = &unit->binding->set_secrets[set->number];
    gesta_status status = key_hash(secret, key, &changed.hash, &unit->error);
    /* The past cannot be refused. An aggregate may keep or drop what it has, but add no other. */
    if (status == GESTA_INVALID) {
        gesta_ref owner = {sets->entry->type->state, sets->entry->id};
        changed.hash = key_placeholder_unfit(secret, owner, key);
        if (unit->is_replay || hashmap_find(&ring->places, hashmap_key_for(changed.hash, ring)))
            status = error_clear(&unit->error);
    }
    if (status)
        return entry_blame(sets->entry, &unit->error);
    if (gesta_id_is_nil(changed.hash))
        return GESTA_OK;

    struct hashmap_key probed = hashmap_key_for(changed.hash, NULL);
    if (sets->is_probe)
        return hashmap_put(sets->unerased, &unit->arena, probed) ? GESTA_OK
                                                                 : error_no_memory(&unit->error);
    if (sets->unerased && !hashmap_find(sets->unerased, probed))
        return GESTA_OK;

    struct ring_key *found = find_or_add(unit, ring, changed);
    if (!found)
        return error_no_memory(&unit->error);
    found->era = wanted ? ring->eras[changed.set] : 0;
    return GESTA_OK;
}

gesta_status gesta_set_insert(gesta_sets *sets, gesta_value key)
{
    return change(sets, key, true);
}

gesta_status gesta_set_delete(gesta_sets *sets, gesta_value key)
{
    return change(sets, key, false);
}

gesta_status gesta_set_clear(gesta_sets *sets, const gesta_type *key)
{
    size_t place = 0;
    gesta_status status = open_set(sets, key, &place);
    if (!status && !sets->is_probe)
        sets->entry->keys->eras[place]++;
    return status;
}

gesta_status gesta_set_update(gesta_sets *sets, gesta_value key)
{
    gesta_status status = gesta_set_clear(sets, key.type);
    return status ? status : gesta_set_insert(sets, key);
}

gesta_status key_set_drop_all(gesta_unit *unit, struct entry *entry)
{
    if (!open_ring(unit, entry))
        return error_no_memory(&unit->error);
    for (size_t i = 0; i < entry->type->set_count; i++)
        entry->keys->eras[i]++;
    entry->is_applied = false;
    return GESTA_OK;
}

static void call_handlers(gesta_sets *sets)
{
    gesta_unit *unit = sets->unit;
    const struct event_rule *rule = sets->rule;
    if (sets->of_state)
        unit_accept(unit, sets->of_state(sets, sets->entry->state), sets->entry->type->state->name);
    for (size_t i = 0; rule && i < rule->handler_count && !unit->error.status; i++)
        unit_accept(unit, rule->handlers[i](sets, sets->event), rule->type->name);
}

/* Gives whether the handlers' arguments have any erased text. */
static bool spell_erased(const gesta_sets *sets, const char *mark)
{
    const struct entry *entry = sets->entry;
    bool in_event = sets->event && erasure_respell(sets->event->body, mark);
    bool in_state =
        entry->has_erased && erasure_respell((gesta_value){entry->type->state, entry->state}, mark);
    return in_event || in_state;
}

/* A handler may make a key out of a text in any way, by hashing it say, and all forgotten subjects
 * would then want the same one. So where it meets erased texts it is first probed with another
 * spelling of them. A key that differs between the two runs is made of erased data, and is absent.
 */
static void run_handlers(gesta_sets sets)
{
    struct hashmap unerased = {0};
    if (sets.entry->type->is_personal && spell_erased(&sets, ERASED_OTHERWISE)) {
        sets.unerased = &unerased;
        sets.is_probe = true;
        call_handlers(&sets);
        sets.is_probe = false;
        spell_erased(&sets, GESTA_ERASED);
    }
    if (!sets.unit->error.status)
        call_handlers(&sets);
}

gesta_status key_set_on_event(gesta_unit *unit, struct entry *entry, const struct event_rule *rule,
                              const gesta_event *event)
{
    if (rule->handler_count && (!unit->is_replay || unit->derived))
        run_handlers((gesta_sets){unit, entry, .rule = rule, .event = event});
    return unit->error.status;
}

/* Runs each state handler once, at the first of its sets, on sets that start empty. */
static gesta_status run_state_handlers(gesta_unit *unit, struct entry *entry)
{
    const struct aggregate_type *type = entry->type;
    for (size_t i = 0; entry->is_applied && i < type->set_count && !unit->error.status; i++) {
        gesta_sets sets = {unit, entry, .of_state = type->sets[i].of_state};
        bool first = sets.of_state;
        for (size_t k = 0; k < i; k++)
            first = first && type->sets[k].of_state != sets.of_state;
        if (!first)
            continue;
        for (size_t k = i; k < type->set_count; k++)
            if (type->sets[k].of_state == sets.of_state)
                gesta_set_clear(&sets, type->sets[k].key);
        run_handlers(sets);
    }
    return unit->error.status;
}

/* A placeholder that the aggregate does not hold may stand for a key that it does, which a program
 * with a newer Unicode made. That key would be freed with the erased ones. */
static void stage_unicode_check(gesta_unit *unit, const struct set *set)
{
    statement_stage_data(unit,
                         (struct change_statement){STATEMENT_UNICODE_CHECK,
                                                   .set_code = unit->binding->codes[set->number]});
}

gesta_status key_set_keep_only(gesta_unit *unit, struct entry *entry,
                               const struct aggregate *aggregate)
{
    if (!entry->ended && run_state_handlers(unit, entry))
        return unit->error.status;
    entry->is_applied = false;

    if (!open_ring(unit, entry))
        return error_no_memory(&unit->error);

    /* Each set starts a new era, into which the image's keys are carried over. */
    struct key_set *ring = entry->keys;
    for (size_t i = 0; i < aggregate->key_count; i++) {
        size_t set = aggregate->keys[i].set;
        struct ring_key *key = find_or_add(unit, ring, aggregate->keys[i]);
        if (!key)
            return error_no_memory(&unit->error);
        if (!key->held && key_fault_of(key->key.hash) == KEY_UNFIT)
            stage_unicode_check(unit, &entry->type->sets[set]);
        if (key->era == ring->eras[set] || !entry->type->sets[set].reason)
            key->era = ring->eras[set] + 1;
    }
    return key_set_drop_all(unit, entry);
}

static gesta_status stage(gesta_unit *unit, const struct entry *entry, struct held_key key,
                          bool wanted)
{
    struct changeset *changes = &unit->changes;
    const struct set *set = &entry->type->sets[key.set];
    struct change_key *staged = ARENA_PUSH(&unit->outgoing, changes->keys, changes->key_count);
    if (!staged)
        return error_no_memory(&unit->error);
    *staged = (struct change_key){key.hash, entry->place, unit->binding->codes[set->number],
                                  wanted ? KEY_ENTER : KEY_LEAVE};
    if (set->reason)
        staged->change = wanted ? KEY_CLAIM : KEY_RELEASE;
    return GESTA_OK;
}

gesta_status key_set_settle(gesta_unit *unit, struct entry *entry, struct aggregate *after)
{
    if (unit->is_replay && !unit->derived)
        return GESTA_OK;
    if (entry->ended ? key_set_drop_all(unit, entry) : run_state_handlers(unit, entry))
        return unit->error.status;
    const struct key_set *ring = entry->keys;
    if (!ring) {
        after->keys = entry->base ? entry->base->keys : NULL;
        after->key_count = entry->base ? entry->base->key_count : 0;
        return GESTA_OK;
    }
    struct held_key *kept = arena_take(&unit->arena, ring->count * sizeof *kept);
    if (!kept)
        return error_no_memory(&unit->error);
    after->keys = kept;
    /* Set by set, so that of several taken keys the one declared first is reported. */
    for (size_t set = 0; set < entry->type->set_count; set++) {
        if (!is_kept(unit, &entry->type->sets[set]))
            continue;
        for (size_t i = 0; i < ring->count; i++) {
            const struct ring_key *key = &ring->keys[i];
            bool wanted = key->era == ring->eras[set];
            if (key->key.set != set)
                continue;
            if (wanted)
                kept[after->key_count++] = key->key;
            if (wanted != key->held && stage(unit, entry, key->key, wanted))
                return unit->error.status;
        }
    }
    return GESTA_OK;
}

void key_set_check_claims(gesta_unit *unit)
{
    struct hashmap claimed = {0};
    for (size_t i = 0; unit->entry_count > 1 && i < unit->changes.key_count; i++) {
        const struct change_key *key = &unit->changes.keys[i];
        if (key->change != KEY_CLAIM)
            continue;
        union hashmap_value *claims =
            hashmap_put(&claimed, &unit->arena, hashmap_key_for(key->hash, unit));
        if (!claims)
            error_no_memory(&unit->error);
        else if (claims->number++)
            unit_taken(unit, key);
    }
}

void key_set_probe_claims(gesta_unit *unit)
{
    struct changeset *changes = &unit->changes;
    size_t count = changes->key_count;
    changes->key_count = 0; /* they will not be written, and their look-ups need the room */
    unit->may_read_on = true;
    for (size_t i = 0; i < count; i++) {
        const struct change_key *key = &changes->keys[i];
        if (key->change == KEY_CLAIM)
            lookup_prefetch(
                unit, &(struct lookup){.kind = LOOKUP_OWNER, .code = key->code, .hash = key->hash});
    }

    for (size_t i = 0; i < count; i++) {
        const struct change_key *key = &changes->keys[i];
        bool open = key->change == KEY_CLAIM;
        /* A second claim of one key has been listed already. */
        for (size_t k = 0; open && k < count; k++)
            open = (changes->keys[k].change != KEY_RELEASE && k >= i) ||
                   !gesta_id_equal(changes->keys[k].hash, key->hash);
        struct lookup lookup = {.kind = LOOKUP_OWNER, .code = key->code, .hash = key->hash};
        if (open)
            lookup_ask(unit, &lookup);
        if (lookup.answer.size)
            unit_taken(unit, key);
    }
}
