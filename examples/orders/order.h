/* Orders, and the saga that takes each to its end: it reserves the stock, charges the buyer, waits
 * for the seller's approval and confirms, or undoes what it has done. It does no I/O. */
#ifndef ORDERS_ORDER_H
#define ORDERS_ORDER_H

#include <gesta/gesta.h>

#define APPROVAL_TIMEOUT_MS 1000 /* short enough to watch */

/* What is bought. It is also the saga's data. */
struct purchase {
    gesta_id product;
    uint32_t units;
    int64_t cents; /* for all of them */
    int64_t buyer; /* the numbers of two of the wallet's accounts */
    int64_t seller;
};

/* Commands */

struct place_order {
    gesta_id order;
    struct purchase purchase;
};

struct approve_order {
    gesta_id order;
};

/* The whole order at once, but for the payment, which the caller commits together with it. */
struct sell_outright {
    gesta_id order;
    struct purchase purchase;
};

extern const gesta_type place_order_type, approve_order_type, sell_outright_type;

/* Events. OrderConfirmed has no fields. */

struct order_placed {
    struct purchase purchase;
};

struct order_cancelled {
    const char *reason;
};

extern const gesta_type order_placed_type, order_confirmed_type, order_cancelled_type;

/* State */

enum order_status {
    ORDER_OPEN,
    ORDER_CONFIRMED,
    ORDER_CANCELLED
};

struct order {
    struct purchase purchase;
    enum order_status status;
    const char *reason; /* why it was cancelled, or NULL */
};

extern const gesta_type order_type;

extern const gesta_reason empty_order;

/* Each instance has its order's id. */
extern const gesta_saga purchase_saga;

/* Adds orders and their saga to a domain, which also needs stock_wire() and account_wire(). */
void order_wire(gesta_domain *domain);

#endif
