/* Acquiring, renewing and releasing leases, by the server's clock. */
#include "tests/handlers/command/lease.h"

#include <stdio.h>

static void a_lease_has_one_holder_until_it_is_released(void **state)
{
    struct fixture *fixture = *state;
    gesta_lease first = take(fixture, "job");
    gesta_lease second = {.name = "job", .owner = "worker"};
    assert_string_equal(acquire(fixture, &second, 0), "Busy");
    assert_string_equal(fixture->error.message, "lease \"job\" is held by worker");
    assert_string_equal(acquire(fixture, &second, 30), "Busy");
    assert_int_equal(second.fence, 0);
    assert_string_equal(acquire(fixture, &first, 0), "Busy");
    assert_string_equal(release(fixture, &first), "Ok");
    assert_string_equal(release(fixture, &first), "LeaseLost");
    assert_string_equal(renew(fixture, &first), "LeaseLost");
    assert_string_equal(acquire(fixture, &second, 0), "Ok");
    assert_true(second.fence > first.fence);
    assert_int_equal(minutes_left(fixture), 1);
}

static void names_are_exact_text_and_a_fence_fits_only_its_own(void **state)
{
    struct fixture *fixture = *state;
    const char *names[] = {"job", "JOB", "job ", "j\xc3\xb6\x62", "'); DROP TABLE lease; --", "%s"};
    int64_t fence = 0;
    for (size_t i = 0; i < COUNT(names); i++) {
        gesta_lease lease = take(fixture, names[i]);
        assert_true(lease.fence > fence);
        fence = lease.fence;
        assert_string_equal(
            db_text(fixture->db, "SELECT name FROM gesta.lease WHERE fence = %ld", (long)fence),
            names[i]);
    }
    gesta_lease mixed = {.name = "job", .fence = fence};
    assert_string_equal(run_with(fixture, UNDER(mixed), PAY(0, 1, 1)), "LeaseLost");
    assert_string_equal(release(fixture, &mixed), "LeaseLost");
    assert_string_equal(try_for(fixture, "job"), "Busy");
}

static void a_waiter_gets_a_lease_that_expires(void **state)
{
    struct fixture *fixture = *state;
    gesta_lease dead = {.name = "job", .ttl_ms = 200};
    gesta_lease next = {.name = "job", .ttl_ms = HOUR_MS};
    assert_string_equal(acquire(fixture, &dead, 0), "Ok");
    db_run(fixture->db, "CREATE TABLE gesta.earlier AS TABLE gesta.lease");
    assert_string_equal(acquire(fixture, &next, 60000), "Ok");
    assert_true(next.fence > dead.fence);
    assert_string_equal(db_text(fixture->db, "SELECT l.expires_at - interval '1 h' >= e.expires_at "
                                             "FROM gesta.lease l, gesta.earlier e"),
                        "t");
}

static void a_renewal_extends_a_grant_from_any_store_and_never_shortens_it(void **state)
{
    struct fixture *fixture = *state;
    gesta_lease same = {.name = "job", .ttl_ms = 2 * HOUR_MS, .fence = take(fixture, "job").fence};
    gesta_store *other = fixture_open(fixture, (gesta_options){0});
    assert_status(gesta_lease_renew(other, &same, NULL, &fixture->error), GESTA_OK, fixture->error);
    gesta_store_close(other);
    assert_int_equal(minutes_left(fixture), 120);
    same.ttl_ms = 1; /* as an earlier renewal that arrives late would have */
    assert_string_equal(renew(fixture, &same), "Ok");
    assert_int_equal(minutes_left(fixture), 120);
}

static void a_clients_time_zone_and_isolation_level_do_not_count(void **state)
{
    struct fixture *fixture = *state;
    const char *zones[] = {"Pacific/Pago_Pago", "Pacific/Kiritimati"};
    gesta_lease lease = {.name = "job", .ttl_ms = HOUR_MS};
    for (size_t i = 0; i < COUNT(zones); i++) {
        db_run(fixture->db,
               "ALTER DATABASE %s SET timezone = '%s';"
               "ALTER DATABASE %s SET default_transaction_isolation = serializable",
               fixture->db->name, zones[i], fixture->db->name);
        gesta_store_close(fixture->store);
        fixture->store = fixture_open(fixture, (gesta_options){0});
        assert_string_equal(acquire(fixture, &lease, 0), i ? "Busy" : "Ok");
        assert_int_equal(minutes_left(fixture), 60);
        assert_string_equal(run_with(fixture, UNDER(lease), PAY(0, 1, 1)), "Ok");
    }
}

