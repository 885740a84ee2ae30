// The simplifier. It cuts a kernel into *pieces*: each guard's rule, each copy of an expression that also
// occurs shifted, and the rest. A piece goes to the normal form of algebra.h and back, with the other pieces
// as its leaves. That is one *attempt*. Each tactic that has something to work on gets a further attempt, and
// the cheapest one that still reads every leaf is kept.
//
// In u + F[1] - F, for a flux F, both copies of F are pieces. They get the same operations, so what one cell
// loses is exactly what the next one gains.
#include "gen/passes/simplifier/algebra.h"
#include "gen/passes/simplifier/survey.h"

typedef struct {
    Graph *graph;
    Arena *arena;
    const Program *program;
    Algebra blank;
    NodeMap simplified_rules;
} Simplifier;

// number * scalar * node. A piece hands its coefficient on, so that its user can collect it.
typedef struct {
    Number number;
    NodeId scalar, node;
    bool from_lattice; // this and the next two are as in an Item
    int differences;
    StateValues probe;
} Scaled;

typedef struct {
    Simplifier *simplifier;
    ShiftSurvey survey;
    Scaled *finished; // by place in the survey: leaves, and pieces that stand alone
} Expressions;

typedef struct {
    const Expressions *expressions;
    const NodeId *roots;
    int root_count;
    bool hands_on_coefficient;
    NodeList nodes; // operands first
    NodeMap number_of;
    NodeMap uses;
    NodeMap complement_of; // by scalar factor: an earlier one that is 1 minus it
} KernelPiece;

typedef struct {
    Scaled *results;
    Algebra algebra;
    bool lost_leaf;
    int cost;
} Attempt;

static Scaled *finished(const Expressions *expressions, NodeId id) {
    return &expressions->finished[node_map_get(&expressions->survey.number_of, id)];
}

static bool is_leaf(const KernelPiece *piece, NodeId id) {
    return finished(piece->expressions, id)->node != NO_NODE;
}

static NodeId operand_in_order(const KernelPiece *piece, NodeId id, int i) {
    const ShiftSurvey *survey = &piece->expressions->survey;
    return graph_node(survey->graph, id)->operands[i ^ survey_occurrence(survey, id)->swapped];
}

// ---- Listing a piece's nodes

typedef struct {
    NodeId id;
    int next_operand;
} OperandWalk;

// Returns true at the first use.
static bool count_use(KernelPiece *piece, NodeId id) {
    if (is_scalar(piece->expressions->survey.graph, id)) return false;
    int uses = node_map_get(&piece->uses, id);
    node_map_set(&piece->uses, id, uses + 1);
    return uses == 0;
}

static void list_nodes(KernelPiece *piece) {
    const Graph *graph = piece->expressions->survey.graph;
    Arena *arena = piece->expressions->simplifier->arena;
    piece->number_of.arena = piece->uses.arena = arena;
    VEC(OperandWalk) path = {0};
    for (int root = 0; root < piece->root_count; root++) {
        if (count_use(piece, piece->roots[root])) VEC_PUSH(arena, path, (OperandWalk){piece->roots[root], 0});
        while (path.count) {
            OperandWalk *visit = &path.items[path.count - 1];
            if (is_leaf(piece, visit->id) ||
                visit->next_operand == open_operands(graph_node(graph, visit->id))) {
                node_map_set(&piece->number_of, visit->id, piece->nodes.count);
                VEC_PUSH(arena, piece->nodes, visit->id);
                path.count--;
                continue;
            }
            NodeId operand = operand_in_order(piece, visit->id, visit->next_operand++);
            if (count_use(piece, operand)) VEC_PUSH(arena, path, (OperandWalk){operand, 0});
        }
    }
}

