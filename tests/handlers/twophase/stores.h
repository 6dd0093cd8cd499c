/* Two stores on servers of their own, a coordinator of them, and ways to hold its commits up. */
#ifndef TESTS_HANDLERS_TWOPHASE_STORES_H
#define TESTS_HANDLERS_TWOPHASE_STORES_H

#include "tests/support/server.h"
#include "tests/support/works.h"

#include <stdatomic.h>

/* The first holds the decisions. Wallet 1 starts with 100 on each. */
static struct pair {
    struct server *servers[2];
    struct fixture fixtures[2];
    gesta_store *stores[2];
    gesta_coordinator *coordinator;
    gesta_error error;
} pair;

#define DB(n) (&pair.servers[n]->db)
#define PREPARED(count) \
    "SELECT count(*) = " #count " FROM pg_prepared_xacts WHERE gid LIKE 'gesta:%'"

static int start_servers(UNUSED void **state)
{
    for (size_t i = 0; i < 2; i++) {
        pair.servers[i] = server_create("max_prepared_transactions = 20");
        pair.fixtures[i] = (struct fixture){.db = DB(i), .domain = club_new()};
    }
    return 0;
}

static int stop_servers(UNUSED void **state)
{
    for (size_t i = 0; i < 2; i++) {
        server_remove(pair.servers[i]);
        gesta_domain_free(pair.fixtures[i].domain);
    }
    return 0;
}

static void open_stores(void)
{
    for (size_t i = 0; i < 2; i++)
        pair.stores[i] = pair.fixtures[i].store =
            fixture_open(&pair.fixtures[i], (gesta_options){0});
}

static void open_coordinator(void)
{
    assert_status(gesta_coordinator_open(pair.stores, 2, 400, &pair.coordinator, &pair.error),
                  GESTA_OK, pair.error);
}

static void close_all(void)
{
    gesta_coordinator_close(pair.coordinator);
    pair.coordinator = NULL;
    for (size_t i = 0; i < 2; i++) {
        gesta_store_close(pair.stores[i]);
        pair.stores[i] = pair.fixtures[i].store = NULL;
    }
}

static int setup(UNUSED void **state)
{
    open_stores();
    for (size_t i = 0; i < 2; i++)
        assert_runs(&pair.fixtures[i], PAY(0, 1, 100));
    open_coordinator();
    return 0;
}

static int teardown(UNUSED void **state)
{
    close_all();
    for (size_t i = 0; i < 2; i++) {
        db_await(DB(i), PREPARED(0));
        db_run(DB(i), "DROP SCHEMA gesta CASCADE");
    }
    return 0;
}

static const char *together(gesta_value first, gesta_value second, gesta_call call)
{
    gesta_error error;
    gesta_status status = gesta_execute_together(pair.coordinator, (gesta_value[]){first, second},
                                                 &call, NULL, &error);
    return status == error.status ? gesta_error_name(&error) : "a status unlike its error's";
}
#define SEND_ONE(...) together(PAY(1, 0, 1), PAY(0, 1, 1), (gesta_call){__VA_ARGS__})

static void assert_sent(int64_t amount)
{
    db_await(DB(0), PREPARED(0));
    db_await(DB(1), PREPARED(0));
    assert_int_equal(balance_of(pair.stores[0], 1), 100 - amount);
    assert_int_equal(balance_of(pair.stores[1], 1), 100 + amount);
}

static atomic_int faults;

/* Holds up the writing of a row to this table, at the end of its transaction, until PQfinish(). The
 * server does not notice meanwhile if the client dies. */
static PGconn *hold_up(size_t server, const char *table, const char *row)
{
    db_run(DB(server),
           "CREATE FUNCTION gesta.wait() RETURNS trigger LANGUAGE plpgsql SET lock_timeout = 0"
           "  SET client_connection_check_interval = 0 AS $$ BEGIN"
           "  PERFORM pg_advisory_xact_lock_shared(7); RETURN NULL; END $$;"
           "CREATE CONSTRAINT TRIGGER wait AFTER INSERT ON gesta.%s INITIALLY DEFERRED"
           "  FOR EACH ROW WHEN (%s) EXECUTE FUNCTION gesta.wait()",
           table, row);
    PGconn *holder = db_connect(DB(server));
    db_run_on(holder, "SELECT pg_advisory_lock(7)");
    return holder;
}
#define HOLD_UP_DECISION() hold_up(0, "decision", "NEW.stores IS NOT NULL")
#define HELD_UP "FROM pg_locks WHERE objid = 7 AND NOT granted"

#define WAITS_FOR_STANDBY "FROM pg_stat_activity WHERE wait_event = 'SyncRep'"

/* Has nobody win the election from now on. */
static void stop_recovery(void)
{
    db_await(DB(0),
             "WITH taken AS (UPDATE gesta.lease SET fence = 0, request = gen_random_uuid(),"
             "  expires_at = now() + interval '1 h' WHERE name LIKE 'recovery:%' RETURNING 1)"
             "SELECT count(*) = 1 FROM taken");
}

#define PAIR_TEST(name) cmocka_unit_test_setup_teardown(name, setup, teardown)

#endif
