#include "handlers/testkit/memory_store.h"

#include "domain/base/error.h"
#include "handlers/testkit/memory_erasure.h"

#include <gesta/scenario.h>

#include <endian.h>

static const gesta_time DEFAULT_NOW = {946684800000000};

void memory_store_init(struct memory_store *store, gesta_domain *domain)
{
    *store = (struct memory_store){
        .binding = {.domain = domain, .token_retention_s = DEFAULT_TOKEN_RETENTION_S},
        .log.binding = &store->binding,
        .now = DEFAULT_NOW};
    if (domain_freeze(domain, &store->fault))
        return;

    int32_t *codes = arena_take(&store->arena, domain->set_count * sizeof *codes);
    for (size_t i = 0; codes && i < domain->set_count; i++)
        codes[i] = (int32_t)i + 1;
    store->binding.codes = codes;
    store->binding.set_secrets =
        gesta_arena_alloc(&store->arena, domain->set_count * sizeof(struct key_secret));
}

static void release_lent(struct memory_store *store)
{
    for (size_t i = 0; i < store->lent_count; i++)
        aggregate_release(store->lent[i]);
    store->lent = NULL;
    store->lent_count = 0;
}

void memory_store_free(struct memory_store *store)
{
    release_lent(store);
    memory_log_free(&store->log);
    arena_free(&store->sets.arena);
    arena_free(&store->scratch);
    arena_free(&store->arena);
}

gesta_status memory_store_check(struct memory_store *store)
{
    bool lacks_memory = store->arena.failed || store->log.arena.failed || store->sets.arena.failed;
    if (lacks_memory && !store->fault.status)
        error_no_memory(&store->fault);
    return store->fault.status;
}

static gesta_status begin_read(struct memory_store *store, gesta_error *error)
{
    store->reads++;
    if (store->reads != store->failing_read)
        return GESTA_OK;
    return error_set(error, GESTA_UNAVAILABLE, "the scenario has made this read fail");
}

static gesta_status read_aggregate(void *context, const struct aggregate_type *type, gesta_id id,
                                   enum wish wish, struct aggregate **aggregate, gesta_error *error)
{
    (void)wish;
    struct memory_store *store = context;
    struct memory_stream *stream = memory_log_stream(&store->log, type, id);
    *aggregate = NULL;
    if (begin_read(store, error) || (stream && memory_log_catch_up(&store->log, stream, error)))
        return error->status;
    if (!stream)
        return GESTA_OK;

    /* Its keys are those that it holds, which need not be those that a replay wants. */
    gesta_arena arena = {0};
    struct held_key *keys = NULL;
    size_t count = 0;
    for (struct memory_key *it = memory_sets_of(&store->sets, stream); it; it = it->next_of_holder)
        if (it->is_held && ARENA_PUSH(&arena, keys, count))
            keys[count - 1] = it->key;

    struct aggregate model = *stream->replay.aggregate;
    model.head = stream->records[stream->count - 1].id;
    model.keys = keys;
    model.key_count = count;
    gesta_status status =
        arena.failed ? error_no_memory(error) : aggregate_new(&model, aggregate, error);
    arena_free(&arena);
    return status;
}

static gesta_bytes token_answer(const struct memory_store *store, gesta_id hash)
{
    const struct memory_token *token = hashmap_get(&store->tokens, hashmap_key_for(hash, NULL));
    bool is_kept = token && token->expires_at.unix_us > store->now.unix_us;
    return is_kept ? token->answer : (gesta_bytes){"", 0};
}

static gesta_bytes subject_answer(const struct memory_store *store, gesta_id subject)
{
    const struct wrapped_key *key = memory_log_key(&store->log, subject);
    return key ? (gesta_bytes){key, sizeof *key} : (gesta_bytes){"", 0};
}

static gesta_status read_lookup(void *context, struct lookup *lookup, gesta_error *error)
{
    struct memory_store *store = context;
    if (begin_read(store, error))
        return error->status;

    switch (lookup->kind) {
    case LOOKUP_TOKEN:
        lookup->answer = token_answer(store, lookup->hash);
        return GESTA_OK;
    case LOOKUP_LEASE: /* nobody can acquire one here */
        lookup->answer = (gesta_bytes){"", 0};
        return GESTA_OK;
    case LOOKUP_SUBJECT:
        lookup->answer = subject_answer(store, lookup->hash);
        return GESTA_OK;
    case LOOKUP_HOLDERS:
        return memory_erasure_holders(&store->log, &store->scratch, lookup, error);
    default:
        return memory_sets_answer(&store->sets, &store->binding, &store->scratch, lookup, error);
    }
}

static gesta_status read_redaction(struct memory_store *store, struct subject_ids erased,
                                   struct redaction *wanted, gesta_error *error)
{
    const struct memory_stream *stream = memory_log_stream(&store->log, wanted->type, wanted->id);
    if (!stream)
        return GESTA_OK;
    if (!ARENA_PUSH(&store->scratch, store->lent, store->lent_count))
        return error_no_memory(error);

    struct memory_view view = {.has_commit_sets = true, .erased = erased};
    struct memory_replay replay = {0};
    gesta_status status =
        memory_log_replay(&store->log, stream, view, stream->count, &replay, error);
    wanted->aggregate = store->lent[store->lent_count - 1] = replay.aggregate;
    wanted->head = stream->records[stream->count - 1].id;
    return status;
}

static gesta_status read_redactions(void *context, struct subject_ids erased,
                                    struct redaction **wanted, size_t count, gesta_error *error)
{
    gesta_status status = begin_read(context, error);
    for (size_t i = 0; i < count && !status; i++)
        status = read_redaction(context, erased, wanted[i], error);
    return status;
}

gesta_id gesta_scenario_id(uint32_t n)
{
    gesta_id id = {{0x5c, 0xe0, 0, 0, 0, 0, 0x70, 0, 0x80}};
    uint32_t number = htobe32(n);
    memcpy(id.bytes + sizeof id - sizeof number, &number, sizeof number);
    return id;
}

static gesta_id new_id(void *context, uint32_t n)
{
    return gesta_scenario_id(((const struct memory_store *)context)->new_ids + n);
}

void memory_store_open_unit(struct memory_store *store, gesta_unit *unit, const char *metadata)
{
    static const struct unit_host host = {.aggregate = read_aggregate,
                                          .lookup = read_lookup,
                                          .new_id = new_id,
                                          .redact = read_redactions};
    release_lent(store);
    arena_reset(&store->scratch);
    store->reads = store->failing_read = 0;
    unit_init(unit, &store->binding, &host, store, store->now, metadata);
}
