/* Successive versions of a program with one aggregate type, each with a store of its own. */
#ifndef TESTS_HANDLERS_SETS_TILLS_H
#define TESTS_HANDLERS_SETS_TILLS_H

#include "tests/support/fixture.h"

/* All versions have the same layout. */
struct paid {
    int64_t cents;
    union {
        const char *note, *memo;
    };
};
#define PAID(tag, name, ...)                                                \
    static const gesta_type tag##_type UNUSED = {name, sizeof(struct paid), \
                                                 (const gesta_field[]){__VA_ARGS__}, 2}
#define CENTS GESTA_FIELD(paid, cents)
PAID(first, "Paid", CENTS, GESTA_OPTIONAL(paid, note));
PAID(careless, "Paid", CENTS, GESTA_OPTIONAL(paid, memo));
PAID(careful, "Paid", CENTS, GESTA_OPTIONAL(paid, memo, .was = "note"));
PAID(sealed, "Paid", CENTS, GESTA_OPTIONAL(paid, note, .personal = true));
PAID(strict, "Paid", CENTS, GESTA_FIELD(paid, note));
PAID(filled, "Paid", CENTS, GESTA_FIELD(paid, note, .fallback = "\"a\""));
PAID(refilled, "Paid", CENTS, GESTA_FIELD(paid, note, .fallback = "\"b\""));
PAID(settled, "Settled", CENTS, GESTA_OPTIONAL(paid, note));

struct till {
    int64_t cents;
    const char *note;
};
static GESTA_TYPE(till, "Till", GESTA_FIELD(till, cents), GESTA_OPTIONAL(till, note));

static inline void till_apply(void *state, gesta_value event, UNUSED gesta_arena *arena)
{
    struct till *till = state;
    const struct paid *paid = event.data;
    till->cents += paid->cents;
    till->note = paid->note;
}

static struct {
    gesta_domain *domain;
    gesta_store *store;
} programs[16];
static size_t program_count;

static inline gesta_domain *version(const gesta_type *event)
{
    assert_true(program_count < COUNT(programs));
    gesta_domain *domain = programs[program_count++].domain = gesta_domain_new(NULL);
    gesta_aggregate(domain, &till_type, till_apply, GESTA_TYPES(event));
    return domain;
}

/* Opens the last version; NULL if that fails, with `fixture->error`. */
static inline gesta_store *start_within(struct fixture *fixture, gesta_domain *domain,
                                        uint32_t timeout_ms)
{
    gesta_store **store = &programs[program_count - 1].store;
    gesta_options options = {
        .dsn = fixture->db->dsn, .schema = "gesta", .connections = 2, .timeout_ms = timeout_ms};
    return gesta_store_open(domain, &options, store, &fixture->error) ? NULL : *store;
}

static inline gesta_store *start(struct fixture *fixture, gesta_domain *domain)
{
    gesta_store *store = start_within(fixture, domain, 0);
    assert_status(fixture->error.status, GESTA_OK, fixture->error);
    return store;
}

static inline int stop_programs(void **state)
{
    for (; program_count; program_count--) {
        gesta_store_close(programs[program_count - 1].store);
        gesta_domain_free(programs[program_count - 1].domain);
        programs[program_count - 1].store = NULL;
    }
    return fixture_teardown(state);
}
#define TILL_TEST(name) cmocka_unit_test_teardown(name, stop_programs)

/* Pays a cent `count` times into till 1, and names the outcome. */
static inline const char *pay_in(struct fixture *fixture, gesta_store *store,
                                 const gesta_type *event, const char *note, int count)
{
    gesta_unit *unit = NULL;
    assert_int_equal(gesta_unit_open(store, NULL, &unit, NULL), GESTA_OK);
    for (int i = 0; i < count; i++)
        gesta_emit(unit, gesta_get(unit, &till_type, nth(1)),
                   (gesta_value){event, &(struct paid){1, {note}}});
    return fixture_flush(fixture, unit);
}
#define assert_pays(fixture, store, tag, note, outcome) \
    assert_string_equal(pay_in(fixture, store, &tag##_type, note, 1), outcome)

static inline void assert_till(gesta_store *store, int64_t cents, const char *note)
{
    gesta_value state;
    gesta_error error;
    assert_status(gesta_query_state(store, &till_type, nth(1), NULL, NULL, &state, NULL, &error),
                  GESTA_OK, error);
    const struct till *till = state.data;
    assert_int_equal(till->cents, cents);
    assert_string_equal(till->note ? till->note : "(absent)", note);
    gesta_value_free(state);
}

#endif
