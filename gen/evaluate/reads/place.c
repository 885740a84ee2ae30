// Moves a place between cells and levels, and narrows it by conditions on indices.
#include "gen/evaluate/reads/place.h"

#include "core/base/integer.h"
#include "gen/evaluate/declarations/fields.h"
#include "gen/evaluate/reads/levels.h"

#include <math.h>

// Conditions are only looked into so far; what lies deeper is taken to say nothing.
enum { MOST_VISITS = 256 };

Place place_on_level(const Evaluator *ev, int level) {
    Place place = {.kernel_level = level};
    for (int axis = 0; axis < MAX_AXES; axis++)
        place.axes[axis] = (PlaceAxis){.map = {axis < ev->program->grid.dims, 0, 1},
                                       .halvings = ev->program->levels.items[level].halvings[axis],
                                       .span.most = {FAR_AWAY, FAR_AWAY}};
    return place;
}

int place_level(Evaluator *ev, const Place *place) {
    return level_with(ev, (int[]){place->axes[0].halvings, place->axes[1].halvings, place->axes[2].halvings});
}

static void set_map(Evaluator *ev, AxisMap *map, int64_t scale, int64_t offset, int64_t divisor) {
    for (; scale % 2 == 0 && divisor % 2 == 0; scale /= 2, divisor /= 2) offset = floor_div(offset, 2);
    if (offset < -LIMIT_OFFSET || offset > LIMIT_OFFSET || scale > LIMIT_OFFSET || divisor > LIMIT_OFFSET)
        fail(ev, "this reads a cell that is too far away: the limit is %d cells", LIMIT_OFFSET);
    *map = (AxisMap){(int32_t)scale, (int32_t)offset, (int32_t)divisor};
}

void place_shift(Evaluator *ev, Place *place, int axis, int cells) {
    PlaceAxis *along = &place->axes[axis];
    AxisMap map = along->map;
    set_map(ev, &along->map, map.scale, map.offset + (int64_t)cells * map.divisor, map.divisor);
    if (along->on_face) along->face_shift += cells;
}

void place_refine(Evaluator *ev, Place *place, int axis, int child) {
    PlaceAxis *along = &place->axes[axis];
    AxisMap map = along->map;
    set_map(ev, &along->map, 2 * (int64_t)map.scale, 2 * (int64_t)map.offset + (int64_t)child * map.divisor,
            map.divisor);
    along->halvings--;
    along->face_shift *= 2;
}

void place_coarsen(Evaluator *ev, Place *place, int axis, int above) {
    PlaceAxis *along = &place->axes[axis];
    AxisMap map = along->map;
    set_map(ev, &along->map, map.scale, map.offset + (above ? map.divisor : -map.divisor),
            2 * (int64_t)map.divisor);
    along->halvings++;
    along->face_shift /= 2;
}

int64_t depth_beyond(AxisMap map, Side side, int distance) {
    if (side == SIDE_LOW) return -floor_div((int64_t)map.scale * distance + map.offset, map.divisor);
    return floor_div(map.offset - (int64_t)map.scale * (distance + 1), map.divisor) + 1;
}

static int kernel_halvings(const Evaluator *ev, const Place *place, int axis) {
    return ev->program->levels.items[place->kernel_level].halvings[axis];
}

int place_open_halvings(const Evaluator *ev, const Place *place, int axis) {
    const PlaceAxis *along = &place->axes[axis];
    return uneven_halvings(ev, axis, kernel_halvings(ev, place, axis), along->halvings) &
           ~(along->odd | along->even);
}

// Odd counts leave the finer level some cells over, which move its high face away.
int64_t place_depth(const Evaluator *ev, const Place *place, int axis, Side side, int distance, Guess guess) {
    const PlaceAxis *along = &place->axes[axis];
    int own = kernel_halvings(ev, place, axis), open = place_open_halvings(ev, place, axis);
    bool is_finer = along->halvings < own;
    int odd = along->odd & uneven_halvings(ev, axis, own, along->halvings);
    if (guess == GUESS_AS_KNOWN)
        odd |= open & (int)ev->program->grid.known_cells[axis];
    else if (is_finer == (guess == GUESS_SHALLOWEST))
        odd |= open;
    int left_over = odd >> least(own, along->halvings);
    AxisMap map = along->map;
    if (side == SIDE_HIGH) map.offset += is_finer ? -left_over : left_over;
    return depth_beyond(map, side, distance);
}

