/* The other mode. The set handlers of account.c stay as they are, but run after the commit, so a
 * duplicate can no longer be refused. A command corrects it instead. */
#include "account.h"

#include <stdio.h>

GESTA_STRUCT(suspend_account, "SuspendAccount", (gesta_id, id), (const char *, why));

/* It comes late, and twice for an account with both a login and an address that are taken. */
GESTA_HANDLER(suspend_account, unit, command)
{
    const struct account *account = GESTA_LOAD(unit, account, command->id);
    if (account->closed || account->suspended)
        return GESTA_OK;
    return GESTA_EMIT(unit, account, account_suspended, .why = command->why);
}

/* The command is stored with the set's checkpoint, so no crash can lose or double it. */
static gesta_status send_suspension(gesta_unit *unit, gesta_id id, gesta_id holder, const char *key)
{
    char why[100];
    snprintf(why, sizeof why, "account %s had this %s first", gesta_id_format(holder).text, key);
    return gesta_send(unit, GESTA_VALUE(suspend_account, .id = id, .why = why), NULL, NULL);
}

static gesta_status on_taken_login(gesta_unit *unit, const gesta_event *event, gesta_ref holder)
{
    return send_suspension(unit, event->aggregate_id, holder.id, "login");
}

static gesta_status on_taken_email(gesta_unit *unit, const gesta_event *event, gesta_ref holder)
{
    return send_suspension(unit, event->aggregate_id, holder.id, "e-mail address");
}

void account_domain_defer_sets(gesta_domain *domain)
{
    GESTA_COMMAND(domain, suspend_account);
    gesta_eventually(domain, &unique_login_type, on_taken_login);
    gesta_eventually(domain, &unique_email_type, on_taken_email);
    gesta_eventually(domain, &email_domain_type, NULL);
}

gesta_status account_await_sets(gesta_store *store, const gesta_call *call, gesta_error *error)
{
    gesta_status status = gesta_subscription_wait(store, "set:UniqueLogin", call, error);
    if (status == GESTA_OK)
        status = gesta_subscription_wait(store, "set:EmailDomain", call, error);
    return status;
}
