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

static void open_version(struct site *site, const gesta_type *christened)
{
    gesta_domain *domain = works_domain(site);
    gesta_aggregate(domain, &human_type, apply, GESTA_TYPES(christened, &walked_type));
    gesta_aggregate(domain, &dog_type, apply, GESTA_TYPES(&walked_type));
    site->store = site_open(site, (gesta_options){.no_snapshots = christened == &christened_type});
}

static void emit(struct site *site, const gesta_type *aggregate, gesta_value event, int count)
{
    gesta_unit *unit = site_unit(site);
    for (int i = 0; i < count; i++)
        gesta_emit(unit, gesta_get(unit, aggregate, nth(1)), event);
    assert_string_equal(site_flush(site, unit), "Ok");
}

static void read_state(struct site *site, const gesta_type *aggregate)
{
    gesta_value state;
    assert_status(
        gesta_query_state(site->store, aggregate, nth(1), NULL, NULL, &state, NULL, &site->error),
        GESTA_OK, site->error);
    gesta_value_free(state);
}

static void encrypt_all(struct site *site)
{
    FILE *out = tmpfile();
    assert_int_equal(gesta_admin(site->domain, &(gesta_options){.dsn = site->db->dsn}, 1,
                                 (char *[]){"encrypt"}, out, out),
                     0);
    (void)fclose(out);
}

static void an_older_program_puts_no_erased_text_into_a_snapshot(void **state)
{
    struct site *site = *state;
    struct site older = {.db = site->db};
    open_version(&older, &plainly_christened_type);
    emit(&older, &human_type, (gesta_value){&plainly_christened_type, &(struct human){"Lovelace"}},
         1);

    open_version(site, &christened_type);
    encrypt_all(site);
    emit(site, &human_type, GESTA_EMPTY(walked), 1200);
    emit(site, &dog_type, GESTA_EMPTY(walked), 1200);
    assert_runs(site, DO(FORGET, 1));

    /* Snapshots are saved in the background, in order. */
    read_state(&older, &human_type);
    read_state(&older, &dog_type);
    db_await(site->db, "SELECT count(*) = 1 FROM gesta.snapshot WHERE aggregate_type = 'Dog'");
    assert_nowhere(site, "Lovelace");
    gesta_store_close(older.store);
    gesta_domain_free(older.domain);
}

static void its_messages_and_names_go_when_the_text_is_encrypted(void **state)
{
    struct site *site = *state;
    open_version(site, &plainly_christened_type);
    emit(site, &human_type, (gesta_value){&plainly_christened_type, &(struct human){"Lovelace"}},
         1);
    gesta_unit *unit = site_unit(site);
    gesta_send(unit, PAY(0, 1, 1), &(gesta_schedule){.name = "pay Lovelace"}, NULL);
    assert_string_equal(site_flush(site, unit), "Ok");
    db_run(site->db, "UPDATE gesta.scheduled_command SET message = 'no Lovelace';"
                     "INSERT INTO gesta.subscription (name, part, revision, position, fresh, error)"
                     " VALUES ('ears', 0, 1, 0, false, 'no Lovelace');"
                     "SELECT gesta.park_event('ears', 'Person', gen_random_uuid(), 1, 'no Lovelace')");

    open_version(site, &christened_type);
    encrypt_all(site);
    assert_runs(site, DO(FORGET, 1));
    assert_nowhere(site, "Lovelace");

    unit = site_unit(site);
    gesta_cancel(unit, "pay Lovelace");
    assert_int_equal(db_number(site->db, "SELECT count(*) FROM gesta.scheduled_command"), 1);
    assert_string_equal(site_flush(site, unit), "Ok");
    assert_int_equal(db_number(site->db, "SELECT count(*) FROM gesta.scheduled_command"), 0);

    db_run(site->db, "UPDATE gesta.parked_event SET error = 'later'");
    encrypt_all(site);
    assert_string_equal(db_text(site->db, "SELECT error FROM gesta.parked_event"), "later");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BARE_TEST(an_older_program_puts_no_erased_text_into_a_snapshot),
        BARE_TEST(its_messages_and_names_go_when_the_text_is_encrypted),
    };
    return RUN_PLAIN_SITE_TESTS(tests);
}
