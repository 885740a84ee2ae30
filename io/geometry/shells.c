// Flips a placed mesh's triangles so that solids face outwards and cavities inwards, whatever the file does.
//
// A *shell* is a set of triangles that hang together by their edges. Its triangles are first made to agree
// with the greater part of its area. A closed shell is then a *cavity* if it lies wholly within a solid shell
// that the file winds the other way. Any other is a solid. So of two spheres that are wound opposite ways,
// the smaller is a hollow if it lies inside the larger, and a mirrored part if it sticks out. Open shells may
// be patches of one surface, so they keep their directions and count as one shell.
#include "io/geometry/mesh.h"

#include <math.h>
#include <stdlib.h>

// Nesting is seen by rays: one for each cell, but within these bounds across the mesh.
enum { LEAST_RAYS = 64, MOST_RAYS = 1024 };

// By less than this share of the rays' spacing, a shell only touches the surface of another.
static const double touching = 1.0 / 64;

typedef struct {
    double volume; // positive if it faces outwards
    PointSet corners;
    bool is_seen;        // by any ray
    VEC(int) enclosures; // the larger shells that hold all that was seen of it
    int winding;         // of the ray that is being followed
    bool is_cavity;
} Shell;

typedef struct {
    Arena *arena;
    Mesh *mesh;
    int *shell_of; // by triangle
    VEC(Shell) shells;
} Assembly;

static void flip(Triangle *triangle) {
    Point3 second = triangle->corner[1];
    triangle->corner[1] = triangle->corner[2];
    triangle->corner[2] = second;
}

// ---- Finding the shells

// Gives each triangle the first of its shell, and flips those that disagree with most of it.
static void make_shells_agree(Assembly *assembly, PatchLink *patches) {
    Mesh *mesh = assembly->mesh;
    double *lean = ARENA_NEW(assembly->arena, double, mesh->count);
    bool *is_flipped = ARENA_NEW(assembly->arena, bool, mesh->count);
    for (int t = 0; t < mesh->count; t++) {
        Point3 normal = triangle_normal(&mesh->items[t]);
        assembly->shell_of[t] = patches_find(patches, t, &is_flipped[t]);
        lean[assembly->shell_of[t]] += (is_flipped[t] ? -1 : 1) * sqrt(point_dot(normal, normal));
    }
    for (int t = 0; t < mesh->count; t++)
        if (is_flipped[t] != (lean[assembly->shell_of[t]] < 0)) flip(&mesh->items[t]);
}

// Shell 0 takes in all that are open.
static void number_shells(Assembly *assembly, const PatchLink *patches) {
    int *number = ARENA_NEW(assembly->arena, int, assembly->mesh->count);
    VEC_PUSH(assembly->arena, assembly->shells, (Shell){0});
    for (int t = 0; t < assembly->mesh->count; t++) {
        int first = assembly->shell_of[t];
        if (!number[first] && !patches[first].is_open) {
            number[first] = assembly->shells.count;
            VEC_PUSH(assembly->arena, assembly->shells, (Shell){0});
        }
        assembly->shell_of[t] = number[first];
        for (int i = 0; i < 3; i++)
            point_set_add(&assembly->shells.items[number[first]].corners, assembly->mesh->items[t].corner[i]);
    }
}

// A volume is measured from the middle of its shell, since an open one has none of its own.
static void measure_shells(Assembly *assembly) {
    for (int t = 0; t < assembly->mesh->count; t++) {
        const Triangle *triangle = &assembly->mesh->items[t];
        Shell *shell = &assembly->shells.items[assembly->shell_of[t]];
        Point3 middle =
            point_moved(shell->corners.low, 0.5, point_minus(shell->corners.high, shell->corners.low));
        shell->volume += point_dot(point_minus(triangle->corner[0], middle), triangle_normal(triangle)) / 6;
    }
}

// ---- Nesting

typedef VEC(int) ShellNumbers;

static bool could_enclose(const Shell *outer, const Shell *inner) {
    for (int axis = 0; axis < MAX_AXES; axis++)
        if (inner->corners.low.at[axis] < outer->corners.low.at[axis] - touching ||
            inner->corners.high.at[axis] > outer->corners.high.at[axis] + touching)
            return false;
    return fabs(outer->volume) > (1 + 1e-9) * fabs(inner->volume);
}

// Notes a segment of a ray that lies in just these shells.
static void note_segment(Assembly *assembly, ShellNumbers around) {
    Shell *shells = assembly->shells.items;
    VEC_EACH (number, around) {
        Shell *shell = &shells[*number];
        for (int i = 0; !shell->is_seen && i < around.count; i++)
            if (could_enclose(&shells[around.items[i]], shell))
                VEC_PUSH(assembly->arena, shell->enclosures, around.items[i]);
        shell->is_seen = true;
        for (int i = shell->enclosures.count - 1; i >= 0; i--)
            if (!shells[shell->enclosures.items[i]].winding)
                shell->enclosures.items[i] = shell->enclosures.items[--shell->enclosures.count];
    }
}

