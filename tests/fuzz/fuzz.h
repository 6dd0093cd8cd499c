/* What the libFuzzer targets share. Each checks a property of whatever it is given. */
#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define require(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "not true: %s\n", #condition), abort()))

/* The input between two texts, for free(), in a block so tight that ASan sees a read past it. */
static inline char *framed(const char *before, const uint8_t *data, size_t size, const char *after)
{
    char *text = NULL;
    require(asprintf(&text, "%s%.*s%s", before, (int)size, (const char *)data, after) >= 0);
    char *tight = strdup(text);
    require(tight);
    free(text);
    return tight;
}

#endif