/* Holds up the requests that come next, for longer than any of them waits at a time. */
static PGconn *stall(struct fixture *fixture, const char *then)
{
    PGconn *pg = db_connect(fixture->db);
    db_run_on(pg, "BEGIN; LOCK gesta.lease");
    char sql[256];
    (void)snprintf(sql, sizeof sql, "SELECT pg_sleep(0.35); %s; COMMIT", then);
    assert_true(PQsendQuery(pg, sql));
    return pg;
}

static void the_clock_is_read_after_a_long_wait_for_a_lock(void **state)
{
    struct fixture *fixture = *state;
    PGconn *pg = stall(fixture, "CREATE TABLE gesta.freed AS SELECT clock_timestamp() AS at");
    gesta_lease lease = take(fixture, "job");
    PQfinish(pg);
    assert_string_equal(
        db_text(fixture->db,
                "SELECT expires_at >= at + interval '1 h' FROM gesta.lease, gesta.freed"),
        "t");
    pg = stall(fixture, "UPDATE gesta.lease SET expires_at = clock_timestamp()");
    assert_string_equal(renew(fixture, &lease), "LeaseLost");
    PQfinish(pg);
}

static void bad_input_is_refused_with_its_cause(void **state)
{
    struct fixture *fixture = *state;
    char name[GESTA_MAX_NAME_BYTES + 2] = {0};
    memset(name, 'x', sizeof name - 1);
    const char *cases[][2] = {
        {"", "needs a name"}, {name, "200 bytes"}, {"caf\xe9", "UTF-8"}, {"a\nb", "control"}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        gesta_lease lease = {.name = cases[i][0], .fence = 1};
        assert_string_equal(renew(fixture, &lease), "Invalid");
        assert_string_equal(run_with(fixture, UNDER(lease), PAY(0, 1, 1)), "Invalid");
        assert_string_equal(acquire(fixture, &lease, 0), "Invalid");
        assert_contains(fixture->error.message, cases[i][1]);
        lease = (gesta_lease){.name = "job", .owner = cases[i][0]};
        assert_string_equal(acquire(fixture, &lease, 0), "Invalid");
        assert_contains(fixture->error.message, "owner");
    }
    assert_string_equal(try_for(fixture, NULL), "Invalid");

    gesta_lease lease = {.name = name + 1, .ttl_ms = UINT32_MAX};
    assert_string_equal(renew(fixture, &lease), "Misuse");
    assert_string_equal(release(fixture, &lease), "Misuse");
    assert_string_equal(run_with(fixture, UNDER(lease), PAY(0, 1, 1)), "Misuse");
    assert_contains(fixture->error.message, "acquire it first");
    gesta_call joined = {.transaction = fixture->db->admin};
    assert_status(gesta_lease_acquire(fixture->store, &lease, 0, &joined, &fixture->error),
                  GESTA_MISUSE, fixture->error);
    assert_string_equal(acquire(fixture, &lease, 0), "Ok");
    assert_int_equal(minutes_left(fixture), UINT32_MAX / 60000 + 1);
    assert_string_equal(row_counts(fixture), "0 0 0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(a_lease_has_one_holder_until_it_is_released),
        FIXTURE_TEST(names_are_exact_text_and_a_fence_fits_only_its_own),
        FIXTURE_TEST(a_waiter_gets_a_lease_that_expires),
        FIXTURE_TEST(a_renewal_extends_a_grant_from_any_store_and_never_shortens_it),
        FIXTURE_TEST(a_clients_time_zone_and_isolation_level_do_not_count),
        FIXTURE_TEST(the_clock_is_read_after_a_long_wait_for_a_lock),
        FIXTURE_TEST(bad_input_is_refused_with_its_cause)};
    return RUN_FIXTURE_TESTS(tests);
}
