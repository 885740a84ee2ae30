// A surface of triangles, and the steps from its file to a field's cells. They all allocate from an arena.
#pragma once

#include "io/geometry/load.h"

typedef struct {
    double at[MAX_AXES];
} Point3;

typedef struct {
    Point3 corner[3]; // anticlockwise, seen from outside
} Triangle;

typedef VEC(Triangle) Mesh;

static inline Point3 point_minus(Point3 a, Point3 b) {
    return (Point3){{a.at[0] - b.at[0], a.at[1] - b.at[1], a.at[2] - b.at[2]}};
}

// a + share * step
static inline Point3 point_moved(Point3 a, double share, Point3 step) {
    return (Point3){
        {a.at[0] + share * step.at[0], a.at[1] + share * step.at[1], a.at[2] + share * step.at[2]}};
}

static inline double point_dot(Point3 a, Point3 b) {
    return a.at[0] * b.at[0] + a.at[1] * b.at[1] + a.at[2] * b.at[2];
}

static inline Point3 point_cross(Point3 a, Point3 b) {
    return (Point3){{a.at[1] * b.at[2] - a.at[2] * b.at[1], a.at[2] * b.at[0] - a.at[0] * b.at[2],
                     a.at[0] * b.at[1] - a.at[1] * b.at[0]}};
}

// The normal's length is twice the triangle's area.
static inline Point3 triangle_normal(const Triangle *triangle) {
    const Point3 *corner = triangle->corner;
    return point_cross(point_minus(corner[1], corner[0]), point_minus(corner[2], corner[0]));
}

// Some points: how many, the box round them, and the first. Starts as {0}.
typedef struct {
    int64_t count;
    Point3 low, high, first;
} PointSet;

static inline void point_set_add(PointSet *places, Point3 point) {
    if (places->count++ == 0) places->low = places->high = places->first = point;
    for (int axis = 0; axis < MAX_AXES; axis++) {
        if (point.at[axis] < places->low.at[axis]) places->low.at[axis] = point.at[axis];
        if (point.at[axis] > places->high.at[axis]) places->high.at[axis] = point.at[axis];
    }
}

// The cells with low <= index < high.
typedef struct {
    int64_t low[MAX_AXES], high[MAX_AXES];
} CellBox;

static inline bool box_holds(const CellBox *box, const int64_t cell[MAX_AXES]) {
    for (int axis = 0; axis < MAX_AXES; axis++)
        if (cell[axis] < box->low[axis] || cell[axis] >= box->high[axis]) return false;
    return true;
}

// ---- stl.c

bool stl_parse(Arena *arena, const unsigned char *bytes, size_t length, const char *path, Mesh *mesh,
               Error *error);

// ---- place.c

// A placed mesh is measured in cells, whose centres are the whole numbers. Its coordinates are multiples of
// 1 / CELL_PARTS, so that rays can be tested against it exactly.
enum { CELL_PARTS = 1 << 16 };

PointSet mesh_corners(const Mesh *mesh);
// Along an axis that the geometry lacks, its cells lie at 0.
bool mesh_place(Mesh *mesh, const Placement *placement, const Geometry *geometry, const char *path,
                Error *error);
// The section at 0 along the axis, drawn out into a prism, so that it can be treated as any solid.
Mesh mesh_section(Arena *arena, const Mesh *mesh, int axis);

// ---- edges.c

// Triangles that hang together by their edges form a tree, whose root is the first of them.
typedef struct {
    int parent;      // a root's is itself
    bool is_flipped; // it faces the other way from its parent
    bool is_open;    // of a root: the tree has an open edge
} PatchLink;

typedef struct {
    PointSet open_edges; // the middles of those that an odd number of triangles share
    bool is_orientable;  // neighbours can be made to agree on which side is outside
    bool faces_outwards; // it is closed, and only its cavities face inwards
    PatchLink *patches;  // by triangle
} Topology;

Topology mesh_topology(Arena *arena, const Mesh *mesh);
// The triangle's root, and whether it faces the other way from that.
int patches_find(PatchLink *patches, int triangle, bool *is_flipped);

// ---- shells.c

// For an orientable mesh. True if solids now face outwards and cavities inwards; otherwise it has no cavity,
// and all shells face the same way.
bool mesh_orient(Arena *arena, Mesh *mesh, PatchLink *patches);

// ---- rays.c

typedef struct {
    double at; // along the ray
    int triangle;
    int winding; // 1 if the ray meets the outer side, else -1
} RayCrossing;

// The lines along one axis through the centres of a box's cells, each with all its crossings in order.
typedef struct {
    int axis, across[2];
    CellBox box;
    int64_t count;
    int64_t *first; // ray r has the crossings from first[r] up to first[r + 1]
    RayCrossing *crossings;
} Rays;

Rays rays_cast(Arena *arena, const Mesh *mesh, const CellBox *box, int axis);
// The ray's first cell in the box.
void ray_start(const Rays *rays, int64_t ray, int64_t cell[MAX_AXES]);

// ---- solid.c

// The cells whose centres are inside a mesh.
typedef struct {
    CellBox box; // of `votes`
    int64_t stride[MAX_AXES];
    int8_t *votes; // positive inside
    PointSet thin; // where the mesh is thinner than a cell
} Solid;

// It is right in the `wanted` cells. `axes` are those that the mesh is no prism along.
Solid solid_of(Arena *arena, const Mesh *mesh, const Topology *topology, const CellBox *wanted,
               unsigned axes);

static inline int8_t *solid_votes(const Solid *solid, const int64_t cell[MAX_AXES]) {
    int64_t at = 0;
    for (int axis = 0; axis < MAX_AXES; axis++)
        at += (cell[axis] - solid->box.low[axis]) * solid->stride[axis];
    return solid->votes + at;
}

static inline bool solid_holds(const Solid *solid, const int64_t cell[MAX_AXES]) {
    return box_holds(&solid->box, cell) && *solid_votes(solid, cell) > 0;
}

// How many cells along x, from this one and before `end`, are like it; it may give fewer, but at least one.
int64_t solid_run(const Solid *solid, const int64_t cell[MAX_AXES], int64_t end);

// ---- distance.c

// Calls `visit`, from several threads, for each cell of the box that is nearer to the mesh than `band`.
// `spacing` is a cell's size. False if memory ran out.
typedef void DistanceVisitor(void *context, const int64_t cell[MAX_AXES], double distance);
bool mesh_distances(const Mesh *mesh, const CellBox *box, Point3 spacing, double band, int threads,
                    DistanceVisitor *visit, void *context);
