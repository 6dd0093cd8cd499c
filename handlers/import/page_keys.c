/* Checking the keys that a page's lines claim: see domain/import/key_holders.h. */
#include "handlers/import/page.h"

#include "domain/base/error.h"
#include "handlers/import/dry_run.h"
#include "lib/db/set_faults.h"

#include <endian.h>

static struct key_holder holder_in(gesta_bytes answer)
{
    struct key_holder holder = {0};
    uint32_t code = 0;
    if (answer.size != sizeof code + sizeof holder.id)
        return holder;
    memcpy(&code, answer.data, sizeof code);
    memcpy(&holder.id, (const char *)answer.data + sizeof code, sizeof holder.id);
    holder.code = (int32_t)be32toh(code);
    return holder;
}

/* A set has no code in a dry run on a store that has yet to hear of it, and then no keys either. */
static gesta_status fetch_holders(struct import_page *page, gesta_error *error)
{
    struct loader loader = loader_for(page->store, NULL);
    for (size_t i = 0; i < page->count; i++) {
        for (size_t k = 0; k < page->lines[i].move_count; k++) {
            const struct key_move *move = &page->lines[i].moves[k];
            struct lookup lookup = {.kind = LOOKUP_OWNER, .code = move->code, .hash = move->hash};
            if (key_holders_find(&page->holders, move->hash) && move->code)
                loader_want_lookup(&loader, &lookup);
        }
    }

    gesta_status status = page->arena.failed ? error_no_memory(error)
                                             : loader_fetch(&loader, page_deadline_us(page), error);
    for (size_t i = 0; !status && i < loader.lookup_count; i++) {
        const struct lookup *lookup = &loader.lookups[i].lookup;
        struct contested_key *key = key_holders_find(&page->holders, lookup->hash);
        if (key)
            key->stored = holder_in(lookup->answer);
    }
    for (size_t i = 0; !status && page->dry_run && i < page->holders.count; i++)
        dry_run_holder(page, page->holders.keys[i]);
    loader_free(&loader);
    return status;
}

static gesta_status fetch_waiters(struct import_page *page, gesta_error *error)
{
    struct key_holders *holders = &page->holders;
    gesta_id *hashes = arena_take(&page->arena, (holders->count + 1) * sizeof *hashes);
    if (!hashes)
        return error_no_memory(error);
    for (size_t i = 0; i < holders->count; i++)
        hashes[i] = holders->keys[i]->hash;

    struct set_keys waiting;
    gesta_status status = db_find_waiting(&page->store->db, hashes, holders->count, &page->arena,
                                          &waiting, page_deadline_us(page), error);
    for (size_t i = 0; !status && i < waiting.count; i++) {
        const struct set_key *key = &waiting.list[i];
        struct key_holder waiter = {key->code, key->aggregate};
        if (!page->dry_run || !dry_run_has_let_go(page, key->hash, waiter))
            key_holders_wait(holders, key->hash, waiter);
    }
    return status;
}

static void follow_moves(struct import_page *page)
{
    for (size_t i = 0; i < page->count; i++) {
        const struct page_line *line = &page->lines[i];
        for (size_t k = 0; k < line->move_count; k++) {
            const struct key_move *move = &line->moves[k];
            struct key_holder holder = {move->code, line->aggregate->id};
            if (move->claimed)
                key_holders_claim(&page->holders, move->hash, move->claimed, holder, i + 1);
            else
                key_holders_release(&page->holders, move->hash, holder, i + 1);
        }
    }
}

static void mark_as_taken(struct import_page *page, const struct contested_key *key,
                          const struct ownership *lost)
{
    struct page_line *line = &page->lines[lost->from - 1];
    struct key_holder winner = key_holders_winner(key);
    const struct aggregate_type *type = line->aggregate->type;
    if (winner.code)
        binding_set(&page->store->binding, winner.code, &type);
    if (!line->fault)
        line->fault = arena_print(&page->arena, "%s: %s %s holds this key of \"%s\"",
                                  lost->set->reason->name, type ? type->state->name : "aggregate",
                                  gesta_id_format(winner.id).text, lost->set->key->name);
}

/* Gives the number of lines before the first whose key later input may yet free. */
static size_t mark_lost_claims(struct import_page *page, size_t strict_lines)
{
    size_t certain = page->count;
    for (size_t i = 0; i < page->holders.count; i++) {
        const struct contested_key *key = page->holders.keys[i];
        for (const struct ownership *ownership = key->ownerships; ownership;
             ownership = ownership->next) {
            if (!ownership_is_lost(key, ownership))
                continue;
            if (ownership->from <= strict_lines)
                mark_as_taken(page, key, ownership);
            else if (ownership->from <= certain)
                certain = ownership->from - 1;
        }
    }
    return certain;
}

gesta_status page_check_keys(struct import_page *page, size_t strict_lines, size_t *usable,
                             gesta_error *error)
{
    gesta_status status = fetch_holders(page, error);
    if (!status && page->store->binding.may_have_clashes)
        status = fetch_waiters(page, error);
    if (status)
        return status;
    follow_moves(page);
    size_t certain = mark_lost_claims(page, strict_lines);
    const int *overlaps = key_holders_overlaps(&page->holders, page->count);
    if (page->arena.failed)
        return error_no_memory(error);

    for (size_t i = 0; i < page->count; i++)
        page->lines[i].may_end = !overlaps[i + 1];
    *usable = page_last_end(page, 0, certain);
    return GESTA_OK;
}

size_t page_last_end(const struct import_page *page, size_t start, size_t end)
{
    while (end > start && !page->lines[end - 1].may_end)
        end--;
    return end;
}
