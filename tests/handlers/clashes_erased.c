/* Forgetting the subject of a key that has a clash, or that cannot be made. */
#include "tests/support/past.h"

struct named_person {
    const char *login;
};
static GESTA_TYPE(named_person, "PersonNamed", GESTA_FIELD(named_person, login, .personal = true));

struct person {
    const char *login;
};
static GESTA_TYPE(person, "Person", GESTA_FIELD(person, login));

static void apply(void *state, gesta_value event, UNUSED gesta_arena *arena)
{
    ((struct person *)state)->login = GESTA_AS(event, named_person)->login;
}

static gesta_status claim_login(gesta_sets *sets, const gesta_event *event)
{
    return gesta_set_update(sets, LOGIN(GESTA_AS(event->body, named_person)->login));
}

static void wire(struct site *site, bool has_constraint)
{
    gesta_domain *domain = works_domain(site);
    gesta_aggregate(domain, &person_type, apply, GESTA_TYPES(&named_person_type));
    if (has_constraint) {
        gesta_constraint(domain, &person_type, &unique_login_type, &login_taken);
        gesta_on_event(domain, &person_type, &named_person_type, claim_login);
    }
}

static const char *name(struct site *site, uint64_t person, const char *login)
{
    gesta_unit *unit = site_unit(site);
    gesta_emit(unit, gesta_get(unit, &person_type, nth(person)), GESTA_VALUE(named_person, login));
    return site_flush(site, unit);
}

static void forget(struct site *site, uint64_t person)
{
    gesta_unit *unit = site_unit(site);
    gesta_forget(unit, nth(person));
    assert_string_equal(site_flush(site, unit), "Ok");
}

/* Persons get these logins, from 1 on, before there is a constraint. */
static void accept_logins(struct site *site, const char *const *logins)
{
    wire(site, false);
    site->store = site_open(site, (gesta_options){0});
    for (uint64_t n = 1; logins[n - 1]; n++)
        assert_string_equal(name(site, n, logins[n - 1]), "Ok");

    wire(site, true);
    past_accept(site);
}

static void forgetting_a_loser_leaves_the_key_and_forgetting_its_holder_passes_it_on(void **state)
{
    struct site *site = *state;
    accept_logins(site, WORDS("ada", "ADA", "Ada"));
    assert_string_equal(status_at(site, "set_fault_count"), "2");

    forget(site, 2);
    assert_int_equal(owner_of(site, LOGIN("ada")), 1);
    assert_string_equal(status_at(site, "set_fault_count"), "1");

    forget(site, 1);
    assert_int_equal(owner_of(site, LOGIN("ada")), 3);
    assert_string_equal(name(site, 4, "ada"), "LoginTaken");

    forget(site, 3);
    assert_string_equal(name(site, 4, "ada"), "Ok");
}

static void the_placeholder_of_an_erased_text_is_erased_too(void **state)
{
    struct site *site = *state;
    accept_logins(site, WORDS(" "));
    assert_string_equal(status_at(site, "set_fault_count"), "1");

    forget(site, 1);
    assert_int_equal(db_number(site->db, "SELECT count(*) FROM gesta.set_constraint"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BARE_TEST(forgetting_a_loser_leaves_the_key_and_forgetting_its_holder_passes_it_on),
        BARE_TEST(the_placeholder_of_an_erased_text_is_erased_too),
    };
    return RUN_SITE_TESTS(tests);
}
