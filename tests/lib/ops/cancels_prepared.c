/* Errors that arrive with PREPARE TRANSACTION and COMMIT PREPARED. */
#include "tests/support/fixture.h"
#include "tests/support/proxy.h"
#include "tests/support/server.h"

#include <stdlib.h>

/* Two stores on one server. The second is behind a proxy. */
struct rig {
    struct server *server;
    struct fixture fixture;
    struct proxy *proxy;
    gesta_store *stores[2];
    gesta_coordinator *coordinator;
};

static int setup(void **state)
{
    struct rig *rig = *state = calloc(1, sizeof *rig);
    if (!rig)
        return -1;
    rig->server = server_create("max_prepared_transactions = 8\nlog_min_duration_statement = 0");
    rig->fixture = (struct fixture){.db = &rig->server->db, .domain = club_new()};
    rig->proxy = proxy_start(rig->fixture.db);
    rig->stores[0] = fixture_open(&rig->fixture, (gesta_options){.schema = "first"});
    rig->stores[1] = fixture_open(
        &rig->fixture, (gesta_options){.dsn = proxy_dsn(rig->proxy), .schema = "second"});
    return (int)gesta_coordinator_open(rig->stores, 2, 0, &rig->coordinator, NULL);
}

static int teardown(void **state)
{
    struct rig *rig = *state;
    gesta_coordinator_close(rig->coordinator);
    gesta_store_close(rig->stores[0]);
    gesta_store_close(rig->stores[1]);
    proxy_stop(rig->proxy);
    gesta_domain_free(rig->fixture.domain);
    server_remove(rig->server);
    free(rig);
    return 0;
}

static void credit_both(struct rig *rig, int64_t balance_after)
{
    gesta_value credits[] = {PAY(0, 1, 10), PAY(0, 1, 10)};
    assert_status(
        gesta_execute_together(rig->coordinator, credits, NULL, NULL, &rig->fixture.error),
        GESTA_OK, rig->fixture.error);
    db_await(rig->fixture.db, "SELECT count(*) = 0 FROM pg_prepared_xacts");
    assert_int_equal(balance_of(rig->stores[0], 1), balance_after);
    assert_int_equal(balance_of(rig->stores[1], 1), balance_after);
}

/* The server finds this cancel only when it logs the PREPARE. */
static void a_cancel_that_follows_a_prepare_leaves_no_share_behind(void **state)
{
    struct rig *rig = *state;
    db_run(rig->fixture.db,
           "CREATE FUNCTION cancel_itself() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
           "RETURN CASE WHEN pg_cancel_backend(pg_backend_pid()) THEN NEW END; END $$;"
           "CREATE CONSTRAINT TRIGGER cancel AFTER INSERT ON second.event INITIALLY DEFERRED "
           "FOR EACH ROW EXECUTE FUNCTION cancel_itself()");
    credit_both(rig, 10);
}

static void errors_that_leave_either_phase_in_doubt_are_resolved(void **state)
{
    struct rig *rig = *state;
    proxy_aim(rig->proxy, "PREPARE TRANSACTION");
    proxy_spoil(rig->proxy, FAULT_LATE_ERROR, 0, false);
    credit_both(rig, 10);

    proxy_aim(rig->proxy, "COMMIT PREPARED");
    proxy_spoil(rig->proxy, FAULT_LATE_ERROR, 0, false);
    credit_both(rig, 20);
    assert_int_equal(proxy_faults(rig->proxy), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_cancel_that_follows_a_prepare_leaves_no_share_behind,
                                        setup, teardown),
        cmocka_unit_test_setup_teardown(errors_that_leave_either_phase_in_doubt_are_resolved, setup,
                                        teardown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
