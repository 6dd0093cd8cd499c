/* The stock of each product. It knows nothing of money, and of an order only its id. */
#ifndef ORDERS_STOCK_H
#define ORDERS_STOCK_H

#include <gesta/gesta.h>

/* The command */

struct receive_stock {
    gesta_id product;
    uint32_t units;
};

extern const gesta_type receive_stock_type;

/* Events */

struct stock_received {
    uint32_t units;
};

struct stock_reserved {
    gesta_id order;
    uint32_t units;
};

struct stock_released {
    gesta_id order;
    uint32_t units;
};

struct stock_sold {
    gesta_id order;
    uint32_t units;
};

extern const gesta_type stock_received_type, stock_reserved_type, stock_released_type,
    stock_sold_type;

/* State. Its id is the product's. */

struct stock {
    int64_t available;
    int64_t reserved;
    int64_t sold;
};

extern const gesta_type stock_type;

extern const gesta_reason out_of_stock;

/* For other handlers to call. What an order has reserved, it must release or sell, once. */
gesta_status stock_reserve(gesta_unit *unit, gesta_id product, gesta_id order, uint32_t units);
gesta_status stock_release(gesta_unit *unit, gesta_id product, gesta_id order, uint32_t units);
gesta_status stock_sell(gesta_unit *unit, gesta_id product, gesta_id order, uint32_t units);

void stock_wire(gesta_domain *domain);

#endif
