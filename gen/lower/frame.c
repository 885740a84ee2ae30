#include "gen/lower/frame.h"

#include "core/base/identifier.h"
#include "core/base/text.h"
#include "core/ir/layout.h"
#include "gen/lower/formula.h"

#include <stdlib.h>
#include <string.h>

Frame *frame_new(Arena *arena, const Chain *chain, const Schedule *schedule, bool on_host) {
    Frame *frame = ARENA_NEW(arena, Frame, 1);
    *frame = (Frame){.program = chain->program, .chain = chain, .schedule = schedule, .on_host = on_host};
    frame->builder = (Builder){.arena = arena, .block = &frame->function.body};
    frame->function.precision = chain->precision;
    frame->function.cell_bytes =
        chain->stages.items[0].cost.bytes_read + chain->stages.items[0].cost.bytes_written;
    for (int axis = 0; on_host && axis < MAX_AXES; axis++) {
        ValueType count = type_of_form(FORM_COUNT);
        frame->function.low[axis] =
            tree_variable(&frame->builder, count, frame_axis_name(frame, "low_#", axis));
        frame->function.high[axis] =
            tree_variable(&frame->builder, count, frame_axis_name(frame, "high_#", axis));
        frame->function.grain[axis] = 1;
    }
    return frame;
}

Function frame_finish(Frame *frame) {
    VEC_EACH (statement, frame->function.body) VEC_PUSH(frame->builder.arena, frame->prologue, *statement);
    frame->function.body = frame->prologue;
    tree_prune(frame->builder.arena, &frame->function);
    if (frame->on_host) tree_store_early(&frame->function.body);
    return frame->function;
}

// NULL if it has not been asked for.
static Expr *known_parameter(const Frame *frame, KernelParameter source) {
    VEC_EACH (known, frame->function.parameters)
        if (known->source.kind == source.kind && known->source.ref == source.ref &&
            known->source.axis == source.axis && known->source.stage == source.stage)
            return known->variable;
    return NULL;
}

static Expr *parameter(Frame *frame, KernelParameter source, ValueType type, const char *name) {
    if (known_parameter(frame, source)) return known_parameter(frame, source);
    Expr *variable = tree_variable(&frame->builder, type, name);
    VEC_PUSH(frame->builder.arena, frame->function.parameters, (FunctionParameter){source, variable, NULL});
    return variable;
}

const char *frame_axis_name(Frame *frame, const char *pattern, int axis) {
    char *name = arena_format(frame->builder.arena, "%s", pattern), *mark = strchr(name, '#');
    if (mark) *mark = "xyz"[axis];
    return name;
}

const char *frame_offset_name(Frame *frame, const char *stem, const int offset[MAX_AXES]) {
    Text name = {.arena = frame->builder.arena};
    text_add(&name, name_as_identifier(name.arena, stem));
    for (int axis = 0; axis < MAX_AXES; axis++)
        if (offset[axis])
            text_format(&name, "_%c%c%d", "xyz"[axis], offset[axis] < 0 ? 'm' : 'p', abs(offset[axis]));
    if (!offset[0] && !offset[1] && !offset[2]) text_add(&name, "_here");
    return text_string(&name);
}

const char *frame_read_name(Frame *frame, int array, const int offset[MAX_AXES]) {
    return frame_offset_name(frame, frame->program->arrays.items[array].name, offset);
}

void frame_comment_stage(Frame *frame, int stage) {
    const Chain *chain = frame->chain;
    Arena *arena = frame->builder.arena;
    if (chain->stages.count > 1)
        tree_comment(&frame->builder,
                     arena_format(arena, "step %d of %d: %s", stage * chain->steps / chain->stages.count + 1,
                                  chain->steps,
                                  kernel_title(arena, frame->program, chain->stages.items[stage].kernel)));
}

Expr *frame_count(Frame *frame, ParameterKind kind, int axis) {
    static const char *const names[] = {
        [PARAMETER_RANGE_LOW] = "low_#",       [PARAMETER_RANGE_HIGH] = "high_#",
        [PARAMETER_TILE] = "tile_#",           [PARAMETER_FIRST_TILE] = "first_tile_#",
        [PARAMETER_STREAMING] = "nontemporal",
    };
    ValueType type = type_of_form(kind == PARAMETER_STREAMING ? FORM_FLAG : FORM_COUNT);
    return parameter(frame, (KernelParameter){.kind = kind, .axis = axis}, type,
                     frame_axis_name(frame, names[kind], axis));
}

Expr *frame_cells(Frame *frame, int level, int axis) {
    if (axis >= frame->program->grid.dims) return tree_count(&frame->builder, 1);
    const char *name = frame_axis_name(frame, level == frame->chain->level ? "n#" : "other_n#", axis);
    return parameter(frame, (KernelParameter){.kind = PARAMETER_CELLS, .ref = level, .axis = axis},
                     type_of_form(FORM_COUNT), name);
}

Expr *frame_padding(Frame *frame, int array) {
    return parameter(frame, (KernelParameter){.kind = PARAMETER_PADDING, .ref = array},
                     type_of_form(FORM_COUNT), "padding");
}

