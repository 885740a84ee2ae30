// Streaming: a population comes along its link, or from the rule of the face or mask that cuts the link.
#include "gen/evaluate/reads.h"

static Place source_of(Resolver *r, int array, const Place *place) {
    Place source = *place;
    for (int axis = 0; axis < MAX_AXES; axis++)
        if (r->ev->arrays.items[array].velocity[axis])
            place_shift(r->ev, &source, axis, -r->ev->arrays.items[array].velocity[axis]);
    return source;
}

// What arrives in the place's cell if none of the walls before `next` is in the way.
static NodeId read_link(Resolver *r, int array, const Place *place, const Boundary *boundary, int next) {
    Place source = source_of(r, array, place);
    for (; boundary && next < boundary->walls.count; next++) {
        const Wall *wall = &boundary->walls.items[next];
        if (wall->mask >= 0) {
            NodeId blocked = read_array(r, wall->mask, &source);
            if (place_excludes(r->ev, place, blocked)) continue;
            descend(r->ev);
            NodeId value = read_link(r, array, place, boundary, next + 1);
            ascend(r->ev);
            return graph_op(r->graph, OP_GUARD, blocked, apply_rule(r, array, wall, 0, *place), value);
        }
        Crossing crossing;
        if (!find_crossing(r, &source, wall->axis, &crossing) || crossing.side != wall->side) continue;
        if (is_from_opposite_face(r, &source, crossing)) continue;
        Place clear = clear_of(r, place, crossing);
        NodeId value = crossing.always ? NO_NODE : read_link(r, array, &clear, boundary, next + 1);
        for (int distance = crossing.last; distance >= crossing.first; distance--)
            value = guard_face(r, crossing, distance,
                               apply_rule(r, array, wall, 0, pinned_at(place, crossing, distance)), value);
        return value;
    }
    return plain_load(r, array, &source);
}

NodeId read_stream(Resolver *r, int array, const Place *place) {
    Evaluator *ev = r->ev;
    unsigned finer = finer_axes(r, array, place);
    if (finer) return average_children(r, read_stream, array, place, finer);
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
    if (!r->streamed.count || boundary_of(ev, r->streamed.items[r->streamed.count - 1]) != boundary)
        VEC_PUSH(ev->arena, r->streamed, array);
    return from_stored(r, array, read_link(r, array, place, boundary, 0));
}
