/* Given, when, then: tests of the domain. They need no database and no test framework. */
#include "account.h"

#include <stdio.h>
#include <stdlib.h>

static void given_account(gesta_scenario *s, int64_t number, int64_t cents)
{
    gesta_given(s, &account_type, account_id(number), GESTA_VALUE(account_opened, number));
    if (cents > 0)
        gesta_given(s, &account_type, account_id(number),
                    GESTA_VALUE(account_credited, .cents = cents));
}

static void then_balance(gesta_scenario *s, int64_t cents)
{
    gesta_then_reply(s, GESTA_VALUE(new_balance, .cents = cents));
}

static void when_transferring(gesta_scenario *s, int64_t from, int64_t to, int64_t cents)
{
    gesta_when(s, GESTA_VALUE(transfer_money, .from = from, .to = to, .cents = cents));
}

static void an_account_opens_empty(gesta_scenario *s)
{
    gesta_when(s, GESTA_VALUE(open_account, .account = 7));
    gesta_then(s, &account_type, account_id(7), GESTA_VALUE(account_opened, .number = 7));
    then_balance(s, 0);
}

static void an_account_opens_once(gesta_scenario *s)
{
    given_account(s, 7, 0);
    gesta_when(s, GESTA_VALUE(open_account, .account = 7));
    gesta_then_refused(s, &already_open);
}

static void a_credit_may_fill_an_account(gesta_scenario *s)
{
    given_account(s, 7, INT64_MAX - 5);
    gesta_when(s, GESTA_VALUE(credit_account, .account = 7, .cents = 5));
    gesta_then(s, &account_type, account_id(7), GESTA_VALUE(account_credited, .cents = 5));
    then_balance(s, INT64_MAX);
}

static void a_credit_may_not_overflow_it(gesta_scenario *s)
{
    given_account(s, 7, INT64_MAX - 5);
    gesta_when(s, GESTA_VALUE(credit_account, .account = 7, .cents = 6));
    gesta_then_refused(s, &balance_overflow);
}

static void a_credit_needs_an_account(gesta_scenario *s)
{
    gesta_when(s, GESTA_VALUE(credit_account, .account = 7, .cents = 1));
    gesta_then_refused(s, &no_such_account);
}

static void a_credit_cannot_take_money(gesta_scenario *s)
{
    given_account(s, 7, 100);
    gesta_when(s, GESTA_VALUE(credit_account, .account = 7, .cents = -1));
    gesta_then_refused(s, &invalid_amount);
}

static void a_debit_may_empty_an_account(gesta_scenario *s)
{
    given_account(s, 7, 100);
    gesta_when(s, GESTA_VALUE(debit_account, .account = 7, .cents = 100));
    gesta_then(s, &account_type, account_id(7), GESTA_VALUE(account_debited, .cents = 100));
    then_balance(s, 0);
}

static void a_debit_may_not_overdraw_it(gesta_scenario *s)
{
    given_account(s, 7, 100);
    gesta_given(s, &account_type, account_id(7), GESTA_VALUE(account_debited, .cents = 60));
    gesta_when(s, GESTA_VALUE(debit_account, .account = 7, .cents = 41));
    gesta_then_refused(s, &insufficient_funds);
}

static void a_debit_cannot_make_money(gesta_scenario *s)
{
    given_account(s, 7, 100);
    gesta_when(s, GESTA_VALUE(debit_account, .account = 7, .cents = INT64_MIN));
    gesta_then_refused(s, &invalid_amount);
}

static void a_transfer_is_a_debit_and_a_credit(gesta_scenario *s)
{
    const int64_t payer = 7;
    const int64_t payee = 8;
    given_account(s, payer, 100);
    given_account(s, payee, 0);
    when_transferring(s, payer, payee, 30);
    gesta_then(s, &account_type, account_id(payer), GESTA_VALUE(account_debited, 30, &payee));
    gesta_then(s, &account_type, account_id(payee), GESTA_VALUE(account_credited, 30, &payer));
    then_balance(s, 70);
}

static void a_transfer_cannot_pull_money(gesta_scenario *s)
{
    given_account(s, 7, 0);
    given_account(s, 8, 100);
    when_transferring(s, 7, 8, -30);
    gesta_then_refused(s, &invalid_amount);
}

static void a_transfer_needs_two_accounts(gesta_scenario *s)
{
    given_account(s, 7, 100);
    when_transferring(s, 7, 7, 30);
    gesta_then_refused(s, &same_account);
}

static void a_missing_payee_outranks_missing_funds(gesta_scenario *s)
{
    given_account(s, 7, 0);
    when_transferring(s, 7, 8, 30);
    gesta_then_refused(s, &no_such_account);
}

static void a_full_payee_refuses_the_whole_transfer(gesta_scenario *s)
{
    given_account(s, 7, 100);
    given_account(s, 8, INT64_MAX);
    when_transferring(s, 7, 8, 1);
    gesta_then_refused(s, &balance_overflow);
}

static bool passes(gesta_domain *domain, const char *name, void (*describe)(gesta_scenario *s))
{
    gesta_scenario *s = gesta_scenario_new(domain);
    describe(s);
    bool passed = gesta_scenario_end(s, stdout);
    printf("%s %s\n", passed ? "ok    " : "FAILED", name);
    return passed;
}

int main(void)
{
    gesta_domain *domain = gesta_domain_new(NULL);
    account_wire(domain);
    bool passed = true;
#define TEST(name) passed &= passes(domain, #name, name)
    TEST(an_account_opens_empty);
    TEST(an_account_opens_once);
    TEST(a_credit_may_fill_an_account);
    TEST(a_credit_may_not_overflow_it);
    TEST(a_credit_needs_an_account);
    TEST(a_credit_cannot_take_money);
    TEST(a_debit_may_empty_an_account);
    TEST(a_debit_may_not_overdraw_it);
    TEST(a_debit_cannot_make_money);
    TEST(a_transfer_is_a_debit_and_a_credit);
    TEST(a_transfer_cannot_pull_money);
    TEST(a_transfer_needs_two_accounts);
    TEST(a_missing_payee_outranks_missing_funds);
    TEST(a_full_payee_refuses_the_whole_transfer);
    gesta_domain_free(domain);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
