/* The schedule of faults. Several may overlap, but each victim has one at a time. */
#include "tests/support/random.h"
#include "tests/support/test.h"
#include "tests/torture/rig.h"

#include <stdio.h>
#include <unistd.h>

enum {
    TICK_MS = 50,
    MEAN_TICKS_BETWEEN = 12,
    MOST_TICKS_HURT = 20,
    LONG_OUTAGE_TICKS = 70 /* longer than any call waits */
};

enum harm {
    UNHARMED,
    KILL,
    PAUSE,
    CRASH,
    FREEZE,
    CUT_OFF,
    CANCEL,
    SPOIL_MESSAGE,
    HARMS
};

struct victim {
    enum harm harm;
    int until_tick;
    PGconn *storm;
};

static void spoil_message(struct proxy *proxy, uint64_t *seed)
{
    static const char *const aims[] = {NULL,
                                       NULL,
                                       NULL,
                                       "COMMIT",
                                       "PREPARE TRANSACTION",
                                       "COMMIT PREPARED",
                                       "lease_batch",
                                       "save_checkpoint"};
    proxy_aim(proxy, aims[random_below(seed, COUNT(aims))]);
    proxy_spoil(proxy, (enum fault)(1 + random_below(seed, FAULT_LATE_ERROR)), 0, false);
}

static void hurt(struct rig *rig, struct victim *victim, int which, int ticks)
{
    enum harm harm = victim->harm;
    if (harm == KILL)
        rig_kill_client(rig, which);
    else if (harm == PAUSE)
        kill(rig->clients[which]->pid, SIGSTOP);
    else if (harm == CRASH)
        server_kill(rig->servers[which]);
    else if (harm == FREEZE)
        server_freeze(rig->servers[which]);
    else if (harm == CANCEL)
        victim->storm = storm_start(rig->servers[which], ticks * TICK_MS);
    else
        proxy_refuse(rig->proxies[which], true);
}

static void heal(struct rig *rig, const struct victim *victim, int which)
{
    enum harm harm = victim->harm;
    if (harm == KILL)
        rig_start_client(rig, which);
    else if (harm == PAUSE)
        kill(rig->clients[which]->pid, SIGCONT);
    else if (harm == CRASH)
        server_restart(rig->servers[which]);
    else if (harm == FREEZE)
        server_thaw(rig->servers[which]);
    else if (harm == CANCEL)
        storm_await(victim->storm);
    else if (harm == CUT_OFF)
        proxy_refuse(rig->proxies[which], false);
}

/* The victims are the clients and then the servers. */
static void heal_due(struct rig *rig, struct victim *victims, int tick)
{
    for (int i = 0; i < CLIENTS + STORES; i++)
        if (victims[i].until_tick <= tick) {
            heal(rig, &victims[i], i < CLIENTS ? i : i - CLIENTS);
            victims[i].harm = UNHARMED;
        }
}

int rig_torment(struct rig *rig, int seconds)
{
    static const enum harm deck[] = {
        KILL,   SPOIL_MESSAGE, CRASH,   CANCEL, SPOIL_MESSAGE, PAUSE, SPOIL_MESSAGE, FREEZE, KILL,
        CANCEL, SPOIL_MESSAGE, CUT_OFF, PAUSE,  SPOIL_MESSAGE, CANCEL};
    struct victim victims[CLIENTS + STORES] = {0};
    int dealt[HARMS] = {0};
    uint64_t seed = random_next(&rig->seed);
    size_t card = random_below(&seed, COUNT(deck)); /* in turn, so that a short run has each */
    int64_t end_ns = history_now_ns() + seconds * 1000000000LL;
    for (int tick = 0; history_now_ns() < end_ns && !rig_interrupted; tick++) {
        usleep(TICK_MS * 1000);
        heal_due(rig, victims, tick);
        if (random_below(&seed, MEAN_TICKS_BETWEEN))
            continue;
        enum harm harm = deck[card++ % COUNT(deck)];
        int which = (int)random_below(&seed, harm < CRASH ? CLIENTS : STORES);
        struct victim *victim = &victims[harm < CRASH ? which : CLIENTS + which];
        if (harm == SPOIL_MESSAGE) {
            spoil_message(rig->proxies[which], &seed);
        } else if (!victim->harm) {
            bool is_long = (harm == CRASH || harm == CUT_OFF) && random_below(&seed, 4) == 0;
            int ticks = is_long ? LONG_OUTAGE_TICKS : 1 + (int)random_below(&seed, MOST_TICKS_HURT);
            *victim = (struct victim){.harm = harm, .until_tick = tick + ticks};
            hurt(rig, victim, which, ticks);
            dealt[harm]++;
        }
    }
    heal_due(rig, victims, INT32_MAX);

    int total = 0;
    dealt[SPOIL_MESSAGE] = proxy_faults(rig->proxies[0]) + proxy_faults(rig->proxies[1]);
    for (int harm = 0; harm < HARMS; harm++)
        total += dealt[harm];
    printf("%d faults: %d clients killed, %d paused; %d servers crashed, %d frozen, %d cut off; "
           "%d storms of cancels; %d messages lost or delayed\n",
           total, dealt[KILL], dealt[PAUSE], dealt[CRASH], dealt[FREEZE], dealt[CUT_OFF],
           dealt[CANCEL], dealt[SPOIL_MESSAGE]);
    return total;
}
