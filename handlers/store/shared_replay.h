/* Long replays, shared by all who load the same aggregate at the same time.
 *
 * A replay runs users' apply functions, so only callers' threads can drive it, and any caller may
 * leave at its deadline. So it has no owner. Between pages it is parked here; whoever has the next
 * page takes it out, applies that, and puts it back. One user at a time has the turn to fetch, and
 * the others poll. A turn that is not used soon passes on, so an idle queue holds nobody up. When
 * the last user leaves, an unfinished replay stays for the next to go on with.
 *
 * As with the cache, nothing here is trusted: each page must follow on the replay's last event, and
 * each user asks the server what has come after the result. */
#ifndef HANDLERS_STORE_SHARED_REPLAY_H
#define HANDLERS_STORE_SHARED_REPLAY_H

#include "domain/base/hashmap.h"
#include "domain/model/replay.h"

#include <pthread.h>

struct shared_replay;

struct shared_replays {
    pthread_mutex_t mutex; /* nothing else is locked under it */
    gesta_arena arena;
    struct hashmap unfinished;
    atomic_size_t count;             /* of those, to look at without the mutex */
    struct shared_replay *abandoned; /* those that have no user, the latest first */
};

void shared_replays_init(struct shared_replays *table);
void shared_replays_free(struct shared_replays *table);

/* Makes the caller a user, until it leaves. NULL if there is none and it may not `start` one, or
 * when out of memory. `user` is any address that stands for the caller. */
struct shared_replay *shared_replay_join(struct shared_replays *table, struct hashmap_key key,
                                         bool start);
void shared_replay_leave(struct shared_replay *shared, const void *user);

enum replay_step {
    REPLAY_FETCH,
    REPLAY_WAIT,
    REPLAY_FINISHED
};

/* What a user is to do that could itself start from version `*after`. To fetch: the events past
 * `*after`, which is set. If it is finished, `*result` is a reference, or NULL. */
enum replay_step shared_replay_next(struct shared_replay *shared, const void *user, int64_t *after,
                                    struct aggregate **result);

/* How far a load has got. */
struct progress {
    struct aggregate *aggregate; /* a reference to the state that it started from, or NULL */
    struct replay replay;        /* since then... */
    bool is_replaying;           /* ...if there has been an event or a snapshot */
};

/* Asks to apply a page that follows version `after`, or a snapshot at `from`; else the two are
 * equal. False if another user is doing so, or has got further. If the parked replay is at `after`,
 * it replaces `*progress`. Follow with one of the next two. */
bool shared_replay_take(struct shared_replay *shared, int64_t after, int64_t from,
                        struct progress *progress);

/* Takes the replay, if there is one, out of `*progress`. */
void shared_replay_park(struct shared_replay *shared, const void *user, struct progress *progress);
void shared_replay_finish(struct shared_replay *shared, struct aggregate *result);

void progress_free(struct progress *progress);

#endif
