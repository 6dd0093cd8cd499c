#include "account.h"

#include <string.h>

const gesta_reason login_not_unique = {"LoginNotUnique", "another account has this login"};
const gesta_reason email_not_unique = {"EmailNotUnique", "another account has this e-mail address"};
const gesta_reason invalid_login = {"InvalidLogin", "a login must have 1 to 200 bytes"};
const gesta_reason invalid_email = {
    "InvalidEmail", "an e-mail address must be just NAME@DOMAIN, in at most 254 bytes"};
const gesta_reason no_such_login = {"NoSuchLogin", "no account has this login"};
const gesta_reason already_closed = {"AlreadyClosed", "this account is closed"};
const gesta_reason is_suspended = {"Suspended",
                                   "this account is suspended, and can only be closed"};

/* The one place where the state changes, for new events and replayed ones alike. */
GESTA_APPLY(account, account, event, arena)
{
    const struct account_created *created = GESTA_AS(event, account_created);
    const struct login_changed *changed = GESTA_AS(event, login_changed);
    const struct account_suspended *suspended = GESTA_AS(event, account_suspended);

    if (created) {
        account->login = created->login;
        account->email = created->email;
    } else if (changed) {
        account->login = changed->login;
    } else if (suspended) {
        account->suspended = suspended->why;
    } else if (event.type == &account_closed_type) {
        account->closed = true;
    }
}

/* Rules. A unit keeps its first failure and ignores what follows, so a handler can state its rules
 * and go on without checking each one. Gesta itself refuses text that cannot be a key. */

static void require_valid_login(gesta_unit *unit, const char *login)
{
    if (login[0] == '\0' || strlen(login) > MAX_LOGIN_BYTES)
        gesta_refuse(unit, &invalid_login);
}

/* A pasted "Ada <ada@example.org>" would otherwise count as another address at another domain. */
static void require_valid_email(gesta_unit *unit, const char *email)
{
    const char *at = strrchr(email, '@');
    bool has_name = at && at > email + strspn(email, " \t");
    if (!has_name || at[1] == '\0' || strpbrk(at, "<>(),;\"") || strlen(email) > MAX_EMAIL_BYTES)
        gesta_refuse(unit, &invalid_email);
}

static const struct account *load_open(gesta_unit *unit, gesta_id id)
{
    const struct account *account = GESTA_LOAD(unit, account, id);
    if (account->closed)
        gesta_refuse(unit, &already_closed);
    return account;
}

/* If the login changes hands before the commit, the handler runs again on its new owner. Looking
 * it up beforehand and sending the id would act on an account that no longer has it. */
const struct account *account_load_by_login(gesta_unit *unit, const char *login, gesta_id *id)
{
    gesta_ref owner = gesta_owner(unit, GESTA_VALUE(unique_login, .login = login));
    if (gesta_id_is_nil(owner.id))
        gesta_refuse(unit, &no_such_login);
    if (id)
        *id = owner.id;
    return load_open(unit, owner.id);
}

static gesta_status set_login(gesta_unit *unit, const struct account *account, const char *login)
{
    if (account->suspended)
        return gesta_refuse(unit, &is_suspended);
    if (strcmp(account->login, login) == 0)
        return GESTA_OK;
    return GESTA_EMIT(unit, account, login_changed, .login = login);
}

/* Command handlers. None checks for duplicates: the constraints do, as part of the commit. */

GESTA_HANDLER(create_account, unit, command)
{
    require_valid_login(unit, command->login);
    require_valid_email(unit, command->email);
    const struct account *account = GESTA_CREATE(unit, account, command->id);
    return GESTA_EMIT(unit, account, account_created, .login = command->login,
                      .email = command->email);
}

GESTA_HANDLER(change_login, unit, command)
{
    require_valid_login(unit, command->login);
    return set_login(unit, load_open(unit, command->id), command->login);
}

/* Only the net change of a commit counts, so no temporary login is needed. */
GESTA_HANDLER(swap_logins, unit, command)
{
    const struct account *first = load_open(unit, command->first);
    const struct account *second = load_open(unit, command->second);
    const char *first_login = first->login;
    set_login(unit, first, second->login);
    return set_login(unit, second, first_login);
}

GESTA_HANDLER(close_account, unit, command)
{
    return gesta_emit(unit, load_open(unit, command->id), GESTA_EMPTY(account_closed));
}

GESTA_HANDLER(rename_by_login, unit, command)
{
    require_valid_login(unit, command->new_login);
    return set_login(unit, account_load_by_login(unit, command->login, NULL), command->new_login);
}

GESTA_HANDLER(close_by_login, unit, command)
{
    const struct account *account = account_load_by_login(unit, command->login, NULL);
    return gesta_emit(unit, account, GESTA_EMPTY(account_closed));
}

static gesta_status forget(gesta_unit *unit, const struct account *account, gesta_id id)
{
    if (!account->closed)
        gesta_emit(unit, account, GESTA_EMPTY(account_closed));
    return gesta_forget(unit, id);
}

GESTA_HANDLER(forget_account, unit, command)
{
    gesta_id id = command->id;
    return forget(unit, GESTA_LOAD(unit, account, id), id);
}

GESTA_HANDLER(forget_by_login, unit, command)
{
    gesta_id id;
    const struct account *account = account_load_by_login(unit, command->login, &id);
    return forget(unit, account, id);
}

/* Keys can be a function of the state: name those to hold now, and Gesta releases the others. */

static bool is_active(const struct account *account)
{
    return !account->closed && !account->suspended;
}

GESTA_KEYS(account, unique_login, sets, account)
{
    if (is_active(account))
        GESTA_INSERT(sets, unique_login, .login = account->login);
}

GESTA_KEYS(account, unique_email, sets, account)
{
    if (is_active(account))
        GESTA_INSERT(sets, unique_email, .email = account->email);
}

/* Or they can follow the events. */

static gesta_status join_email_domain(gesta_sets *sets, const gesta_event *event)
{
    const char *at = strrchr(GESTA_AS(event->body, account_created)->email, '@');
    return GESTA_INSERT(sets, email_domain, .domain = at ? at + 1 : NULL);
}

static gesta_status leave_email_domain(gesta_sets *sets, const gesta_event *event)
{
    (void)event;
    return gesta_set_clear(sets, &email_domain_type);
}

gesta_domain *account_domain_new(void)
{
    gesta_domain *domain = gesta_domain_new(NULL);
    GESTA_AGGREGATE(domain, account, account_created, login_changed, account_suspended,
                    account_closed);

    GESTA_COMMAND(domain, create_account);
    GESTA_COMMAND(domain, change_login);
    GESTA_COMMAND(domain, swap_logins);
    GESTA_COMMAND(domain, close_account);
    GESTA_COMMAND(domain, rename_by_login);
    GESTA_COMMAND(domain, close_by_login);
    GESTA_COMMAND(domain, forget_account);
    GESTA_COMMAND(domain, forget_by_login);

    GESTA_CONSTRAINT(domain, account, unique_login, &login_not_unique);
    GESTA_CONSTRAINT(domain, account, unique_email, &email_not_unique);

    gesta_index(domain, &account_type, &email_domain_type);
    gesta_on_event(domain, &account_type, &account_created_type, join_email_domain);
    gesta_on_event(domain, &account_type, &account_closed_type, leave_email_domain);
    return domain;
}
