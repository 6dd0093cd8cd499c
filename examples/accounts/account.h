/* The domain: user accounts with a unique login, a unique e-mail address, and an index by the
 * address's domain. It does no I/O.
 *
 * The names in quotes and the names of the members are stored: keep them stable. */
#ifndef ACCOUNT_H
#define ACCOUNT_H

#include <gesta/gesta.h>

#define MAX_LOGIN_BYTES 200
#define MAX_EMAIL_BYTES 254

/* Commands */

GESTA_STRUCT(create_account, "CreateUserAccount", (gesta_id, id), (const char *, login),
             (const char *, email));
GESTA_STRUCT(change_login, "ChangeLogin", (gesta_id, id), (const char *, login));
GESTA_STRUCT(swap_logins, "SwapLogins", (gesta_id, first), (gesta_id, second));
GESTA_STRUCT(close_account, "CloseAccount", (gesta_id, id));
GESTA_STRUCT(rename_by_login, "RenameByLogin", (const char *, login), (const char *, new_login));
GESTA_STRUCT(close_by_login, "CloseByLogin", (const char *, login));
GESTA_STRUCT(forget_account, "ForgetAccount", (gesta_id, id));
GESTA_STRUCT(forget_by_login, "ForgetByLogin", (const char *, login));

/* Events. Personal members are stored encrypted, under a key that belongs to the account. */

GESTA_STRUCT(account_created, "UserAccountCreated", (const char *, login, .personal = true),
             (const char *, email, .personal = true));
GESTA_STRUCT(login_changed, "LoginChanged", (const char *, login, .personal = true));
GESTA_STRUCT(account_suspended, "AccountSuspended", (const char *, why));
GESTA_STRUCT(account_closed, "AccountClosed");

/* State. `suspended` says why; such an account has no claim to its login and address. */

GESTA_STRUCT(account, "UserAccount", (const char *, login), (const char *, email),
             GESTA_OPTIONAL_OF(const char *, suspended), (bool, closed));

/* Keys. Folding makes "Straße", "STRASSE" and "strasse " one login. */

GESTA_STRUCT(unique_login, "UniqueLogin", GESTA_KEY_TEXT(login, GESTA_FOLDED));
GESTA_STRUCT(unique_email, "UniqueEmail", GESTA_KEY_TEXT(email, GESTA_FOLDED));
GESTA_STRUCT(email_domain, "EmailDomain", GESTA_KEY_TEXT(domain, GESTA_FOLDED));

/* Refusals */

extern const gesta_reason login_not_unique, email_not_unique, invalid_login, invalid_email,
    no_such_login, already_closed, is_suspended;

/* The wired domain, for gesta_domain_free(). */
gesta_domain *account_domain_new(void);

/* Optional, in eventual.c: a worker keeps the sets, and suspends the later of two accounts. */
void account_domain_defer_sets(gesta_domain *domain);

/* Waits until that worker has brought look-ups by login and by domain up to date. */
gesta_status account_await_sets(gesta_store *store, const gesta_call *call, gesta_error *error);

/* Loads the account that holds `login`, or refuses with no_such_login and gives a blank one. The
 * look-up becomes a condition of the unit's commit. `id` may be NULL. */
const struct account *account_load_by_login(gesta_unit *unit, const char *login, gesta_id *id);

#endif
