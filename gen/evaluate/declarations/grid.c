// The `grid` declaration.
#include "gen/evaluate/builtins/builtins.h"
#include "gen/evaluate/declarations/declarations.h"
#include "gen/evaluate/statements/emit.h"
#include "gen/evaluate/statements/launch.h"
#include "gen/evaluate/values/expression.h"

#include <math.h>

enum { CLAUSE_EXTENT, CLAUSE_ORIGIN, CLAUSE_PERIODIC };
static const char *const clause_names[] = {"extent", "origin", "periodic", NULL};

// One number for an axis.
typedef struct {
    NodeId formula;
    double value;
    Range range;
} Setting;

typedef VEC(Setting) Settings;

// A vector stands for its components. Nothing but constants and params comes before a grid, so all are known.
static Settings evaluate_settings(Evaluator *ev, AstExprList list, View view, const char *what) {
    Settings settings = {0};
    VEC_EACH (expr, list) {
        ValueList leaves = value_leaves(ev, evaluate(ev, *expr, view), what);
        VEC_EACH (leaf, leaves) {
            Setting setting = {value_as_scalar(ev, *leaf, what), 0, (*expr)->range};
            if (!formulas_estimate(ev, &setting.formula, 1, 0, &setting.value) || !isfinite(setting.value))
                fail(ev, "%s must be a finite number", what);
            VEC_PUSH(ev->arena, settings, setting);
        }
    }
    return settings;
}

static void set_counts(Evaluator *ev, Settings counts) {
    Grid *grid = &ev->program->grid;
    const Overrides *overrides = &ev->request->overrides;
    if (counts.count < 1 || counts.count > MAX_AXES)
        fail(ev, "a grid has 1 to 3 axes, but this has %d", counts.count);
    if (overrides->grid_axes && overrides->grid_axes != counts.count)
        fail(ev, "this grid is %d-D, but --grid gives %d count%s", counts.count, overrides->grid_axes,
             plural(overrides->grid_axes));
    double total = 1;
    for (int axis = 0; axis < counts.count; axis++) {
        Setting count = counts.items[axis];
        if (overrides->grid_axes)
            count = (Setting){graph_real(&ev->formulas, overrides->grid[axis]), (double)overrides->grid[axis],
                              count.range};
        ev->at.here = count.range;
        if (count.value > MAX_CELLS_PER_AXIS)
            fail(ev, "%.12g cells along %c are too many: the limit is %d", count.value, "xyz"[axis],
                 MAX_CELLS_PER_AXIS);
        if (count.value < 0.5)
            fail(ev, "a grid needs at least one cell along %c, but this is %.12g", "xyz"[axis], count.value);
        if (!nearly_whole(count.value, &grid->known_cells[axis]))
            fail(ev, "a cell count must be a whole number, but is %.12g; `round` makes it one", count.value);
        total *= count.value;
        if (total > ldexp(1, LIMIT_CELLS_LOG2))
            fail(ev, "the grid has too many cells: the limit is 2^%d", LIMIT_CELLS_LOG2);
        grid->cells[axis] = resolve_scalar(ev, formula_whole(ev, count.formula, "a cell count"));
    }
}

// The geometry stays as it was when the grid was made, whatever happens to the params that gave it.
static NodeId keep(Evaluator *ev, NodeId formula, double value, const char *name, int axis) {
    if (formula_node(ev, formula)->op == OP_CONST) return formula;
    int slot = slot_add(ev, arena_format(ev->arena, "%s_%c", name, "xyz"[axis]));
    ev->first_values.items[slot] = value;
    add_assignment(ev, slot, resolve_scalar(ev, formula));
    return formula_slot(ev, slot);
}

static void apply_clause(Evaluator *ev, const Clause *clause, int kind, int dims, View view) {
    Settings settings = evaluate_settings(ev, clause->list, view,
                                          arena_format(ev->arena, "each value of %s", clause->name->quoted));
    if (kind != CLAUSE_PERIODIC && settings.count != dims)
        fail_at(ev, clause->range, "%s needs %d value%s, one for each axis, but has %d", clause->name->quoted,
                dims, plural(dims), settings.count);
    for (int i = 0; i < settings.count; i++) {
        Setting setting = settings.items[i];
        ev->at.here = setting.range;
        if (kind == CLAUSE_EXTENT && setting.value <= 0)
            fail(ev, "an extent must be positive, but this is %g", setting.value);
        if (kind != CLAUSE_PERIODIC) {
            (kind == CLAUSE_EXTENT ? ev->extent : ev->origin)[i] =
                keep(ev, setting.formula, setting.value, clause->name->text, i);
            continue;
        }
        int64_t axis = value_as_whole(ev, value_leaf(ev, setting.formula), "a periodic axis");
        if (axis < 0 || axis >= dims) fail(ev, "this is no axis of a %d-D grid", dims);
        ev->program->grid.periodic[axis] = true;
    }
}

void declare_grid(Evaluator *ev, NameScope *scope, const AstStatement *statement) {
    Grid *grid = &ev->program->grid;
    if (ev->has_grid || ev->grid_is_broken) fail(ev, "a spec has one grid, and this is a second");
    Settings counts = evaluate_settings(ev, statement->values, scope_view(scope), "a cell count");
    ev->at.here = statement->range;
    set_counts(ev, counts);
    for (int axis = 0; axis < MAX_AXES; axis++) ev->origin[axis] = graph_real(&ev->formulas, 0);
    unsigned seen = 0;
    VEC_EACH (each, statement->clauses) {
        const Clause *clause = *each;
        int kind = name_among(clause->name, clause_names);
        if (kind < 0)
            fail_at(ev, clause->range, "a grid takes `extent`, `origin` and `periodic`, but not %s%s",
                    clause->name->quoted, suggest_among(ev->arena, clause->name->text, clause_names));
        if (seen >> kind & 1)
            fail_at(ev, clause->range, "%s is given twice; list its values with commas",
                    clause->name->quoted);
        seen |= 1U << kind;
        apply_clause(ev, clause, kind, counts.count, scope_view(scope));
    }
    for (int axis = 0; axis < MAX_AXES; axis++) {
        if (axis >= counts.count) grid->cells[axis] = graph_real(&ev->program->graph, 1);
        grid->origin[axis] = resolve_scalar(ev, ev->origin[axis]);
        grid->extent[axis] = ev->extent[axis] ? resolve_scalar(ev, ev->extent[axis]) : grid->cells[axis];
    }
    ev->at.here = statement->range;
    add_action(ev, (Action){.kind = ACTION_GRID});
    grid->dims = counts.count;
    ev->has_grid = true;
    VEC_EACH (library, ev->libraries) {
        if (!(*library)->scope) continue;
        VEC_EACH (binding, (*library)->scope->bindings) refuse_grid_name(ev, binding->name, binding->range);
    }
}
