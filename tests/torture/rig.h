/* Two servers, a proxy before each, and clients behind those; and the faults that befall them. */
#ifndef TESTS_TORTURE_RIG_H
#define TESTS_TORTURE_RIG_H

#include "tests/support/proxy.h"
#include "tests/support/server.h"
#include "tests/torture/history.h"

#include <signal.h>

enum {
    CLIENTS = 4
};

struct rig {
    uint64_t seed;
    const char *folder, *path; /* of the history */
    struct history *history;
    struct server *servers[STORES];
    struct proxy *proxies[STORES];
    struct program *clients[CLIENTS];
    const char *complaints; /* what clients printed, and how those ended that should not have */
};

/* A signal has come: waits end early, and rig_settle() fails, so that the rig is torn down. */
extern volatile sig_atomic_t rig_interrupted;

/* A cmocka fixture whose state is a rig with servers only. */
int rig_setup(void **state);
int rig_teardown(void **state);

/* Empties the stores and the history. */
void rig_reset(struct rig *rig);

/* Starts the proxies and the clients; and ends them, then has others finish the work they left. */
void rig_start(struct rig *rig);
void rig_settle(struct rig *rig, int greetings);

void rig_start_client(struct rig *rig, int slot);
void rig_kill_client(struct rig *rig, int slot);

/* Runs the checker. */
struct program *rig_check(struct rig *rig);

/* Cancels what the server's other connections are doing, again and again, for this long; and waits
 * until that has ended. */
PGconn *storm_start(struct server *server, int milliseconds);
void storm_await(PGconn *storm);

/* Deals out the faults that the seed gives, heals them, and prints and returns how many. */
int rig_torment(struct rig *rig, int seconds);

#endif
