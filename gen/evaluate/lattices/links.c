// Streaming: a population comes along its *link* from the cell behind it, or from the rule of the face or
// mask that *cuts* the link. With bounce-back at the left face and at a mask, the one that moves right is
//     guard(mask[-1], f(left), guard(at the left face, f(left), load f(right)[-1]))
//
// A face's rule is of one of two sorts. A wall or an inlet answers from the receiving cell. A mirror or an
// open end reads the lattice along the face, and so stands for cells beyond it. Masks and the other faces go
// on among those cells, and where they cut the link their own rule holds. No rule is thus given a solid
// cell's populations, and half of a mirrored flow equals the whole.
//
// A rule may state the mass that its link brings. If its population brings another, the one at rest gets the
// difference as a *refund*, so the cell gains just what the rules state.
#include "gen/evaluate/lattices/links.h"

#include "gen/evaluate/reads/reads.h"

#include <string.h>

// Where a link crosses several faces, the earliest of these wins.
typedef enum {
    FACE_OWN_CELL,
    FACE_ALONG, // it reads along the face, and is none of the next
    FACE_COPY,  // it hands on populations as they are, so any rule can tell what the cells beyond it hold
} FaceSort;

typedef struct {
    const Wall *wall;
    FaceSort sort;
} Face;

typedef enum {
    WANT_POPULATION,
    WANT_REFUND,   // what the population at rest gets, so that the link carries the mass that its rule states
    WANT_ARRIVING, // the population, with walls taken as plain bounce-back
    WANT_MASK,     // whether `mask` cuts the link
} Want;

typedef struct {
    int array;
    Want want;
    const Wall *mask;
    int face_count;
    Face faces[MAX_AXES]; // those that it may cross, the winner first
} LatticeLink;

// ---- Velocities

static const int *velocity_of(const Evaluator *ev, int array) {
    return ev->program->arrays.items[array].velocity;
}

Populations populations_of(const Evaluator *ev, int array) {
    const Field *field = field_of_array(ev, array);
    int count = field->rank ? field->shape[field->rank - 1] : 1;
    return (Populations){array - (array - field->first_array) % count, count};
}

static int with_velocity(const Evaluator *ev, int array, const int velocity[MAX_AXES]) {
    Populations all = populations_of(ev, array);
    for (int other = all.first; other < all.first + all.count; other++)
        if (!memcmp(velocity_of(ev, other), velocity, sizeof(int[MAX_AXES]))) return other;
    return -1;
}

int with_flipped(const Evaluator *ev, int array, unsigned axes) {
    int flipped[MAX_AXES];
    for (int axis = 0; axis < MAX_AXES; axis++)
        flipped[axis] = velocity_of(ev, array)[axis] * (axes >> axis & 1 ? -1 : 1);
    return with_velocity(ev, array, flipped);
}

// Returns -1 if the lattice has none.
static int at_rest(const Evaluator *ev, int array) {
    return with_velocity(ev, array, (int[MAX_AXES]){0});
}

static bool may_cross(const Evaluator *ev, int array, const Wall *face) {
    int speed = velocity_of(ev, array)[face->axis];
    return face->side == SIDE_LOW ? speed > 0 : speed < 0;
}

static Place source_of(Evaluator *ev, int array, const Place *place) {
    Place source = *place;
    for (int axis = 0; axis < MAX_AXES; axis++)
        if (velocity_of(ev, array)[axis]) place_shift(ev, &source, axis, -velocity_of(ev, array)[axis]);
    return source;
}

// ---- Faces

static bool is_population(const Evaluator *ev, NodeId formula, int array) {
    const Node *node = formula_node(ev, formula);
    return node->op == OP_LOAD && field_of_array(ev, node->ref) == field_of_array(ev, array);
}

NodeList shifts_of_lattice(Evaluator *ev, NodeId rule, int array) {
    NodeList parts = formula_parts(ev, &rule, 1), shifts = {0};
    NodeMap reads = {.arena = ev->arena};
    VEC_EACH (part, parts) {
        bool is_reader = is_population(ev, *part, array);
        for (int i = 0; i < MAX_OPERANDS; i++)
            is_reader |= node_map_get(&reads, formula_node(ev, *part)->operands[i]);
        if (!is_reader) continue;
        node_map_set(&reads, *part, 1);
        const Deferred *deferred = formula_deferred(ev, *part);
        if (deferred && deferred->kind == DEFERRED_SHIFT) VEC_PUSH(ev->arena, shifts, *part);
    }
    return shifts;
}

