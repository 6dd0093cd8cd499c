#include "domain/unit/unit.h"

#include "domain/base/error.h"
#include "domain/model/state_check.h"
#include "domain/type/type.h"
#include "domain/type/value.h"
#include "domain/unit/schedule.h"

#include <stdlib.h>

void unit_init(gesta_unit *unit, const struct binding *binding, const struct unit_host *host,
               void *context, gesta_time now, const char *metadata)
{
    static const struct preconditions no_preconditions;
    memset(unit, 0, offsetof(gesta_unit, error));
    error_clear(&unit->error);
    unit->binding = binding;
    unit->host = host;
    unit->context = context;
    unit->now = now;
    unit->preconditions = &no_preconditions;

    if (binding->domain->error.status)
        error_copy(&unit->error, &binding->domain->error);
    else
        changeset_set_metadata(&unit->changes, &unit->outgoing, metadata, &unit->error);
}

void unit_free(gesta_unit *unit)
{
    for (size_t i = 0; i < unit->entry_count; i++) {
        aggregate_release(unit->entries[i]->base);
        aggregate_release(unit->entries[i]->after);
        aggregate_release(unit->entries[i]->redacted);
    }
    unit->entry_count = 0;

    gesta_value_free(unit->reply);
    unit->reply = (gesta_value){0};
    free(unit->failures.errors);
    unit->failures = (gesta_failures){0};
    unit->unmet = NULL;
    arena_free(&unit->arena);
    arena_free(&unit->outgoing);
}

gesta_status gesta_reply(gesta_unit *unit, gesta_value reply)
{
    if (!unit_is_open(unit))
        return unit->error.status;
    if (!reply.type)
        return unit_fail(unit, GESTA_MISUSE, "a reply needs a type");

    gesta_value copy = {0};
    if (type_check(reply.type, &unit->error) || value_clone(reply, true, &copy, &unit->error))
        return error_wrap(&unit->error, unit->error.status, "the reply");
    gesta_value_free(unit->reply);
    unit->reply = copy;
    return GESTA_OK;
}

gesta_id gesta_new_id(gesta_unit *unit)
{
    return unit->host->new_id(unit->context, unit->new_ids++);
}

gesta_time gesta_now(gesta_unit *unit)
{
    return unit->now;
}

void *gesta_context(gesta_unit *unit)
{
    return unit->binding->domain->context;
}

gesta_arena *gesta_unit_arena(gesta_unit *unit)
{
    return &unit->arena;
}

gesta_status gesta_unit_status(gesta_unit *unit, gesta_error *error)
{
    return error_copy(error, unit->unmet && !unit->finished ? unit->unmet : &unit->error);
}

/* Works out what the aggregate will be once the unit has committed. */
static gesta_status finish_entry(gesta_unit *unit, struct entry *entry)
{
    if (entry->type->set_count && entry_stage_keys(unit, entry))
        return unit->error.status;
    if (aggregate_new(&entry->draft, &entry->after, &unit->error))
        return unit->error.status;

    /* A redacted state has been replayed, and a deleted one is never read again. */
    if (!entry->shadow || entry->redacted || entry->draft.ended)
        return GESTA_OK;
    return state_check_replay(entry->type, entry->id, entry->draft.state, entry->shadow,
                              &unit->error);
}

static void drop_writes(gesta_unit *unit)
{
    struct changeset *changes = &unit->changes;
    changes->event_count = changes->key_count = changes->statement_count = changes->bytes = 0;
    changes->token = (struct change_token){0};
    changes->sends = false;
    changes->subject_count = changes->erased_count = 0;
    unit->send_count = 0;

    for (size_t i = 0; i < unit->entry_count; i++) {
        changes->aggregates[i].new_head = (gesta_id){0};
        aggregate_release(unit->entries[i]->after);
        unit->entries[i]->after = NULL;
    }
}

/* Dropping keys has no limit, or an aggregate with many could never be deleted. */
static size_t count_added_keys(const gesta_unit *unit)
{
    size_t count = 0;
    for (size_t i = 0; i < unit->changes.key_count; i++)
        if (key_is_added(&unit->changes.keys[i]))
            count++;
    return count;
}

gesta_status unit_finish(gesta_unit *unit)
{
    unit_accept(unit, GESTA_OK, "");
    if (unit->privacy.settle_erasures && !unit->error.status && !unit->unmet)
        unit->privacy.settle_erasures(unit);

    for (size_t i = 0; i < unit->entry_count && !unit->error.status; i++) {
        struct entry *entry = unit->entries[i];
        if (entry->draft.version > aggregate_version(entry->base))
            finish_entry(unit, entry);
    }

    if (!unit->error.status && unit_has_room(unit, count_added_keys(unit))) {
        claims_check_within_unit(unit);
        if (unit->failures.count)
            claims_list_taken(unit);
    }
    if (unit->unmet)
        error_copy(&unit->error, unit->unmet);

    if (!unit->error.status) {
        send_withhold_names(unit);
        preconditions_stage(unit);
    }
    if (unit->error.status)
        drop_writes(unit);
    unit->finished = true;
    return unit->error.status;
}

/* Keys made of the erased text are left out of all sets. So a user who typed it could get round a
 * constraint. */
const struct command *unit_admit(gesta_unit *unit, gesta_value command)
{
    const struct command *handler = unit_admit_sent(unit, command);
    if (!unit->error.status && personal_has_erased(command.type, command.data))
        unit_fail(unit, GESTA_INVALID, "command \"%s\" has the text that stands for erased data",
                  command.type->name);
    return handler;
}

gesta_status unit_run(gesta_unit *unit, const struct command *handler, gesta_value command)
{
    if (!unit->error.status)
        preconditions_check(unit);
    if (!unit->error.status && !unit->is_repeat)
        unit_accept(unit, handler->handler(unit, command), command.type->name);
    return unit_finish(unit);
}

gesta_status unit_hand_over(gesta_unit *unit, gesta_value *reply, gesta_failures *failures,
                            gesta_error *error)
{
    failure_hand_over(unit, failures);
    if (reply && unit->error.status) {
        *reply = (gesta_value){0};
    } else if (reply) {
        *reply = unit->reply;
        unit->reply = (gesta_value){0};
    }
    return error_copy(error, &unit->error);
}
