/* Judging the keys that a page's lines claim: see domain/import/key_holders.h. */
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
static gesta_status fetch_holders(struct intake_page *page, gesta_error *error)
{
    struct loader loader = loader_for(page->store, NULL);
    for (size_t i = 0; i < page->count; i++) {
        for (size_t k = 0; k < page->lines[i].move_count; k++) {
            const struct key_move *move = &page->lines[i].moves[k];
            struct lookup lookup = {.kind = LOOKUP_OWNER, .code = move->code, .hash = move->hash};
            if (tenures_key(&page->tenures, move->hash) && move->code)
                loader_want_lookup(&loader, &lookup);
        }
    }

    gesta_status status = page->arena.failed ? error_no_memory(error)
                                             : loader_fetch(&loader, page_deadline_us(page), error);
    for (size_t i = 0; !status && i < loader.lookup_count; i++) {
        const struct lookup *lookup = &loader.lookups[i].lookup;
        struct contested_key *key = tenures_key(&page->tenures, lookup->hash);
        if (key)
            key->stored = holder_in(lookup->answer);
    }
    for (size_t i = 0; !status && page->dry_run && i < page->tenures.count; i++)
        dry_run_holder(page, page->tenures.keys[i]);
    loader_free(&loader);
    return status;
}

static gesta_status fetch_waiters(struct intake_page *page, gesta_error *error)
{
    struct tenures *tenures = &page->tenures;
    gesta_id *hashes = arena_take(&page->arena, (tenures->count + 1) * sizeof *hashes);
    if (!hashes)
        return error_no_memory(error);
    for (size_t i = 0; i < tenures->count; i++)
        hashes[i] = tenures->keys[i]->hash;

    struct set_keys waiting;
    gesta_status status = db_find_waiting(&page->store->db, hashes, tenures->count, &page->arena,
                                          &waiting, page_deadline_us(page), error);
    for (size_t i = 0; !status && i < waiting.count; i++) {
        const struct set_key *key = &waiting.list[i];
        struct key_holder waiter = {key->code, key->aggregate};
        if (!page->dry_run || !dry_run_has_let_go(page, key->hash, waiter))
            tenures_wait(tenures, key->hash, waiter);
    }
    return status;
}

static void follow_moves(struct intake_page *page)
{
    for (size_t i = 0; i < page->count; i++) {
        const struct page_line *line = &page->lines[i];
        for (size_t k = 0; k < line->move_count; k++) {
            const struct key_move *move = &line->moves[k];
            struct key_holder holder = {move->code, line->aggregate->id};
            if (move->claimed)
                tenures_claim(&page->tenures, move->hash, move->claimed, holder, i + 1);
            else
                tenures_release(&page->tenures, move->hash, holder, i + 1);
        }
    }
}

static void blame(struct intake_page *page, const struct contested_key *key,
                  const struct tenure *lost)
{
    struct page_line *line = &page->lines[lost->from - 1];
    struct key_holder winner = tenures_winner(key);
    const struct aggregate_type *type = line->aggregate->type;
    if (winner.code)
        binding_set(&page->store->binding, winner.code, &type);
    if (!line->fault)
        line->fault = arena_print(&page->arena, "%s: %s %s holds this key of \"%s\"",
                                  lost->set->reason->name, type ? type->state->name : "aggregate",
                                  gesta_id_format(winner.id).text, lost->set->key->name);
}

/* Gives the number of lines before the first whose claim may yet be made good. */
static size_t blame_losers(struct intake_page *page, size_t sure)
{
    size_t certain = page->count;
    for (size_t i = 0; i < page->tenures.count; i++) {
        const struct contested_key *key = page->tenures.keys[i];
        for (const struct tenure *tenure = key->tenures; tenure; tenure = tenure->next) {
            if (!tenure_is_lost(key, tenure))
                continue;
            if (tenure->from <= sure)
                blame(page, key, tenure);
            else if (tenure->from <= certain)
                certain = tenure->from - 1;
        }
    }
    return certain;
}

gesta_status page_judge_keys(struct intake_page *page, size_t sure, size_t *usable,
                             gesta_error *error)
{
    gesta_status status = fetch_holders(page, error);
    if (!status && page->store->binding.may_have_clashes)
        status = fetch_waiters(page, error);
    if (status)
        return status;
    follow_moves(page);
    size_t certain = blame_losers(page, sure);
    const int *overlaps = tenures_overlaps(&page->tenures, page->count);
    if (page->arena.failed)
        return error_no_memory(error);

    for (size_t i = 0; i < page->count; i++)
        page->lines[i].may_end = !overlaps[i + 1];
    *usable = page_last_end(page, 0, certain);
    return GESTA_OK;
}

size_t page_last_end(const struct intake_page *page, size_t start, size_t end)
{
    while (end > start && !page->lines[end - 1].may_end)
        end--;
    return end;
}
