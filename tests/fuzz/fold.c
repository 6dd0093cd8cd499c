/* A folded text is UTF-8, is not empty, and folds to itself. */
#include "tests/fuzz/fuzz.h"

#include "domain/field.h"
#include "domain/fold.h"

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
    }
    free(text);
    return 0;
}
