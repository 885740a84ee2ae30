#include "gen/evaluate/builtins/mesh.h"

#include "gen/evaluate/statements/launch.h"

static NodeId optional_scalar(Evaluator *ev, const Value *value, const char *what) {
    return value ? resolve_scalar(ev, value_as_scalar(ev, value, what)) : NO_NODE;
}

// Along a grid axis that the field lacks, the section goes through the mesh's middle wherever that is.
static void set_center(Evaluator *ev, MeshLoad *mesh, const Value *center, unsigned axes) {
    int dims = ev->program->grid.dims;
    if (center->kind != VALUE_VECTOR || center->count < dims || center->count > MAX_AXES)
        fail(ev, "`center` takes a vector with a component for each of the grid's axes, but this is %s",
             value_describe(ev, center));
    for (int axis = 0; axis < center->count; axis++) {
        NodeId node = optional_scalar(ev, center->items[axis], "each component of `center`");
        if (axis >= dims || axes >> axis & 1) mesh->center[axis] = node;
    }
}

static void set_rotation(Evaluator *ev, MeshLoad *mesh, const Value *rotate) {
    if (rotate->kind != VALUE_VECTOR) {
        mesh->rotate[MAX_AXES - 1] = optional_scalar(ev, rotate, "`rotate`");
        return;
    }
    if (rotate->count != MAX_AXES)
        fail(ev, "`rotate` takes degrees about x, y and z, or one number for z, but this is %s",
             value_describe(ev, rotate));
    for (int axis = 0; axis < MAX_AXES; axis++)
        mesh->rotate[axis] = optional_scalar(ev, rotate->items[axis], "each component of `rotate`");
}

static bool asks_for_distance(Evaluator *ev, const Value *distance) {
    if (!distance) return false;
    if (distance->kind != VALUE_TRUTH || distance->known != KNOWN_WHEN_COMPILING)
        fail(ev, "`distance` takes `true` or `false`, but this is %s", value_describe(ev, distance));
    return distance->formula == graph_truth(&ev->formulas, true);
}

const MeshLoad *mesh_options(Evaluator *ev, const Value *const options[MESH_OPTIONS], unsigned axes) {
    MeshLoad *mesh = ARENA_NEW(ev->arena, MeshLoad, 1);
    mesh->is_distance = asks_for_distance(ev, options[MESH_DISTANCE]);
    if (options[MESH_SIZE] && options[MESH_SCALE]) fail(ev, "give `size` or `scale`, not both");
    if (options[MESH_BAND] && !mesh->is_distance) fail(ev, "`band` is only for `distance = true`");
    if (options[MESH_CENTER]) set_center(ev, mesh, options[MESH_CENTER], axes);
    if (options[MESH_ROTATE]) set_rotation(ev, mesh, options[MESH_ROTATE]);
    mesh->size = optional_scalar(ev, options[MESH_SIZE], "`size`");
    mesh->scale = optional_scalar(ev, options[MESH_SCALE], "`scale`");
    mesh->band = optional_scalar(ev, options[MESH_BAND], "`band`");
    return mesh;
}
