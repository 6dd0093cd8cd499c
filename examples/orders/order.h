/* Orders, and the saga that takes each to its end: it reserves the stock, charges the buyer, waits
 * for the seller's approval and confirms, or undoes what it has done. It does no I/O. */
#ifndef ORDERS_ORDER_H
#define ORDERS_ORDER_H

#include <gesta/gesta.h>

#define APPROVAL_TIMEOUT_MS 1000 /* short enough to watch */

/* What is bought. It is also the saga's data. `cents` is the price of all the units, and `buyer`
 * and `seller` are the numbers of two of the wallet's accounts. */
GESTA_STRUCT(purchase, "Purchase", (gesta_id, product), (uint32_t, units), (int64_t, cents),
             (int64_t, buyer), (int64_t, seller));

/* Commands */

GESTA_STRUCT(place_order, "PlaceOrder", (gesta_id, order), (struct purchase, purchase));
GESTA_STRUCT(approve_order, "ApproveOrder", (gesta_id, order));

/* The whole order at once, but for the payment, which the caller commits together with it. */
GESTA_STRUCT(sell_outright, "SellOutright", (gesta_id, order), (struct purchase, purchase));

/* Events */

GESTA_STRUCT(order_placed, "OrderPlaced", (struct purchase, purchase));
GESTA_STRUCT(order_confirmed, "OrderConfirmed");
GESTA_STRUCT(order_cancelled, "OrderCancelled", (const char *, reason));

/* State. Only a cancelled order has a reason. */

enum order_status {
    ORDER_OPEN,
    ORDER_CONFIRMED,
    ORDER_CANCELLED
};

GESTA_STRUCT(order, "Order", (struct purchase, purchase),
             (enum order_status, status, .names = GESTA_NAMES("Open", "Confirmed", "Cancelled")),
             GESTA_OPTIONAL_OF(const char *, reason));

extern const gesta_reason empty_order;

/* Each instance has its order's id. */
extern const gesta_saga purchase_saga;

/* Adds orders and their saga to a domain, which also needs stock_wire() and account_wire(). */
void order_wire(gesta_domain *domain);

#endif
