/* Former names, fallbacks and upcasters, without a store. */
#include "tests/domain/json/codec.h"

#include "domain/model/replay.h"
#include "domain/model/upcast.h"
#include "domain/type/type.h"

struct paid {
    int64_t cents;
    const char *currency, *note;
    const int64_t *tags;
    size_t tag_count;
};
static GESTA_TYPE(paid, "Paid.3", GESTA_FIELD(paid, cents, .was = "amount"),
                  GESTA_FIELD(paid, currency, .fallback = "\"EUR\""),
                  GESTA_OPTIONAL(paid, note, .fallback = "\"none\""),
                  GESTA_LIST(paid, tags, tag_count, .fallback = "[7]"));

struct paid_2 {
    int32_t euros;
};
static GESTA_TYPE(paid_2, "Paid.2", GESTA_FIELD(paid_2, euros));
static GESTA_EMPTY_TYPE(paid_1, "Paid");
static GESTA_EMPTY_TYPE(till, "Till");
static GESTA_EMPTY_TYPE(shut, "Shut");

static void from_1(void *to, UNUSED const void *from, UNUSED gesta_arena *arena)
{
    ((struct paid_2 *)to)->euros = 5;
}

static void from_2(void *to, const void *from, UNUSED gesta_arena *arena)
{
    ((struct paid *)to)->cents = 100 * (int64_t)((const struct paid_2 *)from)->euros;
}

static void apply(UNUSED void *state, UNUSED gesta_value event, UNUSED gesta_arena *arena)
{
}

static gesta_domain *till_new(void)
{
    gesta_domain *domain = gesta_domain_new(NULL);
    gesta_aggregate(domain, &till_type, apply, GESTA_TYPES(&paid_type, &shut_type));
    return domain;
}

static void old_names_and_fallbacks_are_read(UNUSED void **state)
{
    assert_string_equal(recoded(&paid_type, "{\"amount\":3}"),
                        "{\"cents\":3,\"currency\":\"EUR\",\"note\":\"none\",\"tags\":[7]}");
    assert_string_equal(
        recoded(&paid_type,
                "{\"amount\":3,\"cents\":4,\"currency\":\"\",\"note\":\"n\",\"tags\":[]}"),
        "{\"cents\":4,\"currency\":\"\",\"note\":\"n\",\"tags\":[]}");
}

static void an_absent_optional_does_not_come_back_as_its_fallback(UNUSED void **state)
{
    for (enum json_mode mode = JSON_EVENT; mode <= JSON_STATE; mode++) {
        const char *json = encoded(GESTA_VALUE(paid, .currency = "USD"), mode);
        const struct paid *paid = decoded(&paid_type, json, mode).data;
        assert_null(paid->note);
        assert_int_equal(paid->tag_count, 0);
    }
}

static void a_command_takes_either_name_but_not_both(UNUSED void **state)
{
    const struct paid *paid = decoded(&paid_type, "{\"amount\":3}", JSON_COMMAND).data;
    assert_int_equal(paid->cents, 3);
    gesta_error error;
    void *data = NULL;
    assert_status(json_decode(&scratch, &paid_type, text_of("{\"amount\":3,\"cents\":4}"),
                              JSON_COMMAND, &data, &error),
                  GESTA_INVALID, error);
    assert_contains(error.message, "\"amount\" is the former name of \"cents\"");
}

struct pair {
    int8_t a, b;
};
#define PAIR(...)                    \
    (&(gesta_type){                  \
        "Pair", sizeof(struct pair), \
        (gesta_field[]){GESTA_FIELD(pair, a, __VA_ARGS__), GESTA_FIELD(pair, b, .was = "c")}, 2})

struct loop {
    const struct loop *next;
};
static GESTA_TYPE(loop, "Loop", GESTA_OPTIONAL(loop, next, .of = &loop_type, .fallback = "{}"));

static void assert_unsound(const gesta_type *type, const char *part)
{
    gesta_error error;
    assert_status(type_check(type, &error), GESTA_MISUSE, error);
    assert_contains(error.message, part);
}

