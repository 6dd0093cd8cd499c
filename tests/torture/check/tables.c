/* Holds the sets, the receipts and what subscribers saw against the replay. */
#include "tests/torture/check/check.h"

#include <stdlib.h>

/* Each account and a number for its hash. */
#define KEYS_OF(table)                                                                          \
    "SELECT " NUMBER_OF("aggregate_id") ", dense_rank() OVER (ORDER BY hash) FROM gesta." table \
                                        " WHERE aggregate_id < " FIRST_CARD_ID " ORDER BY 1"

/* Without the hash function, this can tell that equal keys, and only those, have equal hashes. That
 * each is the right one shows in the look-ups with which a run ends. */
static void check_set(const struct store *store, const char *sql, bool of_logins)
{
    PGresult *rows = query(store, sql);
    int64_t *hash_of_key = zeroed(LOGINS + TEAMS, sizeof *hash_of_key);
    int32_t *key_of_hash = zeroed((size_t)PQntuples(rows), sizeof *key_of_hash);
    int row = 0;
    bool is_equal = true;
    for (int32_t account = 1; is_equal && account <= ACCOUNTS; account++) {
        int32_t key = of_logins ? latest(store, account)->login : latest(store, account)->team;
        if (!key)
            continue;
        if (!(is_equal = row < PQntuples(rows) && number_at(rows, row, 0) == account))
            break;
        int64_t hash = number_at(rows, row++, 1);
        if (!hash_of_key[key] && !key_of_hash[hash]) {
            hash_of_key[key] = hash;
            key_of_hash[hash] = key;
        }
        is_equal = hash_of_key[key] == hash;
    }
    if (!is_equal || row < PQntuples(rows))
        violate(of_logins ? "Unique" : "Atomic", NULL,
                "the %s of store %d differ from a replay, near row %d",
                of_logins ? "logins" : "teams", store->number, row);
    free(hash_of_key);
    free(key_of_hash);
    PQclear(rows);
}

static void check_receipts(const struct store *store)
{
    PGresult *rows = query(store, "SELECT op FROM gesta.receipt ORDER BY op");
    int row = 0;
    for (int32_t i = 1; i <= last_call; i++) {
        const struct request *r = &calls[i].request;
        int count = 0,
            due = ops[i].writer[store->number] && r->kind == TRANSFER && is_special(r->n);
        for (; row < PQntuples(rows) && number_at(rows, row, 0) <= i; row++)
            count++;
        if (count != due)
            violate("Atomic", &calls[i], "it has %d receipts, and not %d", count, due);
    }
    PQclear(rows);
}

static void check_follower(const struct store *store, const char *who, const int64_t *positions,
                           int count)
{
    int row = 0, events = PQntuples(store->log);
    while (row < count && row < events && positions[row] == number_at(store->log, row, 0))
        row++;
    if (row < count || row < events)
        violate("Ordered", NULL,
                "%s of store %d saw %d of %d events, and position %lld where the log has %s", who,
                store->number, count, events, row < count ? (long long)positions[row] : 0,
                row < events ? PQgetvalue(store->log, row, 0) : "0");
}

void check_tables(const struct store *store, const struct trail *trail)
{
    check_set(store, KEYS_OF("set_constraint"), true);
    check_set(store, KEYS_OF("set_secondary_index"), false);
    check_receipts(store);
    check_follower(store, "the reader", trail->positions, trail->count);

    PGresult *rows = query(store, "SELECT position FROM gesta.mirror ORDER BY arrival");
    int64_t *positions = zeroed((size_t)PQntuples(rows), sizeof *positions);
    for (int row = 0; row < PQntuples(rows); row++)
        positions[row] = number_at(rows, row, 0);
    check_follower(store, "the subscription", positions, PQntuples(rows));
    free(positions);
    PQclear(rows);

    rows = query(store, "SELECT gid FROM pg_prepared_xacts");
    if (PQntuples(rows))
        violate("Atomic", NULL, "%s was left prepared", PQgetvalue(rows, 0, 0));
    PQclear(rows);
}
