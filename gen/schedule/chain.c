#include "gen/schedule/chain.h"

#include "core/base/integer.h"

#include <string.h>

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

Storage version_storage(const Chain *chain, int version) {
    return chain->program->arrays.items[chain->versions.items[version].array].storage;
}

void centre_of(const Program *program, int array, AxisMap at[MAX_AXES]) {
    for (int axis = 0; axis < MAX_AXES; axis++)
        at[axis] = (AxisMap){.scale = program->arrays.items[array].axes >> axis & 1, .divisor = 1};
}

// Follows, stage by stage, which version each array's buffer would hold.
typedef struct {
    Arena *arena;
    Chain chain;
    int *held;
} Tracer;

static int held_version(Tracer *tracer, int array) {
    if (tracer->held[array] == UNSEEN) {
        tracer->held[array] = tracer->chain.versions.count;
        VEC_PUSH(tracer->arena, tracer->chain.versions, (Version){array, FROM_MEMORY, NOT_STORED, false});
    }
    return tracer->held[array];
}

static void add_read(Tracer *tracer, Stage *stage, int array, const Read *read) {
    StageRead added = {.version = held_version(tracer, array), .plain = read->plain};
    added.stencil = is_stencil_read(&tracer->chain, array, read->at);
    for (int axis = 0; axis < MAX_AXES; axis++) {
        added.at[axis] = read->at[axis];
        if (!added.stencil) continue;
        raise_to(&stage->reach.low[axis], -read->at[axis].offset);
        raise_to(&stage->reach.high[axis], read->at[axis].offset);
    }
    stage->version_of[array] = added.version;
    VEC_PUSH(tracer->arena, stage->reads, added);
}

// Where a launch would have left cells alone, a stage hands their values on.
static void add_kept_reads(Tracer *tracer, Stage *stage) {
    const Kernel *kernel = stage->kernel;
    if (!kernel_has_box(kernel, 0) && !kernel_has_box(kernel, 1) && !kernel_has_box(kernel, 2)) return;
    VEC_EACH (store, kernel->stores) {
        Read kept = {.plain = stage->box == BOX_SPARSE};
        centre_of(tracer->chain.program, store->array, kept.at);
        bool is_read = false;
        VEC_EACH (read, stage->reads) {
            if (read->version != tracer->held[store->array] || memcmp(read->at, kept.at, sizeof kept.at) != 0)
                continue;
            read->plain |= kept.plain;
            is_read = true;
        }
        if (!is_read) add_read(tracer, stage, store->array, &kept);
    }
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
    stage.version_of = ARENA_NEW(tracer->arena, int, chain->program->arrays.count);
    survey_nodes(tracer, &stage);
    VEC_EACH (footprint, stage.cost.footprints)
        VEC_EACH (read, footprint->reads) add_read(tracer, &stage, footprint->array, read);
    if (box != BOX_RANGE) add_kept_reads(tracer, &stage);
    stage.first_result = chain->versions.count;
    VEC_EACH (store, kernel->stores)
        VEC_PUSH(tracer->arena, chain->versions,
                 (Version){store->array, chain->stages.count, NOT_STORED, false});
    VEC_PUSH(tracer->arena, chain->stages, stage);
}

static Tracer start_tracing(Arena *arena, const Program *program, const Kernel *first) {
    Tracer tracer = {arena,
                     {.program = program, .level = first->level, .precision = first->precision, .steps = 1},
                     ARENA_NEW(arena, int, program->arrays.count)};
    tracer.chain.axes =
        first->stores.count ? program->arrays.items[first->stores.items[0].array].axes : grid_axes(program);
    for (int array = 0; array < program->arrays.count; array++) tracer.held[array] = UNSEEN;
    return tracer;
}

Chain chain_of_kernel(Arena *arena, const Program *program, const Kernel *kernel) {
    Tracer tracer = start_tracing(arena, program, kernel);
    add_stage(&tracer, kernel, kernel->copies_rest ? BOX_DENSE : BOX_RANGE);
    Version *versions = tracer.chain.versions.items;
    for (int i = 0; i < kernel->stores.count; i++) {
        int into = kernel->stores.items[i].into;
        versions[tracer.chain.stages.items[0].first_result + i].into = into;
        if (tracer.held[into] != UNSEEN) versions[tracer.held[into]].in_place = true;
    }
    return tracer.chain;
}

// ---- Loops

static void trace_launch(Tracer *tracer, const Kernel *kernel, bool is_constant) {
    Chain *chain = &tracer->chain;
    if (kernel->stores.count) {
        add_stage(tracer, kernel, kernel->copies_rest || kernel->box_is_large ? BOX_DENSE : BOX_SPARSE);
        Stage *stage = &chain->stages.items[chain->stages.count - 1];
        while (&chain->stages.items[stage->shares_scalars_with] != stage &&
               !(is_constant && chain->stages.items[stage->shares_scalars_with].kernel == kernel))
            stage->shares_scalars_with++;
        for (int i = 0; i < kernel->stores.count; i++)
            tracer->held[kernel->stores.items[i].into] = stage->first_result + i;
    }
    VEC_EACH (swap, kernel->swaps) {
        int first = held_version(tracer, swap->a);
        tracer->held[swap->a] = held_version(tracer, swap->b);
        tracer->held[swap->b] = first;
    }
}

// `wanted` is, for each field's array, the array whose buffer it must get. This turns that into swaps.
static void swap_into_place(Tracer *tracer, int *wanted) {
    int count = tracer->chain.program->arrays.count;
    for (int array = 0; array < count; array++) {
        int holder = wanted[array];
        if (holder == UNSEEN || holder == array) continue;
        VEC_PUSH(tracer->arena, tracer->chain.swaps, (Swap){array, holder});
        for (int later = array + 1; later < count; later++)
            if (wanted[later] == array) wanted[later] = holder;
    }
}

static void place_results(Tracer *tracer) {
    const Program *program = tracer->chain.program;
    int *wanted = ARENA_NEW(tracer->arena, int, program->arrays.count);
    bool *taken = ARENA_NEW(tracer->arena, bool, program->arrays.count);
    for (int array = 0; array < program->arrays.count; array++) {
        wanted[array] = UNSEEN;
        if (program->arrays.items[array].field < 0 || tracer->held[array] == UNSEEN) continue;
        Version *version = &tracer->chain.versions.items[tracer->held[array]];
        if (version->producer != FROM_MEMORY) {
            version->into = 0;
            while (taken[version->into] || !is_spare_for(program, version->into, array)) version->into++;
            taken[version->into] = true;
        }
        wanted[array] = version->producer == FROM_MEMORY ? version->array : version->into;
    }
    swap_into_place(tracer, wanted);
}

Chain chain_of_loop(Arena *arena, const Program *program, const Loop *loop, int steps) {
    const Kernel *kernels = program->kernels.items;
    int first = 0;
    while (kernels[loop->launches.items[first]].stores.count == 0) first++;
    Tracer tracer = start_tracing(arena, program, &kernels[loop->launches.items[first]]);
    tracer.chain.steps = steps;
    for (int step = 0; step < steps; step++)
        for (int i = 0; i < loop->launches.count; i++)
            trace_launch(&tracer, &kernels[loop->launches.items[i]], !(loop->changing_launches >> i & 1));
    place_results(&tracer);
    return tracer.chain;
}
