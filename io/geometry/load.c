// From an .stl file to an array, with warnings about what the grid makes of the mesh.
#include "core/base/integer.h"
#include "core/base/text.h"
#include "io/formats/disk.h"
#include "io/geometry/mesh.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// The band is so many cells wide, since a boundary rule reads the distance one diagonal away.
static const double usual_band = 3;
// A centre on the surface that counts as inside needs a negative distance, so it is this many cells deep.
static const double least_depth = 1e-4;

typedef struct {
    Arena *arena;
    const MeshRequest *request;
    const Geometry *geometry;
    const ComponentView *into;
    Error *error;
    MappedFile file;
    CellBox wanted;
    Mesh mesh;
    Solid solid;
    double widest_cell;
} MeshLoading;

// ---- Warnings

// The text is in the grid's coordinates.
static const char *point_text(const MeshLoading *loading, Point3 point) {
    const Geometry *geometry = loading->geometry;
    Text text = {.arena = loading->arena};
    for (int axis = 0; axis < MAX_AXES; axis++)
        if (geometry->axes >> axis & 1)
            text_format(&text, "%s%.5g", text.length ? ", " : "",
                        geometry->origin[axis] + (point.at[axis] + 0.5) * geometry->spacing[axis]);
    return arena_format(loading->arena, "(%s)", text_string(&text));
}

static const char *span_text(const MeshLoading *loading, Point3 low, Point3 high) {
    return arena_format(loading->arena, "from %s to %s", point_text(loading, low), point_text(loading, high));
}

static void warn(const MeshLoading *loading, const char *text) {
    const MeshRequest *request = loading->request;
    request->warn(request->context, arena_format(loading->arena, "%s %s", request->path, text));
}

static void warn_of_places(const MeshLoading *loading, const PointSet *places, const char *fault,
                           const char *effect) {
    if (places->count == 0) return;
    Text text = {.arena = loading->arena};
    text_format(&text, "is %s at %s", fault, point_text(loading, places->first));
    if (places->count > 1)
        text_format(&text, " and %lld more place%s in the box %s", (long long)places->count - 1,
                    places->count > 2 ? "s" : "", span_text(loading, places->low, places->high));
    text_format(&text, "; %s", effect);
    warn(loading, text_string(&text));
}

// Longer than the grid along every axis and far longer along one, as when millimetres are taken for metres.
static bool dwarfs_grid(const MeshLoading *loading, const PointSet *corners) {
    double least_ratio = INFINITY, greatest_ratio = 0;
    for (int axis = 0; axis < MAX_AXES; axis++) {
        if (!(loading->geometry->axes >> axis & 1)) continue;
        double ratio =
            (corners->high.at[axis] - corners->low.at[axis]) / (double)loading->geometry->cells[axis];
        least_ratio = fmin(least_ratio, ratio);
        greatest_ratio = fmax(greatest_ratio, ratio);
    }
    return least_ratio > 1 && greatest_ratio > 10;
}

static void warn_if_misplaced(const MeshLoading *loading) {
    PointSet corners = mesh_corners(&loading->mesh);
    Point3 low, high;
    bool is_outside = false;
    for (int axis = 0; axis < MAX_AXES; axis++) {
        low.at[axis] = -0.5;
        high.at[axis] = (double)loading->geometry->cells[axis] - 0.5;
        is_outside |= corners.high.at[axis] <= low.at[axis] || corners.low.at[axis] >= high.at[axis];
    }
    if (corners.count == 0)
        warn(loading, "is not cut by the plane of the field's cells");
    else if (is_outside || dwarfs_grid(loading, &corners))
        warn(loading,
             arena_format(loading->arena,
                          "%s the grid: it reaches %s, and the grid %s; check its units, or "
                          "give `center` and `size`",
                          is_outside ? "lies outside" : "is far larger than",
                          span_text(loading, corners.low, corners.high), span_text(loading, low, high)));
}

// Each process has looked only at its own planes.
static bool collect_thin_places(MeshLoading *loading) {
    const MeshRequest *request = loading->request;
    PointSet *thin = &loading->solid.thin, *all = request->collect(request->context, thin, sizeof *thin);
    if (!all) return false;
    *thin = (PointSet){0};
    for (const PointSet *places = all; places < all + request->processes; places++) {
        if (places->count == 0) continue;
        int64_t count = thin->count + places->count;
        point_set_add(thin, places->first);
        point_set_add(thin, places->low);
        point_set_add(thin, places->high);
        thin->count = count;
    }
    free(all);
    return true;
}

// ---- Filling the array

