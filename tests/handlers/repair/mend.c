/* Bad events that a raw import has left in a store before its program first opens it. */
#include "tests/support/admin.h"
#include "tests/support/transfer.h"
#include "tests/support/works.h"

static void bad_events_are_found_and_mended_although_the_store_does_not_open(void **state)
{
    struct fixture *fixture = *state;
    gesta_final_event(works_domain(fixture), &member_type, &closed_type);
    db_run(fixture->db, "DROP SCHEMA IF EXISTS gesta CASCADE");
    const char *sound = text_of("%s%s", line_of(1, "Member", 1, "Joined", "{'login':'ada'}"),
                                line_of(2, "Member", 1, "Closed", "{}"));
    assert_exit(import_text(fixture, text_of("%s%s%s%s", sound,
                                             line_of(3, "Member", 1, "Renamed", "{'login':'late'}"),
                                             line_of(4, "Member", 2, "Joined", "{}"),
                                             line_of(5, "Wallet", 2, "Movd", "{'amount':5}"))),
                0);
    gesta_store *store = NULL;
    assert_status(gesta_store_open(fixture->domain, &(gesta_options){.dsn = fixture->db->dsn},
                                   &store, &fixture->error),
                  GESTA_INCOMPATIBLE, fixture->error);
    assert_contains(fixture->error.message, "login: is missing");
    assert_contains(assert_exit(RUN_GESTA(fixture, "verify"), 1)->out,
                    text_of("unreadable: Member %s ", ID(2)));

    const char *said = ADMIN(fixture, 1, "verify").out;
    assert_contains(said, text_of("late: event 3 (\"Renamed\") of Member %s\n", ID(1)));
    assert_contains(said, text_of("unreadable: event 1 (\"Joined\") of Member %s: login", ID(2)));
    assert_contains(said, text_of("unreadable: event 1 (\"Movd\") of Wallet %s", ID(2)));

    const char *const bad[] = {line_of(4, "Member", 2, "Joined", "{'login':7}"),
                               line_of(3, "Member", 1, "Renamed", "{'login':'still'}"),
                               line_of(6, "Member", 2, "Joined", "{'login':'bob'}")};
    for (size_t i = 0; i < COUNT(bad); i++)
        assert_contains(ADMIN(fixture, 1, "mend", FILE_OF(sound, bad[i])).err, "line 3: ");
    const char *file = FILE_OF(line_of(1, "Member", 1, "Joined", "{'login':'forged'}"),
                               line_of(3, "Member", 1, "Closed", "{}"),
                               line_of(4, "Member", 2, "Joined", "{'login':'bob'}"),
                               line_of(5, "Wallet", 2, "Moved", "{'amount':5}"));
    assert_contains(ADMIN(fixture, 0, "mend", file).out, "mended: 3, ");
    assert_contains(ADMIN(fixture, 0, "mend", file).out, "mended: 0, ");
    assert_null(strstr(lines_in(fixture, "gesta"), "forged"));

    fixture->store = fixture_open(fixture, (gesta_options){0});
    assert_outcome(fixture, JOIN(3, "Bob"), "LoginTaken");
    assert_int_equal(balance_of(fixture->store, 2), 5);
    ADMIN(fixture, 0, "verify");
    assert_no_faults(fixture);
}

static void the_keys_of_a_mended_aggregate_are_built_before_anyone_writes(void **state)
{
    struct fixture *fixture = *state;
    db_run(fixture->db,
           "INSERT INTO gesta.event VALUES (nextval('gesta.event_position'), 1, now(), '%s', '%s', "
           "2, 'Member', 'Joind', '{}')",
           ID(1), ID(1));
    assert_contains(assert_exit(RUN_GESTA(fixture, "verify"), 1)->out, "types: 1 events of Member");
    ADMIN(fixture, 0, "mend", FILE_OF(line_of(1, "Member", 1, "Joined", "{'login':'ada'}")));
    assert_outcome(fixture, JOIN(2, "ada"), "Incompatible");
    gesta_store_close(fixture->store);
    fixture->store = fixture_open(fixture, (gesta_options){0});
    assert_outcome(fixture, JOIN(2, "ada"), "LoginTaken");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BARE_TEST(bad_events_are_found_and_mended_although_the_store_does_not_open),
        FIXTURE_TEST(the_keys_of_a_mended_aggregate_are_built_before_anyone_writes),
    };
    return RUN_PLAIN_FIXTURE_TESTS(tests);
}
