#include "domain/model/handler.h"

#include "domain/base/error.h"

gesta_status handler_failed(gesta_status returned, const char *handled, gesta_error *error)
{
    const char *name = gesta_error_name(&(gesta_error){.status = returned});
    bool is_made_up = returned == GESTA_REFUSED || returned == GESTA_CONFLICT ||
                      returned == GESTA_UNKNOWN || (unsigned)returned > GESTA_FAILED;
    if (is_made_up)
        return error_set(error, GESTA_MISUSE,
                         "the handler of \"%s\" made up the status %s; to refuse, return "
                         "gesta_refuse()",
                         handled, name);
    return error_set(error, returned, "the handler of \"%s\" returned %s", handled, name);
}