static void bad_former_names_and_fallbacks_are_wiring_mistakes(UNUSED void **state)
{
    assert_int_equal(type_check(PAIR(.was = "z", .fallback = " -128 "), NULL), GESTA_OK);
    assert_unsound(PAIR(.was = ""), "Pair.a: .was needs a name");
    assert_unsound(PAIR(.was = "a"), "which field a is read from");
    assert_unsound(PAIR(.was = "b"), "which field b is read from");
    assert_unsound(PAIR(.was = "c"), "which field b is read from");
    assert_unsound(PAIR(.fallback = "128"), "outside the range");
    assert_unsound(PAIR(.fallback = "null"), "expected an integer");
    assert_unsound(PAIR(.fallback = "EUR"), "Pair.a: .fallback must be the JSON");
    assert_unsound(PAIR(.fallback = ""), "Pair.a: .fallback must be the JSON");
    assert_unsound(&loop_type, "deep");
}

static int64_t cents_of(const struct aggregate_type *type, const char *name, const char *json)
{
    gesta_value event;
    gesta_error error;
    assert_status(replay_decode(NULL, &scratch, type, &(gesta_record){.type = name, .json = json},
                                &event, &error),
                  GESTA_OK, error);
    assert_ptr_equal(event.type, &paid_type);
    const struct paid *paid = event.data;
    assert_non_null(paid->currency);
    return paid->cents;
}

static void upcasters_and_renames_chain(UNUSED void **state)
{
    gesta_domain *domain = till_new();
    gesta_upcast(domain, &till_type, &paid_2_type, &paid_type, from_2);
    gesta_upcast(domain, &till_type, &paid_1_type, &paid_2_type, from_1);
    gesta_event_was(domain, &till_type, &shut_type, "Closed");
    gesta_event_was(domain, &till_type, &paid_2_type, "Settled");
    assert_int_equal(domain_freeze(domain, NULL), GESTA_OK);
    const struct aggregate_type *type = domain->aggregates[0];
    assert_int_equal(cents_of(type, "Paid.3", "{\"cents\":1}"), 1);
    assert_int_equal(cents_of(type, "Paid.2", "{\"euros\":2}"), 200);
    assert_int_equal(cents_of(type, "Settled", "{\"euros\":3}"), 300);
    assert_int_equal(cents_of(type, "Paid", "{}"), 500);

    const char *const *names = upcast_stored_names(&scratch, type, &paid_type);
    const char *expected[] = {"Paid.3", "Paid.2", "Paid", "Settled"};
    for (size_t i = 0; i < COUNT(expected); i++)
        assert_string_equal(names[i], expected[i]);
    assert_null(names[COUNT(expected)]);
    gesta_domain_free(domain);
}

static void assert_miswired(gesta_domain **domain, const char *part)
{
    gesta_error error;
    assert_status(domain_freeze(*domain, &error), GESTA_MISUSE, error);
    assert_contains(error.message, part);
    gesta_domain_free(*domain);
    *domain = till_new();
}

static void bad_chains_are_wiring_mistakes(UNUSED void **state)
{
    gesta_domain *domain = till_new();
    gesta_upcast(domain, &till_type, &paid_1_type, &paid_2_type, from_1);
    assert_miswired(&domain, "wire its own upcaster first");
    gesta_upcast(domain, &till_type, &shut_type, &paid_type, from_1);
    assert_miswired(&domain, "reads events named \"Shut\" already");
    gesta_upcast(domain, &till_type, &paid_2_type, &paid_type, NULL);
    assert_miswired(&domain, "NULL upcaster");
    gesta_event_was(domain, &till_type, &paid_type, "Old");
    gesta_event_was(domain, &till_type, &shut_type, "Old");
    assert_miswired(&domain, "reads events named \"Old\" already");
    gesta_event_was(domain, &till_type, &paid_type, NULL);
    assert_miswired(&domain, "needs a name");
    gesta_domain_free(domain);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(old_names_and_fallbacks_are_read),
        cmocka_unit_test(an_absent_optional_does_not_come_back_as_its_fallback),
        cmocka_unit_test(a_command_takes_either_name_but_not_both),
        cmocka_unit_test(bad_former_names_and_fallbacks_are_wiring_mistakes),
        cmocka_unit_test(upcasters_and_renames_chain),
        cmocka_unit_test(bad_chains_are_wiring_mistakes),
    };
    return cmocka_run_group_tests(tests, NULL, free_scratch);
}
