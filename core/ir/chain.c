#include "core/ir/chain.h"

#include "core/base/integer.h"
#include "core/base/text.h"

#include <stdlib.h>
#include <string.h>

static unsigned grid_axes(const Program *program) {
    return (1U << program->grid.dims) - 1;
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

bool is_spare_for(const Program *program, int spare, int array) {
    const Array *a = &program->arrays.items[spare], *b = &program->arrays.items[array];
    return a->field < 0 && !a->is_intermediate && a->storage == b->storage && a->level == b->level &&
           a->axes == b->axes;
}

void halo_widen(Halo *halo, const Halo *reader, const AxisMap at[MAX_AXES]) {
    for (int axis = 0; axis < MAX_AXES; axis++) {
        raise_to(&halo->low[axis], reader->low[axis] - at[axis].offset);
        raise_to(&halo->high[axis], reader->high[axis] + at[axis].offset);
    }
}

// ---- Tracing: which version each array's buffer holds, stage by stage

typedef struct {
    Arena *arena;
    Chain chain;
    NodeMap held; // by 1 + an array: 1 + its version
} Tracer;

// NO_VERSION if no stage has touched the array so far.
static int held(const Tracer *tracer, int array) {
    return node_map_get(&tracer->held, array + 1) - 1;
}

static void hold(Tracer *tracer, int array, int version) {
    node_map_set(&tracer->held, array + 1, version + 1);
}

static int held_or_loaded(Tracer *tracer, int array) {
    if (held(tracer, array) == NO_VERSION) {
        hold(tracer, array, tracer->chain.versions.count);
        VEC_PUSH(tracer->arena, tracer->chain.versions,
                 (Version){array, FROM_MEMORY, array, NO_VERSION, .into = NOT_STORED});
    }
    return held(tracer, array);
}

static void add_read(Tracer *tracer, Stage *stage, int array, const Read *read) {
    StageRead added = {.version = held_or_loaded(tracer, array),
                       .plain = read->plain,
                       .is_by_data = read->is_by_data,
                       .face_axes = read->face_axes};
    memcpy(added.at, read->at, sizeof added.at);
    added.stencil = is_stencil_read(&tracer->chain, array, read->at);
    if (added.stencil) halo_widen(&stage->reach, &(Halo){0}, read->at);
    node_map_set(&stage->versions, array + 1, added.version);
    VEC_PUSH(tracer->arena, stage->reads, added);
}

// Where a launch would have left cells alone, a stage hands their values on.
static void add_kept_reads(Tracer *tracer, Stage *stage) {
    const Kernel *kernel = stage->kernel;
    if (!kernel_has_any_box(kernel)) return;
    VEC_EACH (store, kernel->stores) {
        Read kept = {.plain = stage->box == BOX_SPARSE};
        centre_of(tracer->chain.program, store->array, kept.at);
        bool is_read = false;
        VEC_EACH (read, stage->reads) {
            if (read->version != held(tracer, store->array) || memcmp(read->at, kept.at, sizeof kept.at) != 0)
                continue;
            read->plain |= kept.plain;
            read->face_axes = 0;
            is_read = true;
        }
        if (!is_read) add_read(tracer, stage, store->array, &kept);
    }
}

static void count_use(NodeMap *uses, NodeId id) {
    node_map_set(uses, id, node_map_get(uses, id) + 1);
}

// What holds for a kernel wherever it stands in the chain is worked out once.
static Stage survey(const Tracer *tracer, const Kernel *kernel) {
    VEC_EACH (same, tracer->chain.stages)
        if (same->kernel == kernel)
            return (Stage){kernel, same->cost, .uses = same->uses, .faces = same->faces};
    const Program *program = tracer->chain.program;
    Stage stage = {kernel, kernel_cost(program, kernel, tracer->arena), .uses.arena = tracer->arena};
    NodeList roots = kernel_roots(kernel, tracer->arena);
    NodeList nodes = graph_reachable(&program->graph, tracer->arena, roots.items, roots.count);
    VEC_EACH (id, roots) count_use(&stage.uses, *id);
    VEC_EACH (id, nodes) {
        const Node *node = graph_node(&program->graph, *id);
        for (int i = 0; i < MAX_OPERANDS; i++) count_use(&stage.uses, node->operands[i]);
        if (node->op != OP_AT_FACE) continue;
        raise_to(&(node->high ? stage.faces.high : stage.faces.low)[node->axis], node->ref + 1);
    }
    return stage;
}

static void add_stage(Tracer *tracer, const Kernel *kernel, BoxRole box, bool has_constant_scalars) {
    Chain *chain = &tracer->chain;
    Stage stage = survey(tracer, kernel);
    stage.box = box;
    stage.reach = stage.faces;
    stage.versions.arena = tracer->arena;
    while (stage.shares_scalars_with < chain->stages.count &&
           !(has_constant_scalars && chain->stages.items[stage.shares_scalars_with].kernel == kernel))
        stage.shares_scalars_with++;
    VEC_EACH (footprint, stage.cost.footprints)
        VEC_EACH (read, footprint->reads) add_read(tracer, &stage, footprint->array, read);
    if (box != BOX_RANGE) add_kept_reads(tracer, &stage);
    stage.first_result = chain->versions.count;
    VEC_EACH (store, kernel->stores) {
        int before = held(tracer, store->into);
        int buffer = before == NO_VERSION ? store->into : chain->versions.items[before].buffer;
        hold(tracer, store->into, chain->versions.count);
        VEC_PUSH(tracer->arena, chain->versions,
                 (Version){store->array, chain->stages.count, buffer, before, .into = NOT_STORED});
    }
    VEC_PUSH(tracer->arena, chain->stages, stage);
}

static Tracer *start_tracing(Arena *arena, const Program *program, const Kernel *first, int steps) {
    Tracer *tracer = ARENA_NEW(arena, Tracer, 1);
    tracer->arena = tracer->held.arena = arena;
    Chain *chain = &tracer->chain;
    chain->program = program;
    chain->level = first->level;
    chain->axes =
        first->stores.count ? program->arrays.items[first->stores.items[0].array].axes : grid_axes(program);
    chain->precision = first->precision;
    chain->steps = steps;
    return tracer;
}

// ---- Reach

static void find_halos(Chain *chain) {
    for (int number = chain->stages.count - 1; number >= 0; number--) {
        const Stage *stage = &chain->stages.items[number];
        VEC_EACH (read, stage->reads) {
            Version *version = &chain->versions.items[read->version];
            version->is_read_off_stencil |= !read->stencil;
            if (read->stencil) halo_widen(&version->reach, &stage->halo, read->at);
            if (version->producer != FROM_MEMORY)
                halo_widen(&chain->stages.items[version->producer].halo, &stage->halo, read->at);
        }
    }
}

int chain_reach(const Chain *chain, int axis) {
    int reach = 0;
    VEC_EACH (swap, chain->swaps)
        VEC_EACH (version, chain->versions)
            if (version->producer == FROM_MEMORY && (version->array == swap->a || version->array == swap->b))
                raise_to(&reach, (int)most(version->reach.low[axis], version->reach.high[axis]));
    return reach;
}

double chain_bytes(const Chain *chain) {
    double bytes = 0;
    for (int version = 0; version < chain->versions.count; version++) {
        bool is_moved =
            chain->versions.items[version].into != NOT_STORED && !chain->versions.items[version].is_optional;
        for (int stage = 0;
             chain->versions.items[version].producer == FROM_MEMORY && stage < chain->stages.count; stage++)
            VEC_EACH (read, chain->stages.items[stage].reads)
                is_moved |= read->version == version && read->plain && read->stencil;
        bytes += is_moved * storage_bytes(version_storage(chain, version));
    }
    return bytes;
}

bool chain_has_parts_on_chip(const Chain *chain) {
    VEC_EACH (stage, chain->stages)
        if (kernel_stays_on_chip(chain->program, stage->kernel)) return true;
    return false;
}

bool chain_has_partial_sums(const Chain *chain) {
    VEC_EACH (stage, chain->stages)
        if (stage->kernel->partial_sums && stage->kernel->part_of) return true;
    return false;
}

bool chain_has_optional(const Chain *chain) {
    VEC_EACH (version, chain->versions)
        if (version->is_optional) return true;
    return false;
}

int chain_nodes(const Chain *chain) {
    int nodes = 0;
    VEC_EACH (stage, chain->stages) nodes += stage->uses.count;
    return nodes;
}

const char *chain_extent(Arena *arena, const Chain *chain) {
    return chain->steps > 1 ? arena_format(arena, "%d steps in a pass", chain->steps)
                            : arena_format(arena, "%d kernels in a pass", chain->stages.count);
}

// ---- Liveness, and where versions are stored

static void store_in_place(Arena *arena, Chain *chain) {
    VEC_EACH (version, chain->versions) {
        if (version->producer == FROM_MEMORY) continue;
        version->into = version->buffer;
        VEC_PUSH(arena, chain->written, version->into);
        if (version->overwrites != NO_VERSION) chain->versions.items[version->overwrites].in_place = true;
    }
}

// Whether a stage reads what the array held before the chain, or a rename hands that to another field.
static bool needs_old_value(const Tracer *tracer, int array) {
    const Chain *chain = &tracer->chain;
    for (int old = 0; old < chain->versions.count; old++) {
        if (chain->versions.items[old].array != array || chain->versions.items[old].producer != FROM_MEMORY)
            continue;
        VEC_EACH (stage, chain->stages)
            VEC_EACH (read, stage->reads)
                if (read->version == old) return true;
        for (int other = 0; other < chain->program->arrays.count; other++)
            if (chain->program->arrays.items[other].field >= 0 && held(tracer, other) == old) return true;
    }
    return false;
}

// A version is live if a field holds it at the end, and something may see that.
static void store_in_spares(Tracer *tracer, const bool *is_optional) {
    const Program *program = tracer->chain.program;
    const bool *is_dead = tracer->chain.round.is_dead;
    bool *is_taken = ARENA_NEW(tracer->arena, bool, program->arrays.count);
    for (int array = 0; array < program->arrays.count; array++) {
        if (program->arrays.items[array].field < 0 || (is_dead && is_dead[array]))
            hold(tracer, array, NO_VERSION);
        if (held(tracer, array) == NO_VERSION) continue;
        Version *version = &tracer->chain.versions.items[held(tracer, array)];
        if (version->producer == FROM_MEMORY) continue;
        version->is_optional = is_optional[array];
        version->into = 0;
        while (is_taken[version->into] || !is_spare_for(program, version->into, array)) version->into++;
        is_taken[version->into] = true;
        VEC_PUSH(tracer->arena, tracer->chain.written, version->into);
    }
}

static void swap_into_place(Tracer *tracer) {
    int count = tracer->chain.program->arrays.count;
    int *holders =
        ARENA_NEW(tracer->arena, int, count); // for each array: the one that has the buffer it needs
    for (int array = 0; array < count; array++) {
        const Version *version =
            held(tracer, array) == NO_VERSION ? NULL : &tracer->chain.versions.items[held(tracer, array)];
        holders[array] = !version ? -1 : version->producer == FROM_MEMORY ? version->array : version->into;
    }
    for (int array = 0; array < count; array++) {
        if (holders[array] < 0 || holders[array] == array) continue;
        VEC_PUSH(tracer->arena, tracer->chain.swaps, (Swap){array, holders[array]});
        for (int later = array + 1; later < count; later++)
            if (holders[later] == array) holders[later] = holders[array];
    }
}

Chain chain_of_kernel(Arena *arena, const Program *program, const Kernel *kernel) {
    Tracer *tracer = start_tracing(arena, program, kernel, 1);
    add_stage(tracer, kernel, kernel->copies_rest ? BOX_DENSE : BOX_RANGE, true);
    find_halos(&tracer->chain);
    store_in_place(arena, &tracer->chain);
    VEC_EACH (reduction, kernel->reductions)
        if (kernel->kept_axes) VEC_PUSH(arena, tracer->chain.written, reduction->target);
    tracer->chain.swaps = kernel->swaps;
    VEC_PUSH(arena, tracer->chain.round.kernels, (int)(kernel - program->kernels.items));
    return tracer->chain;
}

const Chain *chain_of_rounds(Arena *arena, const Program *program, const Round *round, int steps,
                             Storing storing) {
    const int *first = round->kernels.items;
    while (program->kernels.items[*first].stores.count == 0) first++;
    Tracer *tracer = start_tracing(arena, program, &program->kernels.items[*first], steps);
    tracer->chain.round = *round;
    bool *is_optional = ARENA_NEW(arena, bool, program->arrays.count);
    for (int n = 0; n < steps * round->kernels.count; n++) {
        int i = n % round->kernels.count;
        const Kernel *kernel = &program->kernels.items[round->kernels.items[i]];
        if (kernel->stores.count)
            add_stage(tracer, kernel, kernel->copies_rest || kernel->box_is_large ? BOX_DENSE : BOX_SPARSE,
                      !(round->changing >> i & 1));
        VEC_EACH (swap, kernel->swaps) {
            int version = held_or_loaded(tracer, swap->a);
            hold(tracer, swap->a, held_or_loaded(tracer, swap->b));
            hold(tracer, swap->b, version);
        }
        // Only a single round may follow, so what counts is what the first one needs.
        if (n == round->kernels.count - 1 && round->is_private && storing == STORED_IN_SPARES)
            for (int array = 0; array < program->arrays.count; array++)
                is_optional[array] = round->is_private[array] && !needs_old_value(tracer, array);
    }
    find_halos(&tracer->chain);
    if (storing == STORED_IN_PLACE)
        store_in_place(arena, &tracer->chain);
    else
        store_in_spares(tracer, is_optional);
    swap_into_place(tracer);
    return &tracer->chain;
}

const Chain *chain_of_parts(Arena *arena, const Chain *whole, KernelList parts) {
    const Program *program = whole->program;
    Tracer *tracer = start_tracing(arena, program, whole->stages.items[0].kernel, 1);
    Chain *chain = &tracer->chain;
    VEC_EACH (part, parts) add_stage(tracer, &program->kernels.items[*part], BOX_DENSE, true);
    VEC_EACH (stage, chain->stages) stage->shares_scalars_with = 0;
    find_halos(chain);
    VEC_EACH (version, chain->versions)
        VEC_EACH (own, whole->versions) {
            if (own->array != version->array ||
                (own->producer == FROM_MEMORY) != (version->producer == FROM_MEMORY))
                continue;
            version->into = own->into;
            version->in_place = own->in_place;
        }
    chain->round.kernels = parts;
    chain->written = whole->written;
    chain->addressing = whole->addressing;
    return chain;
}

bool chain_reads_by_data(const Chain *chain, int array) {
    VEC_EACH (stage, chain->stages)
        VEC_EACH (read, stage->reads)
            if (read->is_by_data && chain->versions.items[read->version].array == array) return true;
    return false;
}

int chain_farthest_read(const Chain *chain, int axis) {
    int farthest = 0;
    VEC_EACH (stage, chain->stages) {
        raise_to(&farthest, stage->halo.low[axis] + stage->reach.low[axis]);
        raise_to(&farthest, stage->halo.high[axis] + stage->reach.high[axis]);
    }
    return farthest;
}

const Chain *chain_without_riders(Arena *arena, const Chain *chain, int riders) {
    Chain *shorter = ARENA_NEW(arena, Chain, 1);
    *shorter = *chain;
    shorter->stages.count -= riders;
    return shorter;
}

// ---- Hazards

int stage_buffer(const Chain *chain, const Stage *stage, int array) {
    for (int i = 0; i < stage->kernel->stores.count; i++)
        if (stage->kernel->stores.items[i].into == array)
            return chain->versions.items[stage->first_result + i].buffer;
    return chain->versions.items[stage_version(stage, array)].buffer;
}

// A stage must stay behind what it reads, and behind what earlier stages still read of what it overwrites.
// Pieces of the grid lean either way, so a read counts by its distance alone.
const Skew *chain_skews(Arena *arena, const Chain *chain, int grain) {
    Skew *skews = ARENA_NEW(arena, Skew, chain->stages.count);
    for (int axis = 0; axis < MAX_AXES; axis++) {
        int *free_from = ARENA_NEW(arena, int, chain->versions.count), skew = 0, unit = axis == 0 ? grain : 1;
        for (int number = 0; number < chain->stages.count; number++) {
            const Stage *stage = &chain->stages.items[number];
            VEC_EACH (read, stage->reads) {
                int producer = chain->versions.items[read->version].producer;
                if (producer != FROM_MEMORY)
                    raise_to(&skew, skews[producer][axis] + (int)round_up(abs(read->at[axis].offset), unit));
            }
            for (int i = 0; i < stage->kernel->stores.count; i++) {
                int overwritten = chain->versions.items[stage->first_result + i].overwrites;
                if (overwritten != NO_VERSION) raise_to(&skew, free_from[overwritten]);
            }
            VEC_EACH (read, stage->reads)
                raise_to(&free_from[read->version], skew + (int)round_up(abs(read->at[axis].offset), unit));
            skews[number][axis] = skew;
        }
    }
    return skews;
}
