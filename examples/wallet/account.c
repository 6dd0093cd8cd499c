#include "account.h"

#include "money.h"

#include <inttypes.h>
#include <stdio.h>

const gesta_reason no_such_account = {"NoSuchAccount", "there is no such account"};
const gesta_reason already_open = {"AlreadyOpen", "this account is already open"};
const gesta_reason invalid_amount = {"InvalidAmount", "an amount must be at least 0.01"};
const gesta_reason same_account = {"SameAccount", "a transfer needs two different accounts"};
const gesta_reason insufficient_funds = {"InsufficientFunds", "the balance is below the amount"};
const gesta_reason balance_overflow = {"BalanceOverflow",
                                       "the balance would be above " MAX_MONEY_TEXT};

/* An id that follows from the number needs no look-up, and makes the number unique. */
gesta_id account_id(int64_t number)
{
    static const gesta_id space = {"wallet accounts"};
    char name[sizeof "-9223372036854775808"];
    snprintf(name, sizeof name, "%" PRId64, number);
    return gesta_id_from_name(space, name);
}

GESTA_APPLY(account, account, event, arena)
{
    const struct account_opened *opened = GESTA_AS(event, account_opened);
    const struct account_credited *credited = GESTA_AS(event, account_credited);
    const struct account_debited *debited = GESTA_AS(event, account_debited);

    if (opened)
        account->number = opened->number;
    else if (credited)
        account->balance += credited->cents;
    else if (debited)
        account->balance -= debited->cents;
}

/* Rules. A unit keeps its first failure and ignores what follows, so a transfer whose credit is
 * refused loses its debit too. None takes a lock: if a balance that it read changes before the
 * commit, the handler runs again. */

static void require_positive(gesta_unit *unit, int64_t cents)
{
    if (cents <= 0)
        gesta_refuse(unit, &invalid_amount);
}

static const struct account *load(gesta_unit *unit, int64_t number)
{
    const struct account *account = GESTA_GET(unit, account, account_id(number));
    if (gesta_version(unit, account) == 0)
        gesta_refuse_with(unit, &no_such_account, "there is no account %" PRId64, number);
    return account;
}

static void pay_in(gesta_unit *unit, const struct account *account, int64_t cents,
                   const int64_t *from)
{
    if (cents > INT64_MAX - account->balance)
        gesta_refuse(unit, &balance_overflow);
    GESTA_EMIT(unit, account, account_credited, .cents = cents, .from = from);
}

static void pay_out(gesta_unit *unit, const struct account *account, int64_t cents,
                    const int64_t *to)
{
    if (cents > account->balance)
        gesta_refuse(unit, &insufficient_funds);
    GESTA_EMIT(unit, account, account_debited, .cents = cents, .to = to);
}

gesta_status account_transfer(gesta_unit *unit, int64_t from, int64_t to, int64_t cents)
{
    require_positive(unit, cents);
    if (from == to)
        return gesta_refuse(unit, &same_account);
    const struct account *payer = load(unit, from);
    const struct account *payee = load(unit, to);
    pay_out(unit, payer, cents, &to);
    pay_in(unit, payee, cents, &from);
    return gesta_unit_status(unit, NULL);
}

static gesta_status reply_with_balance(gesta_unit *unit, const struct account *account)
{
    return gesta_reply(unit, GESTA_VALUE(new_balance, .cents = account->balance));
}

/* Command handlers */

GESTA_HANDLER(open_account, unit, command)
{
    const struct account *account = GESTA_GET(unit, account, account_id(command->account));
    if (gesta_version(unit, account) > 0)
        return gesta_refuse(unit, &already_open);
    GESTA_EMIT(unit, account, account_opened, .number = command->account);
    return reply_with_balance(unit, account);
}

GESTA_HANDLER(credit_account, unit, command)
{
    require_positive(unit, command->cents);
    const struct account *account = load(unit, command->account);
    pay_in(unit, account, command->cents, NULL);
    return reply_with_balance(unit, account);
}

GESTA_HANDLER(debit_account, unit, command)
{
    require_positive(unit, command->cents);
    const struct account *account = load(unit, command->account);
    pay_out(unit, account, command->cents, NULL);
    return reply_with_balance(unit, account);
}

GESTA_HANDLER(transfer_money, unit, command)
{
    account_transfer(unit, command->from, command->to, command->cents);
    return reply_with_balance(unit, load(unit, command->from));
}

void account_wire(gesta_domain *domain)
{
    GESTA_AGGREGATE(domain, account, account_opened, account_credited, account_debited);

    GESTA_COMMAND(domain, open_account);
    GESTA_COMMAND(domain, credit_account);
    GESTA_COMMAND(domain, debit_account);
    GESTA_COMMAND(domain, transfer_money);

    /* So that a repeat with the same token is given the balance of that time. */
    gesta_reply_type(domain, &new_balance_type);
}
