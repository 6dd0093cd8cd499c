/* This process places orders and watches. Its children, the workers, do the rest. */
#include "demo.h"

#include "money.h"
#include "worker.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

/* Each order has the same outcome in whatever order they run. */
static const struct {
    const char *story;
    uint32_t units;
    bool is_approved;
    const char *outcome;
} cases[] = {
    {"all is well", 2, true, "confirmed"},
    {"more than the buyer can pay for", 30, true, "cancelled: InsufficientFunds"},
    {"more than there are", 60, true, "cancelled: OutOfStock"},
    {"the seller never approves", 3, false, "cancelled: TimedOut"},
};

enum {
    CASE_COUNT = sizeof cases / sizeof *cases,
    INTERRUPTED_ORDERS = 10
};

struct demo {
    struct shop shop;
    struct books books; /* as last shown */
    pid_t worker;       /* or 0 */
};

static bool check(bool holds, const char *otherwise)
{
    if (!holds)
        fprintf(stderr, "orders: %s\n", otherwise);
    return holds;
}

static void show_counts(const char *source, struct counts counts)
{
    printf("%s: %" PRId64 " placed, %" PRId64 " confirmed, %" PRId64 " cancelled\n", source,
           counts.placed, counts.confirmed, counts.cancelled);
}

static bool show_books(struct demo *demo)
{
    const struct books *books = &demo->books;
    if (!shop_read_books(&demo->shop, &demo->books))
        return false;
    show_counts("orders", books->counts);
    printf("stock:  %" PRId64 " available, %" PRId64 " reserved, %" PRId64 " sold\n",
           books->stock.available, books->stock.reserved, books->stock.sold);
    printf("money:  buyer %s, seller %s\n", money_format(books->buyer_cents).text,
           money_format(books->seller_cents).text);
    return true;
}

static bool show_outcomes(struct demo *demo)
{
    puts("\n# An order reserves stock, charges the buyer and awaits approval, or is undone.");
    for (size_t i = 0; i < CASE_COUNT; i++)
        if (!shop_place_order(&demo->shop, cases[i].units, cases[i].is_approved))
            return false;
    if (!worker_spawn(false, &demo->worker) || !shop_await_orders(&demo->shop) ||
        !shop_read_books(&demo->shop, &demo->books))
        return false;
    for (size_t i = 0; i < CASE_COUNT; i++) {
        const char *outcome = demo->books.outcomes[i];
        printf("%2" PRIu32 " units, %-31s -> %s\n", cases[i].units, cases[i].story, outcome);
        if (!check(strcmp(outcome, cases[i].outcome) == 0,
                   "that order should have ended otherwise"))
            return false;
    }
    return show_books(demo) && worker_end(&demo->worker, SIGTERM);
}

static bool show_takeover(struct demo *demo)
{
    int64_t confirmed = demo->books.counts.confirmed;
    printf("\n# %d more orders. Their worker gets SIGKILL as it is about to confirm the first.\n",
           INTERRUPTED_ORDERS);
    for (int i = 0; i < INTERRUPTED_ORDERS; i++)
        if (!shop_place_order(&demo->shop, 1, true))
            return false;
    if (!worker_spawn(true, &demo->worker) || !worker_await_freeze(demo->worker) ||
        !worker_end(&demo->worker, SIGKILL) || !show_books(demo) ||
        !check(demo->books.counts.confirmed == confirmed, "the worker was not killed midway"))
        return false;

    puts("\n# Another worker resumes them.");
    return worker_spawn(false, &demo->worker) && shop_await_orders(&demo->shop) &&
           show_books(demo) &&
           check(demo->books.counts.confirmed == confirmed + INTERRUPTED_ORDERS,
                 "all of those orders should have been confirmed");
}

/* The stock and the accounts are checked against the orders, which are separate aggregates. */
bool demo_audit(const struct books *books)
{
    printf("\n# The confirmed orders are for %" PRId64 " units and %s.\n", books->confirmed_units,
           money_format(books->confirmed_cents).text);
    if (!check(books->stock.sold == books->confirmed_units && books->stock.reserved == 0 &&
                   books->stock.available == OPENING_UNITS - books->confirmed_units,
               "the stock does not add up") ||
        !check(books->seller_cents == books->confirmed_cents &&
                   books->buyer_cents == OPENING_CENTS - books->confirmed_cents,
               "the money does not add up"))
        return false;
    puts("Money and stock add up.");
    return true;
}

static bool show_table(const struct demo *demo, const char *when, struct counts expected)
{
    struct counts counts;
    gesta_error error;
    if (!succeeded(counts_read(demo->shop.store, demo->shop.product, &counts, &error), &error))
        return false;
    show_counts(when, counts);
    return check(counts.placed == expected.placed && counts.confirmed == expected.confirmed &&
                     counts.cancelled == expected.cancelled,
                 "the table order_count is wrong");
}

static bool show_projection(const struct demo *demo)
{
    gesta_store *store = demo->shop.store;
    gesta_error error;
    puts("\n# A projection has counted them. Its row is deleted, and it is rebuilt from the log.");
    return succeeded(gesta_subscription_wait(store, COUNTS_SUBSCRIPTION, NULL, &error), &error) &&
           show_table(demo, "kept", demo->books.counts) &&
           succeeded(counts_lose(store, demo->shop.product, &error), &error) &&
           show_table(demo, "deleted", (struct counts){0}) &&
           succeeded(gesta_rebuild(store, COUNTS_SUBSCRIPTION, NULL, NULL, NULL, &error), &error) &&
           show_table(demo, "rebuilt", demo->books.counts);
}

bool demo_run(gesta_store *store)
{
    struct demo demo = {0};
    printf("# A new product at %s, a buyer and a seller.\n", money_format(PRICE_CENTS).text);
    bool went_well = shop_open(&demo.shop, store, store) && show_books(&demo) &&
                     show_outcomes(&demo) && show_takeover(&demo) && demo_audit(&demo.books) &&
                     show_projection(&demo);
    return worker_end(&demo.worker, went_well ? SIGTERM : SIGKILL) && went_well;
}
