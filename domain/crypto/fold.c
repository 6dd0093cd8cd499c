#include "domain/crypto/fold.h"

#include "domain/base/error.h"
#include "domain/type/field.h"

#include <stdlib.h>
#include <utf8proc.h>

/* Steps over one character of valid UTF-8. */
static int32_t next_character(const char **at)
{
    utf8proc_int32_t c = (unsigned char)**at;
    *at += c < 0x80 ? 1 : utf8proc_iterate((const utf8proc_uint8_t *)*at, -1, &c);
    return c;
}

/* The characters with the property White_Space that NFKC leaves. */
static bool is_space(int32_t c)
{
    return c == ' ' || (c >= '\t' && c <= '\r') || c == 0x85 || c == 0x1680 || c == 0x2028 ||
           c == 0x2029;
}

static gesta_status keep_trimmed(const char *text, struct folded *folded, gesta_error *error)
{
    const char *start = NULL;
    const char *end = NULL;
    for (const char *at = text; *at;) {
        const char *here = at;
        if (!is_space(next_character(&at))) {
            start = start ? start : here;
            end = at;
        }
    }
    if (!start)
        return PATH_INVALID(error, NULL, "is empty, or only white space and invisible characters");
    folded->size = (size_t)(end - start);
    if (folded->size > GESTA_MAX_KEY_BYTES)
        return PATH_INVALID(error, NULL, "is longer than %d bytes once folded",
                            GESTA_MAX_KEY_BYTES);
    memcpy(folded->text, start, folded->size);
    folded->text[folded->size] = '\0';
    return GESTA_OK;
}

/* Some versions of utf8proc drop U+11A7 when composing it after a leading consonant and a vowel.
 * Refusing that everywhere keeps a key's hash the same whichever version is linked. */
static bool has_unstable_hangul(const char *decomposed)
{
    int32_t first = 0;
    int32_t second = 0;
    while (*decomposed) {
        int32_t c = next_character(&decomposed);
        if (c == 0x11a7 && first >= 0x1100 && first <= 0x1112 && second >= 0x1161 &&
            second <= 0x1175)
            return true;
        first = second;
        second = c;
    }
    return false;
}

static int by_number(const void *a, const void *b)
{
    uint64_t first = *(const uint64_t *)a;
    uint64_t second = *(const uint64_t *)b;
    if (first == second)
        return 0;
    return first < second ? -1 : 1;
}

/* Puts each run of marks in canonical order. utf8proc_map() does that in quadratic time. */
static bool order_marks(int32_t *characters, size_t count)
{
    uint64_t *ranks = malloc(count * sizeof *ranks + 1);
    if (!ranks)
        return false;
    for (size_t start = 0, end = 0; start < count; start = ++end) {
        for (; end < count; end++) {
            uint64_t class = (uint64_t)utf8proc_get_property(characters[end])->combining_class;
            if (!class)
                break;
            /* Sorts by class, then by place to be stable, and carries the character along. */
            ranks[end] = class << 56 | (uint64_t)end << 32 | (uint64_t)characters[end];
        }

        if (end - start > 1)
            qsort(ranks + start, end - start, sizeof *ranks, by_number);
        for (size_t i = start; i < end; i++)
            characters[i] = (int32_t)(uint32_t)ranks[i];
    }
    free(ranks);
    return true;
}

/* Gives how many characters there are, whatever the room, or utf8proc's error. */
static ssize_t decompose(const char *text, utf8proc_option_t options, int32_t *characters,
                         ssize_t room)
{
    ssize_t count = 0;
    while (*text) {
        int32_t c = next_character(&text);
        ssize_t at = count < room ? count : room;
        ssize_t more = utf8proc_decompose_char(c, characters + at, room - at, options, NULL);
        if (more < 0)
            return more;
        count += more;
    }
    return count;
}

/* The caller frees `*mapped`. */
static gesta_status map(const char *text, int flags, char **mapped, gesta_error *error)
{
    utf8proc_option_t options = (utf8proc_option_t)(flags | UTF8PROC_STABLE);
    ssize_t count = decompose(text, options, &(int32_t){0}, 0);
    if (count < 0)
        return PATH_INVALID(error, NULL, "has a code point that is unassigned in Unicode %s",
                            utf8proc_unicode_version());

    int32_t *characters = calloc((size_t)count + 1, sizeof *characters);
    *mapped = (char *)characters; /* the UTF-8 is written over them */
    if (!characters)
        return error_no_memory(error);

    decompose(text, options, characters, count);
    if (!order_marks(characters, (size_t)count) ||
        utf8proc_reencode(characters, count, options) < 0)
        return error_no_memory(error);
    return GESTA_OK;
}

/* NFD comes first because folding turns the mark U+0345 into a letter, after which the marks
 * around it can no longer be put in order. */
static gesta_status fold_unicode(const char *text, struct folded *folded, gesta_error *error)
{
    if (!text_is_utf8(text, strlen(text)))
        return PATH_INVALID(error, NULL, "is not valid UTF-8");

    char *ordered = NULL;
    char *mapped = NULL;
    char *composed = NULL;
    gesta_status status = map(text, UTF8PROC_DECOMPOSE | UTF8PROC_REJECTNA, &ordered, error);
    if (status == GESTA_OK)
        status =
            map(ordered, UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE,
                &mapped, error);
    if (status == GESTA_OK && has_unstable_hangul(mapped))
        status =
            PATH_INVALID(error, NULL, "has U+11A7 after a Hangul syllable, which cannot be folded");
    if (status == GESTA_OK)
        status = map(mapped, UTF8PROC_COMPOSE, &composed, error);
    if (status == GESTA_OK)
        status = keep_trimmed(composed, folded, error);

    free(composed);
    free(mapped);
    free(ordered);
    return status;
}

gesta_status fold_text(const char *text, struct folded *folded, gesta_error *error)
{
    size_t size = strnlen(text, GESTA_MAX_KEY_BYTES + 1);
    if (size > GESTA_MAX_KEY_BYTES)
        return PATH_INVALID(error, NULL, "is longer than %d bytes", GESTA_MAX_KEY_BYTES);
    if (!text_is_ascii(text, size))
        return fold_unicode(text, folded, error);
    gesta_status status = keep_trimmed(text, folded, error);
    for (size_t i = 0; status == GESTA_OK && i < folded->size; i++)
        if (folded->text[i] >= 'A' && folded->text[i] <= 'Z')
            folded->text[i] += 'a' - 'A';
    return status;
}

const char *fold_unicode_version(void)
{
    return utf8proc_unicode_version();
}
