/* Checking that a store's tables agree with each other, as `gesta verify` does. */
#ifndef GESTA_VERIFY_H
#define GESTA_VERIFY_H

#include <gesta/store.h>

#define GESTA_MAX_FAULTS 100 /* that are listed for each check */

/* Gets the name of a check, as docs/cli.md lists them, and one fault that it found. Both live until
 * it returns. `fault` may quote any stored text, so escape it before you print it. */
typedef void gesta_fault_visitor(void *context, const char *check, const char *fault);

/* Reads the whole store as of one moment, beside writers and within the call's timeout, and changes
 * nothing. GESTA_OK means that all checks ran, whatever they found. */
GESTA_API GESTA_CHECKED gesta_status gesta_store_verify(gesta_store *store, const gesta_call *call,
                                                        gesta_fault_visitor *visit, void *context,
                                                        gesta_error *error);

#endif
