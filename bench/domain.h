/* The benchmark's domain: users with a unique login, which is also indexed. Every event is the
 * same 150 bytes of JSON, but for a name of 12 characters that serves as the login. */
#ifndef BENCH_DOMAIN_H
#define BENCH_DOMAIN_H

#include <gesta/gesta.h>

#define PAYLOAD                                                                                \
    "{\"name\":\"Ada Lovelace\",\"email\":\"ada.lovelace@example.com\",\"plan\":\"standard\"," \
    "\"locale\":\"en-GB\",\"source\":\"web signup form\",\"newsletter\":true,\"score\":420}"

struct profile {
    const char *name, *email, *plan, *locale, *source;
    bool newsletter;
    int32_t score;
};

struct login {
    const char *name;
};

enum action {
    REGISTER,
    UPDATE,
    RENAME,
    TRANSFER, /* updates two users */
    LOAD,     /* replies with the state */
    FIND      /* replies with the first id under the login */
};

struct order {
    int32_t action;
    gesta_id id, other;
    const char *name;
    const char *source; /* in place of the usual one */
};

struct found {
    gesta_id id;
};

extern const gesta_type user_type, order_type, found_type, by_login_type;

enum keys {
    NO_KEYS, /* as the raw API requires */
    OWN_KEYS,
    ONE_INDEX_KEY /* everybody is indexed under COMMON_KEY */
};

#define COMMON_KEY "everybody"

gesta_domain *domain_new(enum keys keys);

/* The same with OWN_KEYS, whose sets a store must build anew for each revision. */
gesta_domain *domain_revised(uint32_t revision);

gesta_command_handler domain_handle;

/* Adds a row to the table `line`; and has each update do so as it commits. */
gesta_listener domain_add_line;
void domain_keep_lines(gesta_domain *domain);

/* Ascending, as the peers' ids are. */
gesta_id nth_id(uint64_t n);

struct name {
    char text[13];
};
struct name nth_name(uint64_t n);

#endif
