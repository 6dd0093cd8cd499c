/* What an import does about listeners' effects and unfinished sagas. */
#include "tests/support/admin.h"
#include "tests/support/transfer.h"
#include "tests/support/works.h"

#define MOVED(event, amount) line_of(event, "Wallet", 1, "Moved", "{'amount':" #amount "}")

static gesta_status pay_later(gesta_unit *unit, UNUSED const gesta_event *event)
{
    return gesta_send(unit, PAY(0, 2, 1), &(gesta_schedule){.after_ms = 3600000}, NULL);
}

static gesta_status add_line_and_pay(gesta_unit *unit, const gesta_event *event)
{
    add_line(unit, event);
    return pay_later(unit, event);
}

static int64_t payments(struct fixture *fixture)
{
    return db_number(fixture->db, "SELECT count(*) FROM gesta.scheduled_command");
}

static void listeners_act_on_imported_events_only_if_told_to(void **state)
{
    struct fixture *fixture = *state;
    for (int at_flush = 0; at_flush < 2; at_flush++) {
        gesta_domain *domain = works_domain(fixture);
        db_run(fixture->db, "DROP SCHEMA IF EXISTS gesta CASCADE");
        gesta_subscribe(domain, &(gesta_subscription){"payer", pay_later, .at_flush = at_flush});
        gesta_subscribe(domain, LINES(.listener = add_line_and_pay, .at_flush = at_flush));
        gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});

        assert_contains(ADMIN(fixture, 1, "import", FILE_OF(MOVED(1, 5))).err,
                        "\"payer\" would act");
        const char *quotes_the_mark =
            text_of("{\"of\":{\"gestahandled\":true},%s", MOVED(1, 5) + 1);
        assert_contains(ADMIN(fixture, 1, "import", FILE_OF(quotes_the_mark)).err, "would act");
        assert_string_equal(row_counts(fixture), "0 0 0");
        ADMIN(fixture, 0, "import", "--leave-work", FILE_OF(MOVED(1, 5)));
        ADMIN(fixture, 0, "import", "--run-listeners", FILE_OF(MOVED(2, 7)));
        if (!at_flush) {
            assert_catches_up(fixture, "payer");
            assert_catches_up(fixture, "lines");
        }
        gesta_worker_stop(worker);
        assert_string_equal(amounts(fixture), "5 7");
        assert_int_equal(payments(fixture), 2);
    }
}

static void history_from_a_raw_import_is_not_acted_on_either(void **state)
{
    struct fixture *fixture = *state;
    gesta_subscribe(works_domain(fixture), &(gesta_subscription){"payer", .listener = pay_later});
    db_run(fixture->db, "DROP SCHEMA IF EXISTS gesta CASCADE");
    assert_exit(RUN_GESTA(fixture, "migrate"), 0);
    assert_exit(program_run((struct launch){.argv = GESTA(fixture, "import", "--leave-work", "-"),
                                            .input = MOVED(1, 5)}),
                0);
    /* What follows on from the old store's log must not pass for news unasked. */
    assert_contains(assert_exit(import_text(fixture, MOVED(2, 7)), 1)->err, "give --leave-work");
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    assert_runs(fixture, PAY(0, 1, 1));
    assert_catches_up(fixture, "payer");
    gesta_worker_stop(worker);
    assert_int_equal(payments(fixture), 1);

    /* Now that the store knows of the listener, it asks what is meant. */
    assert_contains(assert_exit(import_text(fixture, foreign_lines(0, 1, 1)), 1)->err,
                    "\"payer\" would");
}

static void a_saga_that_the_input_leaves_unfinished_is_a_failure(void **state)
{
    struct fixture *fixture = *state;
    const char *begun = line_of(1, "Trip", 1, "SagaStarted", "{'data':{}}");
    const char *ended = line_of(2, "Trip", 1, "SagaEnded", "{'completed':true}");
    assert_contains(assert_exit(import_text(fixture, begun), 1)->err, "nothing will run on: 1;");
    assert_contains(ADMIN(fixture, 1, "import", "--other-types", FILE_OF(begun)).err, "run on: 1;");
    ADMIN(fixture, 0, "import", "--other-types", "--leave-work", FILE_OF(begun));
    ADMIN(fixture, 0, "import", "--other-types", FILE_OF(begun, ended));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BARE_TEST(listeners_act_on_imported_events_only_if_told_to),
        BARE_TEST(history_from_a_raw_import_is_not_acted_on_either),
        FIXTURE_TEST(a_saga_that_the_input_leaves_unfinished_is_a_failure),
    };
    return RUN_PLAIN_FIXTURE_TESTS(tests);
}
