/* Replaying stored events through set handlers, with no unit and no store. */
#include "domain/model/replay_keys.h"
#include "tests/support/test.h"

#include <stdio.h>

struct user {
    const char *login;
};
static GESTA_TYPE(user, "User", GESTA_OPTIONAL(user, login));

struct renamed {
    const char *login;
};
static GESTA_TYPE(renamed, "Renamed", GESTA_FIELD(renamed, login));

struct linked {
    gesta_json account;
};
static GESTA_TYPE(linked, "Linked.2", GESTA_FIELD(linked, account));

struct linked_1 {
    const char *account;
};
static GESTA_TYPE(linked_1, "Linked", GESTA_OPTIONAL(linked_1, account));

struct login {
    const char *text;
};
static GESTA_TYPE(login, "Login", GESTA_KEY(login, text, GESTA_EXACT));

static const gesta_reason login_taken = {"LoginTaken", NULL};

enum {
    EVENTS = 20000 /* enough for the replay to compact its arena several times */
};

static void apply(void *state, gesta_value event, UNUSED gesta_arena *arena)
{
    if (event.type == &renamed_type)
        ((struct user *)state)->login = GESTA_AS(event, renamed)->login;
}

static void link_by_json(void *to, const void *from, UNUSED gesta_arena *arena)
{
    ((struct linked *)to)->account.text = ((const struct linked_1 *)from)->account;
}

static gesta_status keep_account(gesta_sets *sets, const gesta_event *event)
{
    return gesta_set_update(sets, GESTA_VALUE(login, GESTA_AS(event->body, linked)->account.text));
}

static gesta_status keep_login(gesta_sets *sets, const gesta_event *event)
{
    return gesta_set_update(sets, GESTA_VALUE(login, GESTA_AS(event->body, renamed)->login));
}

static const struct key_secret secret;

static void assert_change(struct change_key change, enum key_change kind, const char *login)
{
    gesta_id hash;
    assert_int_equal(key_hash(&secret, GESTA_VALUE(login, login), &hash, NULL), GESTA_OK);
    assert_true(gesta_id_equal(change.hash, hash));
    assert_int_equal(change.change, kind);
}

static gesta_domain *users_new(void)
{
    gesta_domain *domain = gesta_domain_new(NULL);
    gesta_aggregate(domain, &user_type, apply, GESTA_TYPES(&renamed_type, &linked_type));
    gesta_upcast(domain, &user_type, &linked_1_type, &linked_type, link_by_json);
    gesta_constraint(domain, &user_type, &login_type, &login_taken);
    gesta_on_event(domain, &user_type, &renamed_type, keep_login);
    gesta_on_event(domain, &user_type, &linked_type, keep_account);
    assert_int_equal(domain_freeze(domain, NULL), GESTA_OK);
    return domain;
}

static void a_long_page_gives_its_last_event_and_the_net_change_of_keys(UNUSED void **state)
{
    gesta_domain *domain = users_new();
    struct binding binding = {.domain = domain, .codes = (int32_t[]){7}, .set_secrets = &secret};
    struct replay_plan plan = {&binding, domain->aggregates[0], .id = gesta_id_new()};
    static char texts[EVENTS][32];
    static gesta_record records[EVENTS];
    for (int i = 0; i < EVENTS; i++) {
        (void)snprintf(texts[i], sizeof texts[i], "{\"login\":\"u%d\"}", i + 1);
        records[i] = (gesta_record){
            .id = gesta_id_new(), .version = i + 1, .type = "Renamed", .json = texts[i]};
    }

    struct aggregate *user = NULL;
    assert_int_equal(replay_with_keys(plan, &user, records, 1, NULL), GESTA_OK);
    struct replay_result result;
    assert_int_equal(replay_records(&result, &plan, &user, records + 1, EVENTS - 1), GESTA_OK);

    assert_string_equal(GESTA_AS(result.replay.last, renamed)->login, "u20000");
    assert_int_equal(result.change_count, 2);
    assert_change(result.changes[0], KEY_RELEASE, "u1");
    assert_change(result.changes[1], KEY_CLAIM, "u20000");
    assert_int_equal(user->version, EVENTS);
    assert_true(gesta_id_equal(user->head, records[EVENTS - 1].id));
    assert_int_equal(user->key_count, 1);
    replay_result_free(&result);

    /* A page that fails half way leaves the aggregate as it was. */
    gesta_record bad[] = {{.version = EVENTS + 1, .type = "Renamed", .json = texts[0]},
                          {.version = EVENTS + 2, .type = "Unknown", .json = "{}"}};
    assert_int_equal(replay_with_keys(plan, &user, bad, 2, NULL), GESTA_INCOMPATIBLE);
    assert_string_equal(((const struct user *)user->state)->login, "u20000");

    aggregate_release(user);
    gesta_domain_free(domain);
}

static void set_handlers_get_an_upcast_event_as_if_it_had_been_emitted(UNUSED void **state)
{
    gesta_domain *domain = users_new();
    struct binding binding = {.domain = domain, .codes = (int32_t[]){7}, .set_secrets = &secret};
    struct replay_plan plan = {&binding, domain->aggregates[0], .id = gesta_id_new()};

    struct aggregate *user = NULL;
    struct replay_result result;
    gesta_record spaced = {.version = 1, .type = "Linked", .json = "{\"account\":\"[1, 2]\"}"};
    assert_int_equal(replay_records(&result, &plan, &user, &spaced, 1), GESTA_OK);
    assert_int_equal(result.change_count, 1);
    assert_change(result.changes[0], KEY_CLAIM, "[1,2]");
    replay_result_free(&result);

    gesta_error error;
    gesta_record absent = {.version = 2, .type = "Linked", .json = "{}"};
    assert_status(replay_with_keys(plan, &user, &absent, 1, &error), GESTA_INVALID, error);
    assert_contains(error.message, "account: is NULL");
    assert_true(gesta_id_equal(error.id, plan.id));

    /* What an upcaster makes of an erased text must not stop the erasure. */
    struct wrapped_key destroyed = {.subject = plan.id};
    gesta_record erased = {.version = 2,
                           .type = "Linked",
                           .json = "{\"account\":\"" GESTA_ERASED "\"}",
                           .keys = {&destroyed, sizeof destroyed}};
    assert_status(replay_with_keys(plan, &user, &erased, 1, &error), GESTA_OK, error);

    aggregate_release(user);
    gesta_domain_free(domain);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_long_page_gives_its_last_event_and_the_net_change_of_keys),
        cmocka_unit_test(set_handlers_get_an_upcast_event_as_if_it_had_been_emitted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
