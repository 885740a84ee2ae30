#include "gen/evaluate/declarations/classic.h"

#include "gen/evaluate/declarations/fields.h"

typedef struct {
    Evaluator *ev;
    Classic classic;
    AstBlock own; // the ordinary statements after the entries
    AstBlock declarations;
} Rewriting;

static AstStatement *add(Rewriting *rewriting, AstStatement statement) {
    AstStatement *added = ARENA_NEW(rewriting->ev->arena, AstStatement, 1);
    *added = statement;
    VEC_PUSH(rewriting->ev->arena, rewriting->declarations, added);
    return added;
}

static AstExpr *name_at(Evaluator *ev, Range range, const char *name) {
    return ARENA_MAKE(ev->arena, AstExpr, .kind = EXPR_NAME, .range = range,
                      .name = names_intern(&ev->names, name));
}

static AstExpr *number_at(Evaluator *ev, Range range, int64_t whole) {
    return ARENA_MAKE(ev->arena, AstExpr, .kind = EXPR_NUMBER, .range = range, .number = number_whole(whole));
}

static bool states(const Rewriting *rewriting, AstStatementKind kind) {
    VEC_EACH (statement, rewriting->own)
        if ((*statement)->kind == kind) return true;
    return false;
}

// `check` needs neither a grid nor values for the parameters.
static bool is_only_checked(const Evaluator *ev) {
    return ev->request->grid_may_be_absent;
}

static void add_grid(Rewriting *rewriting) {
    Evaluator *ev = rewriting->ev;
    const Classic *classic = &rewriting->classic;
    const Overrides *overrides = &ev->request->overrides;
    ev->at.here = classic->lookup;
    bool from_file = !overrides->grid_axes && overrides->inputs.count;
    if (!overrides->grid_axes && !from_file && !is_only_checked(ev))
        fail(ev, "the classic form has no grid of its own: give --grid, or a file with --in");
    FileShape data =
        from_file ? data_shape_of(ev, overrides->inputs.items[0].value, classic->dims) : (FileShape){0};
    if (from_file && data.rank != classic->dims)
        fail(ev, "these offsets are %d-D, but %s, which gives the grid, is %d-D", classic->dims,
             overrides->inputs.items[0].value, data.rank);
    AstStatement *grid = add(rewriting, (AstStatement){.kind = STATEMENT_GRID, .range = classic->lookup});
    for (int axis = 0; axis < classic->dims; axis++) {
        int64_t least = 1 + classic->reach[axis][SIDE_LOW] + classic->reach[axis][SIDE_HIGH];
        int64_t cells = overrides->grid_axes ? overrides->grid[axis]
                        : from_file          ? data.extent[classic->dims - 1 - axis]
                                             : least;
        if (cells < least && (from_file || overrides->grid_axes == classic->dims))
            fail(ev, "these offsets need at least %lld cells along %c, but the grid has %lld",
                 (long long)least, "xyz"[axis], (long long)cells);
        VEC_PUSH(ev->arena, grid->values, number_at(ev, classic->lookup, cells));
    }
}

// Gives its name, which no spec can write. It comes before the parameters, which may hide any other.
static AstExpr *add_region(Rewriting *rewriting) {
    Evaluator *ev = rewriting->ev;
    const Classic *classic = &rewriting->classic;
    Text text = {.arena = ev->arena};
    for (int axis = 0; axis < classic->dims; axis++)
        text_format(&text, "%s%d <= index(%d) < cells(%d) - %d", axis ? " and " : "",
                    classic->reach[axis][SIDE_LOW], axis, axis, classic->reach[axis][SIDE_HIGH]);
    const Source *source = source_of_library(ev->arena, "lookup", text_string(&text));
    AstExpr *name = name_at(ev, classic->lookup, "within lookup");
    AstItem item = {name->name, classic->lookup, parse_expression(source, &ev->names, &ev->diagnostics)};
    if (!item.value) fail_quietly(ev);
    AstStatement *let = add(rewriting, (AstStatement){.kind = STATEMENT_LET, .range = classic->lookup});
    VEC_PUSH(ev->arena, let->items, item);
    return name;
}

static bool is_set(const Evaluator *ev, const Name *name) {
    VEC_EACH (setting, ev->request->overrides.settings)
        if (name_is(name, setting->name)) return true;
    return false;
}

