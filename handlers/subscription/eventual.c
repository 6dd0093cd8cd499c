#include "handlers/subscription/eventual.h"

#include "domain/base/id_array.h"
#include "domain/model/personal.h"
#include "domain/unit/lookup.h"
#include "handlers/sets/faults.h"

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

/* Whether the claim goes through, in place of `holder`. Events come one by one, so in a swap the
 * holder's release is yet to come: what counts is who still wants the key. */
static bool judge(struct delivery *delivery, const struct change_key *key, const gesta_event *event,
                  gesta_ref *holder)
{
    gesta_unit *unit = delivery_unit(delivery);
    gesta_ref claimant = {event->aggregate, event->aggregate_id};
    bool held = false;
    bool wanted = false;
    if (find_holder(delivery->store, key, holder, &unit->error))
        return false;
    if (gesta_id_is_nil(holder->id) ||
        (holder->type == claimant.type && gesta_id_equal(holder->id, claimant.id)))
        return true;
    if (!replayer_wants_key(&delivery->replayer, *holder, key->hash, &held, &unit->error) && !held)
        set_faults_find_heir(&delivery->replayer, key->hash, holder, &held, &unit->error);
    if (!unit->error.status && held &&
        !replayer_wants_key(&delivery->replayer, claimant, key->hash, &wanted, &unit->error) &&
        wanted) {
        stats_violation(&delivery->store->stats, delivery->subscription->set);
        unit_accept(unit, delivery->subscription->compensate(unit, event, *holder),
                    delivery->subscription->given.name);
    }
    return !held;
}

/* Drops, in one statement, all the keys that the aggregate no longer wants. */
static void keep_wanted_keys(struct delivery *delivery, const gesta_event *event)
{
    gesta_unit *unit = delivery_unit(delivery);
    const struct aggregate_type *type =
        domain_find(unit->binding->domain, event->aggregate, ROLE_AGGREGATE);
    const struct replayed_aggregate *past =
        hashmap_get(&delivery->replayer.by_identity, hashmap_key_for(event->aggregate_id, type));

    const struct aggregate *aggregate = past->aggregate;
    gesta_id *hashes = arena_take(&unit->arena, aggregate->key_count * sizeof *hashes);
    for (size_t i = 0; hashes && i < aggregate->key_count; i++)
        hashes[i] = aggregate->keys[i].hash;
    const char *kept = hashes ? id_array(&unit->arena, hashes, aggregate->key_count) : NULL;
    if (unit_accept(unit, GESTA_OK, ""))
        return;

    int32_t code =
        unit->binding->codes[aggregate_type_set(type, delivery->subscription->set)->number];
    statement_stage_call(
        unit, CALL("keep_keys", NUMBER(code), gesta_id_format(event->aggregate_id).text, kept), 1);
}

void eventual_move(struct delivery *delivery, const struct changeset *changes,
                   const gesta_event *event, bool is_first)
{
    /* The keys that an erasure frees can no longer be worked out, but those that stay can. */
    bool drops_at_once =
        event->body.type == &gesta_forgotten_type || changes->key_count > GESTA_MAX_FLUSH_ITEMS;
    if (drops_at_once)
        keep_wanted_keys(delivery, event);

    gesta_unit *unit = delivery_unit(delivery);
    for (size_t i = 0; i < changes->key_count && !unit->error.status; i++) {
        const struct change_key *key = &changes->keys[i];
        if (drops_at_once && !key_is_added(key))
            continue;

        gesta_ref holder = {0};
        if (key->change != KEY_CLAIM || !is_first || judge(delivery, key, event, &holder))
            statement_stage_call(unit,
                                 CALL("move_key", NUMBER(key->change), NUMBER(key->code),
                                      gesta_id_format(key->hash).text,
                                      gesta_id_format(event->aggregate_id).text,
                                      ID_OR_NULL(holder.id)),
                                 1);
    }
}
