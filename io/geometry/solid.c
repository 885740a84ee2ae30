// Which cells are inside a mesh, and where it is too thin for them.
//
// Rays along one axis settle a closed mesh. A ray through a hole enters and never leaves, so it abstains,
// and the rays along the other axes vote.
#include "core/base/integer.h"
#include "io/geometry/mesh.h"

#include <math.h>

enum {
    NEIGHBOURHOOD = 2, // a part with no solid cell within this many is lost
    VOTE_INSIDE = 3,   // a little more than one against, so that a tie is inside
    VOTE_OUTSIDE = -2,
    DECISIVE = 8, // the weight of a vote that the other two cannot overturn
};

typedef struct {
    const Mesh *mesh;
    const Topology *topology;
    const CellBox *wanted;
    Solid solid;
} Voxeliser;

// Winding keeps overlapping solids whole, but it needs triangles that agree on the outside. Where it
// is known which side that is, overlapping cavities are joined too.
static bool is_inside(const Voxeliser *voxeliser, int winding) {
    if (voxeliser->topology->faces_outwards) return winding > 0;
    return voxeliser->topology->is_orientable ? winding != 0 : winding % 2 != 0;
}

static bool ray_leaves(const Voxeliser *voxeliser, const Rays *rays, int64_t ray) {
    int winding = 0;
    for (int64_t i = rays->first[ray]; i < rays->first[ray + 1]; i++) winding += rays->crossings[i].winding;
    return !is_inside(voxeliser, winding);
}

// ---- Thin places

static void nearest_cell(Point3 point, int64_t cell[MAX_AXES]) {
    for (int axis = 0; axis < MAX_AXES; axis++) cell[axis] = llrint(point.at[axis]);
}

static Point3 unit_normal(const Voxeliser *voxeliser, const RayCrossing *crossing) {
    Point3 normal = triangle_normal(&voxeliser->mesh->items[crossing->triangle]);
    return point_moved((Point3){{0}}, crossing->winding / sqrt(point_dot(normal, normal)), normal);
}

// A short passage is a thin wall only if its two faces are near parallel; any ray may clip a corner.
static void check_passage(Voxeliser *voxeliser, const Rays *rays, int64_t ray, const RayCrossing *in,
                          const RayCrossing *out) {
    static const double nearly_a_cell = 0.999, least_facing = 0.5, least_parallel = 0.9;
    double length = out->at - in->at;
    if (length * least_facing >= nearly_a_cell) return;
    Point3 normal = unit_normal(voxeliser, in);
    double facing = fabs(normal.at[rays->axis]), parallel = point_dot(normal, unit_normal(voxeliser, out));
    if (facing < least_facing || parallel < least_parallel || length * facing >= nearly_a_cell) return;
    int64_t cell[MAX_AXES];
    ray_start(rays, ray, cell);
    Point3 middle = {{(double)cell[0], (double)cell[1], (double)cell[2]}};
    middle.at[rays->axis] = in->at + length / 2;
    nearest_cell(middle, cell);
    if (box_holds(voxeliser->wanted, cell)) point_set_add(&voxeliser->solid.thin, middle);
}

static bool has_solid_near(const Solid *solid, const int64_t centre[MAX_AXES]) {
    static const int steps[2 * NEIGHBOURHOOD + 1] = {0, -1, 1, -2, 2};
    for (int k = 0; k < COUNT_OF(steps); k++)
        for (int j = 0; j < COUNT_OF(steps); j++)
            for (int i = 0; i < COUNT_OF(steps); i++)
                if (solid_holds(
                        solid, (int64_t[]){centre[0] + steps[i], centre[1] + steps[j], centre[2] + steps[k]}))
                    return true;
    return false;
}

// Wires and specks can lie between all the rays.
static void find_lost_parts(Voxeliser *voxeliser, unsigned axes) {
    VEC_EACH (triangle, *voxeliser->mesh) {
        Point3 middle = {{0}};
        for (int axis = 0; axis < MAX_AXES; axis++)
            for (int i = 0; axes >> axis & 1 && i < 3; i++)
                middle.at[axis] += triangle->corner[i].at[axis] / 3;
        int64_t cell[MAX_AXES];
        nearest_cell(middle, cell);
        if (box_holds(voxeliser->wanted, cell) && !has_solid_near(&voxeliser->solid, cell))
            point_set_add(&voxeliser->solid.thin, middle);
    }
}