// per_index * i + per_count * n + constant, for the kernel's index i and cell count n along one axis.
typedef struct {
    int axis; // of the index, or -1
    double per_index;
    double per_count[MAX_AXES], constant;
    bool is_linear;  // if not, only `per_index` and `as_known` hold
    double as_known; // all but the index's term, on the grid known when compiling; NaN if that is not known
} LinearForm;

typedef struct {
    Evaluator *ev;
    int kernel_level, visits;
} Assuming;

static const LinearForm unknown_form = {.axis = -1, .as_known = NAN};

static LinearForm form_sum(LinearForm a, double a_times, LinearForm b, double b_times) {
    if (a.axis >= 0 && b.axis >= 0 && a.axis != b.axis) return unknown_form;
    LinearForm sum = {.axis = a.axis >= 0 ? a.axis : b.axis, .is_linear = a.is_linear && b.is_linear};
    sum.per_index = a.per_index * a_times + b.per_index * b_times;
    for (int axis = 0; axis < MAX_AXES; axis++)
        sum.per_count[axis] = a.per_count[axis] * a_times + b.per_count[axis] * b_times;
    sum.constant = a.constant * a_times + b.constant * b_times;
    sum.as_known = a.as_known * a_times + b.as_known * b_times;
    return sum;
}

static LinearForm form_of_leaf(const Assuming *assuming, const Node *node) {
    const Evaluator *ev = assuming->ev;
    LinearForm form = {.axis = -1, .is_linear = true};
    if (node->op == OP_CONST) {
        form.constant = form.as_known = node->number.value;
    } else if (node->op == OP_CELLS) {
        form.as_known = (double)known_cells_on(ev, node->level, node->axis);
        form.per_count[node->axis] =
            form.as_known / (double)known_cells_on(ev, assuming->kernel_level, node->axis);
        const Level *levels = ev->program->levels.items;
        form.is_linear = !uneven_halvings(ev, node->axis, levels[node->level].halvings[node->axis],
                                          levels[assuming->kernel_level].halvings[node->axis]);
    } else if (node->op == OP_INDEX && node->at[node->axis].divisor == 1 &&
               !ev->program->grid.periodic[node->axis]) {
        form.axis = node->axis;
        form.per_index = node->at[node->axis].scale;
        form.constant = form.as_known = node->at[node->axis].offset;
    } else {
        return unknown_form;
    }
    return form;
}

static LinearForm form_of(Assuming *assuming, NodeId id) {
    static const LinearForm zero = {.axis = -1, .is_linear = true};
    const Graph *graph = &assuming->ev->program->graph;
    const Node *node = graph_node(graph, id);
    if (++assuming->visits > MOST_VISITS) return unknown_form;
    if (op_table[node->op].op_class == CLASS_LEAF) return form_of_leaf(assuming, node);
    if (op_table[node->op].op_class != CLASS_ARITHMETIC) return unknown_form;
    LinearForm a = form_of(assuming, node->operands[0]);
    if (isnan(a.as_known)) return unknown_form;
    LinearForm b = node->operands[1] ? form_of(assuming, node->operands[1]) : zero;
    bool b_is_constant = node->operands[1] && graph_node(graph, node->operands[1])->op == OP_CONST;
    if (node->op == OP_ADD || node->op == OP_SUB) return form_sum(a, 1, b, node->op == OP_ADD ? 1 : -1);
    if (node->op == OP_NEG) return form_sum(a, -1, zero, 0);
    if (node->op == OP_MUL && b_is_constant) return form_sum(a, b.constant, zero, 0);
    if (node->op == OP_MUL && graph_node(graph, node->operands[0])->op == OP_CONST)
        return form_sum(b, a.constant, zero, 0);
    if (a.axis >= 0 || b.axis >= 0) return unknown_form;
    return (LinearForm){.axis = -1,
                        .as_known = op_apply(node->op, PRECISION_F64, (double[]){a.as_known, b.as_known, 0})};
}

// A whole bound on a distance, as an int.
static int within_reach(double bound) {
    return (int)fmin(fmax(bound, -1), FAR_AWAY - 1);
}