// Tells whether the rule reads the lattice in another cell, as far along the face as the link's source lies.
static bool reads_along(Evaluator *ev, NodeId rule, int array, int across) {
    NodeList shifts = shifts_of_lattice(ev, rule, array);
    VEC_EACH (shift, shifts) {
        const int *offset = formula_deferred(ev, *shift)->offset;
        bool matches = true, moves = false;
        for (int axis = 0; axis < MAX_AXES; axis++) {
            matches &= axis == across || offset[axis] == -velocity_of(ev, array)[axis];
            moves |= axis != across && offset[axis];
        }
        if (matches && moves) return true;
    }
    return false;
}

// The population that the rule hands on as this one, or -1.
static int copied_by(Evaluator *ev, int array, const Wall *wall) {
    NodeId rule = rule_formula(ev, array, wall, 0);
    const Deferred *shift = formula_deferred(ev, rule);
    if (shift && shift->kind == DEFERRED_SHIFT) rule = formula_node(ev, rule)->operands[0];
    return is_population(ev, rule, array) ? formula_node(ev, rule)->ref : -1;
}

static FaceSort sort_of(Evaluator *ev, int array, const Wall *wall) {
    if (!reads_along(ev, rule_formula(ev, array, wall, 0), array, wall->axis)) return FACE_OWN_CELL;
    return copied_by(ev, array, wall) < 0 ? FACE_ALONG : FACE_COPY;
}

static LatticeLink link_of(Evaluator *ev, int array, Want want) {
    LatticeLink link = {array, .want = want};
    const Boundary *boundary = boundary_of(ev, array);
    if (!boundary) return link;
    VEC_EACH (wall, boundary->walls) {
        if (wall->mask >= 0 || !may_cross(ev, array, wall)) continue;
        Face face = {wall, sort_of(ev, array, wall)};
        int at = link.face_count++;
        for (; at > 0 && link.faces[at - 1].sort > face.sort; at--) link.faces[at] = link.faces[at - 1];
        link.faces[at] = face;
    }
    return link;
}

// A read beyond a face takes the nearest cell. For a cell next to a face that copies, this makes the rule's
// reads beyond it take the populations that the face would hand on: for a mirror, their images.
static NodeId seen_through(Evaluator *ev, NodeId rule, int array, const Wall *face) {
    NodeMap copies = {.arena = ev->arena}, images = {.arena = ev->arena};
    Populations all = populations_of(ev, array);
    for (int each = all.first; each < all.first + all.count; each++)
        node_map_set(&copies, each + 1, copied_by(ev, each, face) + 1);
    NodeList parts = formula_parts(ev, &rule, 1);
    VEC_EACH (part, parts) {
        const Deferred *shift = formula_deferred(ev, *part);
        int outward = shift ? shift->offset[face->axis] * (face->side == SIDE_LOW ? -1 : 1) : 0;
        NodeId image = outward > 0 ? *part : formula_with_images(ev, *part, &images);
        if (outward > 0) formulas_rename(ev, &image, 1, &copies, false);
        node_map_set(&images, *part, image);
    }
    return node_map_get(&images, rule);
}

// ---- One link

// `mass` is the formula for what the link brings, or NO_NODE if the rule alone tells.
static NodeId from_rule(Resolver *r, const LatticeLink *link, NodeId rule, NodeId mass, const Place *place) {
    Evaluator *ev = r->ev;
    int array = link->array;
    Place own = *place; // a rule's value must not depend on an `on_face` around the read
    for (int axis = 0; axis < MAX_AXES; axis++) own.axes[axis].on_face = own.axes[axis].face_shift = 0;
    NodeId value = to_stored(r, array, resolve(r, rule, &own));
    if (link->want != WANT_REFUND && at_rest(ev, array) >= 0) return value;
    mass = to_stored(r, array, resolve(r, mass ? mass : mass_by_rule(ev, array, rule), &own));
    if (link->want != WANT_REFUND) return mass; // with none at rest, the population itself must keep the mass
    return mass == value ? graph_real(r->graph, 0) : resolved_op(r, OP_SUB, mass, value);
}

