// Sorts nodes into shapes: two nodes have the same shape if one is the other shifted.
#include "gen/passes/simplifier/survey.h"

#include "gen/passes/simplifier/interner.h"

#include <limits.h>
#include <stdlib.h>

enum { NO_ANCHOR = INT_MAX }; // along an axis on which the node does not depend

typedef struct {
    int64_t words[3 + MAX_OPERANDS * (1 + MAX_AXES)];
    int length;
} Key;

static void add_word(Key *key, int64_t word) {
    key->words[key->length++] = word;
}

static void describe_leaf(const Graph *graph, NodeId id, Place *place, Key *key) {
    const Node *node = graph_node(graph, id);
    while (node->op == OP_GUARD) node = graph_node(graph, node->operands[2]);
    bool shifts = node->op == OP_LOAD || node->op == OP_INDEX;
    *key = (Key){{node->op, shifts ? node->ref : id, node->axis, node->level}, 4};
    for (int axis = 0; axis < MAX_AXES && shifts; axis++) {
        add_word(key, node->at[axis].scale);
        add_word(key, node->at[axis].divisor);
        if (node->at[axis].scale) place->anchor[axis] = node->at[axis].offset;
    }
}

static bool comes_before(const Place *a, const Place *b) {
    if (a->shape != b->shape) return a->shape < b->shape;
    for (int axis = 0; axis < MAX_AXES; axis++)
        if (a->anchor[axis] != b->anchor[axis]) return a->anchor[axis] < b->anchor[axis];
    return false;
}

static void describe_operation(const Survey *survey, const Node *node, Place *place, Key *key) {
    int count = op_table[node->op].operands;
    place->swapped = op_table[node->op].commutative && comes_before(survey_place(survey, node->operands[1]),
                                                                    survey_place(survey, node->operands[0]));
    for (int i = 0; i < count; i++) {
        const Place *operand = survey_place(survey, node->operands[i]);
        for (int axis = 0; axis < MAX_AXES; axis++)
            if (operand->anchor[axis] < place->anchor[axis]) place->anchor[axis] = operand->anchor[axis];
    }
    *key = (Key){{node->op, node->type, node->level}, 3};
    for (int i = 0; i < count; i++) {
        NodeId id = node->operands[i ^ place->swapped];
        const Place *operand = survey_place(survey, id);
        add_word(key, operand->shape ? operand->shape : -id);
        for (int axis = 0; axis < MAX_AXES; axis++)
            add_word(key, operand->anchor[axis] == NO_ANCHOR
                              ? -1
                              : (int64_t)operand->anchor[axis] - place->anchor[axis]);
    }
}

static Shape new_shape(const Survey *survey, NodeId id) {
    const Node *node = graph_node(survey->graph, id);
    if (!open_operands(node)) return (Shape){.family = survey->shapes.count, .example = id};
    int family = survey_shape(survey, node->operands[0])->family;
    bool is_plain_sum =
        node->op == OP_ADD && family && family == survey_shape(survey, node->operands[1])->family;
    return (Shape){.family = is_plain_sum ? family : 0, .example = id};
}

static void place_node(Survey *survey, Interner *shapes, NodeId id) {
    const Node *node = graph_node(survey->graph, id);
    Place *place = survey_place(survey, id);
    *place = (Place){.anchor = {NO_ANCHOR, NO_ANCHOR, NO_ANCHOR}};
    Key key;
    if (open_operands(node))
        describe_operation(survey, node, place, &key);
    else
        describe_leaf(survey->graph, id, place, &key);
    place->shape = interner_number(shapes, key.words, key.length);
    if (place->shape == survey->shapes.count) VEC_PUSH(shapes->arena, survey->shapes, new_shape(survey, id));
    survey->shapes.items[place->shape].copies++;

    for (int i = 0; i < open_operands(node); i++) survey_place(survey, node->operands[i])->uses++;
}

// floor(ix / 49) must not become floor(ix * (1 / 49)). A comparison with zero is safe.
static bool operands_decide(const Survey *survey, const Shape *shape, const Node *node) {
    switch (node->op) {
    case OP_FLOOR:
    case OP_CEIL:
    case OP_ROUND:
    case OP_MOD: return true;
    case OP_ADD:
    case OP_SUB:
    case OP_NEG:
    case OP_ABS:
    case OP_MUL:
    case OP_DIV: return shape->decides;
    default:
        return op_table[node->op].op_class == CLASS_COMPARE && !is_zero(survey->graph, node->operands[0]) &&
               !is_zero(survey->graph, node->operands[1]);
    }
}

static bool only_scales(const Survey *survey, const Shape *shape, const Node *node) {
    bool by_scalar = is_scalar(survey->graph, node->operands[1]);
    return node->op == OP_NEG || (node->op == OP_DIV && by_scalar && !shape->decides) ||
           (node->op == OP_MUL && (by_scalar || is_scalar(survey->graph, node->operands[0])));
}

// A repeated shape stands alone unless each copy belongs wholly to a larger repeated shape. Scalar factors
// and plain sums stay open to their users, who collect the former and find differences among the latter.
static void settle_shape(Survey *survey, Shape *shape) {
    const Node *node = graph_node(survey->graph, shape->example);
    bool repeats = shape->copies > 1, stays_open = shape->family || only_scales(survey, shape, node);
    bool exposes_operands = !repeats || (stays_open && shape->stands_alone);
    shape->stands_alone &= repeats && !stays_open;
    for (int i = 0; i < open_operands(node); i++) {
        Shape *operand = survey_shape(survey, node->operands[i]);
        operand->stands_alone |= exposes_operands;
        operand->decides |= operands_decide(survey, shape, node);
    }
}

static int compare_ids(const void *a, const void *b) {
    return *(const NodeId *)a - *(const NodeId *)b;
}

Survey survey_nodes(const Graph *graph, Arena *arena, const NodeId *roots, int root_count) {
    Survey survey = {graph, plain_nodes(graph, arena, roots, root_count), .number_of.arena = arena};
    if (survey.nodes.count)
        qsort(survey.nodes.items, (size_t)survey.nodes.count, sizeof(NodeId), compare_ids);
    survey.places = ARENA_NEW(arena, Place, survey.nodes.count + 1);
    survey.places[0] = (Place){.anchor = {NO_ANCHOR, NO_ANCHOR, NO_ANCHOR}};
    VEC_PUSH(arena, survey.shapes, (Shape){0});
    Interner shapes = {.arena = arena};
    for (int i = 0; i < survey.nodes.count; i++) {
        node_map_set(&survey.number_of, survey.nodes.items[i], i + 1);
        place_node(&survey, &shapes, survey.nodes.items[i]);
    }
    for (int i = 0; i < root_count; i++) survey_shape(&survey, roots[i])->stands_alone = true;
    VEC_EACH (id, survey.nodes)
        survey_shape(&survey, *id)->stands_alone |= survey_place(&survey, *id)->uses > 1;
    for (int shape = survey.shapes.count - 1; shape > 0; shape--)
        settle_shape(&survey, &survey.shapes.items[shape]);
    return survey;
}
