#include "atomic.h"

#include "account.h"
#include "demo.h"
#include "order.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const struct {
    const char *story;
    uint32_t units;
    const char *outcome;
} cases[] = {
    {"all is well", 2, "Ok"},
    {"more than the buyer can pay for", 30, "InsufficientFunds"},
    {"more than there are", 60, "OutOfStock"},
    {"and again all is well", 3, "Ok"},
};

/* Two ordinary commands, one for each store. Either one's refusal is the outcome of both. */
static const char *buy(gesta_coordinator *coordinator, struct shop *shop, uint32_t units,
                       gesta_error *error)
{
    gesta_id order = gesta_id_new();
    struct purchase purchase = shop_purchase(shop, units);
    const gesta_value commands[] = {
        GESTA_VALUE(sell_outright, order, purchase),
        GESTA_VALUE(transfer_money, purchase.buyer, purchase.seller, purchase.cents)};
    if (gesta_execute_together(coordinator, commands, NULL, NULL, error) == GESTA_OK)
        shop->orders[shop->order_count++] = order;
    return gesta_error_name(error);
}

static bool show_outcomes(gesta_coordinator *coordinator, struct shop *shop)
{
    puts("# Each order takes the stock in one store and the money in another, or neither.");
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        gesta_error error;
        const char *outcome = buy(coordinator, shop, cases[i].units, &error);
        printf("%2" PRIu32 " units, %-31s -> %s\n", cases[i].units, cases[i].story, outcome);
        if (strcmp(outcome, cases[i].outcome) != 0) {
            fprintf(stderr, "orders: that order should have ended otherwise: %s\n", error.message);
            return false;
        }
    }
    return true;
}

bool atomic_demo_run(gesta_store *orders, gesta_store *wallets)
{
    gesta_coordinator *coordinator;
    gesta_error error;
    struct shop shop;
    struct books books;
    bool went_well = succeeded(gesta_coordinator_open((gesta_store *[]){orders, wallets}, 2, 0,
                                                      &coordinator, &error),
                               &error) &&
                     shop_open(&shop, orders, wallets) && show_outcomes(coordinator, &shop) &&
                     shop_read_books(&shop, &books) && demo_audit(&books);
    gesta_coordinator_close(coordinator);
    return went_well;
}
