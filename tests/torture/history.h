/* All that the clients and the checker have in common: the rules of the game, and the history.
 *
 * The history is one file that every process maps, so what a client has stored there outlives its
 * kill. A call's `invoked_ns` is stored after its request, and `returned_ns` after its result. */
#ifndef TESTS_TORTURE_HISTORY_H
#define TESTS_TORTURE_HISTORY_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Accounts, logins, teams and calls are numbered from 1, and 0 is none. */
enum {
    STORES = 2,
    ACCOUNTS = 8192,
    LOGINS = 4096,
    TEAMS = 1024,
    LEASES = 2,
    SEATS = 3,
    OVERDRAFT = 50,
    LEASE_MS = 300,
    MOST_READS = 3,
    RECENT_CARDS = 256,
    MOST_CALLS = 1 << 24,
    MOST_EVENTS = 1 << 25
};

enum kind {
    RENAME,   /* a takes login n, or gives its own up */
    SWAP,     /* a and b exchange logins */
    TRANSFER, /* a pays b n, if a and its partner can together; with a receipt if n is special */
    JOIN,     /* a moves to team n, if that has a free seat */
    GREET,    /* an event for the owner of login n */
    AUDIT,    /* reads a and b */
    SPOIL,    /* an event for a, and SQL that fails */
    STAMP,    /* an event for a, under a grant */
    REMIT,    /* a saga in which a of store 0 pays b of store 1 n; it is undone if n is special */
    CROSS,    /* one commit in which a of store 0 pays b of store 1 n, which may be negative */
    ACQUIRE,  /* lease n */
    RELEASE,

    /* A card has an alias, which is personal, and a badge, which is not. Each is a unique key.
     * Cards, subjects, aliases and badges have the numbers of the calls that first named them. */
    ENROL,  /* makes a card with alias n and badge b that is its own subject */
    ISSUE,  /* the same for subject a, who may have no card of their own */
    FORGET, /* subject a */
    RECALL, /* reads card a, and who holds its alias n and its badge b */
    AMEND,  /* the same, with an event for the card if it exists */
    KINDS
};

enum outcome {
    UNKNOWN, /* the library said so, or the client died first */
    DONE,
    GIVEN_UP, /* busy or unavailable */
    TOO_POOR,
    TEAM_FULL,
    NO_OWNER,
    LOGIN_TAKEN,
    TOKEN_MISMATCH,
    LEASE_LOST,
    SPOILED,
    ALIAS_TAKEN,
    BADGE_TAKEN,
    FORGOTTEN,
    UNEXPECTED,
    OUTCOMES
};

/* Which step of a saga an event is of. */
enum step {
    NO_STEP,
    DEBIT,
    CREDIT,
    UNDO_DEBIT,
    UNDO_CREDIT,
    STEPS
};

struct request {
    int32_t op; /* the call that first made it; every event names it */
    int32_t kind, a, b, n;
};

/* What a handler saw. It comes back as the reply, or as the text of a refusal. */
struct sight {
    int32_t versions[MOST_READS]; /* of the accounts that it read, in order */
    int32_t look;                 /* the answer to its look-up */
    int32_t digest;               /* the sum of digest_of() those accounts */
};

/* What RECALL and AMEND put in place of versions, and what they can find in a card. */
enum card_sight {
    CARD_TEXT,
    HOLDS_ALIAS,
    HOLDS_BADGE
};

enum card_text {
    NO_CARD,
    ITS_TEXT,
    ERASED_TEXT,
    OTHER_TEXT
};

/* An alias is this text and its number. No encrypted text has a space. */
#define ALIAS_PREFIX "Secret "

/* The first byte of the ids of cards and subjects. That of all others is 0. */
#define CARD_ID_BYTE 1

struct call {
    _Atomic int64_t invoked_ns, returned_ns;
    int64_t fence; /* that ACQUIRE got */
    struct request request;
    int32_t store;
    int32_t token; /* the call that first used it */
    int32_t grant; /* the ACQUIRE of a STAMP or a RELEASE */
    int32_t after; /* an earlier call of its batch, with the same account */
    int32_t outcome;
    struct sight sight;
};

enum phase {
    RUNNING,
    SETTLING, /* clients greet the first `greetings` logins, recall each card, and let their
                 workers finish */
    STOPPING
};

struct history {
    atomic_int phase, greetings, settlers_done;
    atomic_int last_call, last_with_token;
    struct recent { /* a ring of the calls that were last drawn to make a card */
        atomic_uint count;
        atomic_int calls[RECENT_CARDS];
    } recent[STORES];
    struct call calls[MOST_CALLS];
    struct trail { /* of a reader of the log, which its successor goes on from */
        atomic_int count;
        int64_t positions[MOST_EVENTS];
    } trails[STORES];
};

struct account {
    int32_t balance, login, team;
};

static inline int32_t digest_of(const struct account *account)
{
    return account->balance * 31 + account->login * 7 + account->team;
}

static inline int32_t partner_of(int32_t account)
{
    return account % 2 ? account + 1 : account - 1;
}

static inline int is_special(int32_t amount)
{
    return amount % 8 == 0;
}

static inline bool makes_card(int32_t kind)
{
    return kind == ENROL || kind == ISSUE;
}

/* Of a request that makes a card. */
static inline int32_t subject_of(const struct request *request)
{
    return request->kind == ENROL ? request->op : request->a;
}

/* Creates the file if need be. It is sparse, and stays mapped. Any failure ends the program. */
struct history *history_map(const char *path);

int64_t history_now_ns(void);

#endif
