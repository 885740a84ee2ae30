// Puts a packed field's arrays in the place of its unpacked ones; see PackedField.
//
// Stores are packed first, so that packing can cancel against what is stored. Loads stay as they are while
// the kernels are simplified, and the unpacking is simplified once, as a kernel of its own. Its operations
// then replace each load. A kernel that reads neighbours also gets two parts, which unpack each cell only
// once:
//
//     as evaluated   f = collide(f[-c])
//     whole          m = pack(collide(unpack(m[-c])))
//     in parts       f = unpack(m); m = pack(collide(f[-c]))       and f never leaves the chip
#include "gen/passes/packing/streaming.h"

#include <string.h>

// NULL unless the array is an unpacked one.
static PackedField *packing_of(const Program *program, int array, int *component) {
    VEC_EACH (packing, program->packings) {
        const Kernel *unpacks = &program->kernels.items[packing->kernel];
        *component = array - unpacks->stores.items[0].array;
        if (*component >= 0 && *component < packing->unpack.count) return packing;
    }
    return NULL;
}

// The same operation on other operands, so that a frozen kernel's arithmetic stays as it is. If a packing has
// made them all constants, it is done here as a cell would have done it.
static NodeId with_operands(Graph *graph, Precision precision, NodeId id,
                            const NodeId operands[MAX_OPERANDS]) {
    Node node = *graph_node(graph, id);
    if (memcmp(node.operands, operands, sizeof node.operands) == 0) return id;
    memcpy(node.operands, operands, sizeof node.operands);
    id = graph_intern(graph, node);
    if (graph_node(graph, id)->cell_wise) return id;
    double values[MAX_OPERANDS];
    for (int i = 0; i < MAX_OPERANDS; i++) values[i] = graph_node(graph, operands[i])->number.value;
    return graph_const(graph, node.type, number_from_double(op_apply(node.op, precision, values)));
}

NodeId shifted(Passes *passes, NodeId root, const int offset[MAX_AXES]) {
    NodeList nodes = graph_reachable(passes->graph, passes->scratch, &root, 1);
    NodeMap images = {.arena = passes->scratch};
    VEC_EACH (id, nodes) {
        Node node = *graph_node(passes->graph, *id);
        node_map_operands(&images, &node, node.operands);
        for (int axis = 0; axis < MAX_AXES; axis++)
            node.at[axis].offset += node.at[axis].scale * offset[axis];
        node.name = NULL; // a name belongs to one cell
        node_map_set(&images, *id, graph_intern(passes->graph, node));
    }
    return node_map_get(&images, root);
}

// ---- Stores

static void pack_in_kernel(Passes *passes, Kernel *kernel, const PackedField *packing) {
    Program *program = passes->program;
    NodeMap images = {.arena = passes->scratch};
    Kernel packed = {0};
    VEC_EACH (store, kernel->stores) {
        int component;
        if (packing_of(program, store->array, &component) == packing)
            node_map_set(&images, load_centre(program, store->array), store->value);
        else
            VEC_PUSH(passes->arena, packed.stores, *store);
    }
    if (images.count == 0) return;
    for (int i = 0; i < packing->pack.count; i++)
        VEC_PUSH(passes->arena, packed.stores,
                 (Store){packing->packed.first_array + i,
                         .value = with_images(passes->graph, &images, packing->pack.items[i])});
    kernel->stores = packed.stores;
}

static void add_unpacking(Passes *passes, PackedField *packing) {
    Program *program = passes->program;
    Field *field = &program->fields.items[packing->field];
    const Array *first = &program->arrays.items[field->first_array];
    bool is_double = first->storage == STORAGE_F64;
    Kernel kernel = {arena_format(passes->arena, "unpack_%s", field->name), field->site, first->level,
                     .precision = is_double ? PRECISION_F64 : PRECISION_F32};
    for (int i = 0; i < field->components; i++) {
        Array *array = &program->arrays.items[field->first_array + i];
        array->storage = is_double ? STORAGE_F64 : STORAGE_F32;
        array->field = -1;
        array->is_intermediate = true;
        VEC_PUSH(passes->arena, kernel.stores,
                 (Store){field->first_array + i, .value = packing->unpack.items[i]});
    }
    packing->packed.gives_indices = field->gives_indices;
    *field = packing->packed;
    packing->kernel = program->kernels.count;
    VEC_PUSH(passes->arena, program->kernels, kernel);
}

