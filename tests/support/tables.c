#include "tests/support/tables.h"

#include "tests/support/program.h"

int tables_setup(void **state)
{
    return fixture_group_setup(state);
}

int tables_teardown(void **state)
{
    gesta_store_close(((struct fixture *)*state)->store);
    return fixture_group_teardown(state);
}

static gesta_domain *wire(struct release release)
{
    gesta_domain *domain = club_new();
    for (int i = 0; release.setups && release.setups[i]; i++)
        gesta_sql_setup(domain, text_of("setup %d", i), release.setups[i]);

    gesta_subscription projection = release.projection;
    const gesta_subscription *usual = LINES(.listener = add_line);
    projection.name = projection.name ? projection.name : usual->name;
    projection.listener = projection.listener ? projection.listener : usual->listener;
    projection.tables = projection.tables ? projection.tables : usual->tables;
    projection.events = usual->events;
    projection.retry_ms = usual->retry_ms;
    if (!release.has_no_projection)
        gesta_subscribe(domain, &projection);
    return domain;
}

gesta_status release_try(struct fixture *fixture, struct release release)
{
    gesta_store_close(fixture->store);
    gesta_domain_free(fixture->domain);
    fixture->domain = wire(release);

    /* A pooler passes no options on. */
    const char *dsn = release.settings
                          ? text_of("%s options='%s'", fixture->db->direct_dsn, release.settings)
                          : fixture->db->dsn;
    gesta_options options = {.dsn = dsn,
                             .schema = release.schema ? release.schema : "gesta",
                             .citus = fixture->db->citus && !release.no_migrate,
                             .no_migrate = release.no_migrate};
    return gesta_store_open(fixture->domain, &options, &fixture->store, &fixture->error);
}

gesta_status release_work(struct fixture *fixture, const char *projection)
{
    gesta_worker *worker = NULL;
    gesta_status status = gesta_worker_start(
        fixture->store, &(gesta_worker_options){.poll_ms = 30, .no_commands = true}, &worker,
        &fixture->error);
    if (status)
        return status;

    gesta_status waited =
        gesta_subscription_wait(fixture->store, projection, NULL, &fixture->error);
    gesta_worker_stop(worker);
    assert_status(waited, GESTA_OK, fixture->error);
    return GESTA_OK;
}

gesta_status rebuild_lines(struct fixture *fixture)
{
    return gesta_rebuild(fixture->store, "lines", NULL, NULL, NULL, &fixture->error);
}

gesta_status reset_lines(struct fixture *fixture)
{
    return gesta_subscription_reset(fixture->store, "lines", NULL, &fixture->error);
}

gesta_status assign(struct fixture *fixture, const char *table, const char *projection)
{
    return gesta_table_assign(fixture->store, table, projection, NULL, &fixture->error);
}

const char *amounts_in(struct fixture *fixture, const char *table)
{
    return db_text(fixture->db,
                   "SELECT coalesce(string_agg(amount::text, ' ' ORDER BY n), '') FROM %s", table);
}
