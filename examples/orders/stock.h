/* The stock of each product. It knows nothing of money, and of an order only its id. */
#ifndef ORDERS_STOCK_H
#define ORDERS_STOCK_H

#include <gesta/gesta.h>

/* The command */

GESTA_STRUCT(receive_stock, "ReceiveStock", (gesta_id, product), (uint32_t, units));

/* Events */

GESTA_STRUCT(stock_received, "StockReceived", (uint32_t, units));
GESTA_STRUCT(stock_reserved, "StockReserved", (gesta_id, order), (uint32_t, units));
GESTA_STRUCT(stock_released, "StockReleased", (gesta_id, order), (uint32_t, units));
GESTA_STRUCT(stock_sold, "StockSold", (gesta_id, order), (uint32_t, units));

/* State. Its id is the product's. */

GESTA_STRUCT(stock, "Stock", (int64_t, available), (int64_t, reserved), (int64_t, sold));

extern const gesta_reason out_of_stock;

/* For other handlers to call. What an order has reserved, it must release or sell, once. */
gesta_status stock_reserve(gesta_unit *unit, gesta_id product, gesta_id order, uint32_t units);
gesta_status stock_release(gesta_unit *unit, gesta_id product, gesta_id order, uint32_t units);
gesta_status stock_sell(gesta_unit *unit, gesta_id product, gesta_id order, uint32_t units);

void stock_wire(gesta_domain *domain);

#endif
