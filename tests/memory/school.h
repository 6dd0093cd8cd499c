/* The club with a little of every feature, on a server of its own that need not wait for a disk. */
#ifndef TESTS_MEMORY_SCHOOL_H
#define TESTS_MEMORY_SCHOOL_H

#include "tests/support/allocation_faults.h"
#include "tests/support/server.h"
#include "tests/support/works.h"

#include <inttypes.h>

struct pupil { /* a command, an event, a reply and a saga's data */
    gesta_id id;
    const char *login, *name;
};
struct roll {
    const char **names;
    size_t count;
};
static GESTA_TYPE(pupil, "Pupil", GESTA_FIELD(pupil, id), GESTA_FIELD(pupil, login),
                  GESTA_FIELD(pupil, name, .personal = true, .subject = "id"));
static GESTA_TYPE(roll, "Roll", GESTA_LIST(roll, names, count));

static inline void call_roll(void *state, gesta_value event, gesta_arena *arena)
{
    struct roll *roll = state;
    const char **names = gesta_arena_grow(arena, roll->names, roll->count, sizeof *names);
    if (names) {
        names[roll->count++] = GESTA_AS(event, pupil)->name;
        roll->names = names;
    }
}

/* Writes two events, a login, an index entry and a subject's key. */
static inline gesta_status enrol(gesta_unit *unit, gesta_value command)
{
    const struct pupil *pupil = GESTA_AS(command, pupil);
    gesta_emit(unit, gesta_create(unit, &member_type, pupil->id),
               GESTA_VALUE(joined, pupil->login, NULL, "red"));
    gesta_emit(unit, gesta_get(unit, &roll_type, pupil->id), command);
    return gesta_reply(unit, command);
}

static inline gesta_status enrol_as_step(gesta_unit *unit, const gesta_instance *instance)
{
    return enrol(unit, instance->data);
}

static const gesta_step enrolment_steps[] = {
    {"enrol", .run = enrol_as_step, .attempts = 100, .retry_ms = 1}};
static const gesta_saga enrolment = {&pupil_type, enrolment_steps, 1};

static inline gesta_domain *school_new(void)
{
    gesta_domain *domain = club_new();
    gesta_aggregate(domain, &roll_type, call_roll, GESTA_TYPES(&pupil_type));
    gesta_on_command(domain, &pupil_type, enrol);
    gesta_reply_type(domain, &pupil_type);
    gesta_declare_saga(domain, &enrolment);
    gesta_subscribe(domain, LINES(.listener = add_line, .needs_state = true, .attempts = 100));
    return domain;
}

/* A pupil whose login takes the long way through folding. Call it outside a allocation_faults. */
static inline struct pupil pupil_for(uint64_t n)
{
    return (struct pupil){nth(n), text_of("Zoë %" PRIu64, n), "Zoë"};
}

static inline gesta_value value_of(const struct pupil *pupil)
{
    return (gesta_value){&pupil_type, pupil};
}

static inline void assert_enrolled(struct fixture *fixture, const char *schema, int64_t count)
{
    assert_string_equal(
        db_text(
            fixture->db,
            "SET search_path = %s; SELECT concat_ws(' ',"
            " (SELECT count(*) FROM event WHERE type IN ('Joined', 'Pupil')),"
            " (SELECT count(*) FROM set_constraint), (SELECT count(*) FROM set_secondary_index))",
            schema),
        text_of("%" PRId64 " %" PRId64 " %" PRId64, 2 * count, count, count));
    db_run(fixture->db, "RESET search_path");
}

/* A call that hangs ends soon, and so fails the test. */
static inline int school_setup(void **state)
{
    struct fixture *fixture = *state;
    fixture->store = fixture_open(fixture, (gesta_options){.timeout_ms = 5000});
    return 0;
}
#define SCHOOL_TEST(name) cmocka_unit_test_setup_teardown(name, school_setup, fixture_teardown)

static struct server *school_server;

static inline int school_group_setup(void **state)
{
    static struct fixture fixture;
    school_server = server_create("max_prepared_transactions = 8");
    fixture.db = &school_server->db;
    gesta_domain_free(works_domain(&fixture));
    fixture.domain = school_new();
    *state = &fixture;
    return 0;
}

static inline int school_group_teardown(void **state)
{
    gesta_domain_free(((struct fixture *)*state)->domain);
    server_remove(school_server);
    return 0;
}

#endif
