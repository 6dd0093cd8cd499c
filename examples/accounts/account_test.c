/* Given, when, then: tests of the domain. They need no database and no test framework. */
#include "account.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const gesta_id ada = {{1}};
static const gesta_id bob = {{2}};

static void given_account(gesta_scenario *s, gesta_id id, const char *login, const char *email)
{
    gesta_given(s, &account_type, id, GESTA_VALUE(account_created, .login = login, .email = email));
}

static void when_creating(gesta_scenario *s, gesta_id id, const char *login, const char *email)
{
    gesta_when(s, GESTA_VALUE(create_account, .id = id, .login = login, .email = email));
}

static void then_created(gesta_scenario *s, gesta_id id, const char *login, const char *email)
{
    gesta_then(s, &account_type, id, GESTA_VALUE(account_created, .login = login, .email = email));
}

static void an_account_keeps_the_spelling_it_was_given(gesta_scenario *s)
{
    when_creating(s, ada, "Ada", "Ada@Example.com");
    then_created(s, ada, "Ada", "Ada@Example.com");
}

static void a_login_is_taken_in_every_spelling(gesta_scenario *s)
{
    given_account(s, ada, "Straße", "ada@example.com");
    when_creating(s, bob, "STRASSE ", "bob@example.com");
    gesta_then_refused(s, &login_not_unique);
}

static void an_email_is_taken_in_every_spelling(gesta_scenario *s)
{
    given_account(s, ada, "ada", "ada@example.com");
    when_creating(s, bob, "bob", "ADA@example.com");
    gesta_then_refused(s, &email_not_unique);
}

static void an_id_is_used_once(gesta_scenario *s)
{
    given_account(s, ada, "ada", "ada@example.com");
    when_creating(s, ada, "bob", "bob@example.com");
    gesta_then_refused(s, &gesta_already_exists);
}

static void a_login_may_reach_the_limit(gesta_scenario *s)
{
    char login[MAX_LOGIN_BYTES + 1] = {0};
    memset(login, 'a', MAX_LOGIN_BYTES);
    when_creating(s, ada, login, "ada@example.com");
    then_created(s, ada, login, "ada@example.com");
}

static void a_login_may_not_pass_the_limit(gesta_scenario *s)
{
    char login[MAX_LOGIN_BYTES + 2] = {0};
    memset(login, 'a', MAX_LOGIN_BYTES + 1);
    when_creating(s, ada, login, "ada@example.com");
    gesta_then_refused(s, &invalid_login);
}

static void a_login_must_not_fold_to_nothing(gesta_scenario *s)
{
    when_creating(s, ada, " \u200b ", "ada@example.com");
    gesta_then_fails(s, GESTA_INVALID);
}

static void an_email_needs_a_domain(gesta_scenario *s)
{
    when_creating(s, ada, "ada", "ada@");
    gesta_then_refused(s, &invalid_email);
}

static void a_rename_frees_the_old_login(gesta_scenario *s)
{
    given_account(s, ada, "ada", "ada@example.com");
    gesta_given(s, &account_type, ada, GESTA_VALUE(login_changed, .login = "countess"));
    when_creating(s, bob, "ada", "bob@example.com");
    then_created(s, bob, "ada", "bob@example.com");
}

static void a_rename_cannot_take_a_login(gesta_scenario *s)
{
    given_account(s, ada, "ada", "ada@example.com");
    given_account(s, bob, "bob", "bob@example.com");
    gesta_when(s, GESTA_VALUE(change_login, .id = bob, .login = "Ada"));
    gesta_then_refused(s, &login_not_unique);
}

static void an_account_can_respell_its_own_login(gesta_scenario *s)
{
    given_account(s, ada, "ada", "ada@example.com");
    gesta_when(s, GESTA_VALUE(change_login, .id = ada, .login = "Ada"));
    gesta_then(s, &account_type, ada, GESTA_VALUE(login_changed, .login = "Ada"));
}

