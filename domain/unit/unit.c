/* A unit's life and its outcome. What a handler reads is in entry.c and lookup.c. */
#include "domain/unit/unit.h"

#include "domain/base/error.h"
#include "domain/type/type.h"
#include "domain/type/value.h"
#include "domain/unit/failure.h"
#include "domain/unit/forget.h"
#include "domain/unit/keys.h"
#include "domain/unit/subject.h"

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

gesta_status unit_fail(gesta_unit *unit, gesta_status status, const char *format, ...)
{
    if (unit->error.status)
        return unit->error.status;
    va_list args;
    va_start(args, format);
    error_vset(&unit->error, status, format, args);
    va_end(args);
    return status;
}

gesta_status unit_accept(gesta_unit *unit, gesta_status returned, const char *handled)
{
    if (unit->arena.failed)
        return unit_fail(unit, GESTA_FAILED, "out of memory");
    if (unit->error.status || !returned || (returned == GESTA_REFUSED && unit->unmet))
        return unit->error.status;
    const char *name = gesta_error_name(&(gesta_error){.status = returned});
    if (returned == GESTA_REFUSED || returned == GESTA_CONFLICT || returned == GESTA_UNKNOWN ||
        (unsigned)returned > GESTA_FAILED)
        return unit_fail(unit, GESTA_MISUSE,
                         "the handler of \"%s\" made up the status %s; to refuse, return "
                         "gesta_refuse()",
                         handled, name);
    return unit_fail(unit, returned, "the handler of \"%s\" returned %s", handled, name);
}

void unit_take_failure(gesta_unit *unit, const gesta_error *failure)
{
    if (!unit->error.status)
        error_copy(&unit->error, failure);
}

bool unit_is_open(gesta_unit *unit)
{
    if (unit->finished)
        unit_fail(unit, GESTA_MISUSE, "the unit has been flushed; open another for further work");
    return !unit->error.status;
}

bool unit_may_read(gesta_unit *unit)
{
    return unit_is_open(unit) || (!unit->finished && unit->may_read_on);
}

bool unit_has_room(gesta_unit *unit, size_t more)
{
    const struct changeset *changes = &unit->changes;
    if (changes->aggregate_count + changes->lookup_count + changes->subject_count + more <=
        GESTA_MAX_FLUSH_ITEMS + unit->free_items)
        return true;
    unit_fail(unit, GESTA_INVALID,
              "a flush holds at most %d aggregates, look-ups and added keys; split the work",
              GESTA_MAX_FLUSH_ITEMS);
    return false;
}

gesta_status entry_blame(const struct entry *entry, gesta_error *error)
{
    error->aggregate = entry->type->state;
    error->id = entry->id;
    return error->status;
}

static const char *message_of(const gesta_reason *reason)
{
    return reason->message ? reason->message : reason->name;
}

gesta_status gesta_refuse_with(gesta_unit *unit, const gesta_reason *reason, const char *format,
                               ...)
{
    bool replaces = unit->missing_was_seen && unit->error.status == GESTA_NOT_FOUND;
    if (replaces)
        error_clear(&unit->error);
    unit->missing = NULL;
    unit->missing_was_seen = false;
    if (!unit_is_open(unit))
        return unit->error.status;
    if (!reason || !reason->name)
        return unit_fail(unit, GESTA_MISUSE, "a refusal needs a reason with a name");
    va_list args;
    va_start(args, format);
    error_vset(&unit->error, GESTA_REFUSED, format, args);
    va_end(args);
    unit->error.reason = reason;
    if (replaces && unit->missing_place < unit->failures.count)
        error_copy(&unit->failures.errors[unit->missing_place], &unit->error);
    else
        failure_list(unit, &unit->error);
    return GESTA_REFUSED;
}

gesta_status gesta_refuse(gesta_unit *unit, const gesta_reason *reason)
{
    return gesta_refuse_with(unit, reason, "%s", reason ? message_of(reason) : "");
}

gesta_status gesta_on_violation(gesta_unit *unit, const gesta_type *key, const gesta_reason *reason)
{
    if (!unit_is_open(unit))
        return unit->error.status;
    const struct set *set = domain_set(unit->binding->domain, key);
    if (!set || !set->reason || !reason || !reason->name)
        return unit_fail(unit, GESTA_MISUSE,
                         "gesta_on_violation() needs the key type of a constraint, and a reason "
                         "with a name");
    struct remapping *slot = ARENA_PUSH(&unit->arena, unit->remappings, unit->remapping_count);
    if (!slot)
        return error_no_memory(&unit->error);
    *slot = (struct remapping){key, reason};
    return GESTA_OK;
}

void unit_taken(gesta_unit *unit, const struct change_key *claim)
{
    const struct entry *entry = unit->entries[claim->aggregate];
    const struct set *set = entry->type->sets;
    while (unit->binding->codes[set->number] != claim->code)
        set++;
    const gesta_reason *reason = set->reason;
    for (size_t i = 0; i < unit->remapping_count; i++)
        if (unit->remappings[i].key == set->key)
            reason = unit->remappings[i].reason;
    gesta_error taken;
    if (reason->message)
        error_set(&taken, GESTA_REFUSED, "%s", reason->message);
    else
        error_set(&taken, GESTA_REFUSED, "%s: another aggregate holds this key of \"%s\"",
                  reason->name, set->key->name);
    taken.reason = reason;
    taken.key = set->key;
    entry_blame(entry, &taken);
    failure_add(unit, &taken);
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

static gesta_status picture(gesta_unit *unit, struct entry *entry)
{
    struct aggregate model = {.type = entry->type,
                              .id = entry->id,
                              .version = entry->version,
                              .head = unit->changes.aggregates[entry->place].new_head,
                              .ended = entry->ended,
                              .forgotten = entry->forgotten,
                              .has_erased = entry->has_erased,
                              .state = entry->state,
                              .replay_cost = entry->replay_cost};
    if (entry->type->is_personal)
        subject_picture(entry, &model);
    if (key_set_settle(unit, entry, &model))
        return unit->error.status;
    return aggregate_new(&model, &entry->after, &unit->error);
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
        count += key_is_added(&unit->changes.keys[i]);
    return count;
}

gesta_status unit_finish(gesta_unit *unit)
{
    if (!unit_accept(unit, GESTA_OK, "") && unit->erasure_count && !unit->unmet)
        forget_settle(unit);
    for (size_t i = 0; i < unit->entry_count && !unit->error.status; i++)
        if (unit->entries[i]->version > aggregate_version(unit->entries[i]->base))
            picture(unit, unit->entries[i]);

    if (!unit->error.status && !unit->is_replay && unit_has_room(unit, count_added_keys(unit))) {
        key_set_check_claims(unit);
        if (unit->failures.count)
            key_set_probe_claims(unit);
    }
    if (unit->unmet)
        error_copy(&unit->error, unit->unmet);
    if (!unit->error.status)
        preconditions_stage(unit);
    if (unit->error.status)
        drop_writes(unit);
    unit->finished = true;
    return unit->error.status;
}

const struct command *unit_admit_sent(gesta_unit *unit, gesta_value command)
{
    const struct command *handler = domain_command(unit->binding->domain, command.type);
    size_t size = 0;
    if (!handler)
        unit_fail(unit, GESTA_MISUSE, "command \"%s\" has no handler; call gesta_on_command()",
                  command.type ? command.type->name : "NULL");
    else if (!unit->error.status && value_measure(command, true, &size, &unit->error))
        error_wrap(&unit->error, unit->error.status, "command \"%s\"", command.type->name);
    return handler;
}

/* Typed by a user, the mark of an erasure would be a key that any number may hold. */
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