static NodeId wall_rule(Evaluator *ev, const LatticeLink *link, const Wall *wall) {
    return link->want == WANT_ARRIVING ? leaving_by(ev, link->array) : rule_formula(ev, link->array, wall, 0);
}

static bool gains_nothing(Evaluator *ev, int array, const Wall *wall) {
    NodeId gain = gain_at(ev, array, wall);
    return gain && formula_is(ev, gain, 0);
}

// A piston needs all its links to push its whole volume, also those that end in the wall that it slides
// along. So where `cutter` is at rest, the refund gains from a moving mask that holds the link's source too,
// or would if it went on beyond the faces.
static NodeId with_hidden_gain(Resolver *r, const LatticeLink *link, const Wall *cutter, NodeId refund,
                               const Place *place) {
    Evaluator *ev = r->ev;
    if (link->want != WANT_REFUND || !gains_nothing(ev, link->array, cutter)) return refund;
    Place source = source_of(ev, link->array, place);
    for (int i = 0; i < link->face_count; i++)
        source.axes[link->faces[i].wall->axis].ruled = 1 + (int)link->faces[i].wall->side;
    const Boundary *boundary = boundary_of(ev, link->array);
    NodeId hidden = graph_real(r->graph, 0);
    for (int i = boundary->walls.count - 1; i >= 0; i--) {
        const Wall *wall = &boundary->walls.items[i];
        NodeId gain = wall->mask >= 0 ? gain_at(ev, link->array, wall) : NO_NODE;
        if (gain && !formula_is(ev, gain, 0))
            hidden = graph_op(r->graph, OP_SELECT, read_array(r, wall->mask, &source),
                              resolve(r, gain, place), hidden);
    }
    return resolved_op(r, OP_ADD, refund, hidden);
}

// A mask goes on beyond a face that stands for more cells, with the value of the nearest one.
static NodeId mask_beyond(Resolver *r, const LatticeLink *link, const Face *face, const Place *place) {
    Place source = source_of(r->ev, link->array, place);
    if (face->sort == FACE_OWN_CELL && face->wall < link->mask) return graph_truth(r->graph, false);
    for (int i = 0; i < link->face_count && face->sort != FACE_OWN_CELL; i++)
        source.axes[link->faces[i].wall->axis].ruled = 1 + (int)link->faces[i].wall->side;
    return read_array(r, link->mask->mask, &source);
}

// `crossed` has a bit for each of the link's faces that it crosses, and at least one.
static NodeId from_faces(Resolver *r, const LatticeLink *link, unsigned crossed, const Place *place) {
    Evaluator *ev = r->ev;
    const Face *winner = &link->faces[__builtin_ctz(crossed)];
    if (link->want == WANT_MASK) return mask_beyond(r, link, winner, place);
    bool is_wall = winner->sort == FACE_OWN_CELL;
    NodeId rule =
        is_wall ? wall_rule(ev, link, winner->wall) : rule_formula(ev, link->array, winner->wall, 0);
    const Wall *walls[MAX_AXES];
    int count = 0;
    for (const Face *face = winner; face < link->faces + link->face_count; face++) {
        if (!(crossed >> (face - link->faces) & 1)) continue;
        if (face->sort == FACE_OWN_CELL) walls[count++] = face->wall;
        if (face->sort == FACE_COPY && face != winner && !is_wall)
            rule = seen_through(ev, rule, link->array, face->wall);
    }
    NodeId value =
        from_rule(r, link, rule, count > 1 ? mass_at_edge(ev, link->array, walls, count) : NO_NODE, place);
    for (int i = 0; i < count; i++) is_wall &= gains_nothing(ev, link->array, walls[i]);
    return is_wall ? with_hidden_gain(r, link, winner->wall, value, place) : value;
}

// Tells whether the faces after one that is crossed can still change the answer.
static bool looks_further(const LatticeLink *link, const Face *face) {
    return link->want == WANT_REFUND || (link->want != WANT_MASK && face->sort != FACE_OWN_CELL);
}

