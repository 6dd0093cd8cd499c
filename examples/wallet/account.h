/* The domain: numbered accounts whose balance never falls below zero. It does no I/O.
 *
 * The names in quotes and the names of the members are stored: keep them stable. */
#ifndef WALLET_ACCOUNT_H
#define WALLET_ACCOUNT_H

#include <gesta/gesta.h>

/* Commands */

GESTA_STRUCT(open_account, "OpenAccount", (int64_t, account));
GESTA_STRUCT(credit_account, "CreditAccount", (int64_t, account), (int64_t, cents));
GESTA_STRUCT(debit_account, "DebitAccount", (int64_t, account), (int64_t, cents));
GESTA_STRUCT(transfer_money, "TransferMoney", (int64_t, from), (int64_t, to), (int64_t, cents));

/* Each command's reply: what it left in its account. For a transfer, that is the payer's. */

GESTA_STRUCT(new_balance, "NewBalance", (int64_t, cents));

/* Events. A transfer is a debit and a credit, each of which names the other account. */

GESTA_STRUCT(account_opened, "AccountOpened", (int64_t, number));
GESTA_STRUCT(account_credited, "AccountCredited", (int64_t, cents),
             GESTA_OPTIONAL_OF(int64_t, from));
GESTA_STRUCT(account_debited, "AccountDebited", (int64_t, cents), GESTA_OPTIONAL_OF(int64_t, to));

/* State. The balance is in cents. */

GESTA_STRUCT(account, "WalletAccount", (int64_t, number), (int64_t, balance));

/* Refusals */

extern const gesta_reason no_such_account, already_open, invalid_amount, same_account,
    insufficient_funds, balance_overflow;

/* The id of the aggregate that is the account with this number. */
gesta_id account_id(int64_t number);

/* What TransferMoney does, for handlers that move money as part of other work. */
gesta_status account_transfer(gesta_unit *unit, int64_t from, int64_t to, int64_t cents);

/* Adds the aggregate and its commands to a domain. */
void account_wire(gesta_domain *domain);

#endif
