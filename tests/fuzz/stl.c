// Reads a mesh and fills a small grid from it. The input's length chooses the options.
#include "core/base/arena.h"
#include "io/formats/disk.h"
#include "io/geometry/load.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

enum { SIDE = 5 };

typedef struct {
    Arena arena;
    size_t options;
    Error error;
} Loading;

static void take_warning(void *context, const char *text) {
    require(strlen(text) > 0, &((Loading *)context)->error);
}

static bool load(void *context) {
    Loading *loading = context;
    bool is_flat = loading->options / 2 & 1;
    MeshRequest request = {.path = "fuzz.stl",
                           .placement = {.has_size = loading->options / 4 & 1, .size = SIDE - 1},
                           .is_distance = loading->options / 8 & 1,
                           .context = loading,
                           .warn = take_warning};
    Geometry geometry = {
        .axes = is_flat ? 3 : 7, .cells = {SIDE, SIDE, is_flat ? 1 : SIDE}, .spacing = {1, 1, 1}};
    ComponentView into = {.data = ARENA_NEW(&loading->arena, double, SIDE *SIDE *SIDE),
                          .storage = STORAGE_F64,
                          .stride = {1, SIDE, SIDE * SIDE}};
    return stl_check(request.path, &loading->error) &&
           mesh_load(&loading->arena, &request, &geometry, geometry_all_planes(&geometry), &into,
                     &loading->error);
}

int LLVMFuzzerTestOneInput(const unsigned char *bytes, size_t length) {
    Loading loading = {.options = length};
    require(disk_write_file("fuzz.stl", bytes, length, &loading.error), &loading.error);
    require_fair_ending(arena_protect(&loading.arena, load, &loading, &loading.error), &loading.error);
    arena_free(&loading.arena);
    return 0;
}
