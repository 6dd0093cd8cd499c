#include "tests/support/fixture.h"

#include "handlers/store/store.h"

#include <endian.h>
#include <inttypes.h>
#include <malloc.h>
#include <stdlib.h>

static int set_up_on(struct test_db *db, void **state)
{
    struct fixture *fixture = *state = calloc(1, sizeof *fixture);
    assert_non_null(fixture);
    fixture->db = db;
    fixture->domain = club_new();
    return 0;
}

int fixture_plain_group_setup(void **state)
{
    return set_up_on(db_create(), state);
}

int fixture_group_setup(void **state)
{
    struct test_db *db = db_create_on_citus();
    return db ? set_up_on(db, state) : fixture_plain_group_setup(state);
}

void skip_on_citus(const struct fixture *fixture)
{
    if (fixture->db->citus)
        skip();
}

int fixture_group_teardown(void **state)
{
    struct fixture *fixture = *state;
    db_drop(fixture->db);
    gesta_domain_free(fixture->domain);
    free(fixture);
    return 0;
}

gesta_store *fixture_open(struct fixture *fixture, gesta_options options)
{
    options.citus = fixture->db->citus && !options.no_migrate &&
                    (!options.dsn || strstr(options.dsn, fixture->db->name));
    options.dsn = options.dsn ? options.dsn : fixture->db->dsn;
    options.schema = options.schema ? options.schema : "gesta";
    gesta_store *store = NULL;
    assert_status(gesta_store_open(fixture->domain, &options, &store, &fixture->error), GESTA_OK,
                  fixture->error);
    return store;
}

int fixture_setup(void **state)
{
    struct fixture *fixture = *state;
    fixture->store = fixture_open(fixture, (gesta_options){0});
    return 0;
}

int fixture_teardown(void **state)
{
    struct fixture *fixture = *state;
    gesta_store_close(fixture->store);
    fixture->store = NULL;
    db_run(fixture->db, "DROP SCHEMA IF EXISTS gesta CASCADE; ALTER DATABASE %s RESET ALL",
           fixture->db->name);
    pooler_renew(fixture->db);
    return 0;
}

static const char *name_of(gesta_status status, const gesta_error *error)
{
    return status == error->status ? gesta_error_name(error) : "a status unlike its error's";
}

const char *run_with(struct fixture *fixture, gesta_call call, gesta_value command)
{
    return name_of(gesta_execute(fixture->store, command, &call, NULL, &fixture->error),
                   &fixture->error);
}

const char *run_within(struct fixture *fixture, uint32_t timeout_ms, gesta_value command)
{
    return run_with(fixture, (gesta_call){.timeout_ms = timeout_ms}, command);
}

const char *run(struct fixture *fixture, gesta_value command)
{
    return run_within(fixture, 0, command);
}

const char *run_on(gesta_store *store, gesta_value command)
{
    gesta_error error;
    return name_of(gesta_execute(store, command, NULL, NULL, &error), &error);
}

gesta_unit *fixture_unit(struct fixture *fixture)
{
    gesta_unit *unit = NULL;
    assert_status(gesta_unit_open(fixture->store, NULL, &unit, &fixture->error), GESTA_OK,
                  fixture->error);
    return unit;
}

const char *fixture_flush(struct fixture *fixture, gesta_unit *unit)
{
    gesta_status status = gesta_unit_flush(unit, &fixture->error);
    gesta_unit_close(unit);
    return name_of(status, &fixture->error);
}

static uint64_t big_endian(const uint8_t *bytes)
{
    uint64_t number = 0;
    memcpy(&number, bytes, sizeof number);
    return be64toh(number);
}

uint64_t owner_of(struct fixture *fixture, gesta_value key)
{
    gesta_ref owner;
    gesta_status status = gesta_query_owner(fixture->store, key, NULL, &owner, &fixture->error);
    if (status != GESTA_NOT_FOUND)
        assert_status(status, GESTA_OK, fixture->error);
    return big_endian(owner.id.bytes + 8);
}

int64_t balance_of(gesta_store *store, uint64_t wallet)
{
    gesta_value state;
    gesta_error error;
    assert_status(
        gesta_query_state(store, &wallet_type, nth(wallet), NULL, NULL, &state, NULL, &error),
        GESTA_OK, error);
    int64_t balance = GESTA_AS(state, wallet)->balance;
    gesta_value_free(state);
    return balance;
}

void assert_login(struct fixture *fixture, uint64_t member, const char *login)
{
    gesta_value state;
    assert_status(gesta_query_state(fixture->store, &member_type, nth(member), NULL, NULL, &state,
                                    NULL, &fixture->error),
                  GESTA_OK, fixture->error);
    assert_string_equal(GESTA_AS(state, member)->login, login);
    gesta_value_free(state);
    assert_int_equal(owner_of(fixture, LOGIN(login)), member);
}

const char *row_counts(struct fixture *fixture)
{
    return db_text(fixture->db, "SELECT concat_ws(' ', (SELECT count(*) FROM gesta.event), "
                                "(SELECT count(*) FROM gesta.set_constraint), "
                                "(SELECT count(*) FROM gesta.set_secondary_index))");
}

PGconn *block_key(struct fixture *fixture, gesta_value key)
{
    gesta_id hash;
    assert_status(key_hash(&fixture->store->binding.secret, key, &hash, &fixture->error), GESTA_OK,
                  fixture->error);
    PGconn *blocker = db_connect(fixture->db);
    db_run_on(blocker, "SELECT pg_advisory_lock(%" PRId64 ")", (int64_t)big_endian(hash.bytes));
    return blocker;
}

size_t heap_bytes(void)
{
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

bool keep_going(UNUSED void *context, UNUSED const gesta_record *record)
{
    return true;
}

void club_join_many(gesta_store *store, uint64_t count)
{
    for (uint64_t first = 1; first <= count; first += 200) {
        gesta_unit *unit = NULL;
        assert_false(gesta_unit_open(store, NULL, &unit, NULL));
        for (uint64_t n = first; n < first + 200; n++) {
            char login[24];
            (void)snprintf(login, sizeof login, "m%d", (int)n);
            gesta_emit(unit, gesta_create(unit, &member_type, nth(n)),
                       GESTA_VALUE(joined, login, NULL, "red"));
        }
        assert_false(gesta_unit_flush(unit, NULL));
        gesta_unit_close(unit);
    }
}
