/* A folded text is UTF-8, is not empty, agrees with utf8proc, and folds to itself. */
#include "tests/fuzz/fuzz.h"

#include "domain/crypto/fold.h"
#include "domain/type/field.h"

#include <utf8proc.h>

/* The same steps, by utf8proc alone. */
static char *fold_slowly(const char *text)
{
    static const int steps[] = {UTF8PROC_DECOMPOSE,
                                UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD |
                                    UTF8PROC_IGNORE,
                                UTF8PROC_COMPOSE};
    uint8_t *result = (uint8_t *)strdup(text);
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++) {
        uint8_t *before = result;
        require(utf8proc_map(before, 0, &result,
                             (utf8proc_option_t)(steps[i] | UTF8PROC_NULLTERM | UTF8PROC_STABLE)) >=
                0);
        free(before);
    }
    return (char *)result;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct folded once;
    static struct folded twice;
    char *text = framed("", data, size, "");
    gesta_error error;
    gesta_status status = fold_text(text, &once, &error);
    require(status == GESTA_OK || status == GESTA_INVALID);
    if (!status) {
        require(once.size && once.size == strlen(once.text) && text_is_utf8(once.text, once.size));
        require(!fold_text(once.text, &twice, &error) && strcmp(once.text, twice.text) == 0);
        char *untrimmed = fold_slowly(text);
        require(strstr(untrimmed, once.text));
        free(untrimmed);
    }
    free(text);
    return 0;
}
