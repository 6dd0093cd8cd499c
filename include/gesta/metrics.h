/* What a store has counted since it was opened, and how far behind its subscriptions are. See
 * docs/operations.md for the list. Labels hold only names from the domain and the library. */
#ifndef GESTA_METRICS_H
#define GESTA_METRICS_H

#include <gesta/store.h>

#define GESTA_METRICS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

typedef struct gesta_label {
    const char *name, *value;
} gesta_label;

/* One number, in Prometheus's terms. */
typedef struct gesta_sample {
    const char *name;
    const char *suffix; /* of a histogram's name: "_bucket", "_sum" or "_count"; else "" */
    const char *type;   /* "counter", "gauge" or "histogram" */
    const char *help;
    gesta_label labels[2];
    size_t label_count;
    double value;
} gesta_sample;

/* Gets each sample, which lives until it returns. Those of one name come together. */
typedef void gesta_sample_visitor(void *context, const gesta_sample *sample);

/* Visits the samples on the calling thread, without holding any command up. If the domain has
 * subscriptions that a worker runs, it asks the server for their lag. The lag is left out if the
 * answer takes over a second. */
GESTA_API void gesta_metrics_read(gesta_store *store, gesta_sample_visitor *visit, void *context);

/* The same in Prometheus's text format, for free(). It fails only when out of memory. */
GESTA_API GESTA_CHECKED gesta_status gesta_metrics_text(gesta_store *store, char **text,
                                                        gesta_error *error);

#endif
