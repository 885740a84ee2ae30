// Fields that are stored `as` something else: what a packing may be, and whether it suits a collision.
#include "gen/evaluate/declarations/fields.h"
#include "gen/evaluate/statements/emit.h"
#include "gen/evaluate/statements/launch.h"
#include "gen/evaluate/values/expression.h"

#include <math.h>

// Every other trial draws the params too, since a run may change them.
enum { TRIALS = 4 };
static const double tolerance = 1e-9;

static const PackingInfo *packing_of(const Evaluator *ev, int array) {
    return ev->fields.items[ev->program->arrays.items[array].field]->packing;
}

bool array_is_packed(const Evaluator *ev, int array) {
    return packing_of(ev, array);
}

bool array_is_encoded(const Evaluator *ev, int array) {
    return ev->arrays.items[array].in_lattice || array_is_packed(ev, array);
}

// ---- Trying a packing

// The formulas, with each part that has an image replaced by that. If `branch` is 1 or 2, so is each `?:` by
// that operand.
static NodeList substituted(Evaluator *ev, NodeList formulas, NodeMap images, int branch) {
    NodeList parts = formula_parts(ev, formulas.items, formulas.count), results = {0};
    VEC_EACH (part, parts) {
        const Node *node = formula_node(ev, *part);
        if (node_map_get(&images, *part)) continue;
        node_map_set(&images, *part,
                     branch && node->op == OP_SELECT ? node_map_get(&images, node->operands[branch])
                                                     : formula_with_images(ev, *part, &images));
    }
    VEC_EACH (formula, formulas) VEC_PUSH(ev->arena, results, node_map_get(&images, *formula));
    return results;
}

// The formulas, with the loads of the arrays from `first_array` on replaced by the values.
static NodeList applied_to(Evaluator *ev, NodeList formulas, int first_array, NodeList values) {
    NodeMap images = {.arena = ev->arena};
    for (int i = 0; i < values.count; i++)
        node_map_set(&images, formula_load(ev, first_array + i), values.items[i]);
    return substituted(ev, formulas, images, 0);
}

// The largest difference on random inputs, as a share of the largest value; NaN if no trial is finite.
static double largest_change(Evaluator *ev, NodeList before, NodeList after) {
    NodeList both = {0};
    VEC_EACH (formula, before) VEC_PUSH(ev->arena, both, *formula);
    VEC_EACH (formula, after) VEC_PUSH(ev->arena, both, *formula);
    double *values = ARENA_NEW(ev->arena, double, both.count), largest = NAN;
    for (int trial = 0; trial < TRIALS; trial++) {
        formulas_estimate(ev, both.items, both.count, trial, values);
        double change = 0, size = 0;
        for (int i = 0; i < before.count; i++) {
            double difference = fabs(values[before.count + i] - values[i]);
            change = isnan(difference) ? INFINITY : fmax(change, difference);
            size = fmax(size, fabs(values[i]));
        }
        if (isfinite(change / size)) largest = fmax(largest, change / size);
    }
    return largest;
}

static NodeList loads_of(Evaluator *ev, const Field *field) {
    NodeList loads = {ARENA_NEW(ev->arena, NodeId, field->components), field->components, field->components};
    for (int i = 0; i < loads.count; i++) loads.items[i] = formula_load(ev, field->first_array + i);
    return loads;
}

// What memory gives back for these values of the field, rounding aside.
static NodeList kept_of(Evaluator *ev, int field, NodeList values) {
    const PackingInfo *packing = ev->fields.items[field]->packing;
    NodeList packed = applied_to(ev, packing->pack, ev->program->fields.items[field].first_array, values);
    return applied_to(ev, packing->unpack, packing->first_packed, packed);
}

static void mark_parts(Evaluator *ev, NodeList formulas, NodeMap *marks, int mark) {
    NodeList parts = formula_parts(ev, formulas.items, formulas.count);
    VEC_EACH (part, parts) node_map_set(marks, *part, mark);
}

