#include "domain/unit/failure.h"

#include "domain/base/error.h"
#include "domain/model/handler.h"

#include <stdlib.h>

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

    /* An unmet condition gives GESTA_REFUSED at once, but fails the unit only when it finishes. */
    bool passes_unmet_on = returned == GESTA_REFUSED && unit->unmet;
    if (unit->error.status || !returned || passes_unmet_on)
        return unit->error.status;
    return handler_failed(returned, handled, &unit->error);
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
    size_t items = changes->aggregate_count + changes->lookup_count + changes->subject_count;
    if (items + more <= GESTA_MAX_FLUSH_ITEMS + unit->privacy.free_items)
        return true;

    unit_fail(unit, GESTA_INVALID,
              "a flush holds at most %d aggregates, look-ups and added keys; split the work",
              GESTA_MAX_FLUSH_ITEMS);
    return false;
}

static const char *message_of(const gesta_reason *reason)
{
    return reason->message ? reason->message : reason->name;
}

gesta_status gesta_refuse_with(gesta_unit *unit, const gesta_reason *reason, const char *format,
                               ...)
{
    bool replaces = unit->missing.was_seen && unit->error.status == GESTA_NOT_FOUND;
    if (replaces)
        error_clear(&unit->error);
    unit->missing.entry = NULL;
    unit->missing.was_seen = false;

    if (!unit_is_open(unit))
        return unit->error.status;
    if (!reason || !reason->name)
        return unit_fail(unit, GESTA_MISUSE, "a refusal needs a reason with a name");

    va_list args;
    va_start(args, format);
    error_vset(&unit->error, GESTA_REFUSED, format, args);
    va_end(args);
    unit->error.reason = reason;

    if (replaces && unit->missing.place < unit->failures.count)
        error_copy(&unit->failures.errors[unit->missing.place], &unit->error);
    else
        failure_list(unit, &unit->error);
    return GESTA_REFUSED;
}

gesta_status gesta_refuse(gesta_unit *unit, const gesta_reason *reason)
{
    return gesta_refuse_with(unit, reason, "%s", reason ? message_of(reason) : "");
}

void failure_list(gesta_unit *unit, const gesta_error *failure)
{
    gesta_failures *list = &unit->failures;
    if (!unit->collect_failures)
        return;

    /* The list's capacity is the next power of two. */
    bool is_full = (list->count & (list->count - 1)) == 0;
    if (is_full) {
        gesta_error *errors =
            realloc(list->errors, (list->count ? 2 * list->count : 1) * sizeof *errors);
        if (!errors) {
            free(list->errors);
            *list = (gesta_failures){0};
            unit->collect_failures = false;
            return;
        }
        list->errors = errors;
    }
    error_copy(&list->errors[list->count++], failure);
}

void failure_add(gesta_unit *unit, const gesta_error *failure)
{
    failure_list(unit, failure);
    if (!unit->error.status)
        error_copy(&unit->error, failure);
}

void failure_hand_over(gesta_unit *unit, gesta_failures *to)
{
    if (!to)
        return;

    /* Another error, such as the deadline's, may since have taken the place of those listed. */
    const gesta_error *first = unit->failures.count ? unit->failures.errors : NULL;
    if (!first || first->status != unit->error.status || first->reason != unit->error.reason) {
        unit->failures.count = 0;
        if (unit->error.status)
            failure_list(unit, &unit->error);
    }

    *to = (gesta_failures){0};
    if (unit->failures.count) {
        *to = unit->failures;
        unit->failures = (gesta_failures){0};
    }
}