static bool is_declared(const Rewriting *rewriting, const Name *name) {
    VEC_EACH (statement, rewriting->own)
        if (items_find((*statement)->items, name) >= 0) return true;
    return false;
}

static void add_parameters(Rewriting *rewriting) {
    Evaluator *ev = rewriting->ev;
    AstStatement *params =
        add(rewriting, (AstStatement){.kind = STATEMENT_PARAM, .range = rewriting->classic.lookup});
    VEC_EACH (used, rewriting->classic.parameters) {
        if (is_declared(rewriting, used->name)) continue;
        if (!is_set(ev, used->name) && !is_only_checked(ev))
            diagnose_error(
                &ev->diagnostics, (Trace){.range = used->range},
                arena_format(ev->arena,
                             "%s is in neither `bpin` nor `bpout`, so it is a parameter: give --set %s=VALUE",
                             used->name->quoted, used->name->text));
        VEC_PUSH(ev->arena, params->items, (AstItem){used->name, used->range, number_at(ev, used->range, 1)});
    }
}

static void add_fields_and_kernel(Rewriting *rewriting, AstExpr *region) {
    Evaluator *ev = rewriting->ev;
    AstStatement *assignment = rewriting->classic.assignment;
    AstStatement *fields =
        add(rewriting, (AstStatement){.kind = STATEMENT_FIELD, .range = assignment->range});
    VEC_EACH (item, rewriting->classic.fields)
        VEC_PUSH(ev->arena, fields->fields,
                 ARENA_MAKE(ev->arena, FieldSyntax, .name = item->name, .range = item->range));
    Definition *kernel = ARENA_MAKE(ev->arena, Definition, DEFINES_KERNEL, names_intern(&ev->names, "step"),
                                    assignment->range, .where = region);
    VEC_PUSH(ev->arena, kernel->body, assignment);
    add(rewriting,
        (AstStatement){.kind = STATEMENT_DEFINITION, .range = assignment->range, .definition = kernel});
}

static void add_run(Rewriting *rewriting) {
    Evaluator *ev = rewriting->ev;
    Range range = rewriting->classic.assignment->range;
    AstStatement *call = ARENA_MAKE(ev->arena, AstStatement, .kind = STATEMENT_CALL, .range = range);
    call->value =
        ARENA_MAKE(ev->arena, AstExpr, .kind = EXPR_CALL, .range = range, .left = name_at(ev, range, "step"));
    AstStatement *run = add(rewriting, (AstStatement){.kind = STATEMENT_RUN, .range = range});
    VEC_PUSH(ev->arena, run->body, call);
}

static bool needs_no_field(AstStatementKind kind) {
    return kind == STATEMENT_USE || kind == STATEMENT_PRECISION || kind == STATEMENT_GRID ||
           kind == STATEMENT_CONST || kind == STATEMENT_PARAM;
}

AstBlock classic_declarations(Evaluator *ev, AstBlock statements) {
    AstBlock entries = {statements.items, 0, 0};
    while (entries.count < statements.count && statements.items[entries.count]->kind == STATEMENT_ENTRY)
        entries.count++;
    if (!entries.count) return statements;
    ev->is_classic = true;
    Rewriting rewriting = {ev, classic_read(ev, entries),
                           .own = {statements.items + entries.count, statements.count - entries.count, 0}};
    Range start = entries.items[0]->range;
    if (!states(&rewriting, STATEMENT_PRECISION))
        add(&rewriting,
            (AstStatement){.kind = STATEMENT_PRECISION, .range = start, .value = name_at(ev, start, "f32")});
    if (!states(&rewriting, STATEMENT_GRID)) add_grid(&rewriting);
    int next = 0;
    for (; next < rewriting.own.count && needs_no_field(rewriting.own.items[next]->kind); next++)
        add(&rewriting, *rewriting.own.items[next]);
    AstExpr *region = add_region(&rewriting);
    add_parameters(&rewriting);
    add_fields_and_kernel(&rewriting, region);
    for (; next < rewriting.own.count; next++) add(&rewriting, *rewriting.own.items[next]);
    if (!states(&rewriting, STATEMENT_RUN)) add_run(&rewriting);
    return rewriting.declarations;
}
