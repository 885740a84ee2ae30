// `load`: a table when compiling, or the cells of a temporary field when running.
#include "core/base/path.h"
#include "gen/evaluate/builtins/builtins.h"
#include "gen/evaluate/declarations/fields.h"
#include "gen/evaluate/statements/emit.h"
#include "gen/evaluate/statements/launch.h"
#include "gen/evaluate/values/expression.h"

// ---- The options for an .stl file, in the order of the parameters after the path

enum { MESH_CENTER, MESH_SIZE, MESH_SCALE, MESH_ROTATE, MESH_DISTANCE, MESH_BAND, MESH_OPTIONS };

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

// `options` has a value or NULL for each of them. The field has these `axes`.
static const MeshLoad *mesh_options(Evaluator *ev, const Value *const options[MESH_OPTIONS], unsigned axes) {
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

// ---- Reading

// Reads the shape alone if `entries` is NULL.
static FileShape read_data(Evaluator *ev, const char *path, int axes, const double **entries) {
    const DataReader *reader = &ev->request->reader;
    if (entries ? !reader->table : !reader->shape) fail(ev, "data files can't be read here");
    FileShape shape = {0};
    Error *error = ARENA_NEW(ev->arena, Error, 1);
    if (ev->result->files.count >= LIMIT_FILES)
        give_up(ev, "the spec reads too many files: the limit is %d", LIMIT_FILES);
    bool read = entries ? reader->table(reader->context, path, ev->arena, &shape, entries, error)
                        : reader->shape(reader->context, path, axes, &shape, error);
    if (!read && error->status == STATUS_SYSTEM)
        longjmp(*ev->arena->on_full, 1); // out of memory: no fault of the spec
    if (!read) fail(ev, "%s", error->message);
    VEC_PUSH(ev->arena, ev->result->files, path);
    return shape;
}

FileShape data_shape_of(Evaluator *ev, const char *path, int axes) {
    return read_data(ev, path, axes, NULL);
}

// The shape of what follows the file's first `skipped` indices.
static TensorShape components_of(Evaluator *ev, const char *path, FileShape data, int skipped, int limit) {
    TensorShape shape = {0};
    for (int i = skipped; i < data.rank; i++) {
        if (shape.rank == MAX_RANK || data.extent[i] < 1 || data.extent[i] > limit / shape_components(shape))
            fail(ev, "%s has the shape %s, but there must be 1 to %d components", path,
                 file_shape_text(&data, (char[SHAPE_TEXT_BYTES]){0}), limit);
        shape.extent[shape.rank++] = (int)data.extent[i];
    }
    return shape;
}

static const Value *load_table(Evaluator *ev, const char *path) {
    const double *entries = NULL;
    FileShape data = read_data(ev, path, 0, &entries);
    TensorShape shape = components_of(ev, path, data, 0, LIMIT_COMPONENTS);
    VEC_PUSH(ev->arena, ev->program->compiled_files, path);
    VEC_PUSH(ev->arena, ev->result->tables, (Table){entries, shape_components(shape)});
    const Value **leaves = ARENA_NEW(ev->arena, const Value *, shape_components(shape));
    for (int i = 0; i < shape_components(shape); i++) {
        spend(ev, 1);
        leaves[i] = data.is_truth ? value_truth(ev, entries[i] != 0)
                                  : value_constant(ev, number_from_double(entries[i]));
    }
    return value_shaped(ev, shape, leaves);
}

static const Value *load_into(Evaluator *ev, const char *path, FieldLayout layout, const MeshLoad *mesh) {
    int field = field_add(ev, layout);
    add_action(ev,
               (Action){.kind = ACTION_LOAD, .field = field, .text = template_of(ev, path), .mesh = mesh});
    VEC_PUSH(ev->arena, ev->loaded, field);
    const Value *variable = ev->fields.items[field]->value;
    return ev->last_loaded = value_wrap(ev, variable, (Deferred){.kind = DEFERRED_SHIFT}); // no variable
}

static const Value *load_mesh(Evaluator *ev, const char *path, const Value *const options[], int level,
                              unsigned axes) {
    read_data(ev, path, __builtin_popcount(axes), NULL);
    const MeshLoad *mesh = mesh_options(ev, options, axes);
    Storage storage = mesh->is_distance ? storage_of(ev->program->real) : STORAGE_TRUTH;
    return load_into(ev, path, (FieldLayout){"loaded", FIELD_TEMPORARY, {0}, storage, level, axes}, mesh);
}

const Value *load_cells(Evaluator *ev, const char *path, int level, unsigned axes) {
    if (path_has_extension(path, ".stl"))
        return load_mesh(ev, path, (const Value *[MESH_OPTIONS]){0}, level, axes);
    static const char *const counts[] = {"nx", "ny", "nz"};
    FileShape wanted = {.rank = __builtin_popcount(axes)};
    int rank = 0;
    Text order = {.arena = ev->arena};
    for (int axis = MAX_AXES - 1; axis >= 0; axis--) {
        if (!(axes >> axis & 1)) continue;
        text_format(&order, "%s%s", rank ? ", " : "", counts[axis]);
        wanted.extent[rank++] = known_cells_on(ev, level, axis);
    }
    FileShape data = read_data(ev, path, rank, NULL);
    bool fits = data.rank >= rank, transposed = fits;
    for (int i = 0; i < rank && i < data.rank; i++) {
        fits &= data.extent[i] == wanted.extent[i];
        transposed &= data.extent[i] == wanted.extent[rank - 1 - i];
    }
    if (!fits)
        fail(ev, "%s has the shape %s, but the grid needs %s, which is (%s)%s", path,
             file_shape_text(&data, (char[SHAPE_TEXT_BYTES]){0}),
             file_shape_text(&wanted, (char[SHAPE_TEXT_BYTES]){0}), text_string(&order),
             transposed ? "; it looks transposed" : "");
    TensorShape shape = components_of(ev, path, data, rank, LIMIT_FIELD_COMPONENTS);
    Storage storage = data.is_truth ? STORAGE_TRUTH : STORAGE_F64;
    return load_into(ev, path, (FieldLayout){"loaded", FIELD_TEMPORARY, shape, storage, level, axes}, NULL);
}

const Value *builtin_load(Evaluator *ev, Arguments arguments) {
    const Context *context = &ev->at.context;
    ev->context_uses++;
    if (context->loading == LOADING_NOTHING)
        fail_out_of_context(ev, "`load` may stand only in the initialiser of a field, mask, const or param");
    const char *path = value_as_text(ev, arguments.values[0], "the path of `load`");
    path = path_beside(ev->arena, trace_anchor(trace_here(ev)).source->path, path);
    if (context->loading == LOADING_CELLS && path_has_extension(path, ".stl"))
        return load_mesh(ev, path, arguments.values + 1, context->load_level, context->load_axes);
    for (int i = 1; i <= MESH_OPTIONS; i++)
        if (arguments.values[i])
            fail(ev, "`%s` is only for an .stl file in a field or mask", arguments.self->parameters[i]);
    if (context->loading == LOADING_TABLES) return load_table(ev, path);
    return load_cells(ev, path, context->load_level, context->load_axes);
}
