/* The same purchase as one transaction across two stores, with no saga and nothing to undo. */
#ifndef ORDERS_ATOMIC_H
#define ORDERS_ATOMIC_H

#include <gesta/gesta.h>

/* Orders and stock are in the first store, and the accounts in the second. False, having printed
 * why, if any outcome is not the expected one. */
bool atomic_demo_run(gesta_store *orders, gesta_store *wallets);

#endif
