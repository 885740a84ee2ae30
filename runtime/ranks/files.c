// `write` and `load` among ranks. The files are those of a single process.
#include "runtime/files/csv.h"
#include "runtime/files/format.h"
#include "runtime/files/npy.h"
#include "runtime/files/raw.h"
#include "runtime/files/vtk.h"
#include "runtime/ranks/slabs.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { STREAM_BYTES = 4 << 20 };

Planes slabs_planes(const Simulation *simulation, int array, const Geometry *geometry) {
    if (!array_is_cut(simulation, array)) return geometry_all_planes(geometry);
    Part part = simulation_array_part(simulation, array);
    return (Planes){part.first[simulation->slabs->axis], part.cells[simulation->slabs->axis]};
}

// ---- Reading

typedef struct {
    Ranks *ranks;
    const char *path;
} Source;

static bool fetch(void *context, int64_t offset, void *bytes, int64_t length, Error *error) {
    const Source *source = context;
    RankFile file;
    return rank_file_open(&file, source->ranks, source->path, source->path, false, error) &&
           rank_file_close(&file, rank_file_move(&file, offset, bytes, length, error), error);
}

bool slabs_load(Simulation *simulation, int array, const char *path, const Geometry *geometry,
                const ItemView *item, Error *error) {
    Source source = {simulation_ranks(simulation), path};
    return input_load(path, geometry, slabs_planes(simulation, array, geometry), item,
                      array_is_cut(simulation, array) ? fetch : NULL, &source, error);
}

// ---- Data: every rank runs the format's writer, and puts its own part of that in the file

typedef struct {
    Slabs *slabs;
    WriteRequest request;
    Format format;
    Planes planes;
    RankFile file;
    FILE *stream;
    int64_t offset;
    bool keeps; // what is written now is this rank's to keep
    bool failed;
    Error *error;
} Writing;

static ssize_t take_bytes(void *context, const char *bytes, size_t length) {
    Writing *writing = context;
    if (writing->keeps && !writing->failed)
        writing->failed =
            !rank_file_move(&writing->file, writing->offset, (char *)bytes, (int64_t)length, writing->error);
    writing->offset += (int64_t)length;
    return writing->failed ? 0 : (ssize_t)length;
}

static void write_own_cells(void *context, const ItemView *items, int item_count, int zeros,
                            Storage storage) {
    Writing *writing = context;
    Geometry own = writing->request.geometry;
    int64_t *planes = &own.cells[writing->slabs->axis], values = zeros;
    for (int i = 0; i < item_count; i++) values += item_component_count(&items[i]);
    int64_t bytes = geometry_cell_count(&own) * values * storage_bytes(storage);
    fflush(writing->stream);
    int64_t end = writing->offset + bytes;
    writing->offset += bytes / *planes * writing->planes.first;
    *planes = writing->planes.count;
    writing->keeps = true;
    raw_write_cells(writing->stream, &own, items, item_count, zeros, storage);
    fflush(writing->stream);
    writing->keeps = writing->slabs->rank == 0;
    writing->offset = end;
}

static bool write_stream(Writing *writing) {
    char *room = malloc(STREAM_BYTES);
    FILE *stream = writing->stream =
        room ? fopencookie(writing, "w", (cookie_io_functions_t){.write = take_bytes}) : NULL;
    if (stream) {
        setvbuf(stream, room, _IOFBF, STREAM_BYTES);
        if (writing->format == FORMAT_NPY) npy_write(stream, &writing->request);
        if (writing->format == FORMAT_VTI) vti_write(stream, &writing->request);
        if (writing->format == FORMAT_CSV) csv_write_planes(stream, &writing->request, writing->planes);
        fclose(stream);
    }
    free(room);
    return stream ? !writing->failed : error_out_of_memory(writing->error);
}

// Rows of text differ in length, so they are first only measured.
static bool find_own_rows(Writing *writing) {
    const Slabs *slabs = writing->slabs;
    int64_t *lengths = write_stream(writing) ? ranks_collect(slabs->ranks, &writing->offset,
                                                             sizeof writing->offset, writing->error)
                                             : NULL;
    writing->offset = 0;
    for (int rank = 0; lengths && rank < slabs->rank; rank++) writing->offset += lengths[rank];
    bool found = lengths;
    free(lengths);
    return found;
}