static void find_complements(KernelPiece *piece) {
    enum { MAX_SCALARS = 64 }; // which bounds the search for pairs
    const Algebra *algebra = &piece->expressions->simplifier->blank;
    piece->complement_of.arena = algebra->arena;
    if (!rounds_no_constant(algebra)) return;
    NodeList scalars = {0};
    NodeMap seen = {.arena = algebra->arena};
    VEC_EACH (id, piece->nodes) {
        Node node = *graph_node(algebra->graph, *id);
        for (int i = node.op == OP_DIV; i < 2 && (node.op == OP_MUL || node.op == OP_DIV); i++) {
            if (!is_scalar(algebra->graph, node.operands[i])) continue;
            NodeId scalar = (node.op == OP_MUL ? term_of_scalar(algebra->graph, node.operands[i])
                                               : term_of_reciprocal(algebra->graph, node.operands[i]))
                                .scalar;
            if (scalar == NO_NODE || node_map_get(&seen, scalar) || scalars.count == MAX_SCALARS) continue;
            node_map_set(&seen, scalar, 1);
            VEC_PUSH(algebra->arena, scalars, scalar);
        }
    }
    VEC_EACH (a, scalars)
        VEC_EACH (b, scalars) {
            Fingerprint total = fingerprint_sum(fingerprint_of(algebra->fingerprints, *a),
                                                fingerprint_of(algebra->fingerprints, *b));
            if (total == 1 && !node_map_get(&piece->complement_of, *b) &&
                graph_node(algebra->graph, *a)->op != OP_SLOT &&
                (graph_node(algebra->graph, *a)->op == OP_SUB ||
                 graph_node(algebra->graph, *b)->op != OP_SUB))
                node_map_set(&piece->complement_of, *a, *b);
        }
}

// ---- To the normal form

typedef struct {
    const KernelPiece *piece;
    Algebra algebra;
    Sum *sums; // by node of the piece
} PieceReader;

// A sum with one user is that user's to change.
static Sum take(PieceReader *reader, NodeId id) {
    Algebra *algebra = &reader->algebra;
    if (is_scalar(algebra->graph, id)) return sum_of(algebra, term_of_scalar(algebra->graph, id));
    Sum sum = reader->sums[node_map_get(&reader->piece->number_of, id)];
    return node_map_get(&reader->piece->uses, id) > 1 ? sum_of(algebra, sum.items[0]) : sum;
}

static Sum read_leaf(PieceReader *reader, NodeId id) {
    const Expressions *expressions = reader->piece->expressions;
    const Scaled *leaf = finished(expressions, id);
    Term term = term_of_leaf(&reader->algebra,
                             (AlgebraItem){.node = leaf->node,
                                           .from_lattice = leaf->from_lattice,
                                           .differences = leaf->differences,
                                           .probe = leaf->probe,
                                           .family = survey_occurrence(&expressions->survey, id)->pattern});
    term.number = leaf->number;
    term.scalar = leaf->scalar;
    return sum_of(&reader->algebra, term);
}

static Sum read_opaque(PieceReader *reader, NodeId id, const Sum operands[]) {
    Algebra *algebra = &reader->algebra;
    Op op = graph_node(algebra->graph, id)->op;
    Term terms[MAX_OPERANDS];
    for (int i = 0; i < op_table[op].operands; i++) terms[i] = sum_close(algebra, operands[i]);
    return sum_of(algebra, term_of_operation(algebra, op, id, terms));
}

// Only what comes from a lattice has a reciprocal. That of any other value may overflow where no quotient
// does.
static Sum read_division(PieceReader *reader, NodeId id, const Sum operands[]) {
    Algebra *algebra = &reader->algebra;
    const ShiftSurvey *survey = &reader->piece->expressions->survey;
    NodeId denominator = graph_node(algebra->graph, id)->operands[1];
    if (survey_pattern(survey, id)->decides) return read_opaque(reader, id, operands);
    if (is_scalar(algebra->graph, denominator)) return sum_over_scalar(algebra, operands[0], denominator);
    Term divisor = sum_close(algebra, operands[1]);
    if (!algebra->takes_reciprocals || !item_of(algebra, divisor)->from_lattice ||
        !is_modest(divisor.number) || divisor.scalar != NO_NODE)
        return read_opaque(reader, id, (Sum[]){operands[0], sum_of(algebra, divisor)});
    Term reciprocal = term_of_lattice_reciprocal(algebra, divisor.item);
    reciprocal.number = number_div(reciprocal.number, divisor.number);
    return sum_multiply(algebra, operands[0], sum_of(algebra, reciprocal));
}

// (1 - omega) f becomes f - omega f where omega is a factor too, since the two would be rounded apart.
static Sum read_product(PieceReader *reader, const Sum operands[]) {
    Algebra *algebra = &reader->algebra;
    for (int i = 0; i < 2; i++) {
        if (operands[i].count != 1) continue;
        Term factor = operands[i].items[0];
        if (factor.item != ONE || factor.scalar == NO_NODE) continue;
        NodeId complement = node_map_get(&reader->piece->complement_of, factor.scalar);
        if (complement == NO_NODE) continue;
        Term whole =
            term_product(algebra, (Term){.number = factor.number}, sum_share(algebra, operands[1 - i]));
        Term part = term_product(algebra, (Term){number_whole(-1), .scalar = complement}, whole);
        if (item_of(algebra, whole)->from_lattice)
            return sum_add(algebra, sum_of(algebra, whole), sum_of(algebra, part));
        return sum_multiply(algebra, sum_of(algebra, (Term){number_whole(1), .scalar = factor.scalar}),
                            sum_of(algebra, whole));
    }
    return sum_multiply(algebra, operands[0], operands[1]);
}

