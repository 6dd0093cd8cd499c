/* Drawing random requests. Each gives a new call of the history, which is yet to be invoked. */
#ifndef TESTS_TORTURE_DRAW_H
#define TESTS_TORTURE_DRAW_H

#include "tests/torture/callers.h"

int32_t below(struct caller *caller, int32_t bound);

/* One of this kind, which is not about cards, with random arguments. */
struct call *draw(struct caller *caller, int store, enum kind kind);

/* One that asks about this card. */
struct call *draw_recall(struct caller *caller, const struct call *maker, enum kind kind);

/* One of any kind that needs neither a lease nor a coordinator. */
struct call *draw_any(struct caller *caller, int store);

#endif
