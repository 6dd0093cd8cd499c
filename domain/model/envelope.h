/* A text that is encrypted under the keys of several subjects together, so that forgetting any one
 * of them destroys it. For one subject it is an ordinary ciphertext. See docs/format.md. */
#ifndef DOMAIN_MODEL_ENVELOPE_H
#define DOMAIN_MODEL_ENVELOPE_H

#include "domain/model/exposure.h"

/* NULL if the key of one of the subjects is not known, or when out of memory. */
const char *envelope_encrypt(gesta_arena *arena, const struct exposure *exposure, const char *text);

/* The subjects that an envelope names, with only their ids. None if it is malformed. */
struct exposure envelope_subjects(gesta_arena *arena, const char *envelope);

/* Takes those subjects with their keys. NULL if one has no key or a newer one, or when
 * out of memory. */
const char *envelope_decrypt(gesta_arena *arena, const struct exposure *exposure,
                             const char *envelope);

#endif
