#include "domain/erasure/message.h"

#include "domain/base/error.h"
#include "domain/model/envelope.h"

#define WITHHELD "the message may quote personal data, so see the worker's log"

enum {
    MOST_SUBJECTS = 100 /* with more, the list of them would dwarf the message */
};

/* A reason is a constant, and so is its own message. */
static bool is_constant(const gesta_error *error)
{
    const gesta_reason *reason = error->reason;
    return reason && strcmp(error->message, reason->message ? reason->message : reason->name) == 0;
}

void message_suspect_tables(const gesta_domain *domain, const gesta_error *error,
                            struct exposure *exposure)
{
    /* A data exception quotes the value, and PL/pgSQL's RAISE whatever its author likes. */
    bool quotes_values =
        strncmp(error->sqlstate, "22", 2) == 0 || strncmp(error->sqlstate, "P0", 2) == 0;
    exposure->has_others |= domain->has_personal && quotes_values && !exposure->count;
}

bool message_may_quote(const gesta_error *error, const struct exposure *exposure)
{
    return error->status && !exposure_is_empty(exposure) && !is_constant(error);
}

void message_withhold(gesta_error *error, const struct exposure *exposure)
{
    if (!message_may_quote(error, exposure))
        return;

    gesta_error summary;
    error_set(&summary, error->status, "%s", gesta_error_name(error));
    if (error->sqlstate[0])
        error_set(&summary, error->status, "%s, SQLSTATE %s", summary.message, error->sqlstate);
    if (error->aggregate)
        error_set(&summary, error->status, "%s, %s %s", summary.message, error->aggregate->name,
                  gesta_id_format(error->id).text);

    memcpy(error->message, WITHHELD, sizeof WITHHELD);
    error_wrap(error, error->status, "%s", summary.message);
}

const char *message_to_store(gesta_arena *arena, const gesta_error *error,
                             const struct exposure *exposure)
{
    if (!message_may_quote(error, exposure))
        return error->message;

    gesta_error summary;
    error_copy(&summary, error);
    message_withhold(&summary, exposure);

    const char *envelope =
        exposure->count <= MOST_SUBJECTS ? envelope_encrypt(arena, exposure, error->message) : NULL;
    const char *stored =
        envelope ? arena_print(arena, "%s%c%s", summary.message, MESSAGE_SEPARATOR, envelope)
                 : arena_print(arena, "%s", summary.message);
    return stored ? stored : WITHHELD;
}
