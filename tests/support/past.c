#include "tests/support/past.h"

#include <stdio.h>
#include <stdlib.h>

void past_run(struct fixture *fixture, const gesta_value *commands, size_t count)
{
    struct fixture old = {.db = fixture->db, .domain = club_without_sets()};
    old.store = fixture_open(&old, (gesta_options){0});
    for (size_t i = 0; i < count; i++)
        assert_runs(&old, commands[i]);

    gesta_store_close(old.store);
    gesta_domain_free(old.domain);
}

void past_insert(struct fixture *fixture, uint64_t member, const char *type, const char *json)
{
    int64_t versions = db_number(
        fixture->db, "SELECT count(*) FROM gesta.event WHERE aggregate_id = '%s'", id_text(member));
    db_run(fixture->db,
           "UPDATE gesta.set_registry SET state = 'stale' "
           "WHERE state = 'enforced' AND kind IN ('constraint', 'index');"
           "INSERT INTO gesta.event (position, version, recorded_at, id, aggregate_id, size, "
           "aggregate_type, type, data) "
           "VALUES (nextval('gesta.event_position'), %d, now(), gen_random_uuid(), '%s', %zu, "
           "'Member', '%s', '%s')",
           (int)versions + 1, id_text(member), strlen(json), type, json);
}

gesta_status past_open(struct fixture *fixture, gesta_options options)
{
    options.dsn = fixture->db->dsn;
    options.citus = fixture->db->citus;
    gesta_store_close(fixture->store);
    return gesta_store_open(fixture->domain, &options, &fixture->store, &fixture->error);
}

void past_accept(struct fixture *fixture)
{
    assert_status(past_open(fixture, (gesta_options){.accept_faults = true}), GESTA_OK,
                  fixture->error);
}

const char *past_admin(struct fixture *fixture, int code, const char *const *words)
{
    char *text = NULL;
    size_t size = 0;
    FILE *both = open_memstream(&text, &size);
    int count = 0;
    while (words[count])
        count++;

    int given = gesta_admin(fixture->domain, &(gesta_options){.dsn = fixture->db->dsn}, count,
                            (char *const *)words, both, both);
    assert_int_equal(fclose(both), 0);
    const char *printed = text_of("%s", text);
    free(text);

    if (given != code)
        fail_msg("expected exit code %d, got %d: %s", code, given, printed);
    return printed;
}

const char *id_text(uint64_t n)
{
    return text_of("%s", gesta_id_format(nth(n)).text);
}
