/* A projection: how many orders each product has had, in the table order_count. Workers keep it,
 * a moment behind the events. Creating and reading the table is plain libpq. */
#ifndef ORDERS_COUNTS_H
#define ORDERS_COUNTS_H

#include <gesta/gesta.h>

#define COUNTS_SUBSCRIPTION "order counts"

struct counts {
    gesta_id product;
    int64_t placed;
    int64_t confirmed;
    int64_t cancelled;
};

/* After order_wire(). */
void counts_wire(gesta_domain *domain);

/* These take the store's options, with the schema given, and print why they fail. */
bool counts_create_table(const gesta_options *options);
bool counts_read(const gesta_options *options, gesta_id product, struct counts *counts);

/* Deletes a product's row behind the projection's back, to give a rebuild something to repair. */
bool counts_lose(const gesta_options *options, gesta_id product);

#endif
