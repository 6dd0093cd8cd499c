#include "counts.h"

#include "order.h"

GESTA_STRUCT(of_product, "OfProduct", (gesta_id, product));

/* Adding is safe, since the statement commits with the checkpoint. The table's name has no schema,
 * so that a rebuild can put a copy in its place. */
static gesta_status count(gesta_unit *unit, const gesta_event *event)
{
    const struct order *order = event->state;
    return gesta_sql(unit,
                     "INSERT INTO order_count AS c VALUES ($1, $2, $3, $4)"
                     " ON CONFLICT (product) DO UPDATE SET placed = c.placed + $2,"
                     " confirmed = c.confirmed + $3, cancelled = c.cancelled + $4",
                     GESTA_VALUE(counts, .product = order->purchase.product,
                                 .placed = event->body.type == &order_placed_type,
                                 .confirmed = event->body.type == &order_confirmed_type,
                                 .cancelled = event->body.type == &order_cancelled_type),
                     GESTA_ANY_ROWS, NULL);
}

void counts_wire(gesta_domain *domain)
{
    gesta_sql_setup(domain, "order_count",
                    "CREATE TABLE order_count ("
                    "    product   uuid   PRIMARY KEY,"
                    "    placed    bigint NOT NULL,"
                    "    confirmed bigint NOT NULL,"
                    "    cancelled bigint NOT NULL)");
    gesta_subscribe(domain, &(gesta_subscription){.name = COUNTS_SUBSCRIPTION,
                                                  .listener = count,
                                                  .aggregates = GESTA_TYPES(&order_type),
                                                  .tables = GESTA_NAMES("order_count"),
                                                  .needs_state = true});
}

static void keep(void *counts, gesta_value row)
{
    *(struct counts *)counts = *GESTA_AS(row, counts);
}

gesta_status counts_read(gesta_store *store, gesta_id product, struct counts *counts,
                         gesta_error *error)
{
    *counts = (struct counts){.product = product};
    return gesta_query_sql(store, "SELECT * FROM order_count WHERE product = $1",
                           GESTA_VALUE(of_product, product), &counts_type, NULL, keep, counts,
                           error);
}

gesta_status counts_lose(gesta_store *store, gesta_id product, gesta_error *error)
{
    gesta_unit *unit;
    if (gesta_unit_open(store, NULL, &unit, error) != GESTA_OK)
        return error->status;
    gesta_sql(unit, "DELETE FROM order_count WHERE product = $1", GESTA_VALUE(of_product, product),
              1, NULL);
    gesta_status status = gesta_unit_flush(unit, error);
    gesta_unit_close(unit);
    return status;
}
