/* Given, when, then: tests of the saga. They need no database, and the clock is theirs. */
#include "account.h"
#include "order.h"
#include "stock.h"

#include <stdio.h>
#include <stdlib.h>

static const gesta_id product = {"a product"};
static const gesta_id order = {"an order"};
static const int64_t buyer = 1;
static const int64_t seller = 2;

/* Every test starts with 5 units in stock, and 100 cents in the buyer's account. */
static void given_a_shop(gesta_scenario *s)
{
    gesta_given(s, &stock_type, product, GESTA_VALUE(stock_received, .units = 5));
    gesta_given(s, &account_type, account_id(seller), GESTA_VALUE(account_opened, seller));
    gesta_given(s, &account_type, account_id(buyer), GESTA_VALUE(account_opened, buyer));
    gesta_given(s, &account_type, account_id(buyer), GESTA_VALUE(account_credited, .cents = 100));
}

static void placed(gesta_scenario *s, uint32_t units, int64_t cents)
{
    struct purchase purchase = {product, units, cents, buyer, seller};
    gesta_when(s, GESTA_VALUE(place_order, order, purchase));
    gesta_then(s, &order_type, order, GESTA_VALUE(order_placed, purchase));
}

static void then_transferred(gesta_scenario *s, int64_t from, int64_t to, int64_t cents)
{
    gesta_then(s, &account_type, account_id(from), GESTA_VALUE(account_debited, cents, &to));
    gesta_then(s, &account_type, account_id(to), GESTA_VALUE(account_credited, cents, &from));
}

static void placed_and_paid(gesta_scenario *s)
{
    placed(s, 5, 100);
    gesta_when_time_passes(s, 0);
    gesta_then(s, &stock_type, product, GESTA_VALUE(stock_reserved, order, 5));
    then_transferred(s, buyer, seller, 100);
}

static void then_cancelled(gesta_scenario *s, const char *reason)
{
    gesta_then(s, &order_type, order, GESTA_VALUE(order_cancelled, reason));
    gesta_then_saga(s, &purchase_saga, order, GESTA_SAGA_COMPENSATED);
}

static void an_approval_just_in_time_confirms_for_good(gesta_scenario *s)
{
    placed_and_paid(s);
    gesta_when_time_passes(s, APPROVAL_TIMEOUT_MS - 1);
    gesta_when(s, GESTA_VALUE(approve_order, order));
    gesta_when_time_passes(s, 10 * APPROVAL_TIMEOUT_MS);
    gesta_then(s, &stock_type, product, GESTA_VALUE(stock_sold, order, 5));
    gesta_then(s, &order_type, order, (gesta_value){.type = &order_confirmed_type});
    gesta_then_saga(s, &purchase_saga, order, GESTA_SAGA_COMPLETED);
}

static void a_timeout_refunds_and_releases_and_a_late_approval_does_nothing(gesta_scenario *s)
{
    placed_and_paid(s);
    gesta_when_time_passes(s, APPROVAL_TIMEOUT_MS);
    gesta_when(s, GESTA_VALUE(approve_order, order));
    gesta_when_time_passes(s, APPROVAL_TIMEOUT_MS);
    then_transferred(s, seller, buyer, 100);
    gesta_then(s, &stock_type, product, GESTA_VALUE(stock_released, order, 5));
    then_cancelled(s, "TimedOut");
}

static void without_stock_nobody_is_charged(gesta_scenario *s)
{
    placed(s, 6, 100);
    gesta_when_time_passes(s, 0);
    then_cancelled(s, "OutOfStock");
}

static void without_funds_the_stock_is_released(gesta_scenario *s)
{
    placed(s, 5, 101);
    gesta_when_time_passes(s, 0);
    gesta_then(s, &stock_type, product, GESTA_VALUE(stock_reserved, order, 5));
    gesta_then(s, &stock_type, product, GESTA_VALUE(stock_released, order, 5));
    then_cancelled(s, "InsufficientFunds");
}

static void a_refund_that_the_seller_cannot_pay_leaves_the_saga_stuck(gesta_scenario *s)
{
    placed_and_paid(s);
    gesta_when(s, GESTA_VALUE(debit_account, .account = seller, .cents = 1));
    gesta_then(s, &account_type, account_id(seller), GESTA_VALUE(account_debited, .cents = 1));
    gesta_when_time_passes(s, 3600000);
    gesta_then_saga(s, &purchase_saga, order, GESTA_SAGA_STUCK);
}

static void an_order_needs_units(gesta_scenario *s)
{
    gesta_when(s, GESTA_VALUE(place_order, order, {product, 0, 100, buyer, seller}));
    gesta_then_refused(s, &empty_order);
}

static void an_approval_needs_an_order(gesta_scenario *s)
{
    gesta_when(s, GESTA_VALUE(approve_order, order));
    gesta_then_fails(s, GESTA_NOT_FOUND);
}

static bool passes(gesta_domain *domain, const char *name, void (*describe)(gesta_scenario *s))
{
    gesta_scenario *s = gesta_scenario_new(domain);
    given_a_shop(s);
    describe(s);
    bool passed = gesta_scenario_end(s, stdout);
    printf("%s %s\n", passed ? "ok" : "FAILED", name);
    return passed;
}

int main(void)
{
    gesta_domain *domain = gesta_domain_new(NULL);
    account_wire(domain);
    stock_wire(domain);
    order_wire(domain);
    bool passed = true;
#define TEST(name) passed &= passes(domain, #name, name)
    TEST(an_approval_just_in_time_confirms_for_good);
    TEST(a_timeout_refunds_and_releases_and_a_late_approval_does_nothing);
    TEST(without_stock_nobody_is_charged);
    TEST(without_funds_the_stock_is_released);
    TEST(a_refund_that_the_seller_cannot_pay_leaves_the_saga_stuck);
    TEST(an_order_needs_units);
    TEST(an_approval_needs_an_order);
    gesta_domain_free(domain);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
