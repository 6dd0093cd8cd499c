/* What must come before what. A serial order that respects real time exists if, and only if, there
 * is no cycle and no path from a node to one that had returned before the first was invoked. */
#ifndef TESTS_TORTURE_CHECK_GRAPH_H
#define TESTS_TORTURE_CHECK_GRAPH_H

#include "tests/torture/check/report.h"

#define NEVER INT64_MAX

struct node {
    int64_t earliest_ns, latest_ns; /* when it can have taken effect */
    const struct call *call;
    int32_t first_edge;
    int32_t cause; /* the node before it that set `earliest_ns` */
};

struct edge {
    int32_t to, next;
};

/* Nodes and edges are numbered from 1. */
struct graph {
    struct {
        struct node *items;
        size_t count;
    } nodes;
    struct {
        struct edge *items;
        size_t count;
    } edges;
};

int32_t graph_add(struct graph *graph, const struct call *call, int64_t earliest_ns,
                  int64_t latest_ns);

/* Does nothing if either is 0, or they are the same. */
void graph_order(struct graph *graph, int32_t before, int32_t after);

/* Narrows each node's time by the edges. False after a violation. */
bool graph_solve(struct graph *graph);

#endif
