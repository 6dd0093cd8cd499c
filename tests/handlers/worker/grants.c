/* Workers under a role that has only the rights that docs/schema.md lists. */
#include "tests/support/program.h"
#include "tests/support/works.h"

#include <stdatomic.h>

static atomic_bool is_mended;

static gesta_status add_line_if_mended(gesta_unit *unit, const gesta_event *event)
{
    return is_mended ? add_line(unit, event) : GESTA_FAILED;
}

static gesta_status send_payments(gesta_unit *unit, UNUSED const gesta_instance *instance)
{
    gesta_send(unit, PAY(0, 1, 100), &(gesta_schedule){.name = "dropped"}, NULL);
    gesta_cancel(unit, "dropped");
    return gesta_send(unit, PAY(0, 1, 7), NULL, NULL);
}

static GESTA_EMPTY_TYPE(gift, "Gift");
static const gesta_step step = {"send", send_payments, .timeout_ms = 60000};
static const gesta_saga gift_saga = {&gift_type, &step, 1};

static gesta_status start_gift(gesta_unit *unit, UNUSED void *argument)
{
    return gesta_saga_start(unit, &gift_saga, nth(1), (gesta_value){.type = &gift_type});
}

static void open_as_plain_role(struct fixture *fixture)
{
    const char *role = fixture->db->name;
    gesta_options owner = {.dsn = fixture->db->dsn, .citus = fixture->db->citus};
    assert_false(gesta_schema_migrate(&owner, NULL));
    db_run(fixture->db, "CREATE ROLE %s LOGIN", role);
    db_run(fixture->db,
           "GRANT SELECT, INSERT, UPDATE, DELETE ON line TO %s;"
           "GRANT UPDATE ON SEQUENCE line_n_seq TO %s",
           role, role);
    assert_exit(RUN("psql", "-Xq", "-d", fixture->db->dsn, "-v", text_of("role=%s", role), "-f",
                    text_of("%s/sql/grant.sql", SOURCE_DIR)),
                0);
    fixture->store = fixture_open(fixture, (gesta_options){.dsn = text_of("%s options='-c role=%s'",
                                                                          fixture->db->dsn, role)});
}

static void a_role_without_ddl_rights_runs_and_steers_a_worker(void **state)
{
    struct fixture *fixture = *state;
    gesta_domain *domain = works_domain(fixture);
    gesta_subscribe(
        domain, LINES(.listener = add_line_if_mended, .parts = 2, .attempts = 1, .parks = true));
    gesta_eventually(domain, &by_team_type, NULL);
    gesta_declare_saga(domain, &gift_saga);
    open_as_plain_role(fixture);
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});

    assert_runs(fixture, JOIN(1, "ada", .team = "red"));
    assert_catches_up(fixture, "set:ByTeam");
    assert_string_equal(row_counts(fixture), "1 1 1");
    assert_runs(fixture, SCRIPT(start_gift, NULL));
    db_await(fixture->db, "SELECT count(*) = 1 FROM gesta.parked_event");
    assert_string_equal(status_at(fixture, "subscriptions,0,name"), "lines");
    is_mended = true;
    assert_status(gesta_retry(fixture->store, NULL, NULL, NULL, &fixture->error), GESTA_OK,
                  fixture->error);
    db_await(fixture->db, "SELECT count(*) = 1 FROM line");

    assert_status(gesta_subscription_reset(fixture->store, "lines", NULL, &fixture->error),
                  GESTA_OK, fixture->error);
    assert_catches_up(fixture, "lines");
    assert_status(gesta_rebuild(fixture->store, "lines", NULL, NULL, NULL, &fixture->error),
                  GESTA_OK, fixture->error);
    assert_string_equal(amounts(fixture), "7");
    db_await(fixture->db, "SELECT listened_until > now() IS TRUE FROM gesta.gesta_store");
    gesta_worker_stop(worker);
    assert_int_equal(db_number(fixture->db, "SELECT count(*) FROM gesta.subscriber"), 0);
    db_run(fixture->db, "DROP OWNED BY %s; DROP ROLE %s", fixture->db->name, fixture->db->name);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BARE_TEST(a_role_without_ddl_rights_runs_and_steers_a_worker)};
    return RUN_FIXTURE_TESTS(tests);
}