// What the link gives in the place's cell if no mask cuts it. Of the faces before `next`, it has `crossed`
// some.
static NodeId across_faces(Resolver *r, const LatticeLink *link, const Place *place, int next,
                           unsigned crossed) {
    Place source = source_of(r->ev, link->array, place);
    for (; next < link->face_count; next++) {
        const Face *face = &link->faces[next];
        FaceCrossing crossing;
        if (!find_crossing(r, &source, face->wall->axis, &crossing) || crossing.side != face->wall->side)
            continue;
        if (is_from_opposite_face(r, &source, crossing)) continue;
        Place clear = clear_of(r, place, crossing);
        NodeId value = crossing.always ? NO_NODE : across_faces(r, link, &clear, next + 1, crossed);
        int further = looks_further(link, face) ? next + 1 : link->face_count;
        for (int distance = crossing.last; distance >= crossing.first; distance--) {
            Place pinned = pinned_at(place, crossing, distance);
            value = guard_face(r, crossing, distance,
                               across_faces(r, link, &pinned, further, crossed | 1U << next), value,
                               face->wall->title);
        }
        return value;
    }
    if (crossed) return from_faces(r, link, crossed, place);
    if (link->want == WANT_REFUND) return graph_real(r->graph, 0);
    if (link->want == WANT_MASK) return read_array(r, link->mask->mask, &source);
    return plain_load(r, link->array, &source);
}

static NodeId cut_by(Resolver *r, LatticeLink link, const Wall *mask, const Place *place) {
    link.want = WANT_MASK;
    link.mask = mask;
    NodeId cut = across_faces(r, &link, place, 0, 0);
    return place_excludes(r->ev, place, cut) ? graph_truth(r->graph, false) : cut;
}

static NodeId read_link(Resolver *r, int array, Want want, const Place *place) {
    LatticeLink link = link_of(r->ev, array, want);
    NodeId value = across_faces(r, &link, place, 0, 0);
    const Boundary *boundary = boundary_of(r->ev, array);
    for (int i = boundary ? boundary->walls.count - 1 : -1; i >= 0; i--) {
        const Wall *wall = &boundary->walls.items[i];
        NodeId cut = wall->mask >= 0 ? cut_by(r, link, wall, place) : graph_truth(r->graph, false);
        if (cut == graph_truth(r->graph, false)) continue;
        NodeId ruled = from_rule(r, &link, wall_rule(r->ev, &link, wall), NO_NODE, place);
        value =
            graph_guard(r->graph, cut, with_hidden_gain(r, &link, wall, ruled, place), value, wall->title);
    }
    return value;
}

// ---- The population at rest

typedef struct {
    NodeId condition, amount;
    const char *rule;
} Refund;

typedef VEC(Refund) Refunds;

static void add_refund(Resolver *r, Refunds *refunds, Refund refund) {
    spend(r->ev, refunds->count / 8);
    VEC_EACH (known, *refunds) {
        if (known->condition != refund.condition) continue;
        known->amount = resolved_op(r, OP_ADD, known->amount, refund.amount);
        return;
    }
    VEC_PUSH(r->ev->arena, *refunds, refund);
}

// Takes a link's guards apart. Each amount is zero where an earlier guard holds.
static void collect_refunds(Resolver *r, Refunds *refunds, NodeId guards) {
    NodeId zero = graph_real(r->graph, 0);
    NodeList earlier = {0};
    while (guards != zero) {
        Node node = *graph_node(r->graph, guards);
        Refund refund = node.op == OP_GUARD ? (Refund){node.operands[0], node.operands[1], node.rule}
                                            : (Refund){graph_truth(r->graph, true), guards, NULL};
        VEC_EACH (condition, earlier)
            refund.amount =
                graph_guard(r->graph, *condition, zero, refund.amount, "an earlier rule has this link");
        if (refund.amount != zero) add_refund(r, refunds, refund);
        VEC_PUSH(r->ev->arena, earlier, refund.condition);
        guards = node.op == OP_GUARD ? node.operands[2] : zero;
    }
}

// Each refund is a guard with the condition of its links, and faces come first as they do for those. So it is
// paid in the branch that the links take anyway, and other cells do no work for it.
static NodeId read_rest(Resolver *r, int rest, const Place *place) {
    Populations all = populations_of(r->ev, rest);
    Refunds refunds = {0};
    for (int array = all.first; array < all.first + all.count; array++)
        if (array != rest) collect_refunds(r, &refunds, read_link(r, array, WANT_REFUND, place));
    NodeId value = read_link(r, rest, WANT_POPULATION, place);
    for (int faces = 1; faces >= 0; faces--)
        VEC_EACH (refund, refunds)
            if ((graph_node(r->graph, refund->condition)->op == OP_AT_FACE) == faces)
                value = graph_guard(r->graph, refund->condition,
                                    resolved_op(r, OP_ADD, value, refund->amount), value, refund->rule);
    return value;
}

