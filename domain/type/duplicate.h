/* Noticing that two files of a program declare different types with one tag. GESTA_STRUCT defines
 * weak symbols, so the linker keeps one of the two and says nothing. */
#ifndef DOMAIN_TYPE_DUPLICATE_H
#define DOMAIN_TYPE_DUPLICATE_H

#include <gesta/error.h>

/* GESTA_MISUSE, naming the tag, if the program has such a pair. */
gesta_status duplicate_check(gesta_error *error);

#endif
