/* Erasures in a copy that follows the log, and those that format 1 left unfinished. */
#include "tests/support/crowd.h"
#include "tests/support/transfer.h"

#define IN_COPY(site, ...) GESTA(site, "--schema", "copy", __VA_ARGS__)

static const char *log_of(struct site *site, const char *schema)
{
    return text_of("%s",
                   db_text(site->db,
                           "SELECT string_agg(concat_ws(' ', id, aggregate_type, aggregate_id, "
                           "version, type, data), E'\\n' ORDER BY position) FROM %s.event",
                           schema));
}

static int64_t live_keys(struct site *site, const char *schema)
{
    return db_number(site->db, "SELECT count(*) FROM %s.subject WHERE ltrim(key, '\\x00') <> ''",
                     schema);
}

/* Imports what the log has after a position, and gives the position that this got to. */
static int64_t follow(struct site *site, int64_t after, bool with_keys)
{
    const char *from = text_of("%d", (int)after);
    struct program *tail = with_keys ? RUN_GESTA(site, "tail", "--from", from, "--with-keys")
                                     : RUN_GESTA(site, "tail", "--from", from);
    assert_exit(program_run((struct launch){.argv = IN_COPY(site, "import", "-"),
                                            .input = assert_exit(tail, 0)->out}),
                0);
    return db_number(site->db, "SELECT max(position) FROM gesta.event");
}

static void a_copy_that_follows_the_log_forgets_a_subject_without_an_aggregate(void **state)
{
    struct site *site = *state;
    assert_runs(site, DO(ORDER, 1, 7, "Main St"));
    assert_runs(site, DO(CREATE, 2, .name = "bob"));
    assert_runs(site, DO(MENTION, 3, 2, "Robert"));
    int64_t position = follow(site, 0, true);
    assert_int_equal(live_keys(site, "copy"), 2);

    assert_runs(site, DO(FORGET, 1));
    position = follow(site, position, false);
    assert_int_equal(live_keys(site, "copy"), 1);

    /* The copy reads this event, and with it the destroyed key, before the erasure's events. */
    assert_runs(site, DO(MENTION, 3, 2, "Bobby"));
    assert_runs(site, DO(FORGET, 2));
    follow(site, position, true);
    assert_int_equal(live_keys(site, "copy"), 0);
    assert_string_equal(log_of(site, "copy"), log_of(site, "gesta"));
    assert_no_faults(site);
    assert_exit(program_run((struct launch){.argv = IN_COPY(site, "verify")}), 0);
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
static void open_half_forgotten(struct site *site)
{
    gesta_domain *domain = crowd_domain(site);
    gesta_index(domain, &purchase_type, &by_address_type);
    gesta_on_state(domain, &purchase_type, hold_address, GESTA_TYPES(&by_address_type));
    site->store = site_open(site, (gesta_options){0});
    assert_runs(site, DO(ORDER, 1, 7, "Main St"));
    assert_runs(site, DO(ORDER, 2, 8, "High St"));
    db_run(site->db, "SELECT gesta.destroy_key('%s')", gesta_id_format(nth(1)).text);
}

static void assert_wholly_forgotten(struct site *site)
{
    assert_string_equal(db_text(site->db,
                                "SELECT string_agg(aggregate_type || ' ' || type, ', ' ORDER BY "
                                "position) FROM gesta.event WHERE type <> 'Placed'"),
                        "Order gesta:Redacted, gesta:Subject gesta:Forgotten");
    assert_int_equal(db_number(site->db, "SELECT count(*) FROM gesta.set_secondary_index"), 1);
    assert_keys_agree(site);
}

static void the_upgrade_completes_an_erasure_of_format_1(void **state)
{
    struct site *site = *state;
    open_half_forgotten(site);
    gesta_store_close(site->store);
    db_run(site->db, "SET search_path = gesta; SET gesta.installed = 1; %s; RESET search_path",
           text_of_file(SOURCE_DIR "/sql/migrations/0002/past_erasures.sql"));
    site->store = site_open(site, (gesta_options){0});
    assert_wholly_forgotten(site);
}

static void forgetting_again_completes_one_that_an_import_began(void **state)
{
    struct site *site = *state;
    open_half_forgotten(site);
    assert_runs(site, DO(FORGET, 1));
    assert_wholly_forgotten(site);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CROWD_TEST(a_copy_that_follows_the_log_forgets_a_subject_without_an_aggregate),
        BARE_TEST(the_upgrade_completes_an_erasure_of_format_1),
        BARE_TEST(forgetting_again_completes_one_that_an_import_began),
    };
    return RUN_PLAIN_SITE_TESTS(tests);
}
