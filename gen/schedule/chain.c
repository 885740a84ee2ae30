#include "gen/schedule/chain.h"

#include "core/integer.h"

enum { UNSEEN = -1 };

static unsigned grid_axes(const Program *program) {
    return (1U << program->grid.dims) - 1;
}

bool kernel_has_box(const Kernel *kernel, int axis) {
    return kernel->low[axis] != NO_NODE || kernel->high[axis] != NO_NODE;
}

bool is_stencil_read(const Chain *chain, int array, const AxisMap at[MAX_AXES]) {
    const Array *read = &chain->program->arrays.items[array];
    if (read->level != chain->level || read->axes != grid_axes(chain->program)) return false;
    for (int axis = 0; axis < chain->program->grid.dims; axis++)
        if (at[axis].scale != 1 || at[axis].divisor != 1) return false;
    return true;
}

Storage stream_storage(const Chain *chain, int stream) {
    return chain->program->arrays.items[chain->streams.items[stream].array].storage;
}

void centre_of(const Program *program, int array, AxisMap at[MAX_AXES]) {
    for (int axis = 0; axis < MAX_AXES; axis++)
        at[axis] = (AxisMap){.scale = program->arrays.items[array].axes >> axis & 1, .divisor = 1};
}

// Follows, stage by stage, which stream each array's buffer would hold.
typedef struct {
    Arena *arena;
    Chain chain;
    int *held;
} Tracer;

static int held_stream(Tracer *tracer, int array) {
    if (tracer->held[array] == UNSEEN) {
        tracer->held[array] = tracer->chain.streams.count;
        VEC_PUSH(tracer->arena, tracer->chain.streams, (Stream){array, FROM_MEMORY, NOT_STORED, false});
    }
    return tracer->held[array];
}

static void add_read(Tracer *tracer, Stage *stage, int array, const Read *read) {
    StreamRead added = {.stream = held_stream(tracer, array), .plain = read->plain};
    added.stencil = is_stencil_read(&tracer->chain, array, read->at);
    for (int axis = 0; axis < MAX_AXES; axis++) {
        added.at[axis] = read->at[axis];
        if (!added.stencil) continue;
        raise_to(&stage->reach.low[axis], -read->at[axis].offset);
        raise_to(&stage->reach.high[axis], read->at[axis].offset);
    }
    stage->stream_of[array] = added.stream;
    VEC_PUSH(tracer->arena, stage->reads, added);
}

static void count_use(NodeMap *uses, NodeId id) {
    node_map_set(uses, id, node_map_get(uses, id) + 1);
}

static void survey_nodes(Tracer *tracer, Stage *stage) {
    const Graph *graph = &tracer->chain.program->graph;
    NodeList roots = kernel_roots(stage->kernel, tracer->arena);
    NodeList nodes = graph_reachable(graph, tracer->arena, roots.items, roots.count);
    stage->uses = (NodeMap){.arena = tracer->arena};
    VEC_EACH (id, roots) count_use(&stage->uses, *id);
    VEC_EACH (id, nodes) {
        const Node *node = graph_node(graph, *id);
        for (int i = 0; i < MAX_OPERANDS; i++) count_use(&stage->uses, node->operands[i]);
        if (node->op != OP_AT_FACE) continue;
        raise_to(&(node->high ? stage->faces.high : stage->faces.low)[node->axis], node->ref + 1);
    }
    stage->reach = stage->faces;
}

static void add_stage(Tracer *tracer, const Kernel *kernel, BoxRole box) {
    Chain *chain = &tracer->chain;
    Stage stage = {.kernel = kernel, .box = box, .cost = kernel_cost(chain->program, kernel, tracer->arena)};
    stage.stream_of = ARENA_NEW(tracer->arena, int, chain->program->arrays.count);
    survey_nodes(tracer, &stage);
    VEC_EACH (footprint, stage.cost.footprints)
        VEC_EACH (read, footprint->reads) add_read(tracer, &stage, footprint->array, read);
    stage.first_result = chain->streams.count;
    VEC_EACH (store, kernel->stores)
        VEC_PUSH(tracer->arena, chain->streams,
                 (Stream){store->array, chain->stages.count, NOT_STORED, false});
    VEC_PUSH(tracer->arena, chain->stages, stage);
}

static Tracer start_tracing(Arena *arena, const Program *program, const Kernel *first) {
    Tracer tracer = {arena,
                     {.program = program, .level = first->level, .precision = first->precision},
                     ARENA_NEW(arena, int, program->arrays.count)};
    tracer.chain.axes =
        first->stores.count ? program->arrays.items[first->stores.items[0].array].axes : grid_axes(program);
    for (int array = 0; array < program->arrays.count; array++) tracer.held[array] = UNSEEN;
    return tracer;
}

Chain chain_of_kernel(Arena *arena, const Program *program, const Kernel *kernel) {
    Tracer tracer = start_tracing(arena, program, kernel);
    add_stage(&tracer, kernel, kernel->copies_rest ? BOX_DENSE : BOX_RANGE);
    Stream *streams = tracer.chain.streams.items;
    for (int i = 0; i < kernel->stores.count; i++) {
        int into = kernel->stores.items[i].into;
        streams[tracer.chain.stages.items[0].first_result + i].into = into;
        if (tracer.held[into] != UNSEEN) streams[tracer.held[into]].in_place = true;
    }
    return tracer.chain;
}
