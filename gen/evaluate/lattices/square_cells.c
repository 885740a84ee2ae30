// A population moves a whole cell in a step along each axis, so on oblong cells a lattice would flow round a
// stretched body. Streaming there is refused.
#include "gen/evaluate/lattices/links.h"
#include "gen/evaluate/statements/emit.h"
#include "gen/evaluate/values/expression.h"

#include <math.h>

// Wide enough for extents that were typed to six digits.
static const double tolerance = 1e-5;

// Nothing can vary along a periodic axis of one cell, so its size is free.
static bool counts(const Evaluator *ev, int array, int axis) {
    Populations all = populations_of(ev, array);
    bool moves = false;
    for (int each = all.first; each < all.first + all.count; each++)
        moves |= ev->program->arrays.items[each].velocity[axis] != 0;
    return moves && !(ev->program->grid.periodic[axis] && ev->program->grid.known_cells[axis] == 1);
}

static const char *complaint(Evaluator *ev, int array) {
    return arena_format(ev->arena,
                        "the lattice `%s` streams, which needs square cells; "
                        "give the grid extents in proportion to its counts",
                        field_of_array(ev, array)->name);
}

void need_square_cells(Evaluator *ev, int array) {
    const Array *lattice = &ev->program->arrays.items[array];
    FieldInfo *info = ev->fields.items[lattice->field];
    if (info->is_streamed) return;
    for (int axis = 0, first = -1; axis < ev->program->grid.dims; axis++) {
        if (!counts(ev, array, axis)) continue;
        if (first < 0) first = axis;
        double a = known_spacing(ev, lattice->level, first), b = known_spacing(ev, lattice->level, axis);
        if (fabs(a - b) <= tolerance * a) continue;
        const char *sizes =
            arena_format(ev->arena, "d%c is %.7g and d%c is %.7g", "xyz"[first], a, "xyz"[axis], b);
        double fitting = a * (double)known_cells_on(ev, lattice->level, axis);
        refuse_flow(ev, arena_format(ev->arena, "%s, such as %.7g along %c: now %s", complaint(ev, array),
                                     fitting, "xyz"[axis], sizes));
        info->is_oblong = true;
        break;
    }
    info->is_streamed = true;
}

// A program may give the compiled spec other counts, or other values of the params in its extents.
void expect_square_cells(Evaluator *ev, int array) {
    NodeId square = graph_truth(&ev->formulas, true), first = NO_NODE;
    for (int axis = 0; axis < ev->program->grid.dims; axis++) {
        if (!ev->extent[axis] || !counts(ev, array, axis)) continue;
        NodeId spacing = formula_spacing(ev, axis);
        if (first) {
            NodeId gap = formula_op(ev, OP_ABS, formula_op(ev, OP_SUB, first, spacing), NO_NODE);
            NodeId allowed = graph_const(&ev->formulas, TYPE_REAL, number_from_double(tolerance));
            square = formula_op(ev, OP_AND, square,
                                formula_op(ev, OP_LE, gap, formula_op(ev, OP_MUL, allowed, first)));
        }
        if (!first) first = spacing;
    }
    if (formula_is(ev, square, true)) return;
    add_action(ev, (Action){.kind = ACTION_EXPECT,
                            .value = resolve_scalar(ev, square),
                            .text = template_of(ev, complaint(ev, array))});
}