static bool is_written(const Chain *chain, int array) {
    VEC_EACH (version, chain->versions)
        if (version->into == array) return true;
    const Kernel *kernel = chain->stages.items[0].kernel;
    VEC_EACH (reduction, kernel->reductions)
        if (kernel->kept_axes && reduction->target == array) return true;
    return false;
}

static void move_to_start(Frame *frame, int array, Expr *pointer) {
    Builder *b = &frame->builder;
    Expr *start = parameter(frame, (KernelParameter){.kind = PARAMETER_ARRAY_START, .ref = array},
                            type_of_form(FORM_WIDE), "array_start");
    StatementList *block = b->block;
    b->block = &frame->prologue;
    tree_statement(
        b, (Statement){.kind = STATEMENT_ASSIGN, .variable = pointer, .value = tree_add(b, pointer, start)});
    b->block = block;
}

Expr *frame_array(Frame *frame, int array) {
    KernelParameter source = {.kind = PARAMETER_ARRAY, .ref = array};
    if (known_parameter(frame, source)) return known_parameter(frame, source);
    const Array *of = &frame->program->arrays.items[array];
    ValueType type = {
        .form = FORM_POINTER, .storage = of->storage, .writable = is_written(frame->chain, array)};
    Expr *pointer = parameter(frame, source, type, name_from_spec(frame->builder.arena, of->name));
    if (frame->chain->addressing.starts) move_to_start(frame, array, pointer);
    return pointer;
}

Expr *frame_partials(Frame *frame) {
    ValueType type = {.form = FORM_POINTER, .storage = STORAGE_F64, .writable = true};
    return parameter(frame, (KernelParameter){.kind = PARAMETER_PARTIALS}, type, "partials");
}

Expr *frame_rings(Frame *frame, int stage, Storage storage) {
    ValueType type = {.form = FORM_POINTER, .storage = storage, .writable = true};
    return parameter(frame, (KernelParameter){.kind = PARAMETER_RINGS, .ref = storage, .stage = stage}, type,
                     "rings");
}

// Stages that run the same kernel with the same scalars share their parameters.
static int first_alike(const Frame *frame, int stage) {
    return frame->chain->stages.items[stage].shares_scalars_with;
}

Expr *frame_argument(Frame *frame, int stage, const Node *argument) {
    static const Form forms[] = {[ARGUMENT_REAL] = FORM_SCALAR,
                                 [ARGUMENT_INT] = FORM_COUNT,
                                 [ARGUMENT_TRUTH] = FORM_FLAG,
                                 [ARGUMENT_SEED] = FORM_WIDE};
    const Argument *given = &frame->chain->stages.items[stage].kernel->arguments.items[argument->ref];

    KernelParameter source = {
        .kind = PARAMETER_ARGUMENT, .ref = argument->ref, .stage = first_alike(frame, stage)};
    if (known_parameter(frame, source)) return known_parameter(frame, source);
    ScalarLabel label = scalar_label(frame->builder.arena, frame->program, given->scalar);
    Expr *variable =
        parameter(frame, source, type_of_form(forms[given->kind]),
                  given->kind == ARGUMENT_SEED ? "seed" : name_from_spec(frame->builder.arena, label.name));
    frame->function.parameters.items[frame->function.parameters.count - 1].formula = label.formula;
    return variable;
}

Expr *frame_box(Frame *frame, int stage, int axis, bool high) {
    KernelParameter source = {high ? PARAMETER_BOX_HIGH : PARAMETER_BOX_LOW, .axis = axis,
                              .stage = first_alike(frame, stage)};
    return parameter(frame, source, type_of_form(FORM_COUNT),
                     frame_axis_name(frame, high ? "box_high_#" : "box_low_#", axis));
}

Expr *frame_box_holds(Frame *frame, int stage, int axis, Expr *low, Expr *high) {
    Builder *b = &frame->builder;
    if (!kernel_has_box(frame->chain->stages.items[stage].kernel, axis)) return tree_flag(b, true);
    return tree_and(b, tree_at_most(b, frame_box(frame, stage, axis, false), low),
                    tree_at_most(b, high, frame_box(frame, stage, axis, true)));
}

Expr *frame_box_meets(Frame *frame, int stage, int axis, Expr *low, Expr *high) {
    Builder *b = &frame->builder;
    if (!kernel_has_box(frame->chain->stages.items[stage].kernel, axis)) return tree_flag(b, true);
    return tree_and(b, tree_less(b, frame_box(frame, stage, axis, false), high),
                    tree_less(b, low, frame_box(frame, stage, axis, true)));
}

// Levels differ by powers of two.
Expr *frame_map(Frame *frame, Expr *index, AxisMap map) {
    Builder *b = &frame->builder;
    Expr *scaled = tree_plus(b, tree_times(b, index, map.scale), map.offset);
    if (map.divisor <= 1) return scaled;
    return TREE_CALL(b, CALL_HALVE, scaled->type, scaled,
                     tree_count(b, __builtin_ctz((unsigned)map.divisor)));
}

