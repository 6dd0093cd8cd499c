#include "domain/model/origin.h"

#include "domain/json/scanner.h"

bool imported_is_handled(const gesta_record *record)
{
    for (struct members each = {.at = record->origin}; members_next(&each);)
        if (span_is(members_whole(&each), ORIGIN_HANDLED))
            return true;
    return false;
}
