/* Invariants, once the key set is open:
 *
 * - Every key that the base holds, or that a handler has named, is tracked exactly once.
 * - Each of the aggregate's sets has a generation, from 1. A key is wanted if and only if it has
 *   its set's generation. So clearing a set takes one increment, however many keys it has. */
#include "domain/model/key_set.h"

#include "domain/base/error.h"
#include "domain/model/erasure.h"
#include "domain/model/handler.h"

#include <assert.h>

enum {
    NOT_WANTED = 0,
    FIRST_GENERATION = 1
};

struct tracked_key {
    struct held_key key;
    size_t generation;
    bool was_held; /* by the base */
};

/* One run of a state handler, or of all the handlers of one event. */
struct gesta_sets {
    struct key_set *keys;
    gesta_state_handler *of_state; /* NULL for an event's */
    const struct event_rule *rule;
    const gesta_event *event;
    struct hashmap *probed; /* the keys that the probe gave, or NULL: see run_handlers() */
    bool is_probe;
};

static bool is_wanted(const struct key_set *set, const struct tracked_key *tracked)
{
    return tracked->generation == set->generations[tracked->key.set];
}

static bool is_included(const struct key_set *set, const struct set *declared)
{
    if (!set->only)
        return !declared->is_eventual;

    for (const gesta_type *const *key = set->only; *key; key++)
        if (*key == declared->key)
            return true;
    return false;
}

static struct tracked_key *find(const struct key_set *set, gesta_id hash)
{
    const union hashmap_value *place = hashmap_find(&set->places, hashmap_key_for(hash, NULL));
    return place && place->number ? &set->keys[place->number - 1] : NULL;
}

/* NULL when out of memory. */
static struct tracked_key *track(struct key_set *set, struct held_key key)
{
    union hashmap_value *place =
        hashmap_put(&set->places, set->arena, hashmap_key_for(key.hash, NULL));
    if (!place)
        return NULL;
    if (place->number)
        return &set->keys[place->number - 1];

    struct tracked_key *added = ARENA_PUSH(set->arena, set->keys, set->count);
    if (added) {
        *added = (struct tracked_key){.key = key};
        place->number = set->count;
    }
    return added;
}

/* Most events touch no key, so the base's keys are tracked only from the first that does. */
static gesta_status open_key_set(struct key_set *set)
{
    if (set->generations)
        return GESTA_OK;

    size_t set_count = set->aggregate->type->set_count;
    size_t *generations = arena_take(set->arena, set_count * sizeof *generations);
    if (!generations)
        return error_no_memory(set->error);
    for (size_t i = 0; i < set_count; i++)
        generations[i] = FIRST_GENERATION;

    for (size_t i = 0; set->base && i < set->base->key_count; i++) {
        struct tracked_key *tracked = track(set, set->base->keys[i]);
        if (!tracked)
            return error_no_memory(set->error);
        tracked->was_held = true;
        tracked->generation = FIRST_GENERATION;
    }
    set->generations = generations;
    return GESTA_OK;
}

/* Checks that the running handler may change the set of this key type, and gives its place. */
static gesta_status open_for_handler(const gesta_sets *sets, const gesta_type *key, size_t *place)
{
    gesta_error *error = sets->keys->error;
    if (error->status)
        return error->status;

    const struct aggregate_type *type = sets->keys->aggregate->type;
    const struct set *declared = aggregate_type_set(type, key);
    if (!declared)
        return error_set(error, GESTA_MISUSE,
                         "\"%s\" is not a set of aggregate \"%s\"; declare it with "
                         "gesta_constraint() or gesta_index()",
                         key ? key->name : "NULL", type->state->name);
    if (declared->of_state != sets->of_state)
        return error_set(error, GESTA_MISUSE,
                         declared->of_state
                             ? "set \"%s\" belongs to its state handler alone"
                             : "set \"%s\" is not in the list given to gesta_on_state()",
                         key->name);

    *place = (size_t)(declared - type->sets);
    return open_key_set(sets->keys);
}

/* A key that cannot be hashed is refused, unless it comes from a stored event or the aggregate has
 * it already. It then gets a placeholder, which the aggregate may keep or drop. */
