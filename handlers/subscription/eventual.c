#include "handlers/subscription/eventual.h"

#include "domain/model/personal.h"
#include "domain/unit/lookup.h"
#include "handlers/sets/faults.h"
#include "handlers/store/loader.h"
#include "lib/db/eventual_sets.h"

static gesta_status find_holder(gesta_store *store, const struct change_key *key, gesta_ref *holder,
                                gesta_error *error)
{
    struct loader loader = loader_for(store, NULL);
    struct lookup lookup = {.kind = LOOKUP_OWNER, .code = key->code, .hash = key->hash};
    gesta_status status = loader_lookup(&loader, &lookup, store_deadline_us(store, NULL), error);
    *holder = lookup_owner(&store->binding, &lookup);
    loader_free(&loader);
    return status;
}

/* Whether the claim goes through, in place of `*holder`. If not, the set is violated, and its
 * compensator is called. Events come one by one, so in a swap the holder's release is yet to come:
 * what counts is who still wants the key. */
static bool check_claim(struct eventual_batch batch, const struct change_key *key,
                        const gesta_event *event, gesta_ref *holder)
{
    gesta_store *store = batch.replayer->store;
    gesta_error *error = &batch.unit->error;
    gesta_ref claimant = {event->aggregate, event->aggregate_id};
    if (find_holder(store, key, holder, error))
        return false;

    bool is_free = gesta_id_is_nil(holder->id);
    bool is_its_own = holder->type == claimant.type && gesta_id_equal(holder->id, claimant.id);
    if (is_free || is_its_own)
        return true;

    /* A holder that lets go passes the key on to any that has been waiting for it. */
    bool is_held = false;
    if (!replayer_wants_key(batch.replayer, *holder, key->hash, &is_held, error) && !is_held)
        set_faults_find_heir(batch.replayer, key->hash, holder, &is_held, error);
    if (error->status || !is_held)
        return !is_held;

    bool is_wanted = false;
    if (!replayer_wants_key(batch.replayer, claimant, key->hash, &is_wanted, error) && is_wanted) {
        const struct subscription *subscription = batch.subscription;
        stats_violation(&store->stats, subscription->set);
        unit_accept(batch.unit, subscription->compensate(batch.unit, event, *holder),
                    subscription->given.name);
    }
    return false;
}

/* Drops, in one statement, all the keys that the aggregate no longer wants. */
static void keep_wanted_keys(struct eventual_batch batch, const gesta_event *event)
{
    gesta_unit *unit = batch.unit;
    const struct aggregate_type *type =
        domain_find(unit->binding->domain, event->aggregate, ROLE_AGGREGATE);
    const struct replayed_aggregate *replayed =
        hashmap_get(&batch.replayer->by_identity, hashmap_key_for(event->aggregate_id, type));

    const struct aggregate *aggregate = replayed->aggregate;
    gesta_id *hashes = arena_take(&unit->arena, aggregate->key_count * sizeof *hashes);
    for (size_t i = 0; hashes && i < aggregate->key_count; i++)
        hashes[i] = aggregate->keys[i].hash;
    if (unit_accept(unit, GESTA_OK, ""))
        return;

    int32_t code = unit->binding->codes[aggregate_type_set(type, batch.subscription->set)->number];
    db_stage_keep_keys(unit, code, event->aggregate_id, hashes, aggregate->key_count);
}

void eventual_move(struct eventual_batch batch, const struct replay_result *result,
                   const gesta_event *event, bool is_first)
{
    /* The keys that an erasure frees can no longer be worked out, but those that stay can. */
    bool drops_at_once =
        event->body.type == &gesta_forgotten_type || result->change_count > GESTA_MAX_FLUSH_ITEMS;
    if (drops_at_once)
        keep_wanted_keys(batch, event);

    gesta_unit *unit = batch.unit;
    for (size_t i = 0; i < result->change_count && !unit->error.status; i++) {
        const struct change_key *key = &result->changes[i];
        if (drops_at_once && !key_is_added(key))
            continue;

        gesta_ref holder = {0};
        bool is_checked = is_first && key->change == KEY_CLAIM;
        if (!is_checked || check_claim(batch, key, event, &holder))
            db_stage_key_change(unit, key, event->aggregate_id, holder.id);
    }
}
