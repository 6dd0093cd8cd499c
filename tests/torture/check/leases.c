/* A lease's grants come in the order of their fences, each after the last has ended. A write under
 * a grant comes before the next, and is refused only once its grant may have ended. */
#include "tests/torture/check/check.h"

#include <stdlib.h>

/* The server's clock is not the history's, and may be slewed. */
static const int64_t surely_held_ns = LEASE_MS * 990000LL;

static int by_fence(const void *a, const void *b)
{
    int64_t first = calls[*(const int32_t *)a].fence, second = calls[*(const int32_t *)b].fence;
    return (first > second) - (first < second);
}

static bool is_held(int32_t grant, int64_t at_ns)
{
    return at_ns < calls[grant].invoked_ns + surely_held_ns &&
           (!ops[grant].releasing_ns || at_ns < ops[grant].releasing_ns);
}

static void chain(struct store *store, const struct nodes *grants)
{
    int32_t last[LEASES] = {0};
    for (size_t i = 0; i < grants->count; i++) {
        int32_t grant = grants->items[i];
        const struct call *call = &calls[grant];
        int32_t previous = last[call->request.n];
        if (i && !by_fence(&grants->items[i - 1], &grant))
            violate("Unique", call, "fence %lld was granted twice", (long long)call->fence);
        if (previous && is_held(previous, call->returned_ns))
            violate("Unique", call, "grant %d was still held", previous);
        ops[grant].node = graph_add(&store->graph, call, call->invoked_ns, call->returned_ns);
        graph_order(&store->graph, ops[previous].node, ops[grant].node);
        ops[previous].next_grant = last[call->request.n] = grant;
    }
}

static void order_stamp(struct store *store, const struct call *call)
{
    const struct op *grant = &ops[call->grant];
    int32_t writer = ops[call->request.op].writer[store->number];
    if (writer && grant->released_ns && grant->released_ns < call->invoked_ns)
        violate("Serializable", call, "it wrote under a grant that had been released");
    if (outcome_of(call) == LEASE_LOST && is_held(call->grant, call->returned_ns))
        violate("Serializable", call, "its grant was still held");
    graph_order(&store->graph, writer, ops[grant->next_grant].node);
}

void order_grants(struct store *store)
{
    struct nodes grants = {0};
    for (int32_t i = last_call; i > 0; i--) {
        const struct call *call = &calls[i];
        if (call->store != store->number || !call->invoked_ns)
            continue;
        if ((call->request.kind == ACQUIRE || call->request.kind == RELEASE) &&
            outcome_of(call) == UNEXPECTED)
            violate("Isolated", call, "it failed through no fault of its own");
        if (call->request.kind == ACQUIRE && outcome_of(call) == DONE)
            PUSH(grants, i);
        if (call->request.kind == RELEASE)
            ops[call->grant].releasing_ns = call->invoked_ns;
        if (call->request.kind == RELEASE && outcome_of(call) == DONE)
            ops[call->grant].released_ns = call->returned_ns;
    }
    if (grants.count)
        qsort(grants.items, grants.count, sizeof *grants.items, by_fence);
    chain(store, &grants);
    free(grants.items);
    for (int32_t i = 1; i <= last_call; i++)
        if (calls[i].store == store->number && calls[i].request.kind == STAMP)
            order_stamp(store, &calls[i]);
}
