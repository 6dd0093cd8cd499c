#include "tests/support/works.h"

#include <stdlib.h>

struct line {
    gesta_id wallet;
    int64_t version, amount;
    const int64_t *balance;
};
static GESTA_TYPE(line, "Line", GESTA_FIELD(line, wallet), GESTA_FIELD(line, version),
                  GESTA_FIELD(line, amount), GESTA_OPTIONAL(line, balance));

gesta_domain *works_domain(struct fixture *fixture)
{
    gesta_store_close(fixture->store);
    fixture->store = NULL;
    gesta_domain_free(fixture->domain);
    db_run(fixture->db, "DROP TABLE IF EXISTS line CASCADE;"
                        "CREATE TABLE line (n bigint GENERATED ALWAYS AS IDENTITY, wallet uuid,"
                        "                   version int, amount bigint, balance bigint)");
    return fixture->domain = club_new();
}

gesta_worker *works_start(struct fixture *fixture, gesta_worker_options options)
{
    if (!fixture->store)
        fixture->store = fixture_open(fixture, (gesta_options){0});
    options.lease_ms = options.lease_ms ? options.lease_ms : 600;
    options.poll_ms = options.poll_ms ? options.poll_ms : 30;
    gesta_worker *worker = NULL;
    assert_status(gesta_worker_start(fixture->store, &options, &worker, &fixture->error), GESTA_OK,
                  fixture->error);
    return worker;
}

gesta_status add_line(gesta_unit *unit, const gesta_event *event)
{
    const struct wallet *wallet = event->state;
    return gesta_sql(
        unit, "INSERT INTO line (wallet, version, amount, balance) VALUES ($1, $2, $3, $4)",
        GESTA_VALUE(line, event->aggregate_id, event->version, GESTA_AS(event->body, moved)->amount,
                    wallet ? &wallet->balance : NULL),
        1, NULL);
}

const char *amounts(struct fixture *fixture)
{
    return db_text(fixture->db,
                   "SELECT coalesce(string_agg(amount::text, ' ' ORDER BY n), '') FROM line");
}

void assert_lines_match(struct fixture *fixture)
{
    assert_int_equal(
        db_number(
            fixture->db,
            "WITH logged AS (SELECT aggregate_id, version, (data ->> 'amount')::bigint AS amount,"
            "       sum((data ->> 'amount')::bigint) OVER (PARTITION BY aggregate_id ORDER BY "
            "version)"
            "     FROM gesta.event WHERE type = 'Moved'),"
            "kept AS (SELECT wallet, row_number() OVER w, amount,"
            "       coalesce(balance, sum(amount) OVER w)"
            "     FROM line WINDOW w AS (PARTITION BY wallet ORDER BY n))"
            "SELECT count(*) FROM ((TABLE logged EXCEPT ALL TABLE kept)"
            "                      UNION ALL (TABLE kept EXCEPT ALL TABLE logged)) d"),
        0);
}

const char *status_at(struct fixture *fixture, const char *path)
{
    char *json = NULL;
    assert_status(gesta_query_status(fixture->store, NULL, &json, &fixture->error), GESTA_OK,
                  fixture->error);
    const char *text =
        db_text(fixture->db, "SELECT coalesce($json$%s$json$::json #>> '{%s}', '')", json, path);
    free(json);
    return text;
}