void pack_stores(Passes *passes) {
    Program *program = passes->program;
    int count = program->kernels.count;
    VEC_EACH (packing, program->packings) add_unpacking(passes, packing);
    VEC_EACH (packing, program->packings)
        for (int k = 0; k < count; k++) pack_in_kernel(passes, &program->kernels.items[k], packing);
}

// An f16 that is right on average does not lose a change that is far below its last bit.
void dither_stores(Passes *passes, Kernel *kernel) {
    Graph *graph = passes->graph;
    VEC_EACH (packing, passes->program->packings)
        VEC_EACH (store, kernel->stores) {
            const Array *target = &passes->program->arrays.items[store->array];
            if (!packing->dither || target->field != packing->field || target->storage != STORAGE_F16)
                continue;
            store->value = binary(graph, OP_DITHER, store->value, packing->dither);
        }
}

// ---- Loads

typedef struct {
    Passes *passes;
    Precision precision;
    const bool *stays; // NULL, or by packing: its loads are left to read an earlier part's results
} Unpacking;

// The operations that give a component, with their loads from where `read` reads.
static NodeId unpacked_at(const Unpacking *unpacking, const PackedField *packing, int component, Node read) {
    Passes *passes = unpacking->passes;
    const Kernel *unpacks = &passes->program->kernels.items[packing->kernel];
    NodeId root = unpacks->stores.items[component].value;
    NodeList nodes = graph_reachable(passes->graph, passes->scratch, &root, 1);
    NodeMap images = {.arena = passes->scratch};
    read.name = NULL;
    VEC_EACH (id, nodes) {
        Node node = *graph_node(passes->graph, *id);
        read.ref = node.ref;
        node_map_operands(&images, &node, node.operands);
        // Only a constant that overflows can have become an argument.
        if (node.op == OP_ARGUMENT) {
            double number =
                graph_node(passes->graph, unpacks->arguments.items[node.ref].scalar)->number.value;
            node = *graph_node(passes->graph,
                               graph_const(passes->graph, TYPE_REAL, number_from_double((float)number)));
        }
        node.name = NULL; // a name belongs to one cell
        node_map_set(&images, *id, graph_intern(passes->graph, node.op == OP_LOAD ? read : node));
    }
    return node_map_get(&images, root);
}

static NodeId unpack_load(void *context, NodeId id, const NodeId operands[MAX_OPERANDS]) {
    const Unpacking *unpacking = context;
    const Program *program = unpacking->passes->program;
    id = with_operands(unpacking->passes->graph, unpacking->precision, id, operands);
    Node node = *graph_node(&program->graph, id);
    int component = 0;
    const PackedField *packing = node_reads_array(&node) ? packing_of(program, node.ref, &component) : NULL;
    if (!packing || (unpacking->stays && unpacking->stays[packing - program->packings.items])) return id;
    return unpacked_at(unpacking, packing, component, node);
}

// Unpacking that takes each component from one array is as quick done again as handed on.
static bool is_costly(Passes *passes, const Kernel *unpacks) {
    VEC_EACH (store, unpacks->stores) {
        NodeList nodes = graph_reachable(passes->graph, passes->scratch, &store->value, 1);
        int loads = 0;
        VEC_EACH (id, nodes) loads += graph_node(passes->graph, *id)->op == OP_LOAD;
        if (loads > 1) return true;
    }
    return false;
}

