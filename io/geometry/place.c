// Scaling, rotating and moving a mesh onto the grid, and cutting it where the grid lacks an axis.
#include "io/geometry/mesh.h"

#include <math.h>

// Within so many cells, every multiple of 1 / CELL_PARTS is exact in a double.
static const double farthest_corner = 0x1p35;

PointSet mesh_corners(const Mesh *mesh) {
    PointSet corners = {0};
    VEC_EACH (triangle, *mesh)
        for (int i = 0; i < 3; i++) point_set_add(&corners, triangle->corner[i]);
    return corners;
}

static double snapped(double cells) {
    return rint(cells * CELL_PARTS) / CELL_PARTS;
}

static bool check_placement(const Placement *placement, const char *path, Error *error) {
    const char *fault = NULL;
    for (int axis = 0; axis < MAX_AXES; axis++) {
        if (!isfinite(placement->center[axis])) fault = "`center` must be finite";
        if (!isfinite(placement->rotate[axis])) fault = "`rotate` must be finite";
    }
    if (placement->has_size && !(placement->size > 0 && isfinite(placement->size)))
        fault = "`size` must be a positive number";
    if (placement->has_scale && !(placement->scale > 0 && isfinite(placement->scale)))
        fault = "`scale` must be a positive number";
    return !fault || error_set(error, STATUS_BAD_INPUT, "cannot place %s: %s", path, fault);
}

// The language's own sine, so that every machine gets the same cells. Quarter turns are exact.
static double sine_of(double degrees) {
    double within_turn = fmod(degrees, 360);
    double sine = op_apply(OP_SIN, PRECISION_F64, (double[MAX_OPERANDS]){within_turn * (M_PI / 180)});
    return fmod(within_turn, 90) == 0 ? rint(sine) : sine;
}

// Row i of the matrix gives coordinate i.
static void rotate_rows(Point3 rows[MAX_AXES], int axis, double degrees) {
    double sine = sine_of(degrees), cosine = sine_of(degrees + 90);
    Point3 *u = &rows[(axis + 1) % MAX_AXES], *v = &rows[(axis + 2) % MAX_AXES];
    Point3 old_u = *u, old_v = *v, zero = {{0}};
    *u = point_moved(point_moved(zero, cosine, old_u), -sine, old_v);
    *v = point_moved(point_moved(zero, sine, old_u), cosine, old_v);
}

// A corner goes to rows * (corner - middle) + target.
typedef struct {
    Point3 rows[MAX_AXES], middle, target;
} Motion;

static Motion motion_of(const Mesh *mesh, const Placement *placement, const Geometry *geometry) {
    PointSet corners = mesh_corners(mesh);
    Point3 sides = point_minus(corners.high, corners.low);
    Motion motion = {.middle = point_moved(corners.low, 0.5, sides)};
    double longest = fmax(sides.at[0], fmax(sides.at[1], sides.at[2]));
    double units = placement->has_scale ? placement->scale : 1;
    double scale = placement->has_size && longest > 0 ? placement->size / longest : units;
    for (int axis = 0; axis < MAX_AXES; axis++) motion.rows[axis].at[axis] = scale;
    for (int axis = 0; axis < MAX_AXES; axis++) rotate_rows(motion.rows, axis, placement->rotate[axis]);
    for (int axis = 0; axis < MAX_AXES; axis++) {
        bool has_axis = geometry->axes >> axis & 1;
        double own = has_axis ? units * motion.middle.at[axis] : 0;
        double center = placement->has_center[axis] ? placement->center[axis] : own;
        double cell = geometry->spacing[has_axis ? axis : __builtin_ctz(geometry->axes)];
        motion.rows[axis] = point_moved((Point3){{0}}, 1 / cell, motion.rows[axis]);
        motion.target.at[axis] = has_axis ? (center - geometry->origin[axis]) / cell - 0.5 : center / cell;
    }
    return motion;
}

bool mesh_place(Mesh *mesh, const Placement *placement, const Geometry *geometry, const char *path,
                Error *error) {
    if (!check_placement(placement, path, error)) return false;
    Motion motion = motion_of(mesh, placement, geometry);
    bool is_near = true;
    VEC_EACH (triangle, *mesh)
        for (Point3 *corner = triangle->corner; corner < triangle->corner + 3; corner++) {
            Point3 arm = point_minus(*corner, motion.middle);
            for (int axis = 0; axis < MAX_AXES; axis++) {
                corner->at[axis] = snapped(point_dot(motion.rows[axis], arm) + motion.target.at[axis]);
                is_near &= fabs(corner->at[axis]) < farthest_corner;
            }
        }
    return is_near ||
           error_set(error, STATUS_BAD_INPUT,
                     "cannot place %s: it reaches over %.1e cells from the grid; check its units, or "
                     "give `center` and `size`",
                     path, farthest_corner);
}

// Both triangles at an edge name its ends in the same order, so they get the same point.
static Point3 cut_edge(Point3 below, Point3 above, int axis, double height) {
    Point3 cut =
        point_moved(below, below.at[axis] / (below.at[axis] - above.at[axis]), point_minus(above, below));
    for (int i = 0; i < MAX_AXES; i++) cut.at[i] = i == axis ? height : snapped(cut.at[i]);
    return cut;
}

Mesh mesh_section(Arena *arena, const Mesh *mesh, int axis) {
    Mesh prism = {0};
    VEC_EACH (triangle, *mesh) {
        Point3 wall[4];
        bool is_cut = false;
        for (int i = 0; i < 3; i++) {
            Point3 from = triangle->corner[i], to = triangle->corner[(i + 1) % 3];
            bool rises = to.at[axis] > 0;
            if ((from.at[axis] > 0) == rises) continue;
            is_cut = true;
            Point3 *side = wall + (rises ? 0 : 2), below = rises ? from : to, above = rises ? to : from;
            side[0] = cut_edge(below, above, axis, rises ? -1 : 1);
            side[1] = cut_edge(below, above, axis, rises ? 1 : -1);
        }
        if (!is_cut) continue;
        VEC_PUSH(arena, prism, (Triangle){{wall[0], wall[1], wall[2]}});
        VEC_PUSH(arena, prism, (Triangle){{wall[0], wall[2], wall[3]}});
    }
    return prism;
}
