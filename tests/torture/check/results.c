/* Explains what callers were told. A writer's reply must be the model's. A call that wrote nothing
 * must follow from the versions that it saw, and gets a place in the graph between their writers
 * and the next. */
#include "tests/torture/check/check.h"

#include <string.h>

static bool saw(const struct call *call, const struct verdict *verdict)
{
    return memcmp(&call->sight, &verdict->sight, sizeof call->sight) == 0;
}

static void explain_reader(struct store *store, const struct call *call, int32_t node)
{
    struct request r = model_share(call, store->number);
    int32_t accounts[MOST_READS], look = call->sight.look;
    struct account states[MOST_READS] = {0};
    for (int i = model_reads(&r, look, accounts); i-- > 0;) {
        int32_t version = call->sight.versions[i];
        if (accounts[i] > ACCOUNTS || (size_t)version >= store->accounts[accounts[i]].count) {
            violate("Serializable", call, "it saw a version that was never committed");
            return;
        }
        states[i] = store->accounts[accounts[i]].items[version].state;
        PUSH(store->reads, (struct read){node, accounts[i], version});
    }
    struct verdict verdict = model_decide(&r, look, states);
    memcpy(verdict.sight.versions, call->sight.versions, sizeof verdict.sight.versions);
    if (outcome_of(call) == DONE && verdict.changes[0].type)
        violate("Atomic", call, "it was acknowledged, but store %d lacks it", store->number);
    else if (verdict.outcome != outcome_of(call) || !saw(call, &verdict))
        violate("Serializable", call, "with those versions it is %s, with digest %d",
                outcome_names[verdict.outcome], verdict.sight.digest);
}

/* A used token comes before every other result, even a refusal by another store than its own. */
static void order_by_token(struct store *store, const struct call *call, int32_t node)
{
    int32_t winner = ops[call->token].winner;
    int32_t writer = ops[winner].writer[store->number];
    if (outcome_of(call) != TOKEN_MISMATCH)
        graph_order(&store->graph, node, writer);
    else if (winner && winner != call->request.op)
        graph_order(&store->graph, writer, node);
    else
        violate("Once", call, "no other command has used its token");
}

/* The store whose state the result rests on. */
static int judge_of(const struct call *call)
{
    return call->request.kind == CROSS && outcome_of(call) == TOO_POOR ? call->request.n < 0
                                                                       : call->store;
}

static int32_t explain(struct store *store, const struct call *call)
{
    const struct op *op = &ops[call->request.op];
    enum outcome outcome = outcome_of(call);
    if (outcome == UNEXPECTED || (outcome == SPOILED && call->request.kind != SPOIL))
        violate("Isolated", call, "it failed through no fault of its own");
    if (outcome == UNKNOWN || outcome == GIVEN_UP || outcome >= LEASE_LOST)
        return 0;
    if (outcome == DONE && op->writer[store->number]) {
        const struct sight *due = &op->verdict.sight;
        if (!saw(call, &op->verdict))
            violate("Serializable", call,
                    "at its place in the log it sees versions %d %d %d, look-up %d, digest %d",
                    due->versions[0], due->versions[1], due->versions[2], due->look, due->digest);
        return op->writer[store->number];
    }
    int32_t node = graph_add(&store->graph, call, call->invoked_ns, call->returned_ns);
    if (call->token || outcome == TOKEN_MISMATCH)
        order_by_token(store, call, node);
    if (outcome == LOGIN_TAKEN && (call->request.kind != RENAME || !call->request.n))
        violate("Unique", call, "it claims no login that another has");
    else if (outcome != LOGIN_TAKEN && outcome != TOKEN_MISMATCH)
        explain_reader(store, call, node);
    return node;
}

static bool fits(const struct call *call, const struct spell *spell)
{
    if (outcome_of(call) == LOGIN_TAKEN)
        return spell->value && spell->value != call->request.a;
    return spell->value == call->sight.look;
}

/* A look-up has no version, so its refusal needs a spell that fits it and its time. It then comes
 * after the start of the first such spell and before the end of the last. Returns how many fit. */
static size_t place_look(struct graph *graph, const struct spells *spells, int32_t reader)
{
    const struct node *nodes = graph->nodes.items, *node = &nodes[reader];
    size_t low = 0, count = 0;
    for (size_t high = spells->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (nodes[spells->items[middle].closer].latest_ns < node->earliest_ns)
            low = middle + 1;
        else
            high = middle;
    }
    int32_t closer = 0;
    for (; low < spells->count; low++) {
        const struct spell *spell = &spells->items[low];
        if (nodes[spell->opener].earliest_ns > node->latest_ns)
            break;
        if (!fits(node->call, spell))
            continue;
        if (!count++)
            graph_order(graph, spell->opener, reader);
        closer = spell->closer;
    }
    graph_order(graph, reader, closer);
    if (!count)
        violate("Serializable", node->call, "that was not so at any time that it can have run");
    return count;
}

static const struct spells *spells_of(const struct store *store, const struct call *call)
{
    enum outcome outcome = outcome_of(call);
    if (call->store != store->number)
        return NULL;
    return outcome == TEAM_FULL                            ? &store->teams[call->request.n].full
           : outcome == LOGIN_TAKEN || outcome == NO_OWNER ? &store->logins[call->request.n]
                                                           : NULL;
}

size_t explain_results(struct store *store)
{
    struct graph *graph = &store->graph;
    for (int32_t i = 1; i <= last_call; i++)
        if (calls[i].request.kind < ACQUIRE && judge_of(&calls[i]) == store->number) {
            ops[i].node = explain(store, &calls[i]);
            graph_order(graph, ops[calls[i].after].node, ops[i].node);
        }
    for (size_t i = 0; i < store->reads.count; i++) {
        const struct read *read = &store->reads.items[i];
        const struct versions *versions = &store->accounts[read->account];
        graph_order(graph, versions->items[read->version].writer, read->node);
        if ((size_t)read->version + 1 < versions->count)
            graph_order(graph, read->node, versions->items[read->version + 1].writer);
    }
    size_t unsure = 0;
    if (!graph_solve(graph))
        return unsure;
    for (int32_t i = 1; i <= last_call; i++)
        if (spells_of(store, &calls[i]))
            unsure += place_look(graph, spells_of(store, &calls[i]), ops[i].node) > 1;
    graph_solve(graph);
    return unsure;
}
