/* Turning JSON into one of a store's commands. */
#include "domain/base/error.h"
#include "domain/type/value.h"
#include "handlers/store/store.h"

#include <stdlib.h>

gesta_status gesta_command_parse(gesta_store *store, const char *name, const char *json,
                                 size_t size, gesta_value *command, char **token,
                                 gesta_error *error)
{
    *command = (gesta_value){0};
    if (token)
        *token = NULL;
    error_clear(error);

    gesta_arena arena = {0};
    gesta_value parsed = {0};
    const char *parsed_token = NULL;
    gesta_status status =
        json_decode_command(&arena, name, (struct json_text){json, size}, domain_command_named,
                            store->binding.domain, &parsed, token ? &parsed_token : NULL, error);

    char *token_copy = NULL;
    if (!status && parsed_token) {
        token_copy = strdup(parsed_token);
        status = token_copy ? GESTA_OK : error_no_memory(error);
    }
    if (!status)
        status = value_clone(parsed, true, command, error);

    if (!status && token)
        *token = token_copy;
    else
        free(token_copy);
    arena_free(&arena);
    return status;
}
