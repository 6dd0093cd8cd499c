#include "tests/torture/check/graph.h"

#include <stdlib.h>

enum {
    LONGEST_SHOWN = 8
};

int32_t graph_add(struct graph *graph, const struct call *call, int64_t earliest_ns,
                  int64_t latest_ns)
{
    if (!graph->nodes.count) {
        PUSH(graph->nodes, (struct node){.latest_ns = NEVER});
        PUSH(graph->edges, (struct edge){0});
    }
    PUSH(graph->nodes, (struct node){earliest_ns, latest_ns, call, 0, 0});
    return (int32_t)graph->nodes.count - 1;
}

void graph_order(struct graph *graph, int32_t before, int32_t after)
{
    if (!before || !after || before == after)
        return;
    struct node *node = &graph->nodes.items[before];
    PUSH(graph->edges, (struct edge){after, node->first_edge});
    node->first_edge = (int32_t)graph->edges.count - 1;
}

static bool report(const struct graph *graph, int32_t last, const char *what)
{
    const struct node *nodes = graph->nodes.items;
    violate("Serializable", nodes[last].call, "%s; each of these must follow the next", what);
    int32_t at = nodes[last].cause;
    for (int shown = 0; at && at != last && shown < LONGEST_SHOWN; shown++, at = nodes[at].cause)
        describe(nodes[at].call);
    return false;
}

/* Each node that still waits does so for another, so a long enough walk back ends on a cycle. */
static bool report_cycle(struct graph *graph, const int32_t *waits)
{
    struct node *nodes = graph->nodes.items;
    const struct edge *edges = graph->edges.items;
    int32_t at = 0;
    for (int32_t i = 1; i < (int32_t)graph->nodes.count; i++)
        for (int32_t e = waits[i] ? nodes[i].first_edge : 0; e; e = edges[e].next)
            nodes[at = edges[e].to].cause = i;
    for (size_t steps = 0; steps < graph->nodes.count; steps++)
        at = nodes[at].cause;
    return report(graph, at, "no serial order explains a cycle");
}

static bool push_forward(struct graph *graph, int32_t *waits, int32_t *order)
{
    struct node *nodes = graph->nodes.items;
    const struct edge *edges = graph->edges.items;
    size_t count = 0;
    for (size_t e = 1; e < graph->edges.count; e++)
        waits[edges[e].to]++;
    for (int32_t i = 0; i < (int32_t)graph->nodes.count; i++)
        if (!waits[i])
            order[count++] = i;
    for (size_t i = 0; i < count; i++) {
        const struct node *node = &nodes[order[i]];
        if (node->earliest_ns > node->latest_ns)
            return report(graph, order[i], "a call had returned before one began that it follows");
        for (int32_t e = node->first_edge; e; e = edges[e].next) {
            struct node *next = &nodes[edges[e].to];
            if (next->earliest_ns < node->earliest_ns) {
                next->earliest_ns = node->earliest_ns;
                next->cause = order[i];
            }
            if (!--waits[edges[e].to])
                order[count++] = edges[e].to;
        }
    }
    return count == graph->nodes.count || report_cycle(graph, waits);
}

bool graph_solve(struct graph *graph)
{
    struct node *nodes = graph->nodes.items;
    const struct edge *edges = graph->edges.items;
    int32_t *waits = zeroed(graph->nodes.count, sizeof *waits);
    int32_t *order = zeroed(graph->nodes.count, sizeof *order);
    bool is_solved = push_forward(graph, waits, order);
    for (size_t i = graph->nodes.count; is_solved && i-- > 0;) {
        struct node *node = &nodes[order[i]];
        for (int32_t e = node->first_edge; e; e = edges[e].next)
            if (node->latest_ns > nodes[edges[e].to].latest_ns)
                node->latest_ns = nodes[edges[e].to].latest_ns;
    }
    free(waits);
    free(order);
    return is_solved;
}
