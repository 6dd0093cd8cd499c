/* The domain: numbered accounts whose balance never falls below zero. It does no I/O. Each
 * `struct NAME` is described by `NAME_type`. */
#ifndef WALLET_ACCOUNT_H
#define WALLET_ACCOUNT_H

#include <gesta/gesta.h>

/* Commands */

struct open_account {
    int64_t account;
};

struct credit_account {
    int64_t account;
    int64_t cents;
};

struct debit_account {
    int64_t account;
    int64_t cents;
};

struct transfer_money {
    int64_t from;
    int64_t to;
    int64_t cents;
};

extern const gesta_type open_account_type, credit_account_type, debit_account_type,
    transfer_money_type;

/* Each command's reply: what it left in its account. For a transfer, that is the payer's. */

struct new_balance {
    int64_t cents;
};

extern const gesta_type new_balance_type;

/* Events. A transfer is a debit and a credit, each of which names the other account. */

struct account_opened {
    int64_t number;
};

struct account_credited {
    int64_t cents;
    const int64_t *from; /* or NULL */
};

struct account_debited {
    int64_t cents;
    const int64_t *to; /* or NULL */
};

extern const gesta_type account_opened_type, account_credited_type, account_debited_type;

/* State */

struct account {
    int64_t number;
    int64_t balance; /* in cents */
};

extern const gesta_type account_type;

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
