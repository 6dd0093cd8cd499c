/* The domain: user accounts with a unique login, a unique e-mail address, and an index by the
 * address's domain. It does no I/O. Each `struct NAME` is described by `NAME_type`. */
#ifndef ACCOUNT_H
#define ACCOUNT_H

#include <gesta/gesta.h>

#define MAX_LOGIN_BYTES 200
#define MAX_EMAIL_BYTES 254

/* Commands */

struct create_account {
    gesta_id id;
    const char *login;
    const char *email;
};

struct change_login {
    gesta_id id;
    const char *login;
};

struct swap_logins {
    gesta_id first;
    gesta_id second;
};

struct close_account {
    gesta_id id;
};

struct rename_by_login {
    const char *login;
    const char *new_login;
};

struct close_by_login {
    const char *login;
};

struct forget_account {
    gesta_id id;
};

struct forget_by_login {
    const char *login;
};

extern const gesta_type create_account_type, change_login_type, swap_logins_type,
    close_account_type, rename_by_login_type, close_by_login_type, forget_account_type,
    forget_by_login_type;

/* Events. AccountClosed has no fields, so it needs no struct. */

struct account_created {
    const char *login;
    const char *email;
};

struct login_changed {
    const char *login;
};

struct account_suspended {
    const char *why;
};

extern const gesta_type account_created_type, login_changed_type, account_suspended_type,
    account_closed_type;

/* State */

struct account {
    const char *login;
    const char *email;
    const char *suspended; /* why, or NULL. It then has no claim to its login and address. */
    bool closed;
};

extern const gesta_type account_type;

/* Keys */

struct unique_login {
    const char *login;
};

struct unique_email {
    const char *email;
};

struct email_domain {
    const char *domain;
};

extern const gesta_type unique_login_type, unique_email_type, email_domain_type;

/* Refusals */

extern const gesta_reason login_not_unique, email_not_unique, invalid_login, invalid_email,
    no_such_login, already_closed, is_suspended;

/* The wired domain, for gesta_domain_free(). */
gesta_domain *account_domain_new(void);

/* Further wiring, in eventual.c: a worker keeps the sets, and suspends the later of two accounts.
 */
void account_domain_defer_sets(gesta_domain *domain);

/* Waits until that worker has brought look-ups by login and by domain up to date. */
gesta_status account_await_sets(gesta_store *store, const gesta_call *call, gesta_error *error);

/* Loads the account that holds `login`, or refuses with no_such_login and gives a blank one. The
 * look-up becomes a condition of the unit's commit. `id` may be NULL. */
const struct account *account_load_by_login(gesta_unit *unit, const char *login, gesta_id *id);

#endif