// The first rank has made the file, under a name that only it knows.
static bool write_together(void *context, const char *path, const char *name, Error *error) {
    Writing *writing = context;
    Ranks *ranks = writing->slabs->ranks;
    char paths[2][PATH_MAX];
    snprintf(paths[0], PATH_MAX, "%s", path);
    snprintf(paths[1], PATH_MAX, "%s", name);
    bool is_text = writing->format == FORMAT_CSV;
    if (!ranks_broadcast(ranks, 0, paths, sizeof paths, error) || (is_text && !find_own_rows(writing)))
        return false;
    writing->keeps = is_text || writing->slabs->rank == 0;
    bool written = rank_file_open(&writing->file, ranks, paths[0], paths[1], true, error) &&
                   rank_file_close(&writing->file, write_stream(writing), error);
    return ranks_agree(ranks, written, error);
}

// ---- Pictures: the first rank draws them, from the plane that they show

typedef struct {
    Simulation *simulation;
    Arena *arena;
    int level;
    Slab shown; // along the cut axis
    Error *error;
} Drawing;

static Slab shown_by(const Drawing *drawing, int rank) {
    return slab_meet(drawing->shown, level_share(drawing->simulation, drawing->level, rank));
}

static bool gather_component(const Drawing *drawing, ComponentView *component) {
    const Slabs *slabs = drawing->simulation->slabs;
    int axis = slabs->axis, count = 0;
    int64_t plane = component->stride[axis] * storage_bytes(component->storage);
    Slab own = shown_by(drawing, slabs->rank);
    int64_t own_bytes = most(own.high - own.low, 0) * plane;
    char *given = component->data;
    if (own_bytes)
        given += (own.low - level_share(drawing->simulation, drawing->level, slabs->rank).low) * plane;
    if (slabs->rank > 0)
        return ranks_exchange(slabs->ranks, &(Message){0, true, given, own_bytes}, 1, drawing->error);

    char *all = component->data =
        arena_alloc(drawing->arena, (drawing->shown.high - drawing->shown.low) * plane);
    memcpy(all, given, own_bytes);
    Message *messages = ARENA_NEW(drawing->arena, Message, slabs->size);
    for (int rank = 1; rank < slabs->size; rank++) {
        Slab part = shown_by(drawing, rank);
        if (!slab_is_empty(part))
            messages[count++] = (Message){rank, false, all + (part.low - drawing->shown.low) * plane,
                                          (part.high - part.low) * plane};
    }
    if (drawing->shown.high - drawing->shown.low == 1) component->stride[axis] = 0;
    return ranks_exchange(slabs->ranks, messages, count, drawing->error);
}

// Replaces `*items` by copies that view what was gathered.
static bool gather_items(const Drawing *drawing, const ItemView **items, int count) {
    if (!*items) return true;
    ItemView *copies = memcpy(ARENA_NEW(drawing->arena, ItemView, count), *items, count * sizeof **items);
    *items = copies;
    for (ItemView *item = copies; item < copies + count; item++) {
        int components = item_component_count(item);
        ComponentView *views = ARENA_NEW(drawing->arena, ComponentView, components);
        item->components = memcpy(views, item->components, components * sizeof *views);
        for (int k = 0; k < components; k++)
            if (!gather_component(drawing, &views[k])) return false;
    }
    return true;
}

static bool gather_picture(Drawing *drawing, WriteRequest *request) {
    int64_t planes = request->geometry.cells[drawing->simulation->slabs->axis];
    drawing->shown =
        geometry_axis_count(&request->geometry) == 3 ? (Slab){planes / 2, planes / 2 + 1} : (Slab){0, planes};
    return gather_items(drawing, &request->items, request->item_count) &&
           gather_items(drawing, &request->hide, 1) && gather_items(drawing, &request->lic, 1);
}

// ---- Either

bool slabs_write(Simulation *simulation, Arena *arena, int array, const WriteRequest *request, Error *error) {
    bool is_first = ranks_is_first(simulation_ranks(simulation));
    if (!array_is_cut(simulation, array))
        return !is_first || outputs_write(simulation->outputs, request, error);
    Error unknown; // the first rank says what is wrong with the path
    Writing writing = {simulation->slabs, *request,
                       format_of_path(request->path, FORMAT_NPY | FORMAT_VTI | FORMAT_CSV, "write", &unknown),
                       slabs_planes(simulation, array, &request->geometry), .error = error};
    JointWriting joint = {&writing, write_together, write_own_cells};
    if (writing.format) {
        writing.request.joint = &joint;
        if (!is_first) return write_together(&writing, "", "", error);
    } else {
        Drawing drawing = {simulation, arena, simulation->program->arrays.items[array].level, .error = error};
        if (!gather_picture(&drawing, &writing.request)) return false;
    }
    return !is_first || outputs_write(simulation->outputs, &writing.request, error);
}
