#include "character.h"

#include <utf8proc.h>

struct character character_at(const char *text)
{
    utf8proc_int32_t c = 0;
    utf8proc_ssize_t size = utf8proc_iterate((const utf8proc_uint8_t *)text, -1, &c);
    if (size < 1)
        return (struct character){.code_point = 0xfffd, .size = 1};
    bool is_control = utf8proc_category(c) == UTF8PROC_CATEGORY_CC;
    bool breaks_or_reverses = (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
    return (struct character){.code_point = (unsigned)c,
                              .size = (size_t)size,
                              .width = (size_t)utf8proc_charwidth(c),
                              .is_safe = !is_control && !breaks_or_reverses};
}