const bool *packings_to_share(Passes *passes, const Kernel *kernel) {
    const Program *program = passes->program;
    if (program->packings.count == 0 || kernel_has_any_box(kernel) || !first_part_pays(passes, kernel))
        return NULL;
    bool *is_shared = ARENA_NEW(passes->scratch, bool, program->packings.count), has_any = false;
    NodeList nodes = kernel_nodes(passes->graph, kernel, passes->scratch);
    VEC_EACH (id, nodes) {
        const Node *node = graph_node(passes->graph, *id);
        int component;
        const PackedField *packing =
            node_reads_array(node) ? packing_of(program, node->ref, &component) : NULL;
        if (!packing || is_centre_load(program, node)) continue;
        const Kernel *unpacks = &program->kernels.items[packing->kernel];
        if (!is_stencil_load(program, node) || unpacks->level != kernel->level ||
            unpacks->precision != kernel->precision ||
            program->arrays.items[node->ref].axes != (1U << program->grid.dims) - 1)
            return NULL;
        has_any |= is_shared[packing - program->packings.items] |= is_costly(passes, unpacks);
    }
    return has_any && kernels_repeated(passes->scratch, program)[kernel - program->kernels.items] ? is_shared
                                                                                                  : NULL;
}

// ---- Parts

// Pointers to kernels go stale.
static void add_part(Passes *passes, int number, Kernel part, KernelList *parts) {
    Program *program = passes->program;
    Kernel *whole = &program->kernels.items[number];
    whole->parts_stay_on_chip = true;
    part.arguments = whole->arguments;
    part.partial_sums = whole->partial_sums;
    part.part_of = 1 + number;
    VEC_PUSH(passes->arena, *parts, program->kernels.count);
    VEC_PUSH(passes->arena, program->kernels, part);
}

static void unpack_in_first_part(Passes *passes, int number, Kernel last, const bool *is_shared) {
    Program *program = passes->program;
    Kernel first = {arena_format(passes->arena, "%s_unpack", last.name), last.site, last.level,
                    .precision = last.precision};
    rewrite_kernel(passes, &last, unpack_load, &(Unpacking){passes, last.precision, is_shared});
    for (int i = 0; i < program->packings.count; i++)
        for (int k = 0; is_shared[i] && k < program->packings.items[i].unpack.count; k++) {
            int array = program->kernels.items[program->packings.items[i].kernel].stores.items[k].array;
            VEC_PUSH(passes->arena, first.stores, (Store){array, .value = load_centre(program, array)});
        }
    rewrite_kernel(passes, &first, unpack_load, &(Unpacking){passes, last.precision, NULL});
    KernelList parts = {0};
    add_part(passes, number, first, &parts);
    add_part(passes, number, last, &parts);
    program->kernels.items[number].parts = parts;
}

typedef struct {
    Passes *passes;
    const Kernel *part;
} Absorbing;

static NodeId absorb(void *context, NodeId id, const NodeId operands[MAX_OPERANDS]) {
    const Absorbing *absorbing = context;
    Node node = *graph_node(absorbing->passes->graph, id);
    VEC_EACH (store, absorbing->part->stores)
        if (node.op == OP_LOAD && node.ref == store->array)
            return shifted(absorbing->passes, store->value,
                           (int[]){node.at[0].offset, node.at[1].offset, node.at[2].offset});
    return with_operands(absorbing->passes->graph, absorbing->part->precision, id, operands);
}

// The kernel works out for itself what it has read of the part before it.
static void absorb_part(Passes *passes, Kernel *kernel, const Kernel *part) {
    rewrite_kernel(passes, kernel, absorb, &(Absorbing){passes, part});
}

// `kept` has a bit for each of the partial sums that stays a part. The last of the parts is left to the
// caller.
static Kernel add_first_parts(Passes *passes, int number, unsigned kept, KernelList *added) {
    const Kernel *whole = &passes->program->kernels.items[number];
    Kernel parts[PARTIAL_SUMS + 1];
    for (int i = 0; i <= PARTIAL_SUMS; i++)
        parts[i] = copy_of_kernel(passes->arena, i < PARTIAL_SUMS ? &whole->partial_sums[i] : whole);
    for (int i = 0; i < PARTIAL_SUMS; i++)
        if (kept >> i & 1)
            add_part(passes, number, parts[i], added);
        else
            for (int later = i + 1; later <= PARTIAL_SUMS; later++)
                absorb_part(passes, &parts[later], &parts[i]);
    return parts[PARTIAL_SUMS];
}

