/* Checking a store's tables against each other, in one snapshot. */
#ifndef LIB_ADMIN_VERIFY_H
#define LIB_ADMIN_VERIFY_H

#include "lib/pg/session.h"

#include <gesta/verify.h>

gesta_status verify_store(struct session *session, gesta_fault_visitor *visit, void *context,
                          gesta_error *error);

#endif
