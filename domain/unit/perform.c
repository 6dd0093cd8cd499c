#include "domain/unit/perform.h"

#include "domain/type/value.h"
#include "domain/unit/failure.h"
#include "domain/unit/reply.h"
#include "domain/unit/subject.h"

gesta_status send_perform(gesta_unit *unit, gesta_value command, struct stored_reply *reply)
{
    const gesta_domain *domain = unit->binding->domain;
    *reply = (struct stored_reply){0};

    gesta_value plain = {command.type, value_copy(&unit->arena, command)};
    if (unit_accept(unit, GESTA_OK, "") || subject_open(unit, plain))
        return unit->error.status;

    gesta_command_handler *handler = domain_command(domain, command.type)->handler;
    if (unit_accept(unit, handler(unit, plain), command.type->name))
        return unit->error.status;

    const gesta_type *type = unit->reply.type;
    if (type && domain_reply_named(domain, type->name) == type)
        *reply = (struct stored_reply){type->name, reply_encode(unit, &unit->arena).text};
    return unit->error.status;
}
