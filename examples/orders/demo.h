#ifndef ORDERS_DEMO_H
#define ORDERS_DEMO_H

#include "shop.h"

/* `orders demo`. False, with the cause printed, if any outcome is not the expected one. */
bool demo_run(gesta_store *store);

/* Whether the money and the stock add up. */
bool demo_audit(const struct books *books);

#endif
