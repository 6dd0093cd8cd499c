/* Personal text that is not encrypted: as an import brings it, or as it was stored before its field
 * became personal. This works on the JSON and not on the struct, so that members which the field
 * table lacks are kept. */
#ifndef DOMAIN_IMPORT_PLAINTEXT_H
#define DOMAIN_IMPORT_PLAINTEXT_H

#include "domain/model/personal.h"

/* Gets each personal text that is not erased, encrypted or not, and may point it to another. */
struct rewriter {
    gesta_status (*rewrite)(void *context, gesta_id subject, bool is_encrypted, const char **text,
                            gesta_error *error);
    void *context;
};

/* Whether the events of this aggregate type can have personal text. A saga's data counts. */
bool plain_concerns(const gesta_domain *domain, const struct aggregate_type *type);

/* Rewrites the JSON of a value outside any event. `*json` stays as it is unless a text changes. */
gesta_status plain_rewrite_value(gesta_arena *arena, const gesta_type *type, const char **json,
                                 struct rewriter rewriter, gesta_error *error);

/* The same for `record->json`, by the type that it is stored as. The texts of an event that does
 * not decode are rewritten too; one of an unknown type has none. */
gesta_status plain_rewrite(const gesta_domain *domain, gesta_arena *arena,
                           const struct aggregate_type *type, gesta_record *record,
                           struct rewriter rewriter, gesta_error *error);

/* An upcaster may fill a personal field from one that its old type does not mark, which no erasure
 * would reach. If so, this makes the record one of the current type, with all its text in plain.
 * Its `keys` must open it. */
gesta_status plain_upcast(const struct binding *binding, gesta_arena *arena,
                          const struct aggregate_type *type, gesta_record *record,
                          gesta_error *error);

/* The subjects of unencrypted texts, with repeats. The nil id stands for a text that has none. */
struct plain_subjects {
    gesta_arena *arena;
    gesta_id *ids;
    size_t count;
};

/* These add to `found`. */
gesta_status plain_find(const struct binding *binding, const struct aggregate_type *type,
                        const gesta_record *record, struct plain_subjects *found,
                        gesta_error *error);
gesta_status plain_find_in_value(const gesta_type *type, const char *json,
                                 struct plain_subjects *found, gesta_error *error);

/* A hash of which fields are personal, and whose: of a type, or of an aggregate's events. The
 * order of fields and of wiring does not count. */
gesta_id plain_fields_of(const gesta_type *type);
gesta_id plain_fields_of_aggregate(const gesta_domain *domain, const struct aggregate_type *type);

#endif
