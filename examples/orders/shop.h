/* What one run of the demo trades with: a new product, buyer and seller, so that earlier runs do
 * not matter. A function that returns false has printed why. */
#ifndef ORDERS_SHOP_H
#define ORDERS_SHOP_H

#include "counts.h"
#include "order.h"
#include "stock.h"

enum {
    OPENING_UNITS = 50,
    OPENING_CENTS = 20000, /* the buyer's */
    PRICE_CENTS = 1000,
    MAX_ORDERS = 16
};

struct shop {
    gesta_store *store;
    gesta_store *wallets; /* the same, or the accounts' own */
    gesta_id product;
    int64_t buyer, seller;
    gesta_id orders[MAX_ORDERS];
    size_t order_count;
};

/* The shop, when nothing is under way. */
struct books {
    struct stock stock;
    int64_t buyer_cents, seller_cents;

    /* From the orders themselves: */
    struct counts counts;
    int64_t confirmed_units, confirmed_cents;
    char outcomes[MAX_ORDERS][64]; /* "open", "confirmed", or "cancelled: " and the reason */
};

/* Whether a call that filled in `error` succeeded. */
bool succeeded(gesta_status status, const gesta_error *error);

bool shop_open(struct shop *shop, gesta_store *store, gesta_store *wallets);
struct purchase shop_purchase(const struct shop *shop, uint32_t units);
bool shop_place_order(struct shop *shop, uint32_t units, bool is_approved);

/* Waits for the sagas of all its orders to end. */
bool shop_await_orders(const struct shop *shop);

bool shop_read_books(const struct shop *shop, struct books *books);

#endif
