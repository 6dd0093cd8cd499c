/* The domain of the stores that earlier releases wrote. It keeps to the first release's API, since
 * write.c is built against each. */
#ifndef TESTS_UPGRADE_BANK_H
#define TESTS_UPGRADE_BANK_H

#include <gesta/gesta.h>

#include <stdatomic.h>

/* Aggregates. A customer's name is personal, and an account is also the reply to a deposit. */
struct customer {
    const char *name, *branch;
};
struct account {
    int64_t cents;
};

/* Keys. */
struct unique_name {
    const char *name;
};
struct by_branch {
    const char *branch;
};

/* Commands. */
struct enrol {
    gesta_id id;
    const char *name, *branch;
};
struct forget {
    gesta_id customer;
};
struct deposit {
    gesta_id account;
    int64_t cents;
};
struct deposit_later { /* in a hundred years, by the timer "later" */
    gesta_id account;
    int64_t cents;
};
struct payout { /* also the data of a saga that debits, awaits approval, and credits */
    gesta_id id, from, to;
    int64_t cents;
};
struct approve {
    gesta_id payout;
};

extern const gesta_type customer_type, account_type, unique_name_type, by_branch_type, enrol_type,
    forget_type, deposit_type, deposit_later_type, payout_type, approve_type;
extern const gesta_saga payout_saga;

#define ID(n) ((gesta_id){{[15] = (n)}})
#define ENROL(n, name, branch) GESTA_VALUE(enrol, ID(n), name, branch)
#define DEPOSIT(n, cents) GESTA_VALUE(deposit, ID(n), cents)

enum {
    UNLUCKY_CENTS = 13
};

/* Until this is set, the projection "ledger" parks a credit of UNLUCKY_CENTS. */
extern atomic_bool bank_is_mended;

gesta_domain *bank_new(void);

/* With the bank's secret, and tokens that outlast the fixtures. */
gesta_options bank_options(const char *dsn);

#endif
