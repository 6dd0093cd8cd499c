/* The recorded shapes of event types, as typed calls of sql/functions/shapes/. */
#ifndef LIB_DB_SHAPES_H
#define LIB_DB_SHAPES_H

#include "lib/db/db.h"

#include <jansson.h>

struct recorded_shapes {
    int64_t revision; /* changes with every registration */
    json_t *shapes;   /* as shape_plan() takes them; for json_decref() */
};

/* Reads the shapes of these aggregate types, whose list ends with NULL. `fences` has room for each
 * type, and gets the codes that a commit must know in order to write them, followed by zeros. */
gesta_status db_read_shapes(const struct db *db, const char *const *types,
                            struct recorded_shapes *recorded, int32_t *fences, int64_t deadline_us,
                            gesta_error *error);

struct shapes_request {
    int64_t revision;   /* that the plan was made from; at any other, nothing is done */
    const json_t *plan; /* from shape_plan() */
    bool only_check;
};

struct shapes_outcome {
    bool is_blocked; /* by a commit under way */
    bool has_misfit; /* the store may have events of a shape that the program cannot read */
    size_t misfit;   /* its place among the plan's misfits */
};

gesta_status db_register_shapes(const struct db *db, const struct shapes_request *request,
                                struct shapes_outcome *outcome, int64_t deadline_us,
                                gesta_error *error);

#endif
