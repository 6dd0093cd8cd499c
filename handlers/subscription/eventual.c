#include "handlers/subscription/eventual.h"

#include "domain/base/id_array.h"
#include "domain/model/personal.h"
#include "domain/unit/lookup.h"
#include "handlers/sets/faults.h"

static gesta_status find_holder(gesta_store *store, const struct change_key *key, gesta_ref *holder,
                                gesta_error *error)
{
    struct facts facts = facts_for(store, NULL);
    struct look look = {.kind = LOOK_OWNER, .code = key->code, .hash = key->hash};
    gesta_status status = facts_look(&facts, &look, store_deadline_us(store, NULL), error);
    *holder = look_owner(&store->binding, &look);
    facts_free(&facts);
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
    if (!history_wants_key(&delivery->history, *holder, key->hash, &held, &unit->error) && !held)
        set_faults_find_heir(&delivery->history, key->hash, holder, &held, &unit->error);
    if (!unit->error.status && held &&
        !history_wants_key(&delivery->history, claimant, key->hash, &wanted, &unit->error) &&
        wanted) {
        tally_violation(&delivery->store->tally, delivery->subscription->set);
        unit_accept(unit, delivery->subscription->compensate(unit, event, *holder),
                    delivery->subscription->given.name);
    }
    return !held;
}

/* Drops, in one statement, all the keys that the aggregate no longer wants. */
static void keep_wanted_keys(struct delivery *delivery, const gesta_event *event)
{
    gesta_unit *unit = delivery_unit(delivery);
    const struct aggregate *type =
        domain_find(unit->binding->domain, event->aggregate, ROLE_AGGREGATE);
    const struct past *past =
        table_get(&delivery->history.by_identity, table_key_for(event->aggregate_id, type));

    const struct image *image = past->image;
    gesta_id *hashes = arena_take(&unit->arena, image->key_count * sizeof *hashes);
    for (size_t i = 0; hashes && i < image->key_count; i++)
        hashes[i] = image->keys[i].hash;
    const char *kept = hashes ? id_array(&unit->arena, hashes, image->key_count) : NULL;
    if (unit_accept(unit, GESTA_OK, ""))
        return;

    int32_t code = unit->binding->codes[aggregate_set(type, delivery->subscription->set)->number];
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
