#include "account.h"

#include <string.h>

/* The names in quotes and the names of the fields are stored with the events: keep them stable. */

/* clang-format off */
GESTA_TYPE(create_account, "CreateUserAccount",
           GESTA_FIELD(create_account, id),
           GESTA_FIELD(create_account, login),
           GESTA_FIELD(create_account, email));
GESTA_TYPE(change_login, "ChangeLogin",
           GESTA_FIELD(change_login, id),
           GESTA_FIELD(change_login, login));
GESTA_TYPE(swap_logins, "SwapLogins",
           GESTA_FIELD(swap_logins, first),
           GESTA_FIELD(swap_logins, second));
GESTA_TYPE(close_account, "CloseAccount",
           GESTA_FIELD(close_account, id));
GESTA_TYPE(rename_by_login, "RenameByLogin",
           GESTA_FIELD(rename_by_login, login),
           GESTA_FIELD(rename_by_login, new_login));
GESTA_TYPE(close_by_login, "CloseByLogin",
           GESTA_FIELD(close_by_login, login));
GESTA_TYPE(forget_account, "ForgetAccount",
           GESTA_FIELD(forget_account, id));
GESTA_TYPE(forget_by_login, "ForgetByLogin",
           GESTA_FIELD(forget_by_login, login));

/* Personal fields are stored encrypted, under a key that belongs to the account. */
GESTA_TYPE(account_created, "UserAccountCreated",
           GESTA_FIELD(account_created, login, .personal = true),
           GESTA_FIELD(account_created, email, .personal = true));
GESTA_TYPE(login_changed, "LoginChanged",
           GESTA_FIELD(login_changed, login, .personal = true));
GESTA_TYPE(account_suspended, "AccountSuspended",
           GESTA_FIELD(account_suspended, why));
GESTA_EMPTY_TYPE(account_closed, "AccountClosed");

GESTA_TYPE(account, "UserAccount",
           GESTA_FIELD(account, login),
           GESTA_FIELD(account, email),
           GESTA_OPTIONAL(account, suspended),
           GESTA_FIELD(account, closed));
/* clang-format on */

/* Folded keys make "Straße", "STRASSE" and "strasse " one login. */
GESTA_TYPE(unique_login, "UniqueLogin", GESTA_KEY(unique_login, login, GESTA_FOLDED));
GESTA_TYPE(unique_email, "UniqueEmail", GESTA_KEY(unique_email, email, GESTA_FOLDED));
GESTA_TYPE(email_domain, "EmailDomain", GESTA_KEY(email_domain, domain, GESTA_FOLDED));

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
static void apply(void *state, gesta_value event, gesta_arena *arena)
{
    struct account *account = state;
    const struct account_created *created = GESTA_AS(event, account_created);
    const struct login_changed *changed = GESTA_AS(event, login_changed);
    const struct account_suspended *suspended = GESTA_AS(event, account_suspended);
    (void)arena; /* for states with lists, or with text that is not in an event */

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
    const struct account *account = gesta_load(unit, &account_type, id);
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
    return gesta_emit(unit, account, GESTA_VALUE(login_changed, .login = login));
}

/* Command handlers. None checks for duplicates: the constraints do, as part of the commit. */

static gesta_status create_account(gesta_unit *unit, gesta_value value)
{
    const struct create_account *command = GESTA_AS(value, create_account);
    require_valid_login(unit, command->login);
    require_valid_email(unit, command->email);
    const struct account *account = gesta_create(unit, &account_type, command->id);
    return gesta_emit(
        unit, account,
        GESTA_VALUE(account_created, .login = command->login, .email = command->email));
}

static gesta_status change_login(gesta_unit *unit, gesta_value value)
{
    const struct change_login *command = GESTA_AS(value, change_login);
    require_valid_login(unit, command->login);
    return set_login(unit, load_open(unit, command->id), command->login);
}

/* Only the net change of a commit counts, so no temporary login is needed. */
static gesta_status swap_logins(gesta_unit *unit, gesta_value value)
{
    const struct swap_logins *command = GESTA_AS(value, swap_logins);
    const struct account *first = load_open(unit, command->first);
    const struct account *second = load_open(unit, command->second);
    const char *first_login = first->login;
    set_login(unit, first, second->login);
    return set_login(unit, second, first_login);
}

