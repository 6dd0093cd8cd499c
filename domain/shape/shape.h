/* A shape is what a field table says about stored JSON, in a form that outlives the program: a
 * list of structs, the event's own first, whose fields refer to others by their place in it. */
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