// ---- Following the rays

// Adds the votes to the ray's cells with from <= index < to.
static void vote(const Solid *solid, const Rays *rays, int64_t ray, double from, double to, int votes) {
    int axis = rays->axis;
    int64_t cell[MAX_AXES], stride = solid->stride[axis];
    ray_start(rays, ray, cell);
    cell[axis] = (int64_t)fmax(ceil(from), (double)solid->box.low[axis]);
    int64_t count = (int64_t)fmin(ceil(to), (double)solid->box.high[axis]) - cell[axis];
    int8_t *first = count > 0 ? solid_votes(solid, cell) : NULL;
    for (int64_t i = 0; i < count; i++) first[i * stride] += votes;
}

static void follow_ray(Voxeliser *voxeliser, const Rays *rays, int64_t ray, int weight) {
    if (weight) vote(&voxeliser->solid, rays, ray, -INFINITY, INFINITY, weight * VOTE_OUTSIDE);
    int winding = 0;
    const RayCrossing *in = NULL, *end = rays->crossings + rays->first[ray + 1];
    for (const RayCrossing *crossing = rays->crossings + rays->first[ray]; crossing < end; crossing++) {
        if (!in) in = crossing;
        winding += crossing->winding;
        bool touches_next = crossing + 1 < end && crossing[1].at == crossing->at;
        if (is_inside(voxeliser, winding) || touches_next) continue;
        if (weight)
            vote(&voxeliser->solid, rays, ray, in->at, crossing->at, weight * (VOTE_INSIDE - VOTE_OUTSIDE));
        if (crossing->at > in->at) check_passage(voxeliser, rays, ray, in, crossing);
        in = NULL;
    }
}

// Returns true if every ray had its say.
static bool follow_rays(Voxeliser *voxeliser, const Rays *rays, int weight) {
    bool all_leave = true;
    for (int64_t ray = 0; ray < rays->count; ray++) {
        bool leaves = ray_leaves(voxeliser, rays, ray);
        if (leaves) follow_ray(voxeliser, rays, ray, weight);
        all_leave &= leaves;
    }
    return all_leave;
}

// The wanted cells and their neighbourhoods, as far as the mesh reaches.
static Solid empty_solid(Arena *arena, const Mesh *mesh, const CellBox *wanted, unsigned axes) {
    PointSet corners = mesh_corners(mesh);
    Solid solid = {0};
    int64_t cells = 1;
    for (int axis = 0; axis < MAX_AXES; axis++) {
        int margin = axes >> axis & 1 ? NEIGHBOURHOOD : 0;
        int64_t low = most(wanted->low[axis] - margin, (int64_t)ceil(corners.low.at[axis]));
        int64_t high = least(wanted->high[axis] + margin, (int64_t)floor(corners.high.at[axis]) + 1);
        solid.box.low[axis] = low;
        solid.box.high[axis] = most(low, high);
        solid.stride[axis] = cells;
        cells *= solid.box.high[axis] - low;
    }
    solid.votes = ARENA_NEW(arena, int8_t, cells + 1);
    return solid;
}

Solid solid_of(Arena *arena, const Mesh *mesh, const Topology *topology, const CellBox *wanted,
               unsigned axes) {
    Voxeliser voxeliser = {mesh, topology, wanted, empty_solid(arena, mesh, wanted, axes)};
    int weight = topology->open_edges.count ? 1 : DECISIVE;
    for (int axis = 0; axis < MAX_AXES; axis++) {
        if (!(axes >> axis & 1)) continue;
        Rays rays = rays_cast(arena, mesh, &voxeliser.solid.box, axis);
        bool all_voted = follow_rays(&voxeliser, &rays, weight);
        if (weight == DECISIVE) weight = all_voted ? 0 : 1;
    }
    find_lost_parts(&voxeliser, axes);
    return voxeliser.solid;
}

int64_t solid_run(const Solid *solid, const int64_t cell[MAX_AXES], int64_t end) {
    const CellBox *box = &solid->box;
    if (!box_holds(box, cell)) return (cell[0] < box->low[0] ? least(box->low[0], end) : end) - cell[0];
    const int8_t *votes = solid_votes(solid, cell);
    int64_t count = 1, most_cells = least(box->high[0], end) - cell[0];
    while (count < most_cells && votes[count] == votes[0]) count++;
    return count;
}
