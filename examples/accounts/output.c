#include "output.h"

#include <inttypes.h>
#include <stdio.h>

int exit_code_of(gesta_status status)
{
    switch (status) {
    case GESTA_OK:
        return EXIT_OK;
    case GESTA_REFUSED:
    case GESTA_NOT_FOUND:
    case GESTA_INVALID:
        return EXIT_REFUSED;
    default:
        return EXIT_FAILED;
    }
}

int report(const gesta_error *error)
{
    fprintf(stderr, "accounts: %s: %s\n", gesta_error_name(error), error->message);
    return exit_code_of(error->status);
}

/* Prints the inside of a JSON string, with nothing in it that a terminal would obey. */
static void print_escaped(const char *text)
{
    while (*text) {
        gesta_character character = gesta_character_at(text);
        if (*text == '"' || *text == '\\')
            printf("\\%c", *text);
        else if (character.is_safe)
            fwrite(text, 1, character.size, stdout);
        else
            printf("\\u%04" PRIx32, character.code_point);
        text += character.size;
    }
}

void print_account(gesta_id id, const struct account *account)
{
    printf("{\"id\":\"%s\",\"login\":\"", gesta_id_format(id).text);
    print_escaped(account->login);
    fputs("\",\"email\":\"", stdout);
    print_escaped(account->email);
    if (account->suspended) {
        fputs("\",\"suspended\":\"", stdout);
        print_escaped(account->suspended);
    }
    puts("\"}");
}

void print_result(const gesta_error *result, uint64_t bad_line)
{
    if (result->status == GESTA_OK) {
        puts("{\"ok\":true}");
        return;
    }
    printf("{\"ok\":false,\"error\":\"%s\",\"message\":\"", gesta_error_name(result));
    if (bad_line)
        printf("line %" PRIu64 ": ", bad_line);
    print_escaped(result->message);
    puts("\"}");
}