Expr *frame_inside(Frame *frame, Expr *index, int level, int axis) {
    Builder *b = &frame->builder;
    if (axis >= frame->program->grid.dims || is_constant(index, 0)) return tree_count(b, 0);
    Expr *cells = frame_cells(frame, level, axis);
    if (!frame->program->grid.periodic[axis])
        return tree_min(b, tree_max(b, index, tree_count(b, 0)), tree_plus(b, cells, -1));
    if (frame->on_host && is_lanes(index->type.form)) return tree_op(b, OP_MOD, index, cells, NULL);
    return TREE_CALL(b, CALL_WRAP, index->type, index, cells);
}

Expr *frame_last_pack(Frame *frame, int axis, int width) {
    Builder *b = &frame->builder;
    Expr *last = tree_plus(b, frame_cells(frame, frame->chain->level, axis), -1);
    return tree_times(b, tree_op(b, OP_DIV, last, tree_count(b, width), NULL), width);
}

Expr *frame_beside(Frame *frame, Expr *index, int axis, int width) {
    Builder *b = &frame->builder;
    const Grid *grid = &frame->program->grid;
    if (axis >= grid->dims || (grid->periodic[axis] && !frame->schedule->wraps_once))
        return frame_inside(frame, index, frame->chain->level, axis);
    Expr *last = frame_last_pack(frame, axis, width);
    if (!grid->periodic[axis]) return tree_min(b, tree_max(b, index, tree_count(b, 0)), last);
    return TREE_CALL(b, CALL_WRAP_ONCE, index->type, index, frame_cells(frame, frame->chain->level, axis),
                     last);
}

Expr *frame_stride(Frame *frame, int array, int axis) {
    const Array *arrays = frame->program->arrays.items;
    if (!(arrays[array].axes >> axis & 1)) return tree_count(&frame->builder, 0);
    VEC_EACH (known, frame->offsets) {
        const Array *other = &arrays[known->source.ref];
        if (known->source.axis == axis && other->level == arrays[array].level &&
            other->axes == arrays[array].axes)
            return known->variable;
    }
    KernelParameter source = {.kind = PARAMETER_STRIDE, .ref = array, .axis = axis};
    Builder *b = &frame->builder;
    Expr *wide =
        parameter(frame, source, type_of_form(FORM_WIDE), frame_axis_name(frame, "elements_per_#", axis));
    StatementList *block = b->block;
    b->block = &frame->prologue;
    Expr *stride = tree_let(b, frame_axis_name(frame, "stride_#", axis), tree_cast(b, FORM_OFFSET, wide));
    b->block = block;
    VEC_PUSH(b->arena, frame->offsets, (FunctionParameter){source, stride, NULL});
    return stride;
}

static bool frame_has_window(const Frame *frame, int array, int axis) {
    return frame->chain->addressing.windows && axis == cut_axis(frame->program) &&
           frame->program->arrays.items[array].axes >> axis & 1;
}

static Expr *window_count(Frame *frame, ParameterKind kind, int array) {
    KernelParameter source = {.kind = kind, .ref = frame->program->arrays.items[array].level};
    return parameter(frame, source, type_of_form(FORM_COUNT),
                     kind == PARAMETER_WINDOW_FIRST ? "window_first" : "window_planes");
}

Expr *frame_from_window(Frame *frame, int array, int axis, Expr *index) {
    if (!frame_has_window(frame, array, axis)) return index;
    return tree_sub(&frame->builder, index, window_count(frame, PARAMETER_WINDOW_FIRST, array));
}

Expr *frame_in_window(Frame *frame, int array, int axis, Expr *index) {
    if (!frame_has_window(frame, array, axis)) return index;
    Builder *b = &frame->builder;
    Expr *planes = window_count(frame, PARAMETER_WINDOW_PLANES, array), *zero = tree_count(b, 0);
    Expr *cells = frame_cells(frame, frame->program->arrays.items[array].level, axis);
    Expr *held = frame_from_window(frame, array, axis, index), *last = tree_plus(b, planes, -1);
    bool periodic = frame->program->grid.periodic[axis];
    if (axis > 0)
        return periodic ? TREE_CALL(b, CALL_WRAP_ONCE, held->type, held, cells, last)
                        : tree_min(b, tree_max(b, held, zero), last);
    if (periodic)
        held = is_lanes(held->type.form) && frame->on_host
                   ? tree_op(b, OP_MOD, held, cells, NULL)
                   : TREE_CALL(b, CALL_WRAP_ONCE, held->type, held, cells, cells);
    // A pack that is not held goes to the window's start, which is aligned.
    return tree_op(b, OP_SELECT, tree_within(b, held, zero, planes), held, zero);
}

Expr *frame_span(Frame *frame, int array, int axis, Expr *index) {
    if (!(frame->program->arrays.items[array].axes >> axis & 1)) return tree_count(&frame->builder, 0);
    index = frame_in_window(frame, array, axis, index);
    return axis == 0 ? index : tree_mul(&frame->builder, index, frame_stride(frame, array, axis));
}
