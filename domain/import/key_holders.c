#include "domain/import/key_holders.h"

struct contested_key *key_holders_find(struct key_holders *holders, gesta_id hash)
{
    union hashmap_value *slot =
        hashmap_put(&holders->by_hash, holders->arena, hashmap_key_for(hash, NULL));
    if (!slot || slot->pointer)
        return slot ? slot->pointer : NULL;

    struct contested_key *key = ARENA_NEW(holders->arena, struct contested_key);
    if (!key || !ARENA_PUSH(holders->arena, holders->keys, holders->count))
        return NULL;
    key->hash = hash;
    return slot->pointer = holders->keys[holders->count - 1] = key;
}

static void append(gesta_arena *arena, struct contested_key *key, struct ownership ownership)
{
    struct ownership **end = &key->ownerships;
    while (*end)
        end = &(*end)->next;
    *end = arena_copy(arena, &ownership, sizeof ownership);
}

static struct contested_key *open_key(struct key_holders *holders, gesta_id hash)
{
    struct contested_key *key = key_holders_find(holders, hash);
    if (key && !key->ownerships && !gesta_id_is_nil(key->stored.id))
        append(holders->arena, key, (struct ownership){.holder = key->stored});
    return key;
}

void key_holders_claim(struct key_holders *holders, gesta_id hash, const struct set *set,
                       struct key_holder holder, size_t line)
{
    struct contested_key *key = open_key(holders, hash);
    if (key)
        append(holders->arena, key, (struct ownership){set, holder, .from = line});
}

static bool is_same_holder(struct key_holder a, struct key_holder b)
{
    return a.code == b.code && gesta_id_equal(a.id, b.id);
}

void key_holders_wait(struct key_holders *holders, gesta_id hash, struct key_holder holder)
{
    struct contested_key *key = open_key(holders, hash);
    if (key && !is_same_holder(key->stored, holder))
        append(holders->arena, key, (struct ownership){.holder = holder});
}

void key_holders_release(struct key_holders *holders, gesta_id hash, struct key_holder holder,
                         size_t line)
{
    struct contested_key *key = open_key(holders, hash);
    for (struct ownership *ownership = key ? key->ownerships : NULL; ownership;
         ownership = ownership->next)
        if (!ownership->until && is_same_holder(ownership->holder, holder))
            ownership->until = line;
}

static const struct ownership *first_unreleased(const struct contested_key *key)
{
    const struct ownership *ownership = key->ownerships;
    while (ownership && ownership->until)
        ownership = ownership->next;
    return ownership;
}

struct key_holder key_holders_winner(const struct contested_key *key)
{
    const struct ownership *ownership = first_unreleased(key);
    return ownership ? ownership->holder : (struct key_holder){0};
}

bool ownership_is_lost(const struct contested_key *key, const struct ownership *ownership)
{
    return ownership->from && !ownership->until && ownership != first_unreleased(key);
}

const int *key_holders_overlaps(const struct key_holders *holders, size_t lines)
{
    const size_t past_the_end = lines + 1;
    int *overlaps = gesta_arena_alloc(holders->arena, (past_the_end + 1) * sizeof *overlaps);
    if (!overlaps)
        return NULL;

    /* First the changes: one more where an overlap begins, and one fewer where it ends. */
    for (size_t i = 0; i < holders->count; i++) {
        const struct contested_key *key = holders->keys[i];
        size_t held_until = 0; /* by those before */
        for (const struct ownership *ownership = key->ownerships; ownership;
             ownership = ownership->next) {
            if (ownership_is_lost(key, ownership))
                continue;
            size_t until = ownership->until ? ownership->until : past_the_end;
            if (ownership->from && ownership->from < held_until) {
                overlaps[ownership->from]++;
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
