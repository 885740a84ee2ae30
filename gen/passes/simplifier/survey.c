// Sorts nodes into patterns: two nodes have the same pattern if one is the other shifted.
#include "gen/passes/simplifier/survey.h"

#include "core/base/interner.h"

typedef struct {
    int64_t words[3 + MAX_OPERANDS * (1 + MAX_AXES)];
    int length;
} Key;

static void add_word(Key *key, int64_t word) {
    key->words[key->length++] = word;
}

static void describe_leaf(const Graph *graph, NodeId id, Occurrence *occurrence, Key *key) {
    const Node *node = graph_node(graph, guard_plain(graph, id));
    bool shifts = node->op == OP_LOAD || node->op == OP_INDEX;
    *key = (Key){{node->op, shifts ? node->ref : id, node->axis, node->level}, 4};
    for (int axis = 0; axis < MAX_AXES && shifts; axis++) {
        add_word(key, node->at[axis].scale);
        add_word(key, node->at[axis].divisor);
        if (node->at[axis].scale) occurrence->anchor[axis] = node->at[axis].offset;
    }
}

static bool comes_before(const Occurrence *a, const Occurrence *b) {
    if (a->pattern != b->pattern) return a->pattern < b->pattern;
    for (int axis = 0; axis < MAX_AXES; axis++)
        if (a->anchor[axis] != b->anchor[axis]) return a->anchor[axis] < b->anchor[axis];
    return false;
}

static void describe_operation(const ShiftSurvey *survey, const Node *node, Occurrence *occurrence,
                               Key *key) {
    int count = op_table[node->op].operands;
    occurrence->swapped =
        op_table[node->op].commutative && comes_before(survey_occurrence(survey, node->operands[1]),
                                                       survey_occurrence(survey, node->operands[0]));
    for (int i = 0; i < count; i++) {
        const Occurrence *operand = survey_occurrence(survey, node->operands[i]);
        for (int axis = 0; axis < MAX_AXES; axis++)
            if (operand->anchor[axis] < occurrence->anchor[axis])
                occurrence->anchor[axis] = operand->anchor[axis];
    }
    *key = (Key){{node->op, node->type, node->op == OP_FETCH ? node->ref : node->level}, 3};
    for (int i = 0; i < count; i++) {
        NodeId id = node->operands[i ^ occurrence->swapped];
        const Occurrence *operand = survey_occurrence(survey, id);
        add_word(key, operand->pattern ? operand->pattern : -id);
        for (int axis = 0; axis < MAX_AXES; axis++)
            add_word(key, operand->anchor[axis] == NO_ANCHOR
                              ? -1
                              : (int64_t)operand->anchor[axis] - occurrence->anchor[axis]);
    }
}

static Pattern new_pattern(const ShiftSurvey *survey, NodeId id) {
    const Node *node = graph_node(survey->graph, id);
    if (!open_operands(node)) return (Pattern){.family = survey->patterns.count, .example = id};
    int family = survey_pattern(survey, node->operands[0])->family;
    bool is_plain_sum =
        node->op == OP_ADD && family && family == survey_pattern(survey, node->operands[1])->family;
    return (Pattern){.family = is_plain_sum ? family : 0, .example = id};
}

static void add_occurrence(ShiftSurvey *survey, Interner *patterns, NodeId id) {
    const Node *node = graph_node(survey->graph, id);
    Occurrence *occurrence = survey_occurrence(survey, id);
    *occurrence = (Occurrence){.anchor = {NO_ANCHOR, NO_ANCHOR, NO_ANCHOR}};
    Key key;
    if (open_operands(node))
        describe_operation(survey, node, occurrence, &key);
    else
        describe_leaf(survey->graph, id, occurrence, &key);
    occurrence->pattern = interner_number(patterns, key.words, key.length);
    if (occurrence->pattern == survey->patterns.count)
        VEC_PUSH(patterns->arena, survey->patterns, new_pattern(survey, id));
    survey->patterns.items[occurrence->pattern].copies++;

    for (int i = 0; i < open_operands(node); i++) survey_occurrence(survey, node->operands[i])->uses++;
}

// floor(ix / 49) must not become floor(ix * (1 / 49)). A comparison with zero is safe.
static bool operands_decide(const ShiftSurvey *survey, const Pattern *pattern, const Node *node) {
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
    case OP_DIV: return pattern->decides;
    default:
        return op_table[node->op].op_class == CLASS_COMPARE && !is_zero(survey->graph, node->operands[0]) &&
               !is_zero(survey->graph, node->operands[1]);
    }
}

static bool only_scales(const ShiftSurvey *survey, const Pattern *pattern, const Node *node) {
    bool by_scalar = is_scalar(survey->graph, node->operands[1]);
    return node->op == OP_NEG || (node->op == OP_DIV && by_scalar && !pattern->decides) ||
           (node->op == OP_MUL && (by_scalar || is_scalar(survey->graph, node->operands[0])));
}

// A repeated pattern stands alone unless each copy belongs wholly to a larger repeated pattern. Scalar
// factors and plain sums stay open to their users, who collect the former and find differences among the
// latter.
static void settle_pattern(ShiftSurvey *survey, Pattern *pattern) {
    const Node *node = graph_node(survey->graph, pattern->example);
    bool repeats = pattern->copies > 1, stays_open = pattern->family || only_scales(survey, pattern, node);
    bool exposes_operands = !repeats || (stays_open && pattern->stands_alone);
    pattern->stands_alone &= repeats && !stays_open;
    for (int i = 0; i < open_operands(node); i++) {
        Pattern *operand = survey_pattern(survey, node->operands[i]);
        operand->stands_alone |= exposes_operands;
        operand->decides |= operands_decide(survey, pattern, node);
    }
}

ShiftSurvey survey_nodes(const Graph *graph, Arena *arena, const NodeId *roots, int root_count) {
    ShiftSurvey survey = {graph, plain_nodes(graph, arena, roots, root_count), .number_of.arena = arena};
    nodes_sort(survey.nodes);
    survey.occurrences = ARENA_NEW(arena, Occurrence, survey.nodes.count + 1);
    survey.occurrences[0] = (Occurrence){.anchor = {NO_ANCHOR, NO_ANCHOR, NO_ANCHOR}};
    VEC_PUSH(arena, survey.patterns, (Pattern){0});
    Interner patterns = {.arena = arena};
    for (int i = 0; i < survey.nodes.count; i++) {
        node_map_set(&survey.number_of, survey.nodes.items[i], i + 1);
        add_occurrence(&survey, &patterns, survey.nodes.items[i]);
    }
    for (int i = 0; i < root_count; i++) survey_pattern(&survey, roots[i])->stands_alone = true;
    VEC_EACH (id, survey.nodes)
        survey_pattern(&survey, *id)->stands_alone |= survey_occurrence(&survey, *id)->uses > 1;
    for (int pattern = survey.patterns.count - 1; pattern > 0; pattern--)
        settle_pattern(&survey, &survey.patterns.items[pattern]);
    return survey;
}