// Tries each collision that goes into the values, but for those that only feed another. False if there is
// none.
static bool check_collisions(Evaluator *ev, int field, NodeList values) {
    NodeMap is_open = {.arena = ev->arena};
    mark_parts(ev, values, &is_open, 1);
    bool has_any = false;
    for (int i = ev->collisions.count - 1; i >= 0; i--) {
        CollisionCall call = ev->collisions.items[i];
        if (call.results.count != values.count || !node_map_get(&is_open, call.results.items[0])) continue;
        mark_parts(ev, call.results, &is_open, 0);
        has_any = true;
        double loss = largest_change(ev, call.tried, kept_of(ev, field, call.tried));
        if (loss > tolerance)
            fail(
                ev,
                "the packing of `%s` would change what the collision %s gives, by %.2g of it on random "
                "populations; `hermite_moments` suits `regularized`, and `gaussian_moments` suits `cumulant`",
                ev->program->fields.items[field].name, call.name->quoted, loss);
    }
    return has_any;
}

// A force or a sponge may add what a packing only comes near. But what is lost must not depend on what the
// arriving populations have beyond their packed numbers, or the collision has left some of that in.
static double loss_beside_collisions(Evaluator *ev, int field, NodeList values, NodeList arriving) {
    NodeList kept = kept_of(ev, field, values), projected = kept_of(ev, field, arriving), lost = {0},
             restored = {0};
    NodeMap images = {.arena = ev->arena};
    for (int i = 0; i < values.count; i++) {
        node_map_set(&images, arriving.items[i], projected.items[i]);
        VEC_PUSH(ev->arena, lost, formula_op(ev, OP_SUB, values.items[i], kept.items[i]));
    }
    lost = substituted(ev, lost, images, 0);
    for (int i = 0; i < values.count; i++)
        VEC_PUSH(ev->arena, restored, formula_op(ev, OP_ADD, kept.items[i], lost.items[i]));
    return largest_change(ev, values, restored);
}

// Random trials would miss a branch that few cells take, so each side of the choices is tried by itself.
static void check_flow(Evaluator *ev, int field, NodeList values) {
    const Field *lattice = &ev->program->fields.items[field];
    bool collides = check_collisions(ev, field, values), streams = false;
    NodeList parts = formula_parts(ev, values.items, values.count), arriving = loads_of(ev, lattice);
    VEC_EACH (part, parts) {
        const Deferred *stream = formula_deferred(ev, *part);
        if (!stream || stream->kind != DEFERRED_STREAM) continue;
        streams = true;
        if (field_of_array(ev, stream->array) == lattice)
            arriving.items[stream->array - lattice->first_array] = *part;
    }
    for (int branch = 1; streams && branch <= 2; branch++) {
        NodeList side = substituted(ev, values, (NodeMap){.arena = ev->arena}, branch);
        double loss = collides ? loss_beside_collisions(ev, field, side, arriving)
                               : largest_change(ev, side, kept_of(ev, field, side));
        if (loss > tolerance)
            fail(ev,
                 "the packing of `%s` would change what this streams into it, by %.2g of it on random "
                 "populations; collide in the same assignment, with a collision that the packing suits",
                 lattice->name, loss);
    }
}

static void prepare_field(Evaluator *ev, int number, const Update *update) {
    const Field *field = &ev->program->fields.items[number];
    NodeList values = loads_of(ev, field);
    VEC_EACH (store, update->stores)
        if (ev->program->arrays.items[store->array].field == number)
            values.items[store->array - field->first_array] = store->value;
    if (ev->arrays.items[field->first_array].in_lattice && !update->is_refill) check_flow(ev, number, values);
    int seed = ev->fields.items[number]->packing->seed;
    if (seed < 0) return;
    NodeId next = formula_op(ev, OP_ADD, formula_slot(ev, seed), graph_real(&ev->formulas, 1));
    add_assignment(ev, seed, resolve_scalar(ev, next));
}

void prepare_packing(Evaluator *ev, const Update *update) {
    VEC_EACH (packing, ev->program->packings) {
        bool is_target = false;
        VEC_EACH (store, update->stores)
            is_target |= ev->program->arrays.items[store->array].field == packing->field;
        if (is_target) prepare_field(ev, packing->field, update);
    }
}

// ---- Declaring one

