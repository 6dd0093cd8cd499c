/* cmocka, with the headers that it needs first. */
#ifndef TESTS_SUPPORT_TEST_H
#define TESTS_SUPPORT_TEST_H

#include <gesta/gesta.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#define UNUSED __attribute__((unused))
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

#define assert_contains(text, part)                             \
    do {                                                        \
        const char *text_ = (text);                             \
        if (!strstr(text_, part))                               \
            fail_msg("expected \"%s\" in \"%s\"", part, text_); \
    } while (0)

/* `call` must fill in `error`, whose message is shown if the status is another. */
#define assert_status(call, expected, error)                                           \
    do {                                                                               \
        gesta_status status_ = (call);                                                 \
        if (status_ != (expected))                                                     \
            fail_msg("expected %s, got %s: %s", #expected, gesta_error_name(&(error)), \
                     status_ == GESTA_OK ? "" : (error).message);                      \
    } while (0)

#endif
