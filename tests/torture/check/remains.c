/* What erasures must leave in the database, and what they must not. */
#include "tests/torture/check/cards.h"

#include <stdlib.h>

static void check_announcements(const struct cards *cards)
{
    for (int32_t subject = 1; subject <= last_call; subject++) {
        const struct record *record = &cards->records[subject];
        if (record->is_announced != (record->eraser != 0))
            violate("Erased", NULL, "store %d %s the event that subject %d is forgotten",
                    cards->store->number, record->is_announced ? "wrongly has" : "lacks", subject);
    }
}

/* How many rows the query gives for each number. For free(). */
static int *tally(const struct cards *cards, const char *sql)
{
    int *counts = zeroed((size_t)last_call, sizeof *counts);
    PGresult *rows = query(cards->store, sql);
    for (int row = 0; row < PQntuples(rows); row++) {
        int64_t number = number_at(rows, row, 0);
        if (number >= 1 && number <= last_call)
            counts[number]++;
        else
            violate("Atomic", NULL, "nobody asked for a row of card %lld", (long long)number);
    }
    PQclear(rows);
    return counts;
}

/* That each key is the right one shows in the RECALL of every card with which a run ends. */
static void check_rows(const struct cards *cards)
{
    int *keys =
        tally(cards, "SELECT " NUMBER_OF("aggregate_id") " FROM gesta.set_constraint "
                                                         "WHERE aggregate_id >= " FIRST_CARD_ID);
    int *listings = tally(cards, "SELECT card FROM gesta.directory");
    int *secrets = tally(cards, "SELECT " NUMBER_OF("id") " FROM gesta.subject "
                                                          "WHERE btrim(key, '\\x00') <> ''");
    for (int32_t i = 1; i <= last_call; i++) {
        bool has_badge = is_card(cards, i), has_alias = has_badge && !eraser_of(cards, i);
        if (keys[i] != has_badge + has_alias)
            violate("Erased", &calls[i], "its card holds %d keys, and not %d", keys[i],
                    has_badge + has_alias);
        if (listings[i] != (has_alias && calls[i].request.kind == ISSUE))
            violate("Erased", &calls[i], "the directory lists its card %d times", listings[i]);
        if (secrets[i] && cards->records[i].eraser)
            violate("Erased", NULL, "store %d still has the key of subject %d",
                    cards->store->number, i);
    }
    free(keys);
    free(listings);
    free(secrets);
}

/* No alias is ever stored in plain text, erased or not, but in the application's own directory. */
static void check_plain_text(const struct store *store)
{
    PGresult *rows = query(
        store, "SELECT tablename FROM pg_tables "
               "WHERE schemaname = 'gesta' AND tablename <> 'directory' "
               "AND query_to_xml(format('SELECT 1 AS found FROM gesta.%I t WHERE t::text ILIKE %L "
               "LIMIT 1', tablename, '%" ALIAS_PREFIX "%'), false, true, '')::text LIKE '%found%'");
    for (int row = 0; row < PQntuples(rows); row++)
        violate("Erased", NULL, "table %s of store %d has an alias in plain text",
                PQgetvalue(rows, row, 0), store->number);
    PQclear(rows);
}

void check_remains(const struct cards *cards)
{
    check_announcements(cards);
    check_rows(cards);
    check_plain_text(cards->store);
}
