#include "domain/unit/failure.h"

#include "domain/base/error.h"

#include <stdlib.h>

void failure_list(gesta_unit *unit, const gesta_error *failure)
{
    gesta_failures *list = &unit->failures;
    if (!unit->collect_failures)
        return;
    if (!(list->count & (list->count - 1))) {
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
    const gesta_error *first = unit->failures.count ? unit->failures.errors : NULL;
    /* What was listed may since have been outranked, by the deadline for one. */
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
