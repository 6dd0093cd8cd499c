/* What a program from before a field became personal has stored, or still has in its cache. */
#include "tests/support/crowd.h"

#include <stdio.h>

static const gesta_type plainly_christened_type = {
    "Christened", sizeof(struct human), (const gesta_field[]){GESTA_FIELD(human, name)}, 1};
static const gesta_type dog_type = {"Dog", sizeof(struct human),
                                    (const gesta_field[]){GESTA_FIELD(human, name)}, 1};
static GESTA_EMPTY_TYPE(walked, "Walked");

static void apply(void *state, gesta_value event, UNUSED gesta_arena *arena)
{
    if (event.type != &walked_type)
        ((struct human *)state)->name = ((const struct human *)event.data)->name;
}

static void open_version(struct fixture *fixture, const gesta_type *christened)
{
    gesta_domain *domain = works_domain(fixture);
    gesta_aggregate(domain, &human_type, apply, GESTA_TYPES(christened, &walked_type));
    gesta_aggregate(domain, &dog_type, apply, GESTA_TYPES(&walked_type));
    fixture->store =
        fixture_open(fixture, (gesta_options){.no_snapshots = christened == &christened_type});
}

static void emit(struct fixture *fixture, const gesta_type *aggregate, gesta_value event, int count)
{
    gesta_unit *unit = fixture_unit(fixture);
    for (int i = 0; i < count; i++)
        gesta_emit(unit, gesta_get(unit, aggregate, nth(1)), event);
    assert_string_equal(fixture_flush(fixture, unit), "Ok");
}

static void read_state(struct fixture *fixture, const gesta_type *aggregate)
{
    gesta_value state;
    assert_status(gesta_query_state(fixture->store, aggregate, nth(1), NULL, NULL, &state, NULL,
                                    &fixture->error),
                  GESTA_OK, fixture->error);
    gesta_value_free(state);
}

static void encrypt_all(struct fixture *fixture)
{
    FILE *out = tmpfile();
    assert_int_equal(gesta_admin(fixture->domain, &(gesta_options){.dsn = fixture->db->dsn}, 1,
                                 (char *[]){"encrypt"}, out, out),
                     0);
    (void)fclose(out);
}

static void an_older_program_puts_no_erased_text_into_a_snapshot(void **state)
{
    struct fixture *fixture = *state;
    struct fixture older = {.db = fixture->db};
    open_version(&older, &plainly_christened_type);
    emit(&older, &human_type, (gesta_value){&plainly_christened_type, &(struct human){"Lovelace"}},
         1);

    open_version(fixture, &christened_type);
    encrypt_all(fixture);
    emit(fixture, &human_type, GESTA_EMPTY(walked), 1200);
    emit(fixture, &dog_type, GESTA_EMPTY(walked), 1200);
    assert_runs(fixture, DO(FORGET, 1));

    /* Snapshots are saved in the background, in order. */
    read_state(&older, &human_type);
    read_state(&older, &dog_type);
    db_await(fixture->db, "SELECT count(*) = 1 FROM gesta.snapshot WHERE aggregate_type = 'Dog'");
    assert_nowhere(fixture, "Lovelace");
    gesta_store_close(older.store);
    gesta_domain_free(older.domain);
}

static void its_messages_and_names_go_when_the_text_is_encrypted(void **state)
{
    struct fixture *fixture = *state;
    open_version(fixture, &plainly_christened_type);
    emit(fixture, &human_type, (gesta_value){&plainly_christened_type, &(struct human){"Lovelace"}},
         1);
    gesta_unit *unit = fixture_unit(fixture);
    gesta_send(unit, PAY(0, 1, 1), &(gesta_schedule){.name = "pay Lovelace"}, NULL);
    assert_string_equal(fixture_flush(fixture, unit), "Ok");
    db_run(fixture->db,
           "UPDATE gesta.scheduled_command SET message = 'no Lovelace';"
           "INSERT INTO gesta.subscription (name, part, revision, position, fresh, error)"
           " VALUES ('ears', 0, 1, 0, false, 'no Lovelace');"
           "SELECT gesta.park_event('ears', 'Person', gen_random_uuid(), 1, 'no Lovelace')");

    open_version(fixture, &christened_type);
    encrypt_all(fixture);
    assert_runs(fixture, DO(FORGET, 1));
    assert_nowhere(fixture, "Lovelace");

    unit = fixture_unit(fixture);
    gesta_cancel(unit, "pay Lovelace");
    assert_int_equal(db_number(fixture->db, "SELECT count(*) FROM gesta.scheduled_command"), 1);
    assert_string_equal(fixture_flush(fixture, unit), "Ok");
    assert_int_equal(db_number(fixture->db, "SELECT count(*) FROM gesta.scheduled_command"), 0);

    db_run(fixture->db, "UPDATE gesta.parked_event SET error = 'later'");
    encrypt_all(fixture);
    assert_string_equal(db_text(fixture->db, "SELECT error FROM gesta.parked_event"), "later");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BARE_TEST(an_older_program_puts_no_erased_text_into_a_snapshot),
        BARE_TEST(its_messages_and_names_go_when_the_text_is_encrypted),
    };
    return RUN_PLAIN_FIXTURE_TESTS(tests);
}
