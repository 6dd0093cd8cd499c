/* A shape is the schema of an event type's JSON, itself stored as JSON so that later programs can
 * check that they read it correctly. It lists the event's struct and then those within it. A field
 * refers to a struct by its place in the list:
 *
 *     [{"name":"Paid","fields":{"by":{"kind":"struct","of":1}}},
 *      {"name":"Card","fields":{"last4":{"kind":"text"}}}] */
#ifndef DOMAIN_SHAPE_SHAPE_H
#define DOMAIN_SHAPE_SHAPE_H

#include <gesta/type.h>

#include <jansson.h>

/* For json_decref(); NULL when out of memory. The type has passed type_check(). */
json_t *shape_describe(const gesta_type *type);

enum misfit {
    MISFIT_NONE,
    MISFIT_LOUD,  /* some events would fail to decode */
    MISFIT_SILENT /* some would decode, to the wrong values */
};

/* Gives the worst that can happen when `reader` decodes what `writer` wrote. `why` then has the
 * type, the field and the cure. GESTA_FAILED when out of memory. */
gesta_status shape_compare(const json_t *writer, const json_t *reader, enum misfit *misfit,
                           gesta_error *why);

#endif
