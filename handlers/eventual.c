#include "handlers/eventual.h"

#include "domain/lookup.h"
#include "domain/personal.h"
#include "handlers/set_faults.h"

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

void eventual_move(struct delivery *delivery, const struct changeset *changes,
                   const gesta_event *event, bool is_first)
{
    gesta_unit *unit = delivery_unit(delivery);
    if (event->body.type == &gesta_forgotten_type) { /* Its keys can no longer be worked out. */
        const struct binding *binding = unit->binding;
        const struct set *set =
            aggregate_set(domain_find(binding->domain, event->aggregate, ROLE_AGGREGATE),
                          delivery->subscription->set);
        statement_stage_call(unit,
                             CALL("move_key", "5", NUMBER(binding->codes[set->number]), NULL,
                                  gesta_id_format(event->aggregate_id).text, NULL),
                             1);
    }
    for (size_t i = 0; i < changes->key_count && !unit->error.status; i++) {
        const struct change_key *key = &changes->keys[i];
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
