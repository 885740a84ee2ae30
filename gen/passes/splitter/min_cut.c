// Edmonds and Karp's method. An edge's *room* is its cost less the flow that it carries, and each edge has a
// twin in the other direction whose room is that flow. Flow is sent along a shortest path with room until
// there is none. What the source can then still reach is its side of the cheapest cut.
#include "gen/passes/splitter/min_cut.h"

#include "core/base/integer.h"

#include <string.h>

// The twin of arc a is a ^ 1. Arcs count from 2, so that 0 means none.
typedef struct {
    int to, room, next;
} Arc;

typedef struct {
    int vertices;
    Arc *arcs;
    int *first_arc, *reached_by, *queue; // for each vertex
    bool *is_reached;
} Network;

static bool find_path(Network *network) {
    memset(network->is_reached, 0, (size_t)network->vertices);
    network->is_reached[network->queue[0] = CUT_SOURCE] = true;
    for (int done = 0, queued = 1; done < queued && !network->is_reached[CUT_SINK]; done++)
        for (int arc = network->first_arc[network->queue[done]]; arc; arc = network->arcs[arc].next) {
            int to = network->arcs[arc].to;
            if (network->arcs[arc].room == 0 || network->is_reached[to]) continue;
            network->is_reached[network->queue[queued++] = to] = true;
            network->reached_by[to] = arc;
        }
    return network->is_reached[CUT_SINK];
}

static void send_flow(const Network *network) {
    Arc *arcs = network->arcs;
    int flow = NEVER_CUT;
    for (int at = CUT_SINK; at != CUT_SOURCE; at = arcs[network->reached_by[at] ^ 1].to)
        lower_to(&flow, arcs[network->reached_by[at]].room);
    for (int at = CUT_SINK; at != CUT_SOURCE; at = arcs[network->reached_by[at] ^ 1].to) {
        arcs[network->reached_by[at]].room -= flow;
        arcs[network->reached_by[at] ^ 1].room += flow;
    }
}

const bool *min_cut(Arena *arena, int vertices, CutEdges edges) {
    Network network = {vertices,
                       ARENA_NEW(arena, Arc, 2 * edges.count + 2),
                       ARENA_NEW(arena, int, vertices),
                       ARENA_NEW(arena, int, vertices),
                       ARENA_NEW(arena, int, vertices),
                       ARENA_NEW(arena, bool, vertices)};
    int arc = 2;
    VEC_EACH (edge, edges) {
        network.arcs[arc] = (Arc){edge->to, edge->cost, network.first_arc[edge->from]};
        network.first_arc[edge->from] = arc++;
        network.arcs[arc] = (Arc){edge->from, 0, network.first_arc[edge->to]};
        network.first_arc[edge->to] = arc++;
    }
    while (find_path(&network)) send_flow(&network);
    return network.is_reached;
}
