/* Forgetting the subject of a key that has a clash, or that cannot be made. */
#include "tests/support/past.h"

struct named_person {
    const char *login, *desk; /* only the first is personal */
};
static GESTA_TYPE(named_person, "PersonNamed", GESTA_FIELD(named_person, login, .personal = true),
                  GESTA_OPTIONAL(named_person, desk));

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

static void wire(struct fixture *fixture, bool has_constraint)
{
    gesta_domain *domain = works_domain(fixture);
    gesta_aggregate(domain, &person_type, apply, GESTA_TYPES(&named_person_type));
    if (has_constraint) {
        gesta_constraint(domain, &person_type, &unique_login_type, &login_taken);
        gesta_on_event(domain, &person_type, &named_person_type, claim_login);
    }
}

static const char *name(struct fixture *fixture, uint64_t person, const char *login)
{
    gesta_unit *unit = fixture_unit(fixture);
    gesta_emit(unit, gesta_get(unit, &person_type, nth(person)),
               GESTA_VALUE(named_person, .login = login));
    return fixture_flush(fixture, unit);
}

static void forget(struct fixture *fixture, uint64_t person)
{
    gesta_unit *unit = fixture_unit(fixture);
    gesta_forget(unit, nth(person));
    assert_string_equal(fixture_flush(fixture, unit), "Ok");
}

/* Persons get these logins, from 1 on, before there is a constraint. */
static void accept_logins(struct fixture *fixture, const char *const *logins)
{
    wire(fixture, false);
    fixture->store = fixture_open(fixture, (gesta_options){0});
    for (uint64_t n = 1; logins[n - 1]; n++)
        assert_string_equal(name(fixture, n, logins[n - 1]), "Ok");

    wire(fixture, true);
    past_accept(fixture);
}

static void forgetting_a_loser_leaves_the_key_and_forgetting_its_holder_passes_it_on(void **state)
{
    struct fixture *fixture = *state;
    accept_logins(fixture, WORDS("ada", "ADA", "Ada"));
    assert_string_equal(status_at(fixture, "set_fault_count"), "2");

    forget(fixture, 2);
    assert_int_equal(owner_of(fixture, LOGIN("ada")), 1);
    assert_string_equal(status_at(fixture, "set_fault_count"), "1");

    forget(fixture, 1);
    assert_int_equal(owner_of(fixture, LOGIN("ada")), 3);
    assert_string_equal(name(fixture, 4, "ada"), "LoginTaken");

    forget(fixture, 3);
    assert_string_equal(name(fixture, 4, "ada"), "Ok");
}

static void the_placeholder_of_an_erased_text_is_erased_too(void **state)
{
    struct fixture *fixture = *state;
    accept_logins(fixture, WORDS(" "));
    assert_string_equal(status_at(fixture, "set_fault_count"), "1");

    forget(fixture, 1);
    assert_int_equal(db_number(fixture->db, "SELECT count(*) FROM gesta.set_constraint"), 0);
}

static gesta_status claim_desk(gesta_sets *sets, const gesta_event *event)
{
    return gesta_set_update(sets,
                            GESTA_VALUE(unique_email, GESTA_AS(event->body, named_person)->desk));
}

static void an_older_unicode_does_not_free_a_key_that_it_cannot_make(void **state)
{
    struct fixture *fixture = *state;
    wire(fixture, true);
    gesta_constraint(fixture->domain, &person_type, &unique_email_type, &email_taken);
    gesta_on_event(fixture->domain, &person_type, &named_person_type, claim_desk);
    fixture->store = fixture_open(fixture, (gesta_options){.no_cache = true});
    gesta_unit *unit = fixture_unit(fixture);
    gesta_emit(unit, gesta_get(unit, &person_type, nth(1)),
               GESTA_VALUE(named_person, "ada", "the desk"));
    assert_string_equal(fixture_flush(fixture, unit), "Ok");

    /* As if a newer program had opened the store since, and stored a desk with U+50000. */
    db_run(fixture->db,
           "UPDATE gesta.set_registry SET unicode = '{100, 0, 0}';"
           "UPDATE gesta.event SET data = replace(data::text, 'the desk', chr(327680))::json");
    unit = fixture_unit(fixture);
    gesta_forget(unit, nth(1));
    assert_string_equal(fixture_flush(fixture, unit), "Incompatible");
    assert_contains(fixture->error.message, "upgrade utf8proc");
    assert_string_equal(row_counts(fixture), "1 2 0");

    /* Where no program could make the key, there is none to lose. */
    db_run(fixture->db, "UPDATE gesta.set_registry SET unicode = '{9, 0, 0}'");
    forget(fixture, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BARE_TEST(forgetting_a_loser_leaves_the_key_and_forgetting_its_holder_passes_it_on),
        BARE_TEST(the_placeholder_of_an_erased_text_is_erased_too),
        BARE_TEST(an_older_unicode_does_not_free_a_key_that_it_cannot_make),
    };
    return RUN_FIXTURE_TESTS(tests);
}
