/* How the message of a failure is stored. A handler's or the server's message may quote whatever
 * the failed unit had in hand: cut short, escaped or in another case, so no search could find it.
 * If that included personal data, the message is stored as
 *
 *     a summary that is made only of names and codes, a newline, and the message in an envelope
 *
 * or as the summary alone where it cannot be encrypted. A message itself never has a newline. */
#ifndef DOMAIN_ERASURE_MESSAGE_H
#define DOMAIN_ERASURE_MESSAGE_H

#include "domain/model/exposure.h"

#define MESSAGE_SEPARATOR '\n'

/* The server may also quote the application's own tables, whatever the unit had in hand. If the
 * error is of that kind and the exposure names nobody, this notes that it has unknown subjects. */
void message_suspect_tables(const gesta_domain *domain, const gesta_error *error,
                            struct exposure *exposure);

/* Whether the error's message could quote the data of these subjects. */
bool message_may_quote(const gesta_error *error, const struct exposure *exposure);

/* Replaces the error's message by its summary, if it may quote their data. This is for a place that
 * nothing decrypts. */
void message_withhold(gesta_error *error, const struct exposure *exposure);

/* The text to store for the error, which may be its own message. If memory runs out, it still
 * quotes nothing. */
const char *message_to_store(gesta_arena *arena, const gesta_error *error,
                             const struct exposure *exposure);

#endif