static void set_cell(const MeshLoading *loading, const int64_t cell[MAX_AXES], double value) {
    const int64_t *low = loading->wanted.low;
    component_set(loading->into, (int64_t[]){cell[0] - low[0], cell[1] - low[1], cell[2] - low[2]}, value);
}

// It goes by runs of equal cells, whose bytes double with each copy.
static void fill_row(const MeshLoading *loading, int64_t y, int64_t z, double inside, double outside) {
    const int64_t *low = loading->wanted.low, *stride = loading->into->stride;
    int64_t size = storage_bytes(loading->into->storage);
    char *row = (char *)loading->into->data + ((y - low[1]) * stride[1] + (z - low[2]) * stride[2]) * size;
    for (int64_t cell[MAX_AXES] = {low[0], y, z}, count; cell[0] < loading->wanted.high[0];
         cell[0] += count) {
        count = solid_run(&loading->solid, cell, loading->wanted.high[0]);
        set_cell(loading, cell, solid_holds(&loading->solid, cell) ? inside : outside);
        char *run = row + (cell[0] - low[0]) * size;
        for (int64_t done = 1; done < count; done *= 2)
            memcpy(run + done * size, run, least(done, count - done) * size);
    }
}

static void fill(const MeshLoading *loading, double inside, double outside) {
    const int64_t *low = loading->wanted.low, *high = loading->wanted.high;
    for (int64_t z = low[2]; z < high[2]; z++)
        for (int64_t y = low[1]; y < high[1]; y++) fill_row(loading, y, z, inside, outside);
}

static void set_distance(void *context, const int64_t cell[MAX_AXES], double distance) {
    const MeshLoading *loading = context;
    bool is_inside = solid_holds(&loading->solid, cell);
    set_cell(loading, cell, is_inside ? -fmax(distance, least_depth * loading->widest_cell) : distance);
}

static bool fill_distances(MeshLoading *loading) {
    const Geometry *geometry = loading->geometry;
    Point3 spacing;
    for (int axis = 0; axis < MAX_AXES; axis++)
        if (geometry->axes >> axis & 1)
            loading->widest_cell = fmax(loading->widest_cell, geometry->spacing[axis]);
    for (int axis = 0; axis < MAX_AXES; axis++)
        spacing.at[axis] = geometry->axes >> axis & 1 ? geometry->spacing[axis] : loading->widest_cell;
    double band = loading->request->has_band ? loading->request->band : usual_band * loading->widest_cell;
    if (!(band > 0 && isfinite(band)))
        return error_set(loading->error, STATUS_BAD_INPUT, "`band` must be a positive number, not %g", band);
    fill(loading, -band, band);
    return mesh_distances(&loading->mesh, &loading->wanted, spacing, band, loading->request->threads,
                          set_distance, loading) ||
           error_out_of_memory(loading->error);
}

// ---- The steps

static bool parse(void *context) {
    MeshLoading *loading = context;
    return stl_parse(loading->arena, loading->file.bytes, loading->file.length, loading->request->path,
                     &loading->mesh, loading->error);
}

static bool read_mesh(MeshLoading *loading) {
    bool ok = disk_map_file(&loading->file, loading->request->path, loading->error) &&
              arena_protect(loading->arena, parse, loading, loading->error);
    disk_unmap_file(&loading->file);
    return ok;
}

bool mesh_load(Arena *arena, const MeshRequest *request, const Geometry *geometry, Planes planes,
               const ComponentView *into, Error *error) {
    MeshLoading loading = {arena, request, geometry, into, .error = error};
    planes_as_box(geometry, planes, loading.wanted.low, loading.wanted.high);
    if (!read_mesh(&loading) ||
        !mesh_place(&loading.mesh, &request->placement, geometry, request->path, error))
        return false;
    Topology topology = mesh_topology(arena, &loading.mesh);
    topology.faces_outwards = topology.is_orientable && mesh_orient(arena, &loading.mesh, topology.patches) &&
                              !topology.open_edges.count;
    for (int axis = 0; axis < MAX_AXES; axis++)
        if (!(geometry->axes >> axis & 1)) loading.mesh = mesh_section(arena, &loading.mesh, axis);
    loading.solid = solid_of(arena, &loading.mesh, &topology, &loading.wanted, geometry->axes);
    if (request->collect && !collect_thin_places(&loading)) return false;
    warn_if_misplaced(&loading);
    warn_of_places(&loading, &topology.open_edges, "open", "what is inside near there is a guess");
    warn_of_places(&loading, &loading.solid.thin, "thinner than a cell", "it may have gaps there, or vanish");
    if (request->is_distance) return fill_distances(&loading);
    fill(&loading, 1, 0);
    return true;
}