// ---- What a spec reads

static void need_face_rules(Resolver *r, int array) {
    Evaluator *ev = r->ev;
    const Boundary *boundary = boundary_of(ev, array);
    if (boundary && boundary->is_broken) fail_quietly(ev);
    for (int face = 0; face < 2 * ev->program->grid.dims; face++) {
        int axis = face / 2;
        if (ev->program->grid.periodic[axis] || boundary_face(boundary, axis, (Side)(face % 2))) continue;
        const char *name = field_of_array(ev, array)->name, *missing = face_name(axis, (Side)(face % 2));
        point_at_shift(r, axis);
        fail(ev,
             "the lattice `%s` streams, but has no rule for the face `%s`; add `boundary %s { %s: ... }`, or "
             "make the axis periodic",
             name, missing, name, missing);
    }
}

NodeId read_stream(Resolver *r, int array, const Place *place) {
    Evaluator *ev = r->ev;
    unsigned finer = finer_axes(r, array, place);
    if (finer) return average_children(r, read_stream, array, place, finer);
    need_face_rules(r, array);
    need_square_cells(ev, array);
    if (!r->streamed.count ||
        field_of_array(ev, r->streamed.items[r->streamed.count - 1]) != field_of_array(ev, array))
        VEC_PUSH(ev->arena, r->streamed, array);
    bool is_rest = at_rest(ev, array) == array;
    return from_stored(r, array,
                       is_rest ? read_rest(r, array, place) : read_link(r, array, WANT_POPULATION, place));
}

static NodeId on_cut_link(Resolver *r, int array, NodeId formula, const Place *place) {
    const Boundary *boundary = boundary_of(r->ev, array);
    LatticeLink link = link_of(r->ev, array, WANT_MASK);
    NodeId value = graph_real(r->graph, 0), where_cut = resolve(r, formula, place);
    bool has_masks = false;
    for (int i = 0; boundary && i < boundary->walls.count; i++) {
        const Wall *wall = &boundary->walls.items[i];
        has_masks |= wall->mask >= 0;
        if (wall->mask >= 0)
            value = graph_guard(r->graph, cut_by(r, link, wall, place), where_cut, value, wall->title);
    }
    const char *name = field_of_array(r->ev, array)->name;
    if (!has_masks)
        fail(r->ev,
             "`%s` has no rule for any mask, so no body cuts its links; list the mask in `boundary %s`", name,
             name);
    return value;
}

// Masks that are listed together share the number of the first.
static NodeId wall_number(Resolver *r, int array, const Place *place) {
    const Boundary *boundary = boundary_of(r->ev, array);
    NodeId number = graph_real(r->graph, 0);
    for (int i = boundary ? boundary->walls.count - 1 : -1; i >= 0; i--) {
        const Wall *walls = boundary->walls.items;
        if (walls[i].mask < 0) continue;
        int first = i;
        while (first > 0 && walls[first - 1].rule == walls[i].rule) first--;
        number = graph_op(r->graph, OP_SELECT, read_array(r, walls[i].mask, place),
                          graph_real(r->graph, 1 + first), number);
    }
    return number;
}

NodeId resolve_link_query(Resolver *r, const Deferred *query, NodeId operand, const Place *place) {
    int array = query->array;
    if (query->query == QUERY_WALL_NUMBER) return wall_number(r, array, place);
    if (query->query == QUERY_WALL_DENSITY) return resolve(r, wall_density(r->ev, array), place);
    if (query->query == QUERY_MISSING_DENSITY) return resolve(r, missing_density(r->ev, array), place);
    if (query->query == QUERY_OPEN_AT) return resolve(r, operand, place);
    if (finer_axes(r, array, place))
        fail(r->ev, "the links of `%s` can be looked at only on its own level",
             field_of_array(r->ev, array)->name);
    need_face_rules(r, array);
    if (query->query == QUERY_CUT) return on_cut_link(r, array, operand, place);
    return from_stored(r, array, read_link(r, array, WANT_ARRIVING, place));
}
