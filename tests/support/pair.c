#include "tests/support/pair.h"

#include <stdlib.h>

int pair_setup(void **state)
{
    struct pair *pair = *state = calloc(1, sizeof *pair);
    assert_non_null(pair);
    pair->primary = server_create("");
    pair->standby = server_follow(pair->primary, "");
    server_set(pair->primary, "synchronous_standby_names", "*");
    db_await(&pair->primary->db,
             "SELECT count(*) = 1 FROM pg_stat_replication WHERE sync_state = 'sync'");
    pair->dsn = text_of("%s host=%s,%s", pair->primary->db.dsn, pair->standby->folder,
                        pair->primary->folder);
    pair->fixture = (struct fixture){.db = &pair->primary->db, .domain = club_new()};
    pair->fixture.store = fixture_open(&pair->fixture, (gesta_options){.dsn = pair->dsn});
    return 0;
}

int pair_teardown(void **state)
{
    struct pair *pair = *state;
    gesta_store_close(pair->fixture.store);
    gesta_domain_free(pair->fixture.domain);
    server_remove(pair->standby);
    server_remove(pair->primary);
    free(pair);
    return 0;
}

void pair_promote(struct pair *pair)
{
    server_promote(pair->standby);
    pair->fixture.db = &pair->standby->db;
}
