/* The checker. It knows the rules of history.h and the stored format, and nothing of the library.
 */
#ifndef TESTS_TORTURE_CHECK_CHECK_H
#define TESTS_TORTURE_CHECK_CHECK_H

#include "tests/torture/check/graph.h"
#include "tests/torture/check/model.h"

#include <libpq-fe.h>

/* What is known of a call, and of the op, the token and the grant that have its number. */
struct op {
    int64_t invoked_ns;                /* the first call of the op that may have committed, or 0 */
    int64_t returned_ns;               /* the first that is known to have, or NEVER */
    int32_t writer[STORES];            /* its node in each store whose log has it */
    int32_t node;                      /* of the call, if that had a result */
    int32_t winner;                    /* the op that committed with the token */
    int32_t next_grant;                /* of the same lease */
    int64_t releasing_ns, released_ns; /* when the grant's release was first asked, and done */
    struct verdict
        verdict; /* in the store at hand; its changes are struck off as the log has them */
    int steps[STEPS], starts, completions, compensations; /* of its saga */
};

/* A time for which a login had one owner, or a team was full, and the nodes that began and ended
 * it. */
struct spell {
    int32_t value, opener, closer;
};

struct version {
    struct account state;
    int32_t writer;
};

struct read {
    int32_t node, account, version;
};

/* clang-format off */
struct spells { struct spell *items; size_t count; };
struct versions { struct version *items; size_t count; };
struct nodes { int32_t *items; size_t count; };
struct reads { struct read *items; size_t count; };
/* clang-format on */

struct team {
    int32_t members, last_joiner;
    struct nodes leavers; /* since then */
    struct spells full;
};

/* SQL for the number that an id ends with, and for the lowest id of a card. */
#define NUMBER_OF(id) "('x' || right(" id "::text, 8))::bit(32)::int"
#define FIRST_CARD_ID "'01000000-0000-0000-0000-000000000000'"

enum log_column {
    LOG_POSITION,
    LOG_NUMBER,
    LOG_VERSION,
    LOG_AGGREGATE,
    LOG_TYPE,
    LOG_OP,
    LOG_VALUE,
    LOG_STEP,
    LOG_COMPLETED,
    LOG_IS_ABOUT_CARDS
};

static inline bool is_about_cards(const PGresult *log, int row)
{
    return *PQgetvalue(log, row, LOG_IS_ABOUT_CARDS) == 't';
}

struct store {
    int number;
    PGconn *connection;
    PGresult *log;
    struct graph graph;
    struct versions accounts[ACCOUNTS + 1];
    struct spells logins[LOGINS + 1];
    struct team teams[TEAMS + 1];
    struct reads reads;
};

extern const struct call *calls;
extern struct op *ops;
extern int32_t last_call;

static inline enum outcome outcome_of(const struct call *call)
{
    return call->returned_ns ? (enum outcome)call->outcome : UNKNOWN;
}

static inline const struct account *latest(const struct store *store, int32_t account)
{
    return &LAST(store->accounts[account]).state;
}

PGresult *query(const struct store *store, const char *sql);
int64_t number_at(const PGresult *rows, int row, int column);

/* The stages for one store, in order. After a replay that fails, the others would mean nothing. */
bool replay_log(struct store *store);
void check_tables(const struct store *store, const struct trail *trail);
void order_grants(struct store *store);
size_t explain_results(struct store *store); /* how many look-ups fit more than one spell */

/* Needs only the log that replay_log() has read. */
void check_cards(const struct store *store);

#endif
