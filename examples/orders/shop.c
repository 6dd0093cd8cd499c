#include "shop.h"

#include "account.h"

#include <assert.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum {
    POLL_MS = 10,
    TIMEOUT_MS = 30000
};

bool succeeded(gesta_status status, const gesta_error *error)
{
    if (status != GESTA_OK)
        fprintf(stderr, "orders: %s: %s\n", gesta_error_name(error), error->message);
    return status == GESTA_OK;
}

static bool execute(gesta_store *store, gesta_value command)
{
    gesta_error error;
    return succeeded(gesta_execute(store, command, NULL, NULL, &error), &error);
}

bool shop_open(struct shop *shop, gesta_store *store, gesta_store *wallets)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    int64_t number = (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
    *shop = (struct shop){.store = store,
                          .wallets = wallets,
                          .product = gesta_id_new(),
                          .buyer = number,
                          .seller = number + 1};
    return execute(shop->store, GESTA_VALUE(receive_stock, shop->product, OPENING_UNITS)) &&
           execute(wallets, GESTA_VALUE(open_account, shop->seller)) &&
           execute(wallets, GESTA_VALUE(open_account, shop->buyer)) &&
           execute(wallets, GESTA_VALUE(credit_account, shop->buyer, OPENING_CENTS));
}

struct purchase shop_purchase(const struct shop *shop, uint32_t units)
{
    return (struct purchase){.product = shop->product,
                             .units = units,
                             .cents = (int64_t)units * PRICE_CENTS,
                             .buyer = shop->buyer,
                             .seller = shop->seller};
}

bool shop_place_order(struct shop *shop, uint32_t units, bool is_approved)
{
    assert(shop->order_count < MAX_ORDERS);
    gesta_id order = shop->orders[shop->order_count++] = gesta_id_new();
    return execute(shop->store, GESTA_VALUE(place_order, order, shop_purchase(shop, units))) &&
           (!is_approved || execute(shop->store, GESTA_VALUE(approve_order, order)));
}

static bool await_order(const struct shop *shop, gesta_id order)
{
    for (int ms = 0; ms < TIMEOUT_MS; ms += POLL_MS) {
        gesta_saga_phase phase;
        gesta_error error;
        if (!succeeded(gesta_query_saga(shop->store, &purchase_saga, order, NULL, &phase, &error),
                       &error))
            return false;
        if (phase == GESTA_SAGA_COMPLETED || phase == GESTA_SAGA_COMPENSATED)
            return true;
        usleep(1000 * POLL_MS);
    }
    fprintf(stderr, "orders: order %s has not ended; see gesta status\n",
            gesta_id_format(order).text);
    return false;
}

bool shop_await_orders(const struct shop *shop)
{
    for (size_t i = 0; i < shop->order_count; i++)
        if (!await_order(shop, shop->orders[i]))
            return false;
    return true;
}

static void enter_order(struct books *books, const struct order *order)
{
    char *outcome = books->outcomes[books->counts.placed++];
    if (order->status == ORDER_CONFIRMED) {
        books->counts.confirmed++;
        books->confirmed_units += order->purchase.units;
        books->confirmed_cents += order->purchase.cents;
        snprintf(outcome, sizeof *books->outcomes, "confirmed");
    } else if (order->status == ORDER_CANCELLED) {
        books->counts.cancelled++;
        snprintf(outcome, sizeof *books->outcomes, "cancelled: %s", order->reason);
    } else {
        snprintf(outcome, sizeof *books->outcomes, "open");
    }
}

static void enter(struct books *books, const struct shop *shop, gesta_value state)
{
    const struct stock *stock = GESTA_AS(state, stock);
    const struct account *account = GESTA_AS(state, account);
    const struct order *order = GESTA_AS(state, order);
    if (stock)
        books->stock = *stock;
    else if (account && account->number == shop->buyer)
        books->buyer_cents = account->balance;
    else if (account)
        books->seller_cents = account->balance;
    else if (order)
        enter_order(books, order);
}

static bool enter_all(struct books *books, const struct shop *shop, gesta_store *store,
                      const gesta_ref *refs, size_t count)
{
    gesta_value states[1 + MAX_ORDERS];
    gesta_error error;
    gesta_status status = gesta_query_states(store, refs, count, NULL, states, NULL, &error);
    for (size_t i = 0; i < count; i++) {
        enter(books, shop, states[i]);
        gesta_value_free(states[i]);
    }
    return succeeded(status, &error);
}

bool shop_read_books(const struct shop *shop, struct books *books)
{
    const gesta_ref accounts[] = {{&account_type, account_id(shop->buyer)},
                                  {&account_type, account_id(shop->seller)}};
    gesta_ref goods[1 + MAX_ORDERS] = {{&stock_type, shop->product}};
    for (size_t i = 0; i < shop->order_count; i++)
        goods[1 + i] = (gesta_ref){&order_type, shop->orders[i]};
    *books = (struct books){.counts.product = shop->product};
    return enter_all(books, shop, shop->store, goods, 1 + shop->order_count) &&
           enter_all(books, shop, shop->wallets, accounts, 2);
}
