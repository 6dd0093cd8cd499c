#include "tests/support/fixture.h"

#include "handlers/store/store.h"

#include <endian.h>
#include <inttypes.h>
#include <malloc.h>
#include <stdlib.h>

static int set_up_on(struct db *db, void **state)
{
    struct site *site = *state = calloc(1, sizeof *site);
    assert_non_null(site);
    site->db = db;
    site->domain = club_new();
    return 0;
}

int site_plain_group_setup(void **state)
{
    return set_up_on(db_create(), state);
}

int site_group_setup(void **state)
{
    struct db *db = db_create_on_citus();
    return db ? set_up_on(db, state) : site_plain_group_setup(state);
}

void skip_on_citus(const struct site *site)
{
    if (site->db->citus)
        skip();
}

int site_group_teardown(void **state)
{
    struct site *site = *state;
    db_drop(site->db);
    gesta_domain_free(site->domain);
    free(site);
    return 0;
}

gesta_store *site_open(struct site *site, gesta_options options)
{
    options.citus = site->db->citus && !options.no_migrate &&
                    (!options.dsn || strstr(options.dsn, site->db->name));
    options.dsn = options.dsn ? options.dsn : site->db->dsn;
    options.schema = options.schema ? options.schema : "gesta";
    gesta_store *store = NULL;
    assert_status(gesta_store_open(site->domain, &options, &store, &site->error), GESTA_OK,
                  site->error);
    return store;
}

int site_setup(void **state)
{
    struct site *site = *state;
    site->store = site_open(site, (gesta_options){0});
    return 0;
}

int site_teardown(void **state)
{
    struct site *site = *state;
    gesta_store_close(site->store);
    site->store = NULL;
    db_run(site->db, "DROP SCHEMA IF EXISTS gesta CASCADE; ALTER DATABASE %s RESET ALL",
           site->db->name);
    pooler_renew(site->db);
    return 0;
}

static const char *name_of(gesta_status status, const gesta_error *error)
{
    return status == error->status ? gesta_error_name(error) : "a status unlike its error's";
}

const char *run_with(struct site *site, gesta_call call, gesta_value command)
{
    return name_of(gesta_execute(site->store, command, &call, NULL, &site->error), &site->error);
}

const char *run_within(struct site *site, uint32_t timeout_ms, gesta_value command)
{
    return run_with(site, (gesta_call){.timeout_ms = timeout_ms}, command);
}

const char *run(struct site *site, gesta_value command)
{
    return run_within(site, 0, command);
}

const char *run_on(gesta_store *store, gesta_value command)
{
    gesta_error error;
    return name_of(gesta_execute(store, command, NULL, NULL, &error), &error);
}

gesta_unit *site_unit(struct site *site)
{
    gesta_unit *unit = NULL;
    assert_status(gesta_unit_open(site->store, NULL, &unit, &site->error), GESTA_OK, site->error);
    return unit;
}

const char *site_flush(struct site *site, gesta_unit *unit)
{
    gesta_status status = gesta_unit_flush(unit, &site->error);
    gesta_unit_close(unit);
    return name_of(status, &site->error);
}

static uint64_t big_endian(const uint8_t *bytes)
{
    uint64_t number = 0;
    memcpy(&number, bytes, sizeof number);
    return be64toh(number);
}

uint64_t owner_of(struct site *site, gesta_value key)
{
    gesta_ref owner;
    gesta_status status = gesta_query_owner(site->store, key, NULL, &owner, &site->error);
    if (status != GESTA_NOT_FOUND)
        assert_status(status, GESTA_OK, site->error);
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

void assert_login(struct site *site, uint64_t member, const char *login)
{
    gesta_value state;
    assert_status(gesta_query_state(site->store, &member_type, nth(member), NULL, NULL, &state,
                                    NULL, &site->error),
                  GESTA_OK, site->error);
    assert_string_equal(GESTA_AS(state, member)->login, login);
    gesta_value_free(state);
    assert_int_equal(owner_of(site, LOGIN(login)), member);
}

const char *row_counts(struct site *site)
{
    return db_text(site->db, "SELECT concat_ws(' ', (SELECT count(*) FROM gesta.event), "
                             "(SELECT count(*) FROM gesta.set_constraint), "
                             "(SELECT count(*) FROM gesta.set_secondary_index))");
}

PGconn *block_key(struct site *site, gesta_value key)
{
    gesta_id hash;
    assert_status(key_hash(&site->store->binding.secret, key, &hash, &site->error), GESTA_OK,
                  site->error);
    PGconn *blocker = db_connect(site->db);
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