static gesta_status hash_key(const struct key_set *set, const struct set *declared, gesta_value key,
                             gesta_id *hash)
{
    const struct aggregate *aggregate = set->aggregate;
    const struct key_secret *secret = &set->binding->set_secrets[declared->number];
    gesta_status status = key_hash(secret, key, hash, set->error);
    if (status == GESTA_INVALID) {
        *hash =
            key_placeholder_unfit(secret, (gesta_ref){aggregate->type->state, aggregate->id}, key);
        if (set->is_history || find(set, *hash))
            return error_clear(set->error);
    }
    return status ? aggregate_blame(aggregate, set->error) : GESTA_OK;
}

static gesta_status set_wanted(gesta_sets *sets, gesta_value key, bool wanted)
{
    struct key_set *set = sets->keys;
    struct held_key named = {0};
    if (open_for_handler(sets, key.type, &named.set))
        return set->error->status;

    /* A new event's key is checked even for a set that is left out. */
    const struct set *declared = &set->aggregate->type->sets[named.set];
    if (set->is_history && !is_included(set, declared))
        return GESTA_OK;
    if (hash_key(set, declared, key, &named.hash))
        return set->error->status;
    if (gesta_id_is_nil(named.hash)) /* a part of it is absent */
        return GESTA_OK;

    struct hashmap_key identity = hashmap_key_for(named.hash, NULL);
    if (sets->is_probe)
        return hashmap_put(sets->probed, set->arena, identity) ? GESTA_OK
                                                               : error_no_memory(set->error);
    if (sets->probed && !hashmap_find(sets->probed, identity))
        return GESTA_OK;

    struct tracked_key *tracked = track(set, named);
    if (!tracked)
        return error_no_memory(set->error);
    tracked->generation = wanted ? set->generations[named.set] : NOT_WANTED;
    return GESTA_OK;
}

gesta_status gesta_set_insert(gesta_sets *sets, gesta_value key)
{
    return set_wanted(sets, key, true);
}

gesta_status gesta_set_delete(gesta_sets *sets, gesta_value key)
{
    return set_wanted(sets, key, false);
}

gesta_status gesta_set_clear(gesta_sets *sets, const gesta_type *key)
{
    size_t place = 0;
    gesta_status status = open_for_handler(sets, key, &place);
    if (!status && !sets->is_probe)
        sets->keys->generations[place]++;
    return status;
}

gesta_status gesta_set_update(gesta_sets *sets, gesta_value key)
{
    gesta_status status = gesta_set_clear(sets, key.type);
    return status ? status : gesta_set_insert(sets, key);
}

static void take_returned(const struct key_set *set, gesta_status returned, const char *handled)
{
    if (returned && !set->error->status)
        handler_failed(returned, handled, set->error);
}

static void call_handlers(gesta_sets *sets)
{
    const struct key_set *set = sets->keys;
    if (sets->of_state) {
        take_returned(set, sets->of_state(sets, set->aggregate->state),
                      set->aggregate->type->state->name);
        return;
    }

    const struct event_rule *rule = sets->rule;
    for (size_t i = 0; i < rule->handler_count && !set->error->status; i++)
        take_returned(set, rule->handlers[i](sets, sets->event), rule->type->name);
}

/* Spells each erased text in the handlers' arguments as `mark`. Gives whether there is any. */
static bool spell_erased(const gesta_sets *sets, const char *mark)
{
    const struct aggregate *aggregate = sets->keys->aggregate;
    gesta_value state = {aggregate->type->state, aggregate->state};
    bool in_event = sets->event && erasure_respell(sets->event->body, mark);
    bool in_state = aggregate->has_erased && erasure_respell(state, mark);
    return in_event || in_state;
}

/* A handler may make a key out of a text in any way, by hashing it say, and all forgotten subjects
 * would then want the same key. So where it meets erased texts, it first runs as a probe with
 * another spelling of them. A key that differs between the two runs is made of erased data, and is
 * left out. */
static gesta_status run_handlers(gesta_sets sets)
{
    const struct key_set *set = sets.keys;
    struct hashmap probed = {0};
    if (set->aggregate->type->is_personal && spell_erased(&sets, ERASED_OTHERWISE)) {
        sets.probed = &probed;
        sets.is_probe = true;
        call_handlers(&sets);
        sets.is_probe = false;
        spell_erased(&sets, GESTA_ERASED);
    }

    if (!set->error->status)
        call_handlers(&sets);
    return set->error->status;
}

gesta_status key_set_on_event(struct key_set *set, const struct event_rule *rule,
                              const gesta_event *event)
{
    set->state_has_changed = true;
    if (!rule->handler_count)
        return GESTA_OK;
    return run_handlers((gesta_sets){set, .rule = rule, .event = event});
}

