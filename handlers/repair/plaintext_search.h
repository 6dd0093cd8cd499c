/* Searching a store for personal text that is not encrypted: from a raw import, or from before its
 * field was personal. Destroying a key would leave such text as it is, so the subjects that are
 * found cannot be forgotten until `admin encrypt` has run: see
 * sql/functions/erasure/refuse_plain.sql. */
#ifndef HANDLERS_REPAIR_PLAINTEXT_SEARCH_H
#define HANDLERS_REPAIR_PLAINTEXT_SEARCH_H

#include "handlers/repair/stored.h"
#include "lib/db/plaintext.h"

/* For a store that is opening, once its shapes are recorded. Each aggregate type and command is
 * searched once for its personal fields. Unless it `may_take_long`, only a short log is, and nobody
 * can be forgotten meanwhile. */
gesta_status plain_search_at_open(gesta_store *store, bool may_take_long, gesta_error *error);

/* Adds the subjects that have such text in an event or a sent command. */
gesta_status plain_findings_add(struct plain_findings *findings, const struct binding *binding,
                                const gesta_record *record, gesta_error *error);

/* Records that all such text in the store's domain has been encrypted, but for what is `left`. */
gesta_status plain_search_end(gesta_store *store, const struct plain_findings *left,
                              gesta_error *error);

#endif
