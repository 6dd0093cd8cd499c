/* Erasures in a copy that follows the log, and those that format 1 left unfinished. */
#include "tests/support/crowd.h"
#include "tests/support/transfer.h"

#define IN_COPY(fixture, ...) GESTA(fixture, "--schema", "copy", __VA_ARGS__)

static const char *log_of(struct fixture *fixture, const char *schema)
{
    return text_of("%s",
                   db_text(fixture->db,
                           "SELECT string_agg(concat_ws(' ', id, aggregate_type, aggregate_id, "
                           "version, type, data), E'\\n' ORDER BY position) FROM %s.event",
                           schema));
}

static int64_t live_keys(struct fixture *fixture, const char *schema)
{
    return db_number(fixture->db, "SELECT count(*) FROM %s.subject WHERE ltrim(key, '\\x00') <> ''",
                     schema);
}

/* Imports what the log has after a position, and gives the position that this got to. */
static int64_t follow(struct fixture *fixture, int64_t after, bool with_keys)
{
    const char *from = text_of("%d", (int)after);
    struct program *tail = with_keys ? RUN_GESTA(fixture, "tail", "--from", from, "--with-keys")
                                     : RUN_GESTA(fixture, "tail", "--from", from);
    assert_exit(program_run((struct launch){.argv = IN_COPY(fixture, "import", "-"),
                                            .input = assert_exit(tail, 0)->out}),
                0);
    return db_number(fixture->db, "SELECT max(position) FROM gesta.event");
}

static void a_copy_that_follows_the_log_forgets_a_subject_without_an_aggregate(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, DO(ORDER, 1, 7, "Main St"));
    assert_runs(fixture, DO(CREATE, 2, .name = "bob"));
    assert_runs(fixture, DO(MENTION, 3, 2, "Robert"));
    int64_t position = follow(fixture, 0, true);
    assert_int_equal(live_keys(fixture, "copy"), 2);

    assert_runs(fixture, DO(FORGET, 1));
    position = follow(fixture, position, false);
    assert_int_equal(live_keys(fixture, "copy"), 1);

    /* The copy reads this event, and with it the destroyed key, before the erasure's events. */
    assert_runs(fixture, DO(MENTION, 3, 2, "Bobby"));
    assert_runs(fixture, DO(FORGET, 2));
    follow(fixture, position, true);
    assert_int_equal(live_keys(fixture, "copy"), 0);
    assert_string_equal(log_of(fixture, "copy"), log_of(fixture, "gesta"));
    assert_no_faults(fixture);
    assert_exit(program_run((struct launch){.argv = IN_COPY(fixture, "verify")}), 0);
}

struct by_address {
    const char *address;
};
static GESTA_TYPE(by_address, "ByAddress", GESTA_KEY(by_address, address, GESTA_EXACT));

static gesta_status hold_address(gesta_sets *sets, const void *state)
{
    return gesta_set_insert(sets,
                            GESTA_VALUE(by_address, ((const struct purchase *)state)->address));
}

/* Leaves subject 1 as format 1 did: without a key, but with an order that was not told. */
static void open_half_forgotten(struct fixture *fixture)
{
    gesta_domain *domain = crowd_domain(fixture);
    gesta_index(domain, &purchase_type, &by_address_type);
    gesta_on_state(domain, &purchase_type, hold_address, GESTA_TYPES(&by_address_type));
    fixture->store = fixture_open(fixture, (gesta_options){0});
    assert_runs(fixture, DO(ORDER, 1, 7, "Main St"));
    assert_runs(fixture, DO(ORDER, 2, 8, "High St"));
    db_run(fixture->db, "SELECT gesta.destroy_key('%s')", gesta_id_format(nth(1)).text);
}

static void assert_wholly_forgotten(struct fixture *fixture)
{
    assert_string_equal(db_text(fixture->db,
                                "SELECT string_agg(aggregate_type || ' ' || type, ', ' ORDER BY "
                                "position) FROM gesta.event WHERE type <> 'Placed'"),
                        "Order gesta:Redacted, gesta:Subject gesta:Forgotten");
    assert_int_equal(db_number(fixture->db, "SELECT count(*) FROM gesta.set_secondary_index"), 1);
    assert_keys_agree(fixture);
}

static void the_upgrade_completes_an_erasure_of_format_1(void **state)
{
    struct fixture *fixture = *state;
    open_half_forgotten(fixture);
    gesta_store_close(fixture->store);
    db_run(fixture->db, "SET search_path = gesta; SET gesta.installed = 1; %s; RESET search_path",
           text_of_file(SOURCE_DIR "/sql/migrations/0002/past_erasures.sql"));
    fixture->store = fixture_open(fixture, (gesta_options){0});
    assert_wholly_forgotten(fixture);
}

static void forgetting_again_completes_one_that_an_import_began(void **state)
{
    struct fixture *fixture = *state;
    open_half_forgotten(fixture);
    assert_runs(fixture, DO(FORGET, 1));
    assert_wholly_forgotten(fixture);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CROWD_TEST(a_copy_that_follows_the_log_forgets_a_subject_without_an_aggregate),
        BARE_TEST(the_upgrade_completes_an_erasure_of_format_1),
        BARE_TEST(forgetting_again_completes_one_that_an_import_began),
    };
    return RUN_PLAIN_FIXTURE_TESTS(tests);
}
