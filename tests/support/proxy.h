/* A relay on loopback between a store and the real server, which can spoil the next commit. */
#ifndef TESTS_SUPPORT_PROXY_H
#define TESTS_SUPPORT_PROXY_H

#include "tests/support/db.h"

#include <stdbool.h>

enum fault {
    FAULT_NONE,
    FAULT_CUT_BEFORE, /* the commit never arrives */
    FAULT_CUT_AFTER,  /* it arrives, and the connection is cut in place of its answer */
    FAULT_HOLD_BACK,  /* the client is cut off, and the commit arrives a second later */
    FAULT_SILENCE,    /* it arrives, and no answer ever comes back */
    FAULT_LATE_ERROR  /* it commits, and the error of a cancel replaces the word that it did */
};

struct proxy;

struct proxy *proxy_start(const struct test_db *db);

/* Waits until a commit that is held back has been answered. */
void proxy_stop(struct proxy *proxy);

const char *proxy_dsn(const struct proxy *proxy);

/* Applies to the next commit, after `skipped` others. With `then_refuse`, it is followed by
 * proxy_refuse(). */
void proxy_spoil(struct proxy *proxy, enum fault fault, int skipped, bool then_refuse);

/* Has faults apply to what holds this text, in place of a commit. */
void proxy_aim(struct proxy *proxy, const char *text);

/* While refusing, the relay drops new connections; starting to refuse cuts the others. */
void proxy_refuse(struct proxy *proxy, bool refusing);

/* Holds back each piece of the server's answers for this long, as distance would. */
void proxy_delay(struct proxy *proxy, int delay_ms);

int proxy_port(const struct proxy *proxy);   /* on 127.0.0.1 */
int proxy_faults(const struct proxy *proxy); /* how many have been applied */
int proxy_calls(const struct proxy *proxy);  /* how many reads and commits have been sent */

#endif