// Narrows the span by form >= 0, or form > 0 if `strictly`.
static void assume_positive(const Assuming *assuming, Place *place, LinearForm form, bool strictly) {
    if (form.axis < 0 || form.per_index == 0 || isnan(form.as_known)) return;
    FaceDistances *span = &place->axes[form.axis].span;
    // The condition keeps the cell from one face, and near the other: distance >= bound from `from`.
    Side from = form.per_index > 0 ? SIDE_LOW : SIDE_HIGH, other = from == SIDE_LOW ? SIDE_HIGH : SIDE_LOW;
    double scale = fabs(form.per_index), high = from == SIDE_HIGH;
    double cells = (double)known_cells_on(assuming->ev, assuming->kernel_level, form.axis);
    double known = -form.as_known / scale + high * (cells - 1);
    raise_to(&span->least_as_known[from], within_reach(strictly ? floor(known) + 1 : ceil(known)));

    for (int axis = 0; axis < MAX_AXES; axis++)
        form.is_linear &= axis == form.axis || form.per_count[axis] == 0;
    double per_count = -form.per_count[form.axis] / scale + high, constant = -form.constant / scale - high;
    double bound = strictly ? floor(constant) + 1 : ceil(constant);
    if (form.is_linear && per_count == 0) raise_to(&span->least[from], within_reach(bound));
    if (form.is_linear && per_count == 1) lower_to(&span->most[other], within_reach(-1 - bound));
}

static bool is_possible(const Place *place) {
    for (int axis = 0; axis < MAX_AXES; axis++) {
        const FaceDistances *span = &place->axes[axis].span;
        if (span->least[SIDE_LOW] > span->most[SIDE_LOW] || span->least[SIDE_HIGH] > span->most[SIDE_HIGH])
            return false;
    }
    return true;
}

// Keeps only what holds in both.
static void widen(Place *place, const Place *other) {
    if (!is_possible(place)) *place = *other;
    if (!is_possible(other)) return;
    for (int axis = 0; axis < MAX_AXES; axis++) {
        FaceDistances *a = &place->axes[axis].span;
        const FaceDistances *b = &other->axes[axis].span;
        for (int side = 0; side < 2; side++) {
            lower_to(&a->least[side], b->least[side]);
            lower_to(&a->least_as_known[side], b->least_as_known[side]);
            raise_to(&a->most[side], b->most[side]);
        }
    }
}

static void assume_comparison(Assuming *assuming, Place *place, const Node *node, bool truth) {
    LinearForm a = form_of(assuming, node->operands[0]), b = form_of(assuming, node->operands[1]);
    LinearForm rise = form_sum(b, 1, a, -1), fall = form_sum(a, 1, b, -1);
    if (node->op == OP_LT || node->op == OP_LE) {
        assume_positive(assuming, place, truth ? rise : fall, (node->op == OP_LT) == truth);
    } else if ((node->op == OP_EQ) == truth) {
        assume_positive(assuming, place, rise, false);
        assume_positive(assuming, place, fall, false);
    } else {
        Place other = *place;
        assume_positive(assuming, place, rise, true);
        assume_positive(assuming, &other, fall, true);
        widen(place, &other);
    }
}

static void assume(Assuming *assuming, Place *place, NodeId condition, bool truth) {
    const Node *node = graph_node(&assuming->ev->program->graph, condition);
    if (!node->cell_wise || ++assuming->visits > MOST_VISITS) return;
    if (op_table[node->op].op_class == CLASS_COMPARE) assume_comparison(assuming, place, node, truth);
    if (node->op == OP_NOT) assume(assuming, place, node->operands[0], !truth);
    if (node->op != OP_AND && node->op != OP_OR) return;
    bool both_hold = (node->op == OP_AND) == truth;
    Place other = *place;
    assume(assuming, place, node->operands[1], truth);
    assume(assuming, both_hold ? place : &other, node->operands[0], truth);
    if (!both_hold) widen(place, &other);
}

bool place_assume(Evaluator *ev, Place *place, NodeId condition, bool truth) {
    Assuming assuming = {ev, place->kernel_level, 0};
    assume(&assuming, place, condition, truth);
    spend(ev, assuming.visits / 2);
    return is_possible(place);
}

static bool denies(const Graph *graph, NodeId condition, bool holds, NodeId truth, int *visits) {
    const Node *node = graph_node(graph, condition);
    if (condition == truth) return !holds;
    if (++*visits > MOST_VISITS) return false;
    if (node->op == OP_NOT) return denies(graph, node->operands[0], !holds, truth, visits);
    return node->op == (holds ? OP_AND : OP_OR) && (denies(graph, node->operands[0], holds, truth, visits) ||
                                                    denies(graph, node->operands[1], holds, truth, visits));
}

bool place_excludes(const Evaluator *ev, const Place *place, NodeId truth) {
    int visits = 0;
    return place->given && denies(&ev->program->graph, place->given, true, truth, &visits);
}
