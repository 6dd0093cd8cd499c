#include "domain/unit/schedule.h"

#include "domain/base/error.h"
#include "domain/type/type.h"
#include "domain/type/value.h"
#include "domain/unit/failure.h"
#include "domain/unit/statement.h"
#include "domain/unit/subject.h"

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

/* A command's cause is an event if there is one, since only those stay in the log. */
static struct json_text metadata_of(gesta_unit *unit, gesta_id command)
{
    const struct changeset *changes = &unit->changes;
    if (!gesta_id_is_nil(changes->cause.id) && !unit->listening)
        return trace_follow(&unit->outgoing, changes->cause, false);

    /* A unit that imports has no metadata of its own, and passes on only the event's trace. */
    const char *own = changes->metadata.text;
    struct cause cause = {command, command, own ? own : changes->cause.metadata};
    if (changes->event_count) {
        cause.id = changes->events[changes->event_count - 1].id;
        cause.origin = unit->listening ? cause.id : changes->first_event_id;
    }
    return trace_follow(&unit->outgoing, cause, own != NULL);
}

/* Sagas make their tasks' names of ids and constants alone. */
static bool has_chosen_name(const gesta_domain *domain, const struct send *send)
{
    return send->name && send->type && !domain_saga_of_task(domain, send->type);
}

static gesta_status stage(gesta_unit *unit, struct send send)
{
    const gesta_domain *domain = unit->binding->domain;
    struct changeset *changes = &unit->changes;
    if (changes->follows_history) /* the store that it came from has sent this */
        return GESTA_OK;

    if (send.name) {
        if (type_check_name("a sent command", send.name, &unit->error))
            return unit->error.status;
        size_t name_size = strlen(send.name);
        send.name = arena_text(&unit->outgoing, send.name, name_size);
        changes->bytes += name_size;
    }
    if (send.type) {
        send.metadata = metadata_of(unit, send.id);
        changes->sends = true;
        changes->bytes += send.command.size + send.metadata.size;
    }

    /* The unit of a worker's listener does not know what its event and that state held. */
    bool is_listeners = !gesta_id_is_nil(changes->cause.id);
    send.hides_name = domain->has_personal && is_listeners && has_chosen_name(domain, &send);

    unit->send_count++;
    return statement_stage_data(
        unit, (struct change_statement){STATEMENT_SEND,
                                        .send = arena_copy(&unit->outgoing, &send, sizeof send)});
}

void send_withhold_names(gesta_unit *unit)
{
    if (!unit->send_count || !unit->binding->domain->has_personal)
        return;

    struct exposure exposure = {0};
    exposure_add_unit(&exposure, &unit->arena, unit);
    const gesta_type *command = unit->preconditions->command.type;
    if (exposure_is_empty(&exposure) && !(command && type_is_personal(command)))
        return;

    for (size_t i = 0; i < unit->changes.statement_count; i++) {
        const struct change_statement *statement = &unit->changes.statements[i];
        if (statement->kind == STATEMENT_SEND &&
            has_chosen_name(unit->binding->domain, statement->send))
            statement->send->hides_name = true;
    }
}

gesta_status send_stage(gesta_unit *unit, gesta_value command, const gesta_schedule *schedule,
                        uint32_t queue, gesta_id *id)
{
    gesta_schedule when = schedule ? *schedule : (gesta_schedule){0};
    struct send send = {.id = gesta_id_new(),
                        .name = when.name,
                        .type = command.type->name,
                        .at = when.at,
                        .after_ms = when.after_ms,
                        .queue = queue};
    if (id)
        *id = send.id;
    if (!unit_is_open(unit))
        return unit->error.status;

    if (when.after_ms < 0 || when.after_ms > LONGEST_DELAY_MS || !*gesta_time_format(when.at).text)
        return unit_fail(
            unit, GESTA_INVALID,
            "a command's time is in the years 1 to 9999, and its delay from 0 to 1,000 "
            "years");

    send.command = subject_encode(unit, &unit->outgoing, command, JSON_COMMAND, (gesta_id){0});
    if (!send.command.text)
        return unit->error.status;
    return stage(unit, send);
}

/* Names often come from callers, who must not be able to replace or cancel a step's timeout. */
static gesta_status check_name(gesta_unit *unit, const char *name)
{
    const gesta_domain *domain = unit->binding->domain;
    for (size_t i = 0; name && i < domain->saga_count; i++) {
        const char *prefix = domain->sagas[i]->task.name;
        size_t length = strlen(prefix);
        if (strncmp(name, prefix, length) == 0 && name[length] == '/')
            return unit_fail(unit, GESTA_INVALID,
                             "names that start with \"%s/\" are the saga's own; choose another",
                             prefix);
    }
    return GESTA_OK;
}

gesta_status gesta_send(gesta_unit *unit, gesta_value command, const gesta_schedule *schedule,
                        gesta_id *id)
{
    if (id)
        *id = (gesta_id){0};
    if (unit_is_open(unit) && !check_name(unit, schedule ? schedule->name : NULL))
        unit_admit_sent(unit, command);
    return unit->error.status ? unit->error.status : send_stage(unit, command, schedule, 0, id);
}

gesta_status send_cancel(gesta_unit *unit, const char *name)
{
    if (!unit_is_open(unit))
        return unit->error.status;
    return stage(unit, (struct send){.name = name});
}

gesta_status gesta_cancel(gesta_unit *unit, const char *name)
{
    if (unit_is_open(unit))
        check_name(unit, name);
    return send_cancel(unit, name ? name : "");
}
