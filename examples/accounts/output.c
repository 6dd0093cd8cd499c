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

/* Controls, line separators and the marks that reverse text: a terminal would obey them. */
static bool is_unprintable(unsigned code_point)
{
    return code_point < 0x20 || (code_point >= 0x7f && code_point <= 0x9f) ||
           (code_point >= 0x2028 && code_point <= 0x202e) ||
           (code_point >= 0x2066 && code_point <= 0x2069);
}

/* Prints the inside of a JSON string. All text that comes from Gesta is valid UTF-8. */
static void print_escaped(const char *text)
{
    for (const unsigned char *at = (const unsigned char *)text; *at;) {
        const unsigned char *start = at++;
        unsigned code_point = *start & (*start < 0x80 ? 0x7fU : *start < 0xe0 ? 0x1fU : 0x0fU);
        while ((*at & 0xc0) == 0x80)
            code_point = code_point << 6 | (*at++ & 0x3fU);

        if (code_point == '"' || code_point == '\\')
            printf("\\%c", *start);
        else if (is_unprintable(code_point))
            printf("\\u%04x", code_point);
        else
            fwrite(start, 1, (size_t)(at - start), stdout);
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
