/* Hosts that are silent or far away, and TLS. */
#include "domain/base/clock.h"
#include "lib/pg/notify.h"
#include "tests/support/fixture.h"
#include "tests/support/program.h"
#include "tests/support/proxy.h"

#include <arpa/inet.h>
#include <dlfcn.h>
#include <netdb.h>
#include <unistd.h>

#define TWO_ADDRESSES "two.test"
#define UNKNOWN_NAME "none.test"
#define STUCK_NAME "stuck.test"
#define SILENT_ADDRESS "127.0.0.2"

/* While it is held, STUCK_NAME gets no answer, for at most STUCK_US. */
static atomic_bool is_resolver_held;
static atomic_int stuck_lookups;
enum {
    STUCK_US = 20000000
};

static void get_stuck(void)
{
    stuck_lookups++;
    for (int64_t end_us = time_monotonic_us() + STUCK_US;
         is_resolver_held && time_monotonic_us() < end_us;)
        usleep(1000);
    stuck_lookups--;
}

/* Stands in for the C library's, for libpq too, and knows three more names. */
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
                struct addrinfo **found)
{
    int (*look_up)(const char *, const char *, const struct addrinfo *, struct addrinfo **) = NULL;
    void *symbol = dlsym(RTLD_NEXT, "getaddrinfo");
    memcpy(&look_up, &symbol, sizeof symbol);

    if (name && strcmp(name, UNKNOWN_NAME) == 0)
        return EAI_NONAME;
    if (name && strcmp(name, STUCK_NAME) == 0) {
        get_stuck();
        return look_up("127.0.0.1", service, hints, found);
    }
    if (!name || strcmp(name, TWO_ADDRESSES) != 0)
        return look_up(name, service, hints, found);
    int failure = look_up(SILENT_ADDRESS, service, hints, found);
    return failure ? failure : look_up("127.0.0.1", service, hints, &(*found)->ai_next);
}

/* A socket that takes connections and never answers them. */
static int listen_in_silence(int port)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons((uint16_t)port)};
    assert_int_equal(inet_pton(AF_INET, SILENT_ADDRESS, &address.sin_addr), 1);
    int silent = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    assert_int_equal(bind(silent, (struct sockaddr *)&address, sizeof address), 0);
    assert_int_equal(listen(silent, 16), 0);
    return silent;
}

static int count_callers(int silent)
{
    int count = 0;
    for (int caller; (caller = accept4(silent, NULL, NULL, SOCK_CLOEXEC)) >= 0; count++)
        close(caller);
    return count;
}

static void a_name_whose_first_address_is_silent_is_reached_by_its_second(void **state)
{
    struct fixture *fixture = *state;
    struct proxy *proxy = proxy_start(fixture->db);
    int silent = listen_in_silence(proxy_port(proxy));
    const char *const hosts[] = {TWO_ADDRESSES, UNKNOWN_NAME "," TWO_ADDRESSES};

    for (size_t i = 0; i < COUNT(hosts); i++) {
        const char *dsn = text_of("%s host=%s", proxy_dsn(proxy), hosts[i]);
        gesta_store *store = fixture_open(fixture, (gesta_options){.dsn = dsn});
        assert_true(count_callers(silent) > 0);
        assert_string_equal(run_on(store, PAY(0, 1, 1)), "Ok");

        /* This takes another connection, which goes straight to the address that served. */
        assert_status(gesta_store_verify(store, NULL, NULL, NULL, &fixture->error), GESTA_OK,
                      fixture->error);
        assert_int_equal(count_callers(silent), 0);
        gesta_store_close(store);
    }
    close(silent);
    proxy_stop(proxy);
}

static void a_failure_names_each_host_and_address(void **state)
{
    struct fixture *fixture = *state;
    struct proxy *proxy = proxy_start(fixture->db);
    int silent = listen_in_silence(proxy_port(proxy));
    proxy_refuse(proxy, true);

    gesta_options options = {.dsn = text_of("%s host=" UNKNOWN_NAME "," TWO_ADDRESSES
                                            " connect_timeout=1",
                                            proxy_dsn(proxy))};
    assert_status(gesta_schema_migrate(&options, &fixture->error), GESTA_UNAVAILABLE,
                  fixture->error);
    assert_contains(fixture->error.message, "could not translate host name \"" UNKNOWN_NAME "\"");
    assert_contains(fixture->error.message, TWO_ADDRESSES " (" SILENT_ADDRESS ")");
    assert_contains(fixture->error.message, TWO_ADDRESSES " (127.0.0.1)");
    close(silent);
    proxy_stop(proxy);
}

