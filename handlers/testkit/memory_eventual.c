#include "handlers/testkit/memory_eventual.h"

#include "domain/base/error.h"

static struct hashmap hashes_of(gesta_arena *arena, const struct aggregate *aggregate)
{
    struct hashmap hashes = {0};
    for (size_t i = 0; aggregate && i < aggregate->key_count; i++)
        hashmap_put(&hashes, arena, hashmap_key_for(aggregate->keys[i].hash, NULL));
    return hashes;
}

static bool has_hash(const struct hashmap *hashes, gesta_id hash)
{
    return hashmap_find(hashes, hashmap_key_for(hash, NULL));
}

/* By its last event, which the set may not have come to yet. */
static bool still_wants(struct memory_store *store, const gesta_type *set,
                        const struct memory_stream *stream, gesta_id hash)
{
    struct memory_replay now = {0};
    memory_log_replay(&store->log, stream, (struct memory_view){.set = set}, stream->count, &now,
                      &store->fault);

    bool wants = false;
    for (size_t i = 0; now.aggregate && i < now.aggregate->key_count; i++)
        wants |= gesta_id_equal(now.aggregate->keys[i].hash, hash);
    aggregate_release(now.aggregate);
    return wants;
}

static void plan_claim(struct memory_store *store, struct memory_move *move, struct held_key key)
{
    const struct memory_stream *claimant = move->stream;
    const struct set *set = &claimant->type->sets[key.set];
    const struct memory_key *owner = set->reason ? memory_sets_owner(&store->sets, key.hash) : NULL;
    const struct memory_stream *rival = owner && owner->holder != claimant ? owner->holder : NULL;

    if (!rival || !still_wants(store, set->key, rival, key.hash)) {
        if (ARENA_PUSH(&move->arena, move->taken, move->taken_count))
            move->taken[move->taken_count - 1] = key;
    } else if (still_wants(store, set->key, claimant, key.hash)) {
        if (ARENA_PUSH(&move->arena, move->rivals, move->rival_count))
            move->rivals[move->rival_count - 1] = (gesta_ref){rival->type->state, rival->id};
    }
}

void memory_eventual_plan(struct memory_store *store, const gesta_type *set,
                          const struct memory_stream *stream, size_t version,
                          struct memory_replay *replay, struct memory_move *move)
{
    const struct aggregate_type *type = stream->type;
    *move = (struct memory_move){.stream = stream,
                                 .set = (size_t)(aggregate_type_set(type, set) - type->sets)};

    struct memory_view view = {.set = set};
    if (memory_log_replay(&store->log, stream, view, version - 1, replay, &store->fault))
        return;
    struct hashmap before = hashes_of(&move->arena, replay->aggregate);
    if (memory_log_replay(&store->log, stream, view, version, replay, &store->fault))
        return;
    move->wanted = hashes_of(&move->arena, replay->aggregate);

    /* After an erasure an index gets all the keys that the erased texts leave it with. */
    bool takes_all =
        !type->sets[move->set].reason && erasure_is_event(stream->records[version - 1].type);
    for (size_t i = 0; i < replay->aggregate->key_count; i++) {
        struct held_key key = replay->aggregate->keys[i];
        if (takes_all || !has_hash(&before, key.hash))
            plan_claim(store, move, key);
    }
    if (move->arena.failed)
        error_no_memory(&store->fault);
}

void memory_eventual_commit(struct memory_store *store, const struct memory_move *move)
{
    struct memory_sets *sets = &store->sets;
    for (struct memory_key *it = memory_sets_of(sets, move->stream); it; it = it->next_of_holder)
        if (it->key.set == move->set && !has_hash(&move->wanted, it->key.hash))
            it->is_held = false;

    bool is_constraint = move->stream->type->sets[move->set].reason;
    for (size_t i = 0; i < move->taken_count; i++) {
        struct held_key key = move->taken[i];
        const struct memory_key *owner = is_constraint ? memory_sets_owner(sets, key.hash) : NULL;
        if (owner)
            memory_sets_drop(sets, owner->holder, key.hash);
        memory_sets_add(sets, move->stream, key);
    }
}

void memory_eventual_free(struct memory_move *move)
{
    arena_free(&move->arena);
}
