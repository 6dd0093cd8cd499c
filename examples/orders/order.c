#include "order.h"

#include "account.h"
#include "stock.h"

static const char *const statuses[] = {"Open", "Confirmed", "Cancelled", NULL};

/* clang-format off */
static GESTA_TYPE(purchase, "Purchase",
                  GESTA_FIELD(purchase, product),
                  GESTA_FIELD(purchase, units),
                  GESTA_FIELD(purchase, cents),
                  GESTA_FIELD(purchase, buyer),
                  GESTA_FIELD(purchase, seller));

GESTA_TYPE(place_order, "PlaceOrder",
           GESTA_FIELD(place_order, order),
           GESTA_FIELD(place_order, purchase, .of = &purchase_type));
GESTA_TYPE(approve_order, "ApproveOrder",
           GESTA_FIELD(approve_order, order));
GESTA_TYPE(sell_outright, "SellOutright",
           GESTA_FIELD(sell_outright, order),
           GESTA_FIELD(sell_outright, purchase, .of = &purchase_type));

GESTA_TYPE(order_placed, "OrderPlaced",
           GESTA_FIELD(order_placed, purchase, .of = &purchase_type));
GESTA_EMPTY_TYPE(order_confirmed, "OrderConfirmed");
GESTA_TYPE(order_cancelled, "OrderCancelled",
           GESTA_FIELD(order_cancelled, reason));

GESTA_TYPE(order, "Order",
           GESTA_FIELD(order, purchase, .of = &purchase_type),
           GESTA_FIELD(order, status, .names = statuses),
           GESTA_OPTIONAL(order, reason));
/* clang-format on */

const gesta_reason empty_order = {"EmptyOrder", "an order needs at least one unit"};

static void apply(void *state, gesta_value event, gesta_arena *arena)
{
    struct order *order = state;
    const struct order_placed *placed = GESTA_AS(event, order_placed);
    const struct order_cancelled *cancelled = GESTA_AS(event, order_cancelled);
    (void)arena;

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
    const struct order *order = gesta_load(unit, &order_type, saga->id);
    stock_sell(unit, order->purchase.product, saga->id, order->purchase.units);
    return gesta_emit(unit, order, (gesta_value){.type = &order_confirmed_type});
}

static gesta_status cancel(gesta_unit *unit, const gesta_instance *saga)
{
    const struct order *order = gesta_load(unit, &order_type, saga->id);
    return gesta_emit(unit, order, GESTA_VALUE(order_cancelled, .reason = saga->failure));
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
    const struct order *order = gesta_create(unit, &order_type, id);
    gesta_emit(unit, order, GESTA_VALUE(order_placed, .purchase = purchase));
    return order;
}

static gesta_status sell_outright(gesta_unit *unit, gesta_value value)
{
    const struct sell_outright *command = GESTA_AS(value, sell_outright);
    const struct order *order = open_order(unit, command->order, command->purchase);
    stock_reserve(unit, command->purchase.product, command->order, command->purchase.units);
    stock_sell(unit, command->purchase.product, command->order, command->purchase.units);
    return gesta_emit(unit, order, GESTA_EMPTY(order_confirmed));
}

static gesta_status place_order(gesta_unit *unit, gesta_value value)
{
    const struct place_order *command = GESTA_AS(value, place_order);
    open_order(unit, command->order, command->purchase);
    return gesta_saga_start(unit, &purchase_saga, command->order,
                            (gesta_value){&purchase_type, &command->purchase});
}

/* An approval may come before the saga waits for it. After the timeout it changes nothing. */
static gesta_status approve_order(gesta_unit *unit, gesta_value value)
{
    const struct approve_order *command = GESTA_AS(value, approve_order);
    gesta_load(unit, &order_type, command->order);
    return gesta_saga_signal(unit, &purchase_saga, command->order, "approval", NULL);
}

void order_wire(gesta_domain *domain)
{
    gesta_aggregate(domain, &order_type, apply,
                    GESTA_TYPES(&order_placed_type, &order_confirmed_type, &order_cancelled_type));
    gesta_declare_saga(domain, &purchase_saga);
    gesta_on_command(domain, &place_order_type, place_order);
    gesta_on_command(domain, &approve_order_type, approve_order);
    gesta_on_command(domain, &sell_outright_type, sell_outright);
}
