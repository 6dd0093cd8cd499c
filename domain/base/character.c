#include <gesta/character.h>

#include <utf8proc.h>

gesta_character gesta_character_at(const char *text)
{
    if (*text >= ' ' && *text <= '~')
        return (gesta_character){(uint32_t)*text, 1, 1, .is_safe = true, .is_visible = true};

    utf8proc_int32_t c = 0;
    utf8proc_ssize_t size = utf8proc_iterate((const utf8proc_uint8_t *)text, -1, &c);
    if (size < 1)
        return (gesta_character){.code_point = 0xfffd, .size = 1};

    utf8proc_category_t category = utf8proc_category(c);
    bool breaks_or_reverses = (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
    bool is_safe = category != UTF8PROC_CATEGORY_CC && !breaks_or_reverses;
    return (gesta_character){.code_point = (uint32_t)c,
                             .size = (size_t)size,
                             .width = (size_t)utf8proc_charwidth(c),
                             .is_safe = is_safe,
                             .is_visible = is_safe && category != UTF8PROC_CATEGORY_CF};
}
