#include "core/ir/one_copy.h"

#include "core/base/integer.h"

enum {
    LINE_UNIT = 256, // cells: the slabs of a 1-D grid keep the alignment of its start
    PIECES = 64,
    ROOM_PER_REACH = 4,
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

// The array whose buffer the chain's swaps hand to this one.
static int donor_of(const Chain *chain, int array) {
    for (int i = chain->swaps.count - 1; i >= 0; i--) {
        Swap swap = chain->swaps.items[i];
        array = array == swap.a ? swap.b : array == swap.b ? swap.a : array;
    }
    return array;
}

static GroupSlides slides_of(const Chain *chain, const bool *is_spare, Arena *arena) {
    GroupSlides slides = {0};
    VEC_EACH (version, chain->versions) {
        if (version->producer == FROM_MEMORY) slides.copies_back |= is_spare[version->array];
        if (version->into == NOT_STORED || !is_spare[version->into] ||
            !covers_grid(chain->program, version->into))
            continue;
        int donor = donor_of(chain, version->into);
        slides.keeps_rest = donor == version->into;
        VEC_PUSH(arena, slides.slides, (Slide){version->into, slides.keeps_rest ? version->array : donor});
    }
    return slides;
}

// Negative if a source is read other than at an offset.
static int reach_of(const Chain *chain, const GroupSlides *slides) {
    int reach = 0, axis = cut_axis(chain->program);
    VEC_EACH (version, chain->versions)
        VEC_EACH (slide, slides->slides) {
            if (version->producer != FROM_MEMORY || version->array != slide->source) continue;
            if (version->is_read_off_stencil) return -1;
            raise_to(&reach, (int)most(version->reach.low[axis], version->reach.high[axis]));
        }
    return reach;
}

static bool is_temporary(const Program *program, int array) {
    int field = program->arrays.items[array].field;
    return field >= 0 && program->fields.items[field].role == FIELD_TEMPORARY;
}

// Another temporary may be gone by the time of the `write`.
static bool can_wait(const Chain *chain) {
    int target = chain->stages.items[0].kernel->stores.items[0].array;
    VEC_EACH (version, chain->versions)
        if (version->producer == FROM_MEMORY && is_temporary(chain->program, version->array)) return false;
    return is_temporary(chain->program, target) && covers_grid(chain->program, target);
}

static int *waiting_kernels(const Plan *plan, Arena *arena) {
    const Program *program = plan->program;
    int *waiting = ARENA_NEW(arena, int, program->fields.count);
    bool *is_data = ARENA_NEW(arena, bool, program->fields.count);
    for (int field = 0; field < program->fields.count; field++) waiting[field] = -1;
    ACTION_EACH (action, program->root)
        if (action->kind == ACTION_WRITE && !action->write->is_picture)
            VEC_EACH (item, action->write->items) is_data[item->field] = true;
    for (int k = 0; k < program->kernels.count; k++) {
        const Kernel *kernel = &program->kernels.items[k];
        if (kernel->stores.count == 0 || !can_wait(plan->groups.items[k].chain)) continue;
        int field = program->arrays.items[kernel->stores.items[0].array].field;
        if (is_data[field]) waiting[field] = k;
    }
    return waiting;
}

// A wavefront needs both buffers at once.
static bool can_fuse(const Group *group, const GroupSlides *slides, int fused_reach, const bool *has_room) {
    VEC_EACH (slide, slides->slides)
        if (has_room && !has_room[slide->source]) return false;
    return !group->skews && slides->reach <= fused_reach;
}

OneCopyPlan one_copy_plan(const Plan *plan, int fused_reach, const bool *has_room, Arena *arena) {
    const Program *program = plan->program;
    bool *needs_room = ARENA_NEW(arena, bool, program->arrays.count);
    OneCopyPlan one = {ARENA_NEW(arena, GroupSlides, plan->groups.count), has_room ? has_room : needs_room,
                       waiting_kernels(plan, arena), .fused_reach = fused_reach};
    const bool *is_spare = spare_arrays(program, arena);
    VEC_EACH (group, plan->groups) {
        GroupSlides slides = slides_of(group->chain, is_spare, arena);
        slides.reach = reach_of(group->chain, &slides);
        if (group_is_fused(group) && !can_fuse(group, &slides, fused_reach, has_room)) continue;
        if (slides.reach < 0) slides.slides.count = 0;
        if (!group_is_fused(group)) raise_to(&one.reach, slides.reach);
        one.has_slides |= !group_is_fused(group) && slides.slides.count > 0;
        one.groups[group - plan->groups.items] = slides;
        VEC_EACH (slide, slides.slides) needs_room[slide->source] = true;
        VEC_EACH (swap, group->chain->swaps)
            if (covers_grid(program, swap->a)) needs_room[swap->a] = needs_room[swap->b] = true;
    }
    return one;
}

static int64_t unit_of(const Program *program) {
    return cut_axis(program) == 0 ? LINE_UNIT : 1;
}

int one_copy_most_reach(const Program *program, int64_t planes) {
    return (int)(planes / ROOM_DIVISOR / ROOM_PER_REACH / unit_of(program) * unit_of(program));
}

int64_t one_copy_piece(const Program *program, int64_t planes) {
    return round_up(most(planes / PIECES, 1), unit_of(program));
}

SlabSizes one_copy_slabs(const Program *program, const OneCopyPlan *plan, const Layout *layout, int grain,
                         int reach) {
    int axis = cut_axis(program);
    bool is_periodic = program->grid.periodic[axis];
    int64_t unit = unit_of(program), widest = round_up(most(plan->reach, plan->fused_reach), unit);
    SlabSizes slabs = {unit, .planes = round_up(axis == 0 ? layout->stride[1] : layout->cells[axis], unit)};
    int64_t aside = is_periodic && widest ? round_up(widest + unit - 1, unit) : 0;
    slabs.shift = most((slabs.planes / ROOM_DIVISOR - aside) / unit * unit, widest + unit);
    slabs.room = slabs.shift + aside;
    slabs.seam = is_periodic ? round_up(reach, unit) : 0;
    slabs.thickness = slabs.shift - round_up(reach, unit);
    if (axis > 0 && slabs.thickness > grain) slabs.thickness -= slabs.thickness % most(grain, 1);
    if (slabs.room < slabs.planes) return slabs;
    return (SlabSizes){unit, slabs.planes, slabs.planes, slabs.planes, 0, slabs.planes};
}