/* A scenario without a "then" expects success and no events. */
static void a_rename_to_the_same_login_does_nothing(gesta_scenario *s)
{
    given_account(s, ada, "ada", "ada@example.com");
    gesta_when(s, GESTA_VALUE(change_login, .id = ada, .login = "ada"));
}

static void two_accounts_swap_logins(gesta_scenario *s)
{
    given_account(s, ada, "ada", "ada@example.com");
    given_account(s, bob, "bob", "bob@example.com");
    gesta_when(s, GESTA_VALUE(swap_logins, .first = ada, .second = bob));
    gesta_then(s, &account_type, ada, GESTA_VALUE(login_changed, .login = "bob"));
    gesta_then(s, &account_type, bob, GESTA_VALUE(login_changed, .login = "ada"));
}

static void a_swap_needs_both_accounts(gesta_scenario *s)
{
    given_account(s, ada, "ada", "ada@example.com");
    gesta_when(s, GESTA_VALUE(swap_logins, .first = ada, .second = bob));
    gesta_then_fails(s, GESTA_NOT_FOUND);
}

static void a_closed_account_frees_its_login_and_email(gesta_scenario *s)
{
    given_account(s, ada, "ada", "ada@example.com");
    gesta_given(s, &account_type, ada, GESTA_EMPTY(account_closed));
    when_creating(s, bob, "ada", "ada@example.com");
    then_created(s, bob, "ada", "ada@example.com");
}

static void a_closed_account_stays_closed(gesta_scenario *s)
{
    given_account(s, ada, "ada", "ada@example.com");
    gesta_given(s, &account_type, ada, GESTA_EMPTY(account_closed));
    gesta_when(s, GESTA_VALUE(change_login, .id = ada, .login = "ada"));
    gesta_then_refused(s, &already_closed);
}

static void a_login_addresses_its_present_owner(gesta_scenario *s)
{
    given_account(s, ada, "admin", "ada@example.com");
    gesta_given(s, &account_type, ada, GESTA_VALUE(login_changed, .login = "ada"));
    given_account(s, bob, "admin", "bob@example.com");
    gesta_when(s, GESTA_VALUE(close_by_login, .login = "ADMIN"));
    gesta_then(s, &account_type, bob, GESTA_EMPTY(account_closed));
}

static void a_free_login_addresses_nobody(gesta_scenario *s)
{
    gesta_when(s, GESTA_VALUE(rename_by_login, .login = "ada", .new_login = "countess"));
    gesta_then_refused(s, &no_such_login);
}

/* clang-format off */
#define TEST(function) {#function, function}
/* clang-format on */

static const struct {
    const char *name;
    void (*describe)(gesta_scenario *s);
} tests[] = {
    TEST(an_account_keeps_the_spelling_it_was_given),
    TEST(a_login_is_taken_in_every_spelling),
    TEST(an_email_is_taken_in_every_spelling),
    TEST(an_id_is_used_once),
    TEST(a_login_may_reach_the_limit),
    TEST(a_login_may_not_pass_the_limit),
    TEST(a_login_must_not_fold_to_nothing),
    TEST(an_email_needs_a_domain),
    TEST(a_rename_frees_the_old_login),
    TEST(a_rename_cannot_take_a_login),
    TEST(an_account_can_respell_its_own_login),
    TEST(a_rename_to_the_same_login_does_nothing),
    TEST(two_accounts_swap_logins),
    TEST(a_swap_needs_both_accounts),
    TEST(a_closed_account_frees_its_login_and_email),
    TEST(a_closed_account_stays_closed),
    TEST(a_login_addresses_its_present_owner),
    TEST(a_free_login_addresses_nobody),
};

int main(void)
{
    gesta_domain *domain = account_domain_new();
    int code = EXIT_SUCCESS;
    for (size_t i = 0; i < sizeof tests / sizeof *tests; i++) {
        gesta_scenario *s = gesta_scenario_new(domain);
        tests[i].describe(s);
        bool passed = gesta_scenario_end(s, stdout);
        printf("%s %s\n", passed ? "ok    " : "FAILED", tests[i].name);
        if (!passed)
            code = EXIT_FAILURE;
    }
    gesta_domain_free(domain);
    return code;
}
