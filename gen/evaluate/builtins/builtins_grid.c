// Predefined names that describe the grid, the cell, and the face that a rule is for.
#include "gen/evaluate/builtins/builtins.h"

// The axis is the argument, as in `cells(Y)`, or part of the name, as in `ny`.
static int axis_of(Evaluator *ev, Arguments arguments) {
    need_grid(ev, arguments.self->quoted);
    if (arguments.count) return value_as_axis(ev, arguments.values[0]);
    if (arguments.self->detail >= ev->program->grid.dims)
        fail(ev, "%s is not declared: the grid is %d-D and has no %c axis", arguments.self->quoted,
             ev->program->grid.dims, "xyz"[arguments.self->detail]);
    return arguments.self->detail;
}

static const Value *cell_count(Evaluator *ev, Arguments arguments) {
    return value_leaf(ev, formula_cells(ev, axis_of(ev, arguments)));
}

static const Value *cell_index(Evaluator *ev, Arguments arguments) {
    return value_leaf(ev, formula_index(ev, axis_of(ev, arguments)));
}

static const Value *spacing(Evaluator *ev, Arguments arguments) {
    return value_leaf(ev, formula_spacing(ev, axis_of(ev, arguments)));
}

static const Value *position(Evaluator *ev, Arguments arguments) {
    Deferred place = {.kind = DEFERRED_POSITION, .axis = axis_of(ev, arguments)};
    return value_leaf(ev, formula_defer(ev, place, NO_NODE, NO_NODE));
}

// A scalar even if the spec gives a constant.
static const Value *origin(Evaluator *ev, Arguments arguments) {
    NodeId formula = ev->origin[axis_of(ev, arguments)];
    return value_leaf(ev, formula_defer(ev, (Deferred){.kind = DEFERRED_HELD}, formula, NO_NODE));
}

static const Value *is_periodic(Evaluator *ev, Arguments arguments) {
    return value_truth(ev, ev->program->grid.periodic[axis_of(ev, arguments)]);
}

static const Value *dims(Evaluator *ev, Arguments arguments) {
    need_grid(ev, arguments.self->quoted);
    return value_whole(ev, ev->program->grid.dims);
}

static const Value *random_leaf(Evaluator *ev, const Value *const leaves[], const void *data) {
    (void)data;
    NodeId seed = formula_whole(ev, value_as_scalar(ev, leaves[0], "a seed"), "a seed");
    return value_leaf(
        ev, graph_intern(&ev->formulas, (Node){.op = OP_RANDOM, .type = TYPE_REAL, .operands = {seed}}));
}

static const Value *random_number(Evaluator *ev, Arguments arguments) {
    need_grid(ev, arguments.self->quoted);
    return value_map(ev, arguments.values, 1, random_leaf, NULL);
}

static const Context *face_context(Evaluator *ev, const Builtin *self) {
    ev->context_uses++;
    if (!ev->at.context.on_face)
        fail_out_of_context(ev, "%s has a meaning only in a boundary rule for a face", self->quoted);
    return &ev->at.context;
}

static const Value *outward(Evaluator *ev, Arguments arguments) {
    const Context *context = face_context(ev, arguments.self);
    ValueList normal = {0};
    for (int axis = 0; axis < ev->program->grid.dims; axis++)
        VEC_PUSH(ev->arena, normal,
                 value_whole(ev, axis != context->axis       ? 0
                                 : context->side == SIDE_LOW ? -1
                                                             : 1));
    return value_vector(ev, normal);
}

static const Value *depth(Evaluator *ev, Arguments arguments) {
    const Context *context = face_context(ev, arguments.self);
    if (!context->depth)
        fail(ev, "`depth` has a meaning only in a field's rule; a lattice's rule is worked out in the "
                 "receiving cell");
    return value_whole(ev, context->depth);
}

static const Value *on_face(Evaluator *ev, Arguments arguments) {
    const Context *context = face_context(ev, arguments.self);
    Deferred moved = {.kind = DEFERRED_ON_FACE, .axis = context->axis, .side = context->side};
    return value_wrap(ev, arguments.values[0], moved);
}

#define PER_AXIS(prefix, name, function)                                                                     \
    BUILTIN(prefix "x", function, 0), BUILTIN(prefix "y", function, 1), BUILTIN(prefix "z", function, 2),    \
        BUILTIN(name, function, 0, 1, {"axis"})

const Builtin grid_builtins[] = {
    PER_AXIS("n", "cells", cell_count),
    PER_AXIS("d", "spacing", spacing),
    PER_AXIS("i", "index", cell_index),
    PER_AXIS("", "position", position),
    BUILTIN("origin", origin, 0, 1, {"axis"}),
    BUILTIN("is_periodic", is_periodic, 0, 1, {"axis"}),
    BUILTIN("dims", dims, 0),
    BUILTIN("random", random_number, 0, 1, {"seed"}),
    BUILTIN("outward", outward, 0),
    BUILTIN("depth", depth, 0),
    BUILTIN("on_face", on_face, 0, 1, {"e"}),
    {0},
};

void refuse_grid_name(Evaluator *ev, const Name *name, Range range) {
    static const char *const meanings[] = {"the grid's cell count", "the grid's cell size",
                                           "the cell's index", "the cell's position"};
    static const char *const advice[] = {"; `grid` or --grid sets it", "; the grid's `extent` sets it", "",
                                         ""};
    if (ev->is_classic) return; // there, `dx` is a parameter like any other
    for (int kind = 0; kind < COUNT_OF(meanings); kind++)
        for (int axis = 0; axis < ev->program->grid.dims; axis++)
            if (name_is(name, grid_builtins[kind * (MAX_AXES + 1) + axis].name))
                fail_at(ev, range, "%s is %s, and can't be declared at the top level%s", name->quoted,
                        meanings[kind], advice[kind]);
}
