#include "tests/docs/race.h"

#include "invoice.inc"

enum {
    SERIES = 2,
    EACH = 40,
    INVOICES = SERIES * EACH
};

/* Each invoice is sent twice, so half of the commands draw a number and then fail. */
static void numbers_have_no_gaps_and_no_doubles(void **state)
{
    struct race *race = *state;
    for (size_t i = 0; i < 2 * INVOICES; i++)
        race_add(race, GESTA_VALUE(issue_invoice, id_of(i / 2), id_of(i / 2 % SERIES), 100));
    race_run(race);
    assert_int_equal(race_tally(race, "Ok"), INVOICES);
    assert_int_equal(race_tally(race, "AlreadyExists"), INVOICES);
    assert_int_equal(events_of_type(race, &number_drawn_type), INVOICES);
    int uses[SERIES][EACH + 1] = {0};
    for (size_t i = 0; i < 2 * INVOICES; i++) {
        const struct invoice *reply = GESTA_AS(race->results[i].reply, invoice);
        if (!reply)
            continue;
        const struct invoice *stored = state_of(race, &invoice_type, id_of(i / 2));
        assert_int_equal(reply->number, stored->number);
        assert_in_range(reply->number, 1, EACH);
        uses[i / 2 % SERIES][reply->number]++;
    }
    for (size_t i = 0; i < INVOICES; i++)
        assert_int_equal(uses[i % SERIES][1 + i / SERIES], 1);
}

static int64_t issue_with_token(gesta_store *store, size_t invoice, const char *token)
{
    gesta_value reply;
    gesta_error error;
    assert_status(gesta_execute(store, GESTA_VALUE(issue_invoice, id_of(invoice), id_of(0), 100),
                                &(gesta_call){.token = token}, &reply, &error),
                  GESTA_OK, error);
    int64_t number = GESTA_AS(reply, invoice)->number;
    gesta_value_free(reply);
    return number;
}

static void a_retry_with_a_token_gets_the_same_number(void **state)
{
    struct race *race = *state;
    assert_int_equal(issue_with_token(race->stores[0], 0, "first"), 1);
    assert_int_equal(issue_with_token(race->stores[1], 0, "first"), 1);
    assert_int_equal(issue_with_token(race->stores[2], 1, "second"), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RACE_TEST(numbers_have_no_gaps_and_no_doubles),
        RACE_TEST(a_retry_with_a_token_gets_the_same_number),
    };
    return race_tests(wire, tests, COUNT(tests));
}
