/* What each request should do when it runs alone. */
#ifndef TESTS_TORTURE_CHECK_MODEL_H
#define TESTS_TORTURE_CHECK_MODEL_H

#include "tests/torture/history.h"

struct change {
    int32_t account, version, value;
    char type; /* the first letter of the event's, or 0 for no change */
};

struct verdict {
    enum outcome outcome;
    struct sight sight;
    struct change changes[2];
};

/* The part of a call that falls to this store. */
struct request model_share(const struct call *call, int store);

/* Lists the accounts that it reads, given the answer to its look-up, and returns how many. */
int model_reads(const struct request *r, int32_t look, int32_t accounts[MOST_READS]);

/* `states` are of those accounts. It leaves versions, and whether a login is taken, to the caller.
 */
struct verdict model_decide(const struct request *request, int32_t look,
                            const struct account states[MOST_READS]);

#endif
