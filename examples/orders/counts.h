/* A projection: how many orders each product has had, in the table order_count. Workers keep it,
 * a moment behind the events. */
#ifndef ORDERS_COUNTS_H
#define ORDERS_COUNTS_H

#include <gesta/gesta.h>

#define COUNTS_SUBSCRIPTION "order counts"

GESTA_STRUCT(counts, "Counts", (gesta_id, product), (int64_t, placed), (int64_t, confirmed),
             (int64_t, cancelled));

/* After order_wire(). */
void counts_wire(gesta_domain *domain);

gesta_status counts_read(gesta_store *store, gesta_id product, struct counts *counts,
                         gesta_error *error);

/* Deletes a product's row behind the projection's back, to give a rebuild something to repair. */
gesta_status counts_lose(gesta_store *store, gesta_id product, gesta_error *error);

#endif