static Sum read_node(PieceReader *reader, NodeId id) {
    if (is_leaf(reader->piece, id)) return read_leaf(reader, id);
    Algebra *algebra = &reader->algebra;
    const Node *node = graph_node(algebra->graph, id);
    Sum operands[MAX_OPERANDS] = {0};
    for (int i = 0; i < op_table[node->op].operands; i++)
        operands[i] = take(reader, operand_in_order(reader->piece, id, i));
    switch (node->type == TYPE_REAL ? node->op : OP_COUNT) {
    case OP_ADD: return sum_add(algebra, operands[0], operands[1]);
    case OP_SUB: return sum_add(algebra, operands[0], sum_negate(operands[1]));
    case OP_NEG: return sum_negate(operands[0]);
    case OP_MUL: return read_product(reader, operands);
    case OP_DIV: return read_division(reader, id, operands);
    default: return read_opaque(reader, id, operands);
    }
}

static void read_piece(PieceReader *reader) {
    const KernelPiece *piece = reader->piece;
    Algebra *algebra = &reader->algebra;
    for (int i = 0; i < piece->nodes.count; i++) {
        NodeId id = piece->nodes.items[i];
        Sum sum = read_node(reader, id);
        if (node_map_get(&piece->uses, id) > 1) sum = sum_of(algebra, sum_share(algebra, sum));
        AlgebraItem *item = &algebra->items.items[sum.items[0].item];
        if (sum.count == 1 && has_unit_coefficient(sum.items[0]) && sum.items[0].number.value > 0 &&
            !item->name)
            item->name = graph_node(algebra->graph, id)->name;
        reader->sums[i] = sum;
    }
}

// ---- Choosing among attempts

// An fma costs a device little more than an addition does.
static int cost_of(const KernelPiece *piece, const NodeId *results) {
    const Simplifier *simplifier = piece->expressions->simplifier;
    NodeMap seen = {.arena = simplifier->arena};
    VEC_EACH (id, piece->nodes) node_map_set(&seen, finished(piece->expressions, *id)->node, 1);
    NodeList pending = {0};
    for (int i = 0; i < piece->root_count; i++) VEC_PUSH(simplifier->arena, pending, results[i]);
    int cost = 0;
    while (pending.count) {
        NodeId id = pending.items[--pending.count];
        if (is_scalar(simplifier->graph, id) || node_map_get(&seen, id)) continue;
        node_map_set(&seen, id, 1);
        const Node *node = graph_node(simplifier->graph, id);
        cost += op_table[node->op].flops + 3 * (op_table[node->op].flops > 0);
        for (int i = 0; i < open_operands(node); i++) VEC_PUSH(simplifier->arena, pending, node->operands[i]);
    }
    return cost;
}

static Attempt attempt(const KernelPiece *piece, Algebra blank) {
    const Simplifier *simplifier = piece->expressions->simplifier;
    Arena *arena = simplifier->arena;
    PieceReader reader = {piece, algebra_new(blank), ARENA_NEW(arena, Sum, piece->nodes.count)};
    Algebra *algebra = &reader.algebra;
    read_piece(&reader);

    int count = piece->root_count, leaves = 0;
    Term *terms = ARENA_NEW(arena, Term, count);
    NodeId *nodes = ARENA_NEW(arena, NodeId, count);
    Scaled *results = ARENA_NEW(arena, Scaled, count);
    for (int i = 0; i < count; i++) {
        terms[i] = sum_close(algebra, take(&reader, piece->roots[i]));
        results[i] = (Scaled){.number = number_whole(1)};
        if (!piece->hands_on_coefficient) continue;
        const AlgebraItem *item = item_of(algebra, terms[i]);
        results[i] = (Scaled){terms[i].number, terms[i].scalar, .from_lattice = item->from_lattice,
                              .differences = item->differences, .probe = item->probe};
        terms[i] = (Term){number_whole(1), .item = terms[i].item};
    }
    emit_terms(algebra, terms, count, nodes);
    for (int i = 0; i < count; i++) results[i].node = nodes[i];
    for (int item = ONE + 1; item < algebra->items.count; item++)
        leaves += algebra->items.items[item].kind == ITEM_LEAF;
    return (Attempt){results, *algebra, count_leaves(algebra, terms, count) < leaves, cost_of(piece, nodes)};
}

