#include "stock.h"

const gesta_reason out_of_stock = {"OutOfStock", "too few units are available"};

GESTA_APPLY(stock, stock, event, arena)
{
    const struct stock_received *received = GESTA_AS(event, stock_received);
    const struct stock_reserved *reserved = GESTA_AS(event, stock_reserved);
    const struct stock_released *released = GESTA_AS(event, stock_released);
    const struct stock_sold *sold = GESTA_AS(event, stock_sold);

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

GESTA_HANDLER(receive_stock, unit, command)
{
    const struct stock *stock = GESTA_GET(unit, stock, command->product);
    return GESTA_EMIT(unit, stock, stock_received, .units = command->units);
}

gesta_status stock_reserve(gesta_unit *unit, gesta_id product, gesta_id order, uint32_t units)
{
    const struct stock *stock = GESTA_GET(unit, stock, product);
    if (units > stock->available)
        return gesta_refuse(unit, &out_of_stock);
    return GESTA_EMIT(unit, stock, stock_reserved, .order = order, .units = units);
}

gesta_status stock_release(gesta_unit *unit, gesta_id product, gesta_id order, uint32_t units)
{
    const struct stock *stock = GESTA_LOAD(unit, stock, product);
    return GESTA_EMIT(unit, stock, stock_released, .order = order, .units = units);
}

gesta_status stock_sell(gesta_unit *unit, gesta_id product, gesta_id order, uint32_t units)
{
    const struct stock *stock = GESTA_LOAD(unit, stock, product);
    return GESTA_EMIT(unit, stock, stock_sold, .order = order, .units = units);
}

void stock_wire(gesta_domain *domain)
{
    GESTA_AGGREGATE(domain, stock, stock_received, stock_reserved, stock_released, stock_sold);
    GESTA_COMMAND(domain, receive_stock);
}
