/* The README's program of release 0.1.0, whose structs and tables are written apart. */
#include <gesta/gesta.h>
#include <stdio.h>

struct create_user {
    const char *login;
}; /* a command */
struct user_created {
    const char *login;
}; /* an event */
struct user {
    const char *login;
}; /* an aggregate's state */
struct unique_login {
    const char *login;
}; /* a key */

GESTA_TYPE(create_user, "CreateUser", GESTA_FIELD(create_user, login));
GESTA_TYPE(user_created, "UserCreated", GESTA_FIELD(user_created, login));
GESTA_TYPE(user, "User", GESTA_FIELD(user, login));
GESTA_TYPE(unique_login, "UniqueLogin", GESTA_KEY(unique_login, login, GESTA_FOLDED));

const gesta_reason login_not_unique = {"LoginNotUnique", "that login is taken"};

static gesta_status create(gesta_unit *unit, gesta_value command)
{
    const struct create_user *c = GESTA_AS(command, create_user);
    const struct user *user = gesta_create(unit, &user_type, gesta_new_id(unit));
    return gesta_emit(unit, user, GESTA_VALUE(user_created, .login = c->login));
}

static void apply(void *state, gesta_value event, gesta_arena *arena)
{
    (void)arena;
    ((struct user *)state)->login = GESTA_AS(event, user_created)->login;
}

static gesta_status claim_login(gesta_sets *sets, const gesta_event *event)
{
    const struct user_created *e = GESTA_AS(event->body, user_created);
    return gesta_set_insert(sets, GESTA_VALUE(unique_login, .login = e->login));
}

int main(int argc, char **argv)
{
    gesta_domain *domain = gesta_domain_new(NULL);
    gesta_aggregate(domain, &user_type, apply, GESTA_TYPES(&user_created_type));
    gesta_constraint(domain, &user_type, &unique_login_type, &login_not_unique);
    gesta_on_command(domain, &create_user_type, create);
    gesta_on_event(domain, &user_type, &user_created_type, claim_login);

    gesta_store *store;
    gesta_error error;
    gesta_status status = gesta_store_open(domain, NULL, &store, &error); /* uses GESTA_DSN */
    if (status != GESTA_OK)
        fprintf(stderr, "%s\n", error.message);
    for (int i = 1; store && i < argc; i++) {
        gesta_value command = GESTA_VALUE(create_user, .login = argv[i]);
        status = gesta_execute(store, command, NULL, NULL, &error);
        printf("%s: %s\n", argv[i], status == GESTA_OK ? "created" : gesta_error_name(&error));
    }
    gesta_store_close(store);
    gesta_domain_free(domain);
    return status != GESTA_OK;
}