// The leaves of what the record's function makes of a field's value.
static NodeList call_member(Evaluator *ev, const Value *record, const char *name, const Value *argument,
                            TensorShape *shape) {
    const Value *function = value_member(record, name);
    Range range = ev->at.here;
    if (!function)
        fail(ev, "`as` needs a record {pack: fn, unpack: fn}, but this is %s%s", value_describe(ev, record),
             record->kind == VALUE_RECORD ? arena_format(ev->arena, " without `%s`", name) : "");
    if (function->kind != VALUE_FUNCTION || function->function->definition->kind != DEFINES_FUNCTION ||
        function->function->definition->parameters.count != 1)
        fail(ev, "`%s` must be a function with one parameter, such as `fn(v) => 2 * v`", name);
    const Value *result = call_value(ev, function, &argument, 1);
    ev->at.here = range;
    const char *what = arena_format(ev->arena, "what `%s` gives", name);
    *shape = value_shape(ev, result, what);
    ValueList leaves = value_leaves(ev, result, what);
    NodeList formulas = {0};
    VEC_EACH (leaf, leaves) VEC_PUSH(ev->arena, formulas, value_as_number(ev, *leaf, what));

    NodeList parts = formula_parts(ev, formulas.items, formulas.count);
    VEC_EACH (part, parts) {
        const Node *node = formula_node(ev, *part);
        bool is_own =
            node->op == OP_LOAD && node->ref >= argument->ref && node->ref < argument->ref + argument->leaves;
        bool looks_around = node->op == OP_LOAD || node->op == OP_SLOT || node->op == OP_CELLS ||
                            node->op == OP_INDEX || node->op == OP_RANDOM || node->op == OP_DEFERRED ||
                            op_can_stop_run(node->op);
        if (looks_around && !is_own)
            fail(ev,
                 "`%s` may use only its parameter and constants: no `param`, other field, neighbour, "
                 "coordinate or reduction",
                 name);
    }
    return formulas;
}

// They belong to the field, though it lists them only from the passes on.
static const Value *add_packed_arrays(Evaluator *ev, Field *packed, TensorShape shape) {
    Program *program = ev->program;
    Array like = program->arrays.items[packed->first_array];
    packed->first_array = program->arrays.count;
    packed->components = shape_components(shape);
    packed->rank = shape.rank;
    if (packed->components > LIMIT_FIELD_COMPONENTS)
        fail(ev, "`pack` gives %d components: the limit is %d", packed->components, LIMIT_FIELD_COMPONENTS);
    for (int i = 0; i < MAX_RANK; i++) packed->shape[i] = shape.extent[i];
    const Value **leaves = ARENA_NEW(ev->arena, const Value *, packed->components);
    for (int i = 0; i < packed->components; i++) {
        const char *name =
            component_name(ev, arena_format(ev->arena, "%s_packed", packed->name), shape.rank, i);
        VEC_PUSH(ev->arena, program->arrays,
                 (Array){name, like.storage, like.level, like.axes, .field = like.field, .is_packed = true});
        VEC_PUSH(ev->arena, ev->arrays, (ArrayInfo){.model = -1});
        leaves[i] = value_variable(ev, formula_load(ev, packed->first_array + i), VARIABLE_ARRAY,
                                   packed->first_array + i);
    }
    return value_shaped(ev, shape, leaves);
}

static NodeList resolved(Evaluator *ev, NodeList formulas, int level, int first_target) {
    Resolver *r = resolver_new(ev);
    Place place = place_on_level(ev, level);
    NodeList nodes = {0};
    for (int i = 0; i < formulas.count; i++)
        VEC_PUSH(ev->arena, nodes, to_stored(r, first_target + i, resolve(r, formulas.items[i], &place)));
    return nodes;
}