static void a_resolver_that_does_not_answer_holds_up_neither_a_call_nor_a_close(void **state)
{
    struct fixture *fixture = *state;
    struct proxy *proxy = proxy_start(fixture->db);
    gesta_options options = {.dsn = text_of("%s host=" STUCK_NAME, proxy_dsn(proxy))};
    gesta_store *store = fixture_open(fixture, options);

    is_resolver_held = true;
    options.timeout_ms = 200;
    assert_status(gesta_schema_migrate(&options, &fixture->error), GESTA_UNAVAILABLE,
                  fixture->error);
    assert_contains(fixture->error.message,
                    STUCK_NAME "\" to address: the resolver did not answer");
    assert_int_equal(stuck_lookups, 1);

    /* The store's own thread is left looking for a new connection. */
    proxy_refuse(proxy, true);
    gesta_call brief = {.timeout_ms = 200};
    for (int tries = 0; stuck_lookups < 2 && tries < 50; tries++)
        assert_int_not_equal(gesta_execute(store, PAY(0, 1, 1), &brief, NULL, NULL), GESTA_OK);
    gesta_store_close(store);
    assert_true(stuck_lookups >= 2);

    is_resolver_held = false;
    while (stuck_lookups)
        usleep(1000);
    proxy_stop(proxy);
}

static void a_worker_listens_to_one_of_several_distant_hosts(void **state)
{
    struct fixture *fixture = *state;
    pooler_stop(fixture->db);
    struct proxy *proxy = proxy_start(fixture->db);
    proxy_delay(proxy, 400);
    const char *dsn = text_of("%s host=127.0.0.1,127.0.0.1,127.0.0.1", proxy_dsn(proxy));
    struct target target;
    assert_int_equal(target_init(&target, &(gesta_options){.dsn = dsn}, NULL), GESTA_OK);

    struct notify_connection listener = {.connection = {.target = &target, .stop_fd = -1}};
    assert_true(notify_wait(&listener, "news", time_monotonic_us()));
    assert_non_null(listener.connection.pg);
    db_run(fixture->db, "NOTIFY news");
    assert_true(notify_wait(&listener, "news", time_monotonic_us() + 30000000));

    connection_close(&listener.connection);
    target_free(&target);
    proxy_stop(proxy);
}

/* Stands in for OpenSSL's. The latest releases of libpq ask it for the rest of a record, and with
 * this answer they leave that where it is, as all earlier ones do. */
int SSL_pending(const void *tls);
int SSL_pending(UNUSED const void *tls)
{
    return 0;
}

#define WIDE_QUERIES \
    "FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'SELECT repeat%'"

/* The answer comes in two records. The first leaves half a row in libpq's buffer of 16 KiB, so the
 * second does not fit, and nothing follows it that would make the socket readable again. */
static void the_end_of_an_answer_is_not_left_in_the_tls_library(void **state)
{
    struct fixture *fixture = *state;
    pooler_stop(fixture->db);
    pooler_start_with_tls(fixture->db, 1);
    struct target target;
    assert_int_equal(target_init(&target, &(gesta_options){.dsn = fixture->db->dsn}, NULL),
                     GESTA_OK);
    struct connection connection = {.target = &target, .stop_fd = -1};
    struct timeouts timeouts = timeouts_until(time_monotonic_us() + 30000000);
    assert_status(connection_open(&connection, timeouts, &fixture->error), GESTA_OK,
                  fixture->error);
    assert_true(PQsslInUse(connection.pg));

    /* The pooler fills its records only when it finds the whole answer waiting. */
    db_run(fixture->db, "SELECT pg_advisory_lock(1)");
    assert_true(PQsendQuery(connection.pg, "SELECT repeat('x', 6400) AS wide FROM "
                                           "pg_advisory_xact_lock(1), generate_series(1, 5)"));
    db_await(fixture->db, "SELECT count(*) = 1 " WIDE_QUERIES " AND wait_event_type = 'Lock'");
    pooler_freeze(fixture->db);
    db_run(fixture->db, "SELECT pg_advisory_unlock(1)");
    db_await(fixture->db, "SELECT count(*) = 1 " WIDE_QUERIES " AND wait_event = 'ClientRead'");
    pooler_thaw(fixture->db);

    PGresult *rows = NULL;
    assert_status(connection_next(&connection, timeouts, &rows, &fixture->error), GESTA_OK,
                  fixture->error);
    assert_int_equal(PQntuples(rows), 5);
    PQclear(rows);
    connection_close(&connection);
    target_free(&target);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BARE_TEST(a_name_whose_first_address_is_silent_is_reached_by_its_second),
        BARE_TEST(a_failure_names_each_host_and_address),
        BARE_TEST(a_resolver_that_does_not_answer_holds_up_neither_a_call_nor_a_close),
        BARE_TEST(a_worker_listens_to_one_of_several_distant_hosts),
        BARE_TEST(the_end_of_an_answer_is_not_left_in_the_tls_library),
    };
    return RUN_PLAIN_FIXTURE_TESTS(tests);
}
