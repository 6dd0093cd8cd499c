/* The domain that the store's tests share: members with keys, and wallets. */
#ifndef TESTS_SUPPORT_CLUB_H
#define TESTS_SUPPORT_CLUB_H

#include <gesta/gesta.h>

struct member {
    const char *login, *email, *team;
    bool closed;
};
struct joined {
    const char *login, *email, *team;
};
struct named { /* Renamed, Aliased and Unaliased */
    const char *login;
};
struct readdressed {
    const char *email;
};

struct unique_login {
    const char *login;
};
struct unique_email {
    const char *email;
};
struct by_team {
    const char *team;
};

struct wallet {
    int64_t balance;
};
struct moved {
    int64_t amount;
    const char *note;
};

/* Commands. A team has TEAM_SEATS seats for those who `join` with `seated`. */
struct join {
    gesta_id id;
    const char *login, *email, *team;
    bool seated;
};
struct rename {
    gesta_id id;
    const char *login;
};
struct swap {
    gesta_id first, second;
};
struct move { /* to another team */
    gesta_id id;
    const char *team;
};
struct leave {
    gesta_id id;
};
struct pay { /* from or to the nil id for a deposit or a withdrawal; replies with a wallet */
    gesta_id from, to;
    int64_t amount;
};

enum {
    TEAM_SEATS = 5
};

extern const gesta_type member_type, joined_type, renamed_type, aliased_type, unaliased_type,
    readdressed_type, closed_type, unique_login_type, unique_email_type, by_team_type, wallet_type,
    moved_type, join_type, rename_type, swap_type, move_type, leave_type, pay_type, script_type;
extern const gesta_reason login_taken, email_taken, team_full, member_closed, no_funds;

#define NAMED(tag, text) ((gesta_value){&tag##_type, &(const struct named){text}})
#define LOGIN(text) GESTA_VALUE(unique_login, text)
#define TEAM(text) GESTA_VALUE(by_team, text)

/* A command whose handler is `function`. */
struct script_call {
    gesta_status (*function)(gesta_unit *unit, void *argument);
    void *argument;
};
struct script {
    gesta_bytes call;
};
#define SCRIPT(function, argument) \
    GESTA_VALUE(script,            \
                {&(const struct script_call){function, argument}, sizeof(struct script_call)})

/* The aggregates and commands alone, and the whole. */
gesta_domain *club_without_sets(void);
gesta_domain *club_new(void);

/* Ids that sort as their numbers do; 0 gives the nil id. */
gesta_id nth(uint64_t n);

#endif
