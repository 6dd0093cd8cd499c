#include "stock.h"

/* clang-format off */
GESTA_TYPE(receive_stock, "ReceiveStock",
           GESTA_FIELD(receive_stock, product),
           GESTA_FIELD(receive_stock, units));

GESTA_TYPE(stock_received, "StockReceived",
           GESTA_FIELD(stock_received, units));
GESTA_TYPE(stock_reserved, "StockReserved",
           GESTA_FIELD(stock_reserved, order),
           GESTA_FIELD(stock_reserved, units));
GESTA_TYPE(stock_released, "StockReleased",
           GESTA_FIELD(stock_released, order),
           GESTA_FIELD(stock_released, units));
GESTA_TYPE(stock_sold, "StockSold",
           GESTA_FIELD(stock_sold, order),
           GESTA_FIELD(stock_sold, units));

GESTA_TYPE(stock, "Stock",
           GESTA_FIELD(stock, available),
           GESTA_FIELD(stock, reserved),
           GESTA_FIELD(stock, sold));
/* clang-format on */

const gesta_reason out_of_stock = {"OutOfStock", "too few units are available"};

static void apply(void *state, gesta_value event, gesta_arena *arena)
{
    struct stock *stock = state;
    const struct stock_received *received = GESTA_AS(event, stock_received);
    const struct stock_reserved *reserved = GESTA_AS(event, stock_reserved);
    const struct stock_released *released = GESTA_AS(event, stock_released);
    const struct stock_sold *sold = GESTA_AS(event, stock_sold);
    (void)arena;

    if (received) {
        stock->available += received->units;
    } else if (reserved) {
        stock->available -= reserved->units;
        stock->reserved += reserved->units;
    } else if (released) {
        stock->reserved -= released->units;
        stock->available += released->units;
    } else if (sold) {
        stock->reserved -= sold->units;
        stock->sold += sold->units;
    }
}

static gesta_status receive_stock(gesta_unit *unit, gesta_value value)
{
    const struct receive_stock *command = GESTA_AS(value, receive_stock);
    const struct stock *stock = gesta_get(unit, &stock_type, command->product);
    return gesta_emit(unit, stock, GESTA_VALUE(stock_received, .units = command->units));
}

gesta_status stock_reserve(gesta_unit *unit, gesta_id product, gesta_id order, uint32_t units)
{
    const struct stock *stock = gesta_get(unit, &stock_type, product);
    if (units > stock->available)
        return gesta_refuse(unit, &out_of_stock);
    return gesta_emit(unit, stock, GESTA_VALUE(stock_reserved, .order = order, .units = units));
}

gesta_status stock_release(gesta_unit *unit, gesta_id product, gesta_id order, uint32_t units)
{
    const struct stock *stock = gesta_load(unit, &stock_type, product);
    return gesta_emit(unit, stock, GESTA_VALUE(stock_released, .order = order, .units = units));
}

gesta_status stock_sell(gesta_unit *unit, gesta_id product, gesta_id order, uint32_t units)
{
    const struct stock *stock = gesta_load(unit, &stock_type, product);
    return gesta_emit(unit, stock, GESTA_VALUE(stock_sold, .order = order, .units = units));
}

void stock_wire(gesta_domain *domain)
{
    gesta_aggregate(domain, &stock_type, apply,
                    GESTA_TYPES(&stock_received_type, &stock_reserved_type, &stock_released_type,
                                &stock_sold_type));
    gesta_on_command(domain, &receive_stock_type, receive_stock);
}
