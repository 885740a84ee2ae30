#include "core/ir/one_copy.h"

#include "core/base/integer.h"

#include <stdlib.h>

enum {
    LINE_UNIT = 256, // cells: the slabs of a 1-D grid keep the alignment of its start
    PIECES = 64,
};

bool *spare_arrays(const Program *program, Arena *arena) {
    bool *is_spare = ARENA_NEW(arena, bool, program->arrays.count);
    for (int i = 0; i < program->arrays.count; i++) is_spare[i] = program->arrays.items[i].only_for_fusing;
    VEC_EACH (kernel, program->kernels)
        VEC_EACH (store, kernel->stores)
            is_spare[store->into] |=
                store->into != store->array && program->arrays.items[store->into].field < 0;
    return is_spare;
}

// Others are too small to matter.
static bool covers_grid(const Program *program, int array) {
    const Array *of = &program->arrays.items[array];
    return of->level == 0 && of->axes == (1U << program->grid.dims) - 1;
}

// The array whose buffer the kernel's swaps hand to this one.
static int donor_of(const Kernel *kernel, int array) {
    for (int i = kernel->swaps.count - 1; i >= 0; i--) {
        Swap swap = kernel->swaps.items[i];
        array = array == swap.a ? swap.b : array == swap.b ? swap.a : array;
    }
    return array;
}

// Negative if a source is read other than at an offset.
static int reach_of(const Program *program, const Kernel *kernel, const KernelSlides *slides, Arena *arena) {
    int reach = 0;
    NodeList roots = kernel_roots(kernel, arena);
    NodeList nodes = graph_reachable(&program->graph, arena, roots.items, roots.count);
    VEC_EACH (id, nodes) {
        const Node *node = graph_node(&program->graph, *id);
        AxisMap at = node->at[cut_axis(program)];
        VEC_EACH (slide, slides->slides) {
            if (node->op != OP_LOAD || node->ref != slide->source) continue;
            if (at.scale != 1 || at.divisor != 1) return -1;
            raise_to(&reach, abs(at.offset));
        }
    }
    return reach;
}

static KernelSlides slides_of(const Program *program, const Kernel *kernel, const bool *is_spare,
                              Arena *arena) {
    KernelSlides slides = {0};
    VEC_EACH (store, kernel->stores) {
        const Node *value = graph_node(&program->graph, store->value);
        slides.copies_back |= value->op == OP_LOAD && is_spare[value->ref];
        if (!is_spare[store->into] || !covers_grid(program, store->into)) continue;
        int donor = donor_of(kernel, store->into);
        slides.keeps_rest = donor == store->into;
        VEC_PUSH(arena, slides.slides, (Slide){store->into, slides.keeps_rest ? store->array : donor});
    }
    return slides;
}

static bool is_temporary(const Program *program, int array) {
    int field = program->arrays.items[array].field;
    return field >= 0 && program->fields.items[field].role == FIELD_TEMPORARY;
}

// Another temporary may be gone by the time of the `write`.
static bool can_wait(const Program *program, const Kernel *kernel, Arena *arena) {
    int target = kernel->stores.items[0].array;
    if (!is_temporary(program, target) || !covers_grid(program, target)) return false;
    NodeList roots = kernel_roots(kernel, arena);
    NodeList nodes = graph_reachable(&program->graph, arena, roots.items, roots.count);
    VEC_EACH (id, nodes) {
        const Node *node = graph_node(&program->graph, *id);
        if (node->op == OP_LOAD && is_temporary(program, node->ref)) return false;
    }
    return true;
}

static int *waiting_kernels(const Program *program, Arena *arena) {
    int *waiting = ARENA_NEW(arena, int, program->fields.count);
    bool *is_data = ARENA_NEW(arena, bool, program->fields.count);
    for (int field = 0; field < program->fields.count; field++) waiting[field] = -1;
    VEC_EACH (instruction, program->instructions)
        if (instruction->kind == INSTRUCTION_WRITE && !instruction->write->is_picture)
            VEC_EACH (item, instruction->write->items) is_data[item->field] = true;
    for (int k = 0; k < program->kernels.count; k++) {
        const Kernel *kernel = &program->kernels.items[k];
        if (kernel->stores.count == 0 || !can_wait(program, kernel, arena)) continue;
        int field = program->arrays.items[kernel->stores.items[0].array].field;
        if (is_data[field]) waiting[field] = k;
    }
    return waiting;
}

OneCopyPlan one_copy_plan(const Program *program, Arena *arena) {
    OneCopyPlan plan = {ARENA_NEW(arena, KernelSlides, program->kernels.count),
                        .has_room = ARENA_NEW(arena, bool, program->arrays.count),
                        .waiting_kernel = waiting_kernels(program, arena)};
    const bool *is_spare = spare_arrays(program, arena);
    for (int k = 0; k < program->kernels.count; k++) {
        const Kernel *kernel = &program->kernels.items[k];
        KernelSlides slides = slides_of(program, kernel, is_spare, arena);
        int reach = slides.slides.count ? reach_of(program, kernel, &slides, arena) : 0;
        if (reach < 0) slides.slides.count = 0;
        raise_to(&plan.reach, reach);
        plan.has_slides |= slides.slides.count > 0;
        plan.kernels[k] = slides;
        VEC_EACH (slide, slides.slides) plan.has_room[slide->source] = true;
        VEC_EACH (swap, kernel->swaps)
            if (covers_grid(program, swap->a)) plan.has_room[swap->a] = plan.has_room[swap->b] = true;
    }
    return plan;
}

static int64_t unit_of(const Program *program) {
    return cut_axis(program) == 0 ? LINE_UNIT : 1;
}

int64_t one_copy_piece(const Program *program, int64_t planes) {
    return round_up(most(planes / PIECES, 1), unit_of(program));
}

SlabSizes one_copy_slabs(const Program *program, const OneCopyPlan *plan, const Layout *layout, int grain) {
    int axis = cut_axis(program);
    int64_t unit = unit_of(program), reach = round_up(plan->reach, unit);
    SlabSizes slabs = {unit, .planes = round_up(axis == 0 ? layout->stride[1] : layout->cells[axis], unit)};
    slabs.seam = program->grid.periodic[axis] ? reach : 0;
    int64_t aside = slabs.seam ? round_up(slabs.seam + unit - 1, unit) : 0;
    slabs.thickness = most((slabs.planes / ROOM_DIVISOR - reach - aside) / unit, 1) * unit;
    if (axis > 0 && slabs.thickness > grain) slabs.thickness -= slabs.thickness % most(grain, 1);
    slabs.shift = slabs.thickness + reach;
    slabs.room = slabs.shift + aside;
    if (slabs.room < slabs.planes) return slabs;
    return (SlabSizes){unit, slabs.planes, slabs.planes, slabs.planes, 0, slabs.planes};
}
