// Finds where *rays*, the lines along one axis through the cells' centres, cross a placed mesh.
//
// Each triangle is projected along that axis, and a ray crosses it if it lies on one side of all three edges.
// The test is exact, in integers. A ray through an edge or a corner counts as passing just beyond it, so no
// crossing is missed or counted twice: one through the diagonal of a cube's face crosses just one of that
// face's two triangles. The windings of a ray through a closed, oriented mesh thus add up to zero.
#include "core/base/integer.h"
#include "io/geometry/mesh.h"

#include <math.h>
#include <stdlib.h>

__extension__ typedef __int128 Area;

// A triangle as the rays see it, in parts of a cell.
typedef struct {
    int64_t u[3], v[3];
    double depth[3];
} Projection;

// Twice the area between the edge opposite corner i and the point. `*side` is its sign after the point has
// moved a little along u, and far less along v.
static Area edge_area(const Projection *projection, int i, int64_t u, int64_t v, int *side) {
    int from = (i + 1) % 3, to = (i + 2) % 3;
    int64_t du = projection->u[to] - projection->u[from], dv = projection->v[to] - projection->v[from];
    Area area = (Area)du * (v - projection->v[from]) - (Area)dv * (u - projection->u[from]);
    Area decisive = area ? area : dv ? -dv : du;
    *side = (decisive > 0) - (decisive < 0);
    return area;
}

// The winding is 0 if the ray misses.
static RayCrossing cross(const Projection *projection, int64_t u, int64_t v) {
    Area area[3];
    int side[3];
    for (int i = 0; i < 3; i++) {
        area[i] = edge_area(projection, i, u * CELL_PARTS, v * CELL_PARTS, &side[i]);
        if (side[i] == 0 || side[i] != side[0]) return (RayCrossing){0};
    }
    const double *depth = projection->depth;
    double rise = (double)area[1] * (depth[1] - depth[0]) + (double)area[2] * (depth[2] - depth[0]);
    double at = depth[0] + rise / (double)(area[0] + area[1] + area[2]);
    return (RayCrossing){.at = rint(at * CELL_PARTS) / CELL_PARTS, .winding = side[0]};
}

// The cells from span[0] to span[1] hold all that the projection covers in row v. A long sliver has few of
// them.
static void row_span(const Projection *projection, int64_t v, int64_t span[2]) {
    span[0] = INT64_MAX;
    span[1] = INT64_MIN;
    for (int from = 0; from < 3; from++) {
        int to = (from + 1) % 3;
        int64_t before = projection->v[from] - v * CELL_PARTS, after = projection->v[to] - v * CELL_PARTS;
        if ((before > 0) == (after > 0)) continue;
        double share = (double)before / (double)(before - after);
        int64_t u =
            projection->u[from] + (int64_t)(share * (double)(projection->u[to] - projection->u[from]));
        enum { ROUNDING = 4 };
        span[0] = least(span[0], ceil_div(u - ROUNDING, CELL_PARTS));
        span[1] = most(span[1], floor_div(u + ROUNDING, CELL_PARTS));
    }
}

// The cells' centres between three coordinates.
static int64_t first_whole(const int64_t parts[3]) {
    return ceil_div(least(parts[0], least(parts[1], parts[2])), CELL_PARTS);
}

static int64_t last_whole(const int64_t parts[3]) {
    return floor_div(most(parts[0], most(parts[1], parts[2])), CELL_PARTS);
}

static int64_t rays_in_row(const Rays *rays) {
    return rays->box.high[rays->across[0]] - rays->box.low[rays->across[0]];
}

// Without room for the crossings it only counts them. With room it takes the counts down again.
static void cast_at(Rays *rays, const Mesh *mesh, int number) {
    Projection projection;
    int u_axis = rays->across[0], v_axis = rays->across[1];
    for (int i = 0; i < 3; i++) {
        const double *at = mesh->items[number].corner[i].at;
        projection.u[i] = (int64_t)(at[u_axis] * CELL_PARTS);
        projection.v[i] = (int64_t)(at[v_axis] * CELL_PARTS);
        projection.depth[i] = at[rays->axis];
    }
    const int64_t *low = rays->box.low, *high = rays->box.high;
    if (first_whole(projection.u) > last_whole(projection.u)) return;
    int64_t first_row = first_whole(projection.v), last_row = last_whole(projection.v);
    for (int64_t v = most(first_row, low[v_axis]), span[2]; v <= last_row && v < high[v_axis]; v++) {
        row_span(&projection, v, span);
        for (int64_t u = most(span[0], low[u_axis]); u <= span[1] && u < high[u_axis]; u++) {
            RayCrossing crossing = cross(&projection, u, v);
            if (!crossing.winding) continue;
            crossing.triangle = number;
            crossing.winding *= rays->axis == 1 ? 1 : -1; // along y, the axes across are left-handed
            int64_t *first = &rays->first[u - low[u_axis] + (v - low[v_axis]) * rays_in_row(rays)];
            if (rays->crossings)
                rays->crossings[--*first] = crossing;
            else
                ++*first;
        }
    }
}

static int nearer_first(const void *a, const void *b) {
    const RayCrossing *first = a, *second = b;
    if (first->at != second->at) return first->at < second->at ? -1 : 1;
    return first->winding != second->winding ? first->winding - second->winding
                                             : first->triangle - second->triangle;
}

Rays rays_cast(Arena *arena, const Mesh *mesh, const CellBox *box, int axis) {
    Rays rays = {axis, {axis == 0 ? 1 : 0, axis == 2 ? 1 : 2}, .box = *box};
    rays.count = rays_in_row(&rays) * (box->high[rays.across[1]] - box->low[rays.across[1]]);
    rays.first = ARENA_NEW(arena, int64_t, rays.count + 1);
    for (int t = 0; t < mesh->count; t++) cast_at(&rays, mesh, t);
    for (int64_t ray = 0; ray < rays.count; ray++) rays.first[ray + 1] += rays.first[ray];
    rays.crossings = ARENA_NEW(arena, RayCrossing, rays.first[rays.count] + 1);
    for (int t = 0; t < mesh->count; t++) cast_at(&rays, mesh, t);
    for (int64_t ray = 0; ray < rays.count; ray++)
        qsort(rays.crossings + rays.first[ray], rays.first[ray + 1] - rays.first[ray], sizeof(RayCrossing),
              nearer_first);
    return rays;
}

void ray_start(const Rays *rays, int64_t ray, int64_t cell[MAX_AXES]) {
    for (int axis = 0; axis < MAX_AXES; axis++) cell[axis] = rays->box.low[axis];
    cell[rays->across[0]] += ray % rays_in_row(rays);
    cell[rays->across[1]] += ray / rays_in_row(rays);
}