static bool is_first_of_its_handler(const struct aggregate_type *type, size_t place)
{
    for (size_t i = 0; i < place; i++)
        if (type->sets[i].of_state == type->sets[place].of_state)
            return false;
    return true;
}

/* Runs each state handler once. Its sets start empty. */
static gesta_status run_state_handlers(struct key_set *set)
{
    const struct aggregate_type *type = set->aggregate->type;
    for (size_t i = 0; set->state_has_changed && i < type->set_count; i++) {
        gesta_sets sets = {set, .of_state = type->sets[i].of_state};
        if (!sets.of_state || !is_first_of_its_handler(type, i))
            continue;

        for (size_t k = i; k < type->set_count; k++)
            if (type->sets[k].of_state == sets.of_state)
                gesta_set_clear(&sets, type->sets[k].key);
        if (run_handlers(sets))
            break;
    }
    return set->error->status;
}

gesta_status key_set_drop_all(struct key_set *set)
{
    if (open_key_set(set))
        return set->error->status;

    for (size_t i = 0; i < set->aggregate->type->set_count; i++)
        set->generations[i]++;
    set->state_has_changed = false;
    return GESTA_OK;
}

gesta_status key_set_keep_only(struct key_set *set, const struct aggregate *other)
{
    if (!set->aggregate->ended && run_state_handlers(set))
        return set->error->status;
    if (open_key_set(set))
        return set->error->status;

    /* The keys to keep move on to the generation that dropping all keys is about to begin. */
    for (size_t i = 0; i < other->key_count; i++) {
        struct tracked_key *tracked = track(set, other->keys[i]);
        if (!tracked)
            return error_no_memory(set->error);

        size_t place = tracked->key.set;
        bool is_of_index = !set->aggregate->type->sets[place].reason;
        if (is_of_index || is_wanted(set, tracked))
            tracked->generation = set->generations[place] + 1;
    }
    return key_set_drop_all(set);
}

bool key_set_was_held(const struct key_set *set, gesta_id hash)
{
    assert(set->generations);
    const struct tracked_key *tracked = find(set, hash);
    return tracked && tracked->was_held;
}

gesta_status key_set_settle(struct key_set *set)
{
    struct aggregate *aggregate = set->aggregate;
    if (aggregate->ended ? key_set_drop_all(set) : run_state_handlers(set))
        return set->error->status;

    if (!set->generations) {
        aggregate->keys = set->base ? set->base->keys : NULL;
        aggregate->key_count = set->base ? set->base->key_count : 0;
        return GESTA_OK;
    }

    struct held_key *wanted = arena_take(set->arena, set->count * sizeof *wanted);
    if (!wanted)
        return error_no_memory(set->error);
    size_t count = 0;
    for (size_t i = 0; i < set->count; i++) {
        const struct tracked_key *tracked = &set->keys[i];
        if (is_wanted(set, tracked) && is_included(set, &aggregate->type->sets[tracked->key.set]))
            wanted[count++] = tracked->key;
    }
    aggregate->keys = wanted;
    aggregate->key_count = count;
    return GESTA_OK;
}

static enum key_change change_of(const struct set *declared, bool wanted)
{
    if (declared->reason)
        return wanted ? KEY_CLAIM : KEY_RELEASE;
    return wanted ? KEY_ENTER : KEY_LEAVE;
}

/* Set by set, so that of several keys that are taken, the one declared first is reported. */
gesta_status key_set_list_changes(const struct key_set *set, size_t place, gesta_arena *arena,
                                  struct change_key **changes, size_t *count)
{
    const struct aggregate_type *type = set->aggregate->type;
    size_t listed = *count;
    for (size_t k = 0; set->count && k < type->set_count; k++) {
        const struct set *declared = &type->sets[k];
        if (!is_included(set, declared))
            continue;

        for (size_t i = 0; i < set->count; i++) {
            const struct tracked_key *tracked = &set->keys[i];
            if (tracked->key.set != k || is_wanted(set, tracked) == tracked->was_held)
                continue;

            struct change_key *change = ARENA_PUSH(arena, *changes, listed);
            if (!change)
                return error_no_memory(set->error);
            *change =
                (struct change_key){tracked->key.hash, place, set->binding->codes[declared->number],
                                    change_of(declared, !tracked->was_held)};
        }
    }
    *count = listed;
    return GESTA_OK;
}
