#include "tests/torture/draw.h"

#include <stdlib.h>

enum {
    HOT_ACCOUNTS = 8,
    HOT_LOGINS = 10,
    HOT_TEAMS = 2,
    HOT_CARDS = 4
};

int32_t below(struct caller *caller, int32_t bound)
{
    return (int32_t)(nrand48(caller->random) % bound);
}

static struct call *add_call(struct caller *caller, int store, struct request request)
{
    request.op = ++caller->history->last_call;
    struct call *call = &caller->history->calls[request.op];
    call->request = request;
    call->store = store;
    return call;
}

struct call *draw(struct caller *caller, int store, enum kind kind)
{
    bool hot = !caller->is_calm && below(caller, 5) == 0;
    struct request r = {.kind = (int32_t)kind};
    r.a = 1 + below(caller, hot ? HOT_ACCOUNTS : ACCOUNTS);
    r.b = 1 + below(caller, hot ? HOT_ACCOUNTS : ACCOUNTS);
    if (kind == RENAME || kind == GREET)
        r.n = 1 + below(caller, hot ? HOT_LOGINS : LOGINS);
    else if (kind == JOIN)
        r.n = hot ? 1 + below(caller, HOT_TEAMS) : TEAMS - below(caller, TEAMS - HOT_TEAMS);
    else
        r.n = (1 + below(caller, OVERDRAFT)) * (kind == CROSS && below(caller, 2) ? -1 : 1);
    if ((kind == RENAME && below(caller, 3) == 0) || (kind == JOIN && below(caller, 2) == 0))
        r.n = 0; /* or soon every login would be taken, and every team full */
    return add_call(caller, store, r);
}

/* A call that makes a card, of which some have failed and some are still under way; or NULL. */
static const struct call *recent_maker(struct caller *caller, int store)
{
    const struct history *history = caller->history;
    unsigned back = 1 + (unsigned)below(caller, below(caller, 4) ? RECENT_CARDS : HOT_CARDS);
    int32_t op = history->recent[store].calls[(history->recent[store].count - back) % RECENT_CARDS];
    return op ? &history->calls[op] : NULL;
}

/* Most want an alias and a badge of their own, and the rest those of a recent card. */
static struct call *draw_maker(struct caller *caller, int store, const struct call *of_subject)
{
    const struct call *rival = recent_maker(caller, store);
    struct call *call =
        add_call(caller, store, (struct request){.kind = of_subject ? ISSUE : ENROL});
    struct request *r = &call->request;
    r->a = of_subject ? subject_of(&of_subject->request) : 0;
    r->n = rival && below(caller, 3) == 0 ? rival->request.n : r->op;
    r->b = rival && below(caller, 8) == 0 ? rival->request.b : r->op;

    struct recent *recent = &caller->history->recent[store];
    recent->calls[recent->count++ % RECENT_CARDS] = r->op;
    return call;
}

struct call *draw_recall(struct caller *caller, const struct call *maker, enum kind kind)
{
    const struct request *made = &maker->request;
    return add_call(caller, maker->store,
                    (struct request){.kind = (int32_t)kind, made->op, made->b, made->n});
}

static struct call *draw_about_cards(struct caller *caller, int store)
{
    static const enum kind kinds[] = {ENROL, ENROL,  ENROL,  ENROL,  ISSUE, ISSUE,
                                      ISSUE, FORGET, RECALL, RECALL, AMEND, AMEND};
    enum kind kind = kinds[below(caller, sizeof kinds / sizeof *kinds)];
    const struct call *maker = recent_maker(caller, store);
    if (!maker || makes_card((int32_t)kind))
        return draw_maker(caller, store, kind == ISSUE ? maker : NULL);
    if (kind == FORGET)
        return add_call(caller, store,
                        (struct request){.kind = FORGET, .a = subject_of(&maker->request)});
    return draw_recall(caller, maker, kind);
}

struct call *draw_any(struct caller *caller, int store)
{
    static const enum kind common[] = {RENAME,   RENAME, SWAP, TRANSFER, TRANSFER,
                                       TRANSFER, JOIN,   JOIN, GREET,    AUDIT};
    if (below(caller, 12) == 0)
        return draw_about_cards(caller, store);
    int32_t rare = below(caller, 500);
    return draw(caller, store,
                rare == 0                ? SPOIL
                : rare < 4 && store == 0 ? REMIT
                                         : common[below(caller, sizeof common / sizeof *common)]);
}