static gesta_status close_account(gesta_unit *unit, gesta_value value)
{
    const struct close_account *command = GESTA_AS(value, close_account);
    return gesta_emit(unit, load_open(unit, command->id), GESTA_EMPTY(account_closed));
}

static gesta_status rename_by_login(gesta_unit *unit, gesta_value value)
{
    const struct rename_by_login *command = GESTA_AS(value, rename_by_login);
    require_valid_login(unit, command->new_login);
    return set_login(unit, account_load_by_login(unit, command->login, NULL), command->new_login);
}

static gesta_status close_by_login(gesta_unit *unit, gesta_value value)
{
    const struct close_by_login *command = GESTA_AS(value, close_by_login);
    const struct account *account = account_load_by_login(unit, command->login, NULL);
    return gesta_emit(unit, account, GESTA_EMPTY(account_closed));
}

static gesta_status forget(gesta_unit *unit, const struct account *account, gesta_id id)
{
    if (!account->closed)
        gesta_emit(unit, account, GESTA_EMPTY(account_closed));
    return gesta_forget(unit, id);
}

static gesta_status forget_account(gesta_unit *unit, gesta_value value)
{
    gesta_id id = GESTA_AS(value, forget_account)->id;
    return forget(unit, gesta_load(unit, &account_type, id), id);
}

static gesta_status forget_by_login(gesta_unit *unit, gesta_value value)
{
    gesta_id id;
    const struct account *account =
        account_load_by_login(unit, GESTA_AS(value, forget_by_login)->login, &id);
    return forget(unit, account, id);
}

/* Keys can be a function of the state: name those to hold now, and Gesta releases the others. */

static gesta_status hold_login_and_email(gesta_sets *sets, const void *state)
{
    const struct account *account = state;
    if (account->closed || account->suspended)
        return GESTA_OK;
    gesta_set_insert(sets, GESTA_VALUE(unique_login, .login = account->login));
    return gesta_set_insert(sets, GESTA_VALUE(unique_email, .email = account->email));
}

/* Or they can follow the events. */

static gesta_status join_email_domain(gesta_sets *sets, const gesta_event *event)
{
    const char *at = strrchr(GESTA_AS(event->body, account_created)->email, '@');
    return gesta_set_insert(sets, GESTA_VALUE(email_domain, .domain = at ? at + 1 : NULL));
}

static gesta_status leave_email_domain(gesta_sets *sets, const gesta_event *event)
{
    (void)event;
    return gesta_set_clear(sets, &email_domain_type);
}

gesta_domain *account_domain_new(void)
{
    gesta_domain *domain = gesta_domain_new(NULL);
    gesta_aggregate(domain, &account_type, apply,
                    GESTA_TYPES(&account_created_type, &login_changed_type, &account_suspended_type,
                                &account_closed_type));

    gesta_on_command(domain, &create_account_type, create_account);
    gesta_on_command(domain, &change_login_type, change_login);
    gesta_on_command(domain, &swap_logins_type, swap_logins);
    gesta_on_command(domain, &close_account_type, close_account);
    gesta_on_command(domain, &rename_by_login_type, rename_by_login);
    gesta_on_command(domain, &close_by_login_type, close_by_login);
    gesta_on_command(domain, &forget_account_type, forget_account);
    gesta_on_command(domain, &forget_by_login_type, forget_by_login);

    gesta_constraint(domain, &account_type, &unique_login_type, &login_not_unique);
    gesta_constraint(domain, &account_type, &unique_email_type, &email_not_unique);
    gesta_on_state(domain, &account_type, hold_login_and_email,
                   GESTA_TYPES(&unique_login_type, &unique_email_type));

    gesta_index(domain, &account_type, &email_domain_type);
    gesta_on_event(domain, &account_type, &account_created_type, join_email_domain);
    gesta_on_event(domain, &account_type, &account_closed_type, leave_email_domain);
    return domain;
}
