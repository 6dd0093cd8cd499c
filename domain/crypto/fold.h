/* Folding the text of keys. The result is part of the stored format: see docs/format.md. */
#ifndef DOMAIN_CRYPTO_FOLD_H
#define DOMAIN_CRYPTO_FOLD_H

#include <gesta/error.h>

struct folded {
    size_t size;
    char text[GESTA_MAX_KEY_BYTES + 1]; /* ends in a NUL */
};

/* NFD, then NFKC_Casefold, then outer white space trimmed. GESTA_INVALID gives the cause without
 * quoting the text, worded to follow a part's name. */
gesta_status fold_text(const char *text, struct folded *folded, gesta_error *error);

/* Such as "15.0.0". A text with a character that this version lacks cannot be folded. */
const char *fold_unicode_version(void);

#endif