// Terms cancel only if every leaf is still read afterwards, so that a NaN in a field does not vanish. A
// reciprocal that nothing cancels gives way to true divisions, which have no bias.
static Scaled *simplify_piece(KernelPiece piece) {
    list_nodes(&piece);
    find_complements(&piece);
    Algebra blank = piece.expressions->simplifier->blank;
    blank.may_cancel = blank.takes_reciprocals = true;
    Attempt best = attempt(&piece, blank);
    blank.may_cancel = !best.lost_leaf;
    blank.takes_reciprocals = !best.algebra.has_reciprocal || best.algebra.has_cancelled;
    if (!blank.may_cancel || !blank.takes_reciprocals) best = attempt(&piece, blank);
    for (unsigned tactic = 1; tactic <= TACTIC_LAST; tactic *= 2) {
        if (!(best.algebra.offered & tactic)) continue;
        blank.tactics = best.algebra.tactics | tactic;
        Attempt next = attempt(&piece, blank);
        if (next.cost < best.cost && !next.lost_leaf &&
            next.algebra.has_cancelled == best.algebra.has_cancelled)
            best = next;
    }
    return best.results;
}

// ---- Cutting into pieces

static void simplify_together(Simplifier *simplifier, NodeId *roots, int count);

static NodeId simplify_rule(Simplifier *simplifier, NodeId rule) {
    const Node *node = graph_node(simplifier->graph, rule);
    if (!node->cell_wise || node->op == OP_LOAD) return rule;
    NodeId result = node_map_get(&simplifier->simplified_rules, rule);
    if (result != NO_NODE) return result;
    if (node->op == OP_GUARD) {
        NodeId if_holds = simplify_rule(simplifier, node->operands[1]);
        result = graph_guard(simplifier->graph, node->operands[0], if_holds,
                             simplify_rule(simplifier, node->operands[2]), node->rule);
        graph_set_name(simplifier->graph, result, node->name);
    } else {
        result = rule;
        simplify_together(simplifier, &result, 1);
    }
    node_map_set(&simplifier->simplified_rules, rule, result);
    return result;
}

static void simplify_together(Simplifier *simplifier, NodeId *roots, int count) {
    Graph *graph = simplifier->graph;
    Expressions expressions = {simplifier, .survey = survey_nodes(graph, simplifier->arena, roots, count)};
    expressions.finished = ARENA_NEW(simplifier->arena, Scaled, expressions.survey.nodes.count + 1);
    VEC_EACH (id, expressions.survey.nodes) {
        const Node *node = graph_node(graph, *id);
        if (!open_operands(node))
            *finished(&expressions, *id) =
                (Scaled){number_whole(1), .node = node->op == OP_GUARD ? simplify_rule(simplifier, *id) : *id,
                         .from_lattice = is_from_lattice(simplifier->program, *id),
                         .probe = probe_of_leaf(simplifier->program, *id)};
        else if (survey_pattern(&expressions.survey, *id)->stands_alone)
            *finished(&expressions, *id) =
                *simplify_piece((KernelPiece){&expressions, id, 1, .hands_on_coefficient = true});
    }
    const Scaled *results = simplify_piece((KernelPiece){&expressions, roots, .root_count = count});
    for (int i = 0; i < count; i++) {
        graph_set_name(graph, results[i].node, graph_node(graph, roots[i])->name);
        roots[i] = results[i].node;
    }
}

void simplify_kernel(Passes *passes, Kernel *kernel) {
    Fingerprints fingerprints = {passes->graph, .known.arena = passes->scratch};
    Algebra blank = {passes->graph, passes->scratch, &fingerprints,
                     .is_f32 = kernel->precision == PRECISION_F32};
    VEC_EACH (store, kernel->stores) {
        const Array *target = &passes->program->arrays.items[store->array];
        blank.stores_lattice |= target->bias != 0 || target->is_packed;
    }
    Simplifier simplifier = {
        passes->graph, passes->scratch, passes->program, blank, {.arena = passes->scratch}};
    RootList places = root_places(kernel, passes->scratch);
    NodeId *roots = ARENA_NEW(passes->scratch, NodeId, places.count);
    for (int i = 0; i < places.count; i++) roots[i] = *places.items[i];
    simplify_together(&simplifier, roots, places.count);
    for (int i = 0; i < places.count; i++) *places.items[i] = roots[i];
}