// A ray that passes through a hole is left out. `around` is empty before and after.
static void follow_ray(Assembly *assembly, const RayCrossing *first, const RayCrossing *end,
                       ShellNumbers *around) {
    int winding = 0;
    for (const RayCrossing *crossing = first; crossing < end; crossing++) winding += crossing->winding;
    for (const RayCrossing *crossing = first; winding == 0 && crossing < end; crossing++) {
        if (around->count && crossing->at - crossing[-1].at > touching) note_segment(assembly, *around);
        int number = assembly->shell_of[crossing->triangle];
        Shell *shell = &assembly->shells.items[number];
        if (!shell->winding) VEC_PUSH(assembly->arena, *around, number);
        shell->winding += crossing->winding;
        for (int i = 0; !shell->winding && i < around->count; i++)
            if (around->items[i] == number) around->items[i] = around->items[--around->count];
    }
    for (; around->count; around->count--)
        assembly->shells.items[around->items[around->count - 1]].winding = 0;
}

// The rays cover the whole mesh, so that the answer does not depend on which part of it a grid or a rank
// holds.
static Mesh mesh_for_rays(const Assembly *assembly, CellBox *box) {
    PointSet corners = mesh_corners(assembly->mesh);
    Mesh scaled = {0};
    VEC_EACH (triangle, *assembly->mesh) VEC_PUSH(assembly->arena, scaled, *triangle);
    for (int axis = 0; axis < MAX_AXES; axis++) {
        double start = floor(corners.low.at[axis]), length = ceil(corners.high.at[axis]) - start + 1;
        double scale = length < LEAST_RAYS ? ceil(LEAST_RAYS / length) : fmin(MOST_RAYS / length, 1);
        VEC_EACH (triangle, scaled)
            for (int i = 0; i < 3; i++)
                triangle->corner[i].at[axis] = (triangle->corner[i].at[axis] - start) * scale;
        box->low[axis] = 0;
        box->high[axis] = (int64_t)ceil(length * scale);
    }
    return scaled;
}

static void find_enclosures(Assembly *assembly) {
    CellBox box;
    Mesh scaled = mesh_for_rays(assembly, &box);
    ShellNumbers around = {0};
    for (int axis = 0; axis < MAX_AXES; axis++) {
        Rays rays = rays_cast(assembly->arena, &scaled, &box, axis);
        for (int64_t ray = 0; ray < rays.count; ray++)
            follow_ray(assembly, rays.crossings + rays.first[ray], rays.crossings + rays.first[ray + 1],
                       &around);
    }
}

static int larger_first(const void *a, const void *b) {
    const Shell *first = *(Shell *const *)a, *second = *(Shell *const *)b;
    if (fabs(first->volume) != fabs(second->volume))
        return fabs(first->volume) > fabs(second->volume) ? -1 : 1;
    return (first > second) - (first < second);
}

// The smallest enclosure decides. A shell that slipped between the rays is taken to lie in the largest.
static void find_cavities(Assembly *assembly) {
    int count = assembly->shells.count;
    Shell *shells = assembly->shells.items, **order = ARENA_NEW(assembly->arena, Shell *, count);
    for (int i = 0; i < count; i++) order[i] = &shells[i];
    qsort((void *)order, (size_t)count, sizeof(Shell *), larger_first);
    for (int i = 1; i < count; i++) {
        Shell *shell = order[i];
        const Shell *parent = shell->is_seen ? NULL : order[0];
        VEC_EACH (number, shell->enclosures)
            if (!parent || fabs(shells[*number].volume) < fabs(parent->volume)) parent = &shells[*number];
        shell->is_cavity = parent && !parent->is_cavity && (parent->volume < 0) != (shell->volume < 0);
    }
}

bool mesh_orient(Arena *arena, Mesh *mesh, PatchLink *patches) {
    Assembly assembly = {arena, mesh, .shell_of = ARENA_NEW(arena, int, mesh->count + 1)};
    make_shells_agree(&assembly, patches);
    number_shells(&assembly, patches);
    measure_shells(&assembly);
    bool any_outwards = false, any_inwards = false;
    VEC_EACH (shell, assembly.shells) {
        any_outwards |= shell->volume > 0;
        any_inwards |= shell->volume < 0;
    }
    if (!any_outwards || !any_inwards) return false; // the winding rule then joins them as they are
    find_enclosures(&assembly);
    find_cavities(&assembly);
    for (int t = 0; t < mesh->count; t++) {
        const Shell *shell = &assembly.shells.items[assembly.shell_of[t]];
        if (shell->is_cavity != (shell->volume < 0)) flip(&mesh->items[t]);
    }
    return true;
}
