#include "actions.h"

#include "account.h"
#include "output.h"

#include <stdio.h>
#include <string.h>

enum {
    MAX_TRIES = 100,
    PAGE_IDS = 500
};

static int execute(gesta_store *store, gesta_value command)
{
    gesta_error error;
    if (gesta_execute(store, command, NULL, NULL, &error) != GESTA_OK)
        return report(&error);
    return EXIT_OK;
}

int run_register(gesta_store *store, char **operands)
{
    gesta_id id = gesta_id_new();
    int code = execute(
        store, GESTA_VALUE(create_account, .id = id, .login = operands[0], .email = operands[1]));
    if (code == EXIT_OK)
        puts(gesta_id_format(id).text);
    return code;
}

int run_rename(gesta_store *store, char **operands)
{
    return execute(store,
                   GESTA_VALUE(rename_by_login, .login = operands[0], .new_login = operands[1]));
}

int run_close(gesta_store *store, char **operands)
{
    return execute(store, GESTA_VALUE(close_by_login, .login = operands[0]));
}

int run_forget(gesta_store *store, char **operands)
{
    return execute(store, GESTA_VALUE(forget_by_login, .login = operands[0]));
}

/* A unit without a command. Its flush writes nothing, and confirms that its two reads agree. */
static gesta_status try_show(gesta_store *store, const char *login, gesta_error *error)
{
    gesta_unit *unit;
    gesta_status status = gesta_unit_open(store, NULL, &unit, error);
    if (status != GESTA_OK)
        return status;
    gesta_id id;
    const struct account *account = account_load_by_login(unit, login, &id);
    status = gesta_unit_flush(unit, error);
    if (status == GESTA_OK)
        print_account(id, account);
    gesta_unit_close(unit);
    return status;
}

int run_show(gesta_store *store, char **operands)
{
    gesta_error error;
    gesta_status status = GESTA_CONFLICT;
    for (int tries = 0; status == GESTA_CONFLICT && tries < MAX_TRIES; tries++)
        status = try_show(store, operands[0], &error);
    return status == GESTA_OK ? EXIT_OK : report(&error);
}

static gesta_status print_member(gesta_store *store, gesta_id id, gesta_error *error)
{
    gesta_value state;
    gesta_status status =
        gesta_query_state(store, &account_type, id, NULL, NULL, &state, NULL, error);
    if (status != GESTA_OK)
        return status;
    const struct account *account = GESTA_AS(state, account);
    if (!account->closed) /* it may have closed since its page was read */
        print_account(id, account);
    gesta_value_free(state);
    return GESTA_OK;
}

int run_list(gesta_store *store, char **operands)
{
    const char *domain = operands[0] + (operands[0][0] == '@');
    if (strchr(domain, '@')) {
        fputs("accounts: list takes a domain, such as example.org, not an address\n", stderr);
        return EXIT_USAGE;
    }
    gesta_value key = GESTA_VALUE(email_domain, .domain = domain);
    gesta_id after = {0};
    gesta_id ids[PAGE_IDS];
    size_t count;
    gesta_error error;
    do {
        if (gesta_query_members(store, key, after, NULL, ids, PAGE_IDS, &count, &error) != GESTA_OK)
            return report(&error);
        for (size_t i = 0; i < count; i++) {
            if (print_member(store, ids[i], &error) != GESTA_OK)
                return report(&error);
            after = ids[i];
        }
    } while (count == PAGE_IDS && !ferror(stdout));
    return EXIT_OK;
}
