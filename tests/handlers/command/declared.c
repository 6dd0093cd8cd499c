/* What a domain has declared is written only through its rules. */
#include "tests/support/fixture.h"

#include <pthread.h>

static gesta_status append(struct fixture *fixture, gesta_store *store, const char *aggregate,
                           const char *event, PGconn *transaction)
{
    return gesta_raw_append(store, aggregate, gesta_id_new(), 0, &(gesta_raw_event){event, "{}"}, 1,
                            &(gesta_call){.transaction = transaction}, &fixture->error);
}

static void a_raw_append_is_refused_a_declared_type_and_the_librarys(void **state)
{
    struct fixture *fixture = *state;
    assert_status(append(fixture, fixture->store, "Wallet", "Movd", NULL), GESTA_INCOMPATIBLE,
                  fixture->error);
    assert_contains(fixture->error.message, "declared \"Wallet\"");
    assert_contains(fixture->error.message, "`admin import`");
    assert_status(append(fixture, fixture->store, "Note", "gesta:Forgotten", NULL), GESTA_INVALID,
                  fixture->error);
    assert_status(append(fixture, fixture->store, "gesta:Subject", "N", NULL), GESTA_INVALID,
                  fixture->error);
    assert_string_equal(row_counts(fixture), "0 0 0");
    assert_status(append(fixture, fixture->store, "Note", "N", NULL), GESTA_OK, fixture->error);
}

struct opening {
    gesta_domain *domain;
    const char *dsn;
    gesta_store *store;
    gesta_error error;
};

static void *open_store(void *context)
{
    struct opening *opening = context;
    (void)!gesta_store_open(opening->domain, &(gesta_options){.dsn = opening->dsn}, &opening->store,
                            &opening->error);
    return NULL;
}

static void the_first_open_waits_for_a_raw_append_under_way(void **state)
{
    struct fixture *fixture = *state;
    db_run(fixture->db, "DROP SCHEMA IF EXISTS gesta CASCADE");
    assert_false(gesta_raw_open(&(gesta_options){.dsn = fixture->db->dsn}, &fixture->store, NULL));
    PGconn *writer = db_connect(fixture->db);
    db_run_on(writer, "BEGIN");
    assert_status(append(fixture, fixture->store, "Wallet", "Moved", writer), GESTA_OK,
                  fixture->error);

    struct opening opening = {club_without_sets(), .dsn = fixture->db->dsn};
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, open_store, &opening), 0);
    db_await(fixture->db, "SELECT count(*) > 0 FROM pg_stat_activity "
                          "WHERE datname = current_database() AND wait_event = 'advisory'");
    assert_int_equal(db_number(fixture->db, "SELECT count(*) FROM gesta.event_shape"), 0);
    db_run_on(writer, "COMMIT");
    PQfinish(writer);
    pthread_join(thread, NULL);

    assert_status(opening.error.status, GESTA_OK, opening.error);
    assert_status(append(fixture, fixture->store, "Wallet", "Moved", NULL), GESTA_INCOMPATIBLE,
                  fixture->error);
    gesta_store_close(opening.store);
    gesta_domain_free(opening.domain);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(a_raw_append_is_refused_a_declared_type_and_the_librarys),
        BARE_TEST(the_first_open_waits_for_a_raw_append_under_way),
    };
    return RUN_FIXTURE_TESTS(tests);
}
