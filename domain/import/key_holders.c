#include "domain/import/key_holders.h"

struct contested_key *tenures_key(struct tenures *tenures, gesta_id hash)
{
    union hashmap_value *slot =
        hashmap_put(&tenures->by_hash, tenures->arena, hashmap_key_for(hash, NULL));
    if (!slot || slot->pointer)
        return slot ? slot->pointer : NULL;

    struct contested_key *key = ARENA_NEW(tenures->arena, struct contested_key);
    if (!key || !ARENA_PUSH(tenures->arena, tenures->keys, tenures->count))
        return NULL;
    key->hash = hash;
    return slot->pointer = tenures->keys[tenures->count - 1] = key;
}

static void append(gesta_arena *arena, struct contested_key *key, struct tenure tenure)
{
    struct tenure **end = &key->tenures;
    while (*end)
        end = &(*end)->next;
    *end = arena_copy(arena, &tenure, sizeof tenure);
}

static struct contested_key *open_key(struct tenures *tenures, gesta_id hash)
{
    struct contested_key *key = tenures_key(tenures, hash);
    if (key && !key->tenures && !gesta_id_is_nil(key->stored.id))
        append(tenures->arena, key, (struct tenure){.holder = key->stored});
    return key;
}

void tenures_claim(struct tenures *tenures, gesta_id hash, const struct set *set,
                   struct key_holder holder, size_t line)
{
    struct contested_key *key = open_key(tenures, hash);
    if (key)
        append(tenures->arena, key, (struct tenure){set, holder, .from = line});
}

static bool are_one(struct key_holder a, struct key_holder b)
{
    return a.code == b.code && gesta_id_equal(a.id, b.id);
}

void tenures_wait(struct tenures *tenures, gesta_id hash, struct key_holder holder)
{
    struct contested_key *key = open_key(tenures, hash);
    if (key && !are_one(key->stored, holder))
        append(tenures->arena, key, (struct tenure){.holder = holder});
}

void tenures_release(struct tenures *tenures, gesta_id hash, struct key_holder holder, size_t line)
{
    struct contested_key *key = open_key(tenures, hash);
    for (struct tenure *tenure = key ? key->tenures : NULL; tenure; tenure = tenure->next)
        if (!tenure->until && are_one(tenure->holder, holder))
            tenure->until = line;
}

static const struct tenure *first_lasting(const struct contested_key *key)
{
    const struct tenure *tenure = key->tenures;
    while (tenure && tenure->until)
        tenure = tenure->next;
    return tenure;
}

struct key_holder tenures_winner(const struct contested_key *key)
{
    const struct tenure *tenure = first_lasting(key);
    return tenure ? tenure->holder : (struct key_holder){0};
}

bool tenure_is_lost(const struct contested_key *key, const struct tenure *tenure)
{
    return tenure->from && !tenure->until && tenure != first_lasting(key);
}

const int *tenures_overlaps(const struct tenures *tenures, size_t lines)
{
    const size_t past_the_end = lines + 1;
    int *overlaps = gesta_arena_alloc(tenures->arena, (past_the_end + 1) * sizeof *overlaps);
    if (!overlaps)
        return NULL;

    /* First the changes: one more where an overlap begins, and one fewer where it ends. */
    for (size_t i = 0; i < tenures->count; i++) {
        const struct contested_key *key = tenures->keys[i];
        size_t held_until = 0; /* by those before */
        for (const struct tenure *tenure = key->tenures; tenure; tenure = tenure->next) {
            if (tenure_is_lost(key, tenure))
                continue;
            size_t until = tenure->until ? tenure->until : past_the_end;
            if (tenure->from && tenure->from < held_until) {
                overlaps[tenure->from]++;
                overlaps[until < held_until ? until : held_until]--;
            }
            if (until > held_until)
                held_until = until;
        }
    }

    for (size_t line = 1; line <= lines; line++)
        overlaps[line] += overlaps[line - 1];
    return overlaps;
}
