#include "order.h"

#include "account.h"
#include "stock.h"

const gesta_reason empty_order = {"EmptyOrder", "an order needs at least one unit"};

GESTA_APPLY(order, order, event, arena)
{
    const struct order_placed *placed = GESTA_AS(event, order_placed);
    const struct order_cancelled *cancelled = GESTA_AS(event, order_cancelled);

    if (placed) {
        order->purchase = placed->purchase;
    } else if (cancelled) {
        order->status = ORDER_CANCELLED;
        order->reason = cancelled->reason;
    } else if (event.type == &order_confirmed_type) {
        order->status = ORDER_CONFIRMED;
    }
}

/* The saga's steps. Each commits with the saga's record of it, so none has to guard against being
 * done twice. A refusal fails the step. */

static gesta_status reserve(gesta_unit *unit, const gesta_instance *saga)
{
    const struct purchase *purchase = GESTA_AS(saga->data, purchase);
    return stock_reserve(unit, purchase->product, saga->id, purchase->units);
}

static gesta_status release(gesta_unit *unit, const gesta_instance *saga)
{
    const struct purchase *purchase = GESTA_AS(saga->data, purchase);
    return stock_release(unit, purchase->product, saga->id, purchase->units);
}

static gesta_status charge(gesta_unit *unit, const gesta_instance *saga)
{
    const struct purchase *purchase = GESTA_AS(saga->data, purchase);
    return account_transfer(unit, purchase->buyer, purchase->seller, purchase->cents);
}

/* If the seller has spent the money, the saga is stuck until someone pays in and retries it. */
static gesta_status refund(gesta_unit *unit, const gesta_instance *saga)
{
    const struct purchase *purchase = GESTA_AS(saga->data, purchase);
    return account_transfer(unit, purchase->seller, purchase->buyer, purchase->cents);
}

static gesta_status confirm(gesta_unit *unit, const gesta_instance *saga)
{
    const struct order *order = GESTA_LOAD(unit, order, saga->id);
    stock_sell(unit, order->purchase.product, saga->id, order->purchase.units);
    return gesta_emit(unit, order, GESTA_EMPTY(order_confirmed));
}

static gesta_status cancel(gesta_unit *unit, const gesta_instance *saga)
{
    const struct order *order = GESTA_LOAD(unit, order, saga->id);
    return GESTA_EMIT(unit, order, order_cancelled, .reason = saga->failure);
}

/* The first has nothing to run. It is there to be compensated, after all the others. */
static const gesta_step steps[] = {
    {.name = "open", .compensate = cancel},
    {.name = "reserve", .run = reserve, .compensate = release},
    {.name = "charge", .run = charge, .compensate = refund},
    {.name = "approval", .awaits = true, .timeout_ms = APPROVAL_TIMEOUT_MS},
    {.name = "confirm", .run = confirm},
};

const gesta_saga purchase_saga = {&purchase_type, steps, sizeof steps / sizeof *steps};

/* Command handlers */

static const struct order *open_order(gesta_unit *unit, gesta_id id, struct purchase purchase)
{
    if (purchase.units == 0)
        gesta_refuse(unit, &empty_order);
    const struct order *order = GESTA_CREATE(unit, order, id);
    GESTA_EMIT(unit, order, order_placed, .purchase = purchase);
    return order;
}

GESTA_HANDLER(sell_outright, unit, command)
{
    const struct order *order = open_order(unit, command->order, command->purchase);
    stock_reserve(unit, command->purchase.product, command->order, command->purchase.units);
    stock_sell(unit, command->purchase.product, command->order, command->purchase.units);
    return gesta_emit(unit, order, GESTA_EMPTY(order_confirmed));
}

GESTA_HANDLER(place_order, unit, command)
{
    open_order(unit, command->order, command->purchase);
    return gesta_saga_start(unit, &purchase_saga, command->order,
                            (gesta_value){&purchase_type, &command->purchase});
}

/* An approval may come before the saga waits for it. After the timeout it changes nothing. */
GESTA_HANDLER(approve_order, unit, command)
{
    (void)GESTA_LOAD(unit, order, command->order);
    return gesta_saga_signal(unit, &purchase_saga, command->order, "approval", NULL);
}

void order_wire(gesta_domain *domain)
{
    GESTA_AGGREGATE(domain, order, order_placed, order_confirmed, order_cancelled);
    gesta_declare_saga(domain, &purchase_saga);
    GESTA_COMMAND(domain, place_order);
    GESTA_COMMAND(domain, approve_order);
    GESTA_COMMAND(domain, sell_outright);
}
