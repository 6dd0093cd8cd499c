/* A server that is killed and comes back. */
#include "tests/support/server.h"
#include "tests/support/site.h"

static void a_store_carries_on_after_its_server_crashes(UNUSED void **state)
{
    struct server *server = server_create("");
    gesta_domain *domain = club_new();
    gesta_store *store = NULL;
    gesta_error error;
    assert_status(gesta_store_open(domain, &(gesta_options){.dsn = server->db.dsn}, &store, &error),
                  GESTA_OK, error);
    assert_string_equal(run_on(store, PAY(0, 1, 10)), "Ok");
    server_kill(server);
    server_restart(server);
    assert_string_equal(run_on(store, PAY(0, 1, 1)), "Ok");
    assert_int_equal(balance_of(store, 1), 11);
    gesta_store_close(store);
    gesta_domain_free(domain);
    server_remove(server);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_store_carries_on_after_its_server_crashes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
