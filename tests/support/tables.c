#include "tests/support/tables.h"

#include "tests/support/program.h"

int tables_setup(void **state)
{
    return site_group_setup(state);
}

int tables_teardown(void **state)
{
    gesta_store_close(((struct site *)*state)->store);
    return site_group_teardown(state);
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

gesta_status release_try(struct site *site, struct release release)
{
    gesta_store_close(site->store);
    gesta_domain_free(site->domain);
    site->domain = wire(release);

    /* A pooler passes no options on. */
    const char *dsn = release.settings
                          ? text_of("%s options='%s'", site->db->direct_dsn, release.settings)
                          : site->db->dsn;
    gesta_options options = {.dsn = dsn,
                             .schema = release.schema ? release.schema : "gesta",
                             .citus = site->db->citus && !release.no_migrate,
                             .no_migrate = release.no_migrate};
    return gesta_store_open(site->domain, &options, &site->store, &site->error);
}

gesta_status release_work(struct site *site, const char *projection)
{
    gesta_worker *worker = NULL;
    gesta_status status =
        gesta_worker_start(site->store, &(gesta_worker_options){.poll_ms = 30, .no_commands = true},
                           &worker, &site->error);
    if (status)
        return status;

    gesta_status waited = gesta_subscription_wait(site->store, projection, NULL, &site->error);
    gesta_worker_stop(worker);
    assert_status(waited, GESTA_OK, site->error);
    return GESTA_OK;
}

gesta_status rebuild_lines(struct site *site)
{
    return gesta_rebuild(site->store, "lines", NULL, NULL, NULL, &site->error);
}

gesta_status reset_lines(struct site *site)
{
    return gesta_subscription_reset(site->store, "lines", NULL, &site->error);
}

gesta_status assign(struct site *site, const char *table, const char *projection)
{
    return gesta_table_assign(site->store, table, projection, NULL, &site->error);
}

const char *amounts_in(struct site *site, const char *table)
{
    return db_text(site->db,
                   "SELECT coalesce(string_agg(amount::text, ' ' ORDER BY n), '') FROM %s", table);
}