// Its seeds are far from any that a spec would give to `random`, and from those of another field.
static NodeId add_dither(Evaluator *ev, PackingInfo *info, const PackedField *packing) {
    const char *name = packing->packed.name;
    info->seed = slot_add(ev, arena_format(ev->arena, "%s_dither", name));
    VEC_PUSH(ev->arena, ev->result->measured,
             (Landmark){LANDMARK_SCALARS, arena_format(ev->arena, "dither/%s", name), .ref = info->seed,
                        .count = 1});
    NodeId first = graph_real(&ev->formulas, -((int64_t)(1 + ev->program->packings.count % 255) << 44));
    NodeId seed = formula_op(ev, OP_ADD, first, formula_slot(ev, info->seed));
    NodeId random = graph_intern(
        &ev->formulas, (Node){.op = OP_RANDOM, .type = TYPE_REAL, .operands = {seed}, .is_coarse = true});
    return resolved(ev, (NodeList){&random, 1, 1}, ev->program->arrays.items[info->first_packed].level,
                    info->first_packed)
        .items[0];
}

static bool asks_for_dither(Evaluator *ev, const Value *record) {
    const Value *dither = value_member(record, "dither");
    if (dither && (dither->kind != VALUE_TRUTH || dither->known != KNOWN_WHEN_COMPILING))
        fail(ev, "`dither` must be true or false, but is %s", value_describe(ev, dither));
    int known = 2 + (dither != NULL);
    if (record->count > known) fail(ev, "a packing has only the members `pack`, `unpack` and `dither`");
    return dither && dither->formula == graph_truth(&ev->formulas, true);
}

// A packing may lose what it likes, but only once. It may be meant for large values, or for negative ones.
static void check_round_trip(Evaluator *ev, int number) {
    static const int scales[] = {1, 1000, 1000000, -1};
    const Field *field = &ev->program->fields.items[number];
    const PackingInfo *info = ev->fields.items[number]->packing;
    double change = NAN;
    for (int k = 0; k < COUNT_OF(scales) && isnan(change); k++) {
        NodeList values = {0};
        for (int i = 0; i < field->components; i++)
            VEC_PUSH(ev->arena, values,
                     formula_op(ev, OP_MUL, graph_real(&ev->formulas, scales[k]),
                                formula_load(ev, field->first_array + i)));
        NodeList once = applied_to(ev, info->pack, field->first_array, values);
        change = largest_change(ev, once,
                                applied_to(ev, info->pack, field->first_array, kept_of(ev, number, values)));
    }
    if (isnan(change))
        fail(ev,
             "`unpack` does not undo `pack`: packing its result again is not finite on any random values");
    if (change > tolerance)
        fail(ev,
             "`unpack` does not undo `pack`: packing its result again changes random values by %.2g of their "
             "size",
             change);
}

void declare_packing(Evaluator *ev, int number, const AstExpr *expr, View view) {
    const Value *record = evaluate(ev, expr, view), *value = ev->fields.items[number]->value;
    Field field = ev->program->fields.items[number];
    Array first = ev->program->arrays.items[field.first_array];
    if (first.storage == STORAGE_TRUTH || level_is_list(ev->program, first.level) ||
        field.role != FIELD_DECLARED)
        fail(ev, "`as` is for fields and lattices on the grid that are declared at the top level");
    PackingInfo *info = ARENA_NEW(ev->arena, PackingInfo, 1);
    PackedField packing = {number, .packed = field};
    TensorShape shape;
    info->pack = call_member(ev, record, "pack", value, &shape);
    const Value *packed = add_packed_arrays(ev, &packing.packed, shape);
    info->first_packed = packing.packed.first_array;
    info->unpack = call_member(ev, record, "unpack", packed, &shape);
    if (shape.rank != field.rank || info->unpack.count != field.components)
        fail(ev, "`unpack` must give the %d component%s of `%s` in its shape, but gives %d", field.components,
             plural(field.components), field.name, info->unpack.count);
    info->seed = -1;
    ev->fields.items[number]->packing = info;
    check_round_trip(ev, number);
    packing.packed.packs_lattice = ev->arrays.items[field.first_array].in_lattice;
    if (asks_for_dither(ev, record) && first.storage == STORAGE_F16)
        packing.dither = add_dither(ev, info, &packing);
    packing.pack = resolved(ev, info->pack, first.level, info->first_packed);
    packing.unpack = resolved(ev, info->unpack, first.level, field.first_array);
    VEC_PUSH(ev->arena, ev->program->packings, packing);
}