static KernelList cut_into_parts(Passes *passes, int number, unsigned kept) {
    KernelList parts = {0};
    add_part(passes, number, add_first_parts(passes, number, kept, &parts), &parts);
    return parts;
}

typedef struct {
    Graph *graph;
    Precision precision;
    NodeMap images;
} Replacing;

static NodeId take_image(void *context, NodeId id, const NodeId operands[MAX_OPERANDS]) {
    const Replacing *replacing = context;
    NodeId image = node_map_get(&replacing->images, id);
    return image ? image : with_operands(replacing->graph, replacing->precision, id, operands);
}

// The first part only unpacks, even in a solid, so that the rules find their neighbours ready too.
static KernelList cut_after_unpacking(Passes *passes, int number, const Kernel *whole) {
    enum { NEIGHBOURHOOD = 27 };
    Kernel first = copy_of_kernel(passes->arena, &whole->partial_sums[FOR_Y]),
           last = copy_of_kernel(passes->arena, whole);
    Replacing replacing = {passes->graph, whole->precision, {.arena = passes->scratch}};
    VEC_EACH (store, first.stores) {
        store->value = guard_plain(passes->graph, store->value);
        if (!graph_node(passes->graph, store->value)->cell_wise) continue;
        NodeId load = load_centre(passes->program, store->array);
        for (int cell = 0; cell < NEIGHBOURHOOD; cell++) {
            int offset[MAX_AXES] = {cell % 3 - 1, cell / 3 % 3 - 1, cell / 9 - 1};
            node_map_set(&replacing.images, shifted(passes, store->value, offset),
                         shifted(passes, load, offset));
        }
    }
    rewrite_kernel(passes, &last, take_image, &replacing);
    KernelList parts = {0};
    add_part(passes, number, first, &parts);
    add_part(passes, number, last, &parts);
    return parts;
}

bool unpacks_cheaply(Passes *passes, const Kernel *kernel) {
    enum { MOST_REPEATED_NODES = 64 };
    return kernel_nodes(passes->graph, &kernel->partial_sums[FOR_Y], passes->scratch).count <=
           MOST_REPEATED_NODES;
}

// A GPU hands values on mostly in registers, and takes every cut. A CPU stores them, and does best with one.
// If the first part has little to do, each row may as well do it for its neighbours too. A GPU's warps then
// share nothing, and never wait for one another, but have no registers left for a second step.
static void take_partial_sums(Passes *passes, int number) {
    enum { ALL = (1U << PARTIAL_SUMS) - 1 };
    bool is_cheap = unpacks_cheaply(passes, &passes->program->kernels.items[number]);
    Kernel whole = add_first_parts(passes, number, 0, NULL);
    KernelList host_parts = whole.costly_rules && !is_cheap
                                ? cut_after_unpacking(passes, number, &whole)
                                : cut_into_parts(passes, number, 1U << (is_cheap ? FOR_X : FOR_Y));
    whole.parts_stay_on_chip = true;
    whole.host_parts = host_parts;
    whole.parts = cut_into_parts(passes, number, ALL);
    if (is_cheap && whole.precision == PRECISION_F32)
        whole.lone_parts = cut_into_parts(passes, number, ALL & ~(1U << FOR_Y));
    passes->program->kernels.items[number] = whole;
}

void unpack_loads(Passes *passes) {
    Program *program = passes->program;
    if (program->packings.count == 0) return;
    for (int k = 0, count = program->kernels.count; k < count; k++) {
        Kernel *kernel = &program->kernels.items[k], before = copy_of_kernel(passes->arena, kernel);
        const bool *is_shared = kernel->partial_sums ? NULL : packings_to_share(passes, kernel);
        rewrite_kernel(passes, kernel, unpack_load, &(Unpacking){passes, kernel->precision, NULL});
        if (kernel->partial_sums) take_partial_sums(passes, k);
        if (is_shared) unpack_in_first_part(passes, k, before, is_shared);
    }
    // No action names these, and a kernel without stores is no more to any later phase.
    VEC_EACH (packing, program->packings) program->kernels.items[packing->kernel].stores.count = 0;
    program->packings.count = 0;
}
