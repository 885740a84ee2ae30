// Matching a placed mesh's edges, to find its holes, and which triangles hang together facing which way.
#include "core/base/integer.h"
#include "io/geometry/mesh.h"

#include <math.h>

enum { BATCH = 32 }; // triangles whose slots are fetched from memory together

// Corners that round to the same 1/256 of a cell are one: exporters do not always repeat them exactly.
static const double weld_parts = 256;

// An edge is known by a 64-bit hash alone. A clash, at odds of one in ten million for a million triangles,
// could only hide a hole.
typedef struct {
    uint64_t key; // 0 in an empty slot
    int side;     // the last that lies on it: 3 * triangle + corner
    int balance;  // the sides that run one way, less those that run the other
} Edge;

static uint64_t mixed(uint64_t bits) {
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

static uint64_t corner_key(Point3 corner) {
    uint64_t key = 1;
    for (int axis = 0; axis < MAX_AXES; axis++)
        key = mixed(key + (uint64_t)llrint(corner.at[axis] * weld_parts));
    return key;
}

// A triangle's sides as edges of their own. A triangle with two equal corners ties nothing together, and its
// sides have no balance.
static void find_sides(const Mesh *mesh, int triangle, Edge sides[3]) {
    uint64_t keys[3];
    for (int i = 0; i < 3; i++) keys[i] = corner_key(mesh->items[triangle].corner[i]);
    bool is_proper = keys[0] != keys[1] && keys[1] != keys[2] && keys[2] != keys[0];
    for (int i = 0; i < 3; i++) {
        uint64_t from = keys[i], to = keys[(i + 1) % 3];
        sides[i] = (Edge){(from < to ? mixed(from) + to : mixed(to) + from) | 1, 3 * triangle + i,
                          is_proper * (from < to ? 1 : -1)};
    }
}

static uint64_t first_slot(Edge side, uint64_t slots) {
    return (side.key >> 32) * slots >> 32;
}

// The sides on one edge form a list, from the last in the file to the first.
typedef struct {
    int earlier; // -1 at the end
    int direction;
} SideLink;

static void note_side(Edge *table, uint64_t slots, Edge side, SideLink *links) {
    if (!side.balance) return;
    uint64_t slot = first_slot(side, slots);
    while (table[slot].key && table[slot].key != side.key) slot = slot + 1 < slots ? slot + 1 : 0;
    links[side.side] = (SideLink){table[slot].key ? table[slot].side : -1, side.balance};
    side.balance += table[slot].balance;
    table[slot] = side;
}

// ---- Joining triangles

int patches_find(PatchLink *patches, int triangle, bool *is_flipped) {
    *is_flipped = false;
    for (PatchLink *patch = &patches[triangle]; patch->parent != triangle; patch = &patches[triangle]) {
        const PatchLink *parent = &patches[patch->parent];
        patch->is_flipped ^= parent->is_flipped; // it skips its parent, which halves the path
        patch->parent = parent->parent;
        *is_flipped ^= patch->is_flipped;
        triangle = patch->parent;
    }
    return triangle;
}

// Triangles that agree run along their edge in opposite directions. False if these two can't be made to.
static bool join_sides(PatchLink *patches, const SideLink *links, int a, int b) {
    bool a_is_flipped, b_is_flipped;
    int first = patches_find(patches, a / 3, &a_is_flipped),
        second = patches_find(patches, b / 3, &b_is_flipped);
    bool disagree = (links[a].direction == links[b].direction) != (a_is_flipped != b_is_flipped);
    if (first == second) return !disagree;
    PatchLink *joining = &patches[most(first, second)];
    joining->parent = (int)least(first, second);
    joining->is_flipped = disagree;
    return true;
}

static int next_that_runs(const SideLink *links, int side, int direction) {
    while (side >= 0 && links[side].direction != direction) side = links[side].earlier;
    return side;
}

// Where solids touch, more than two sides meet. A file lists each solid's triangles together, so those that
// are next to each other in it pair up. If the edge is balanced, pairs run opposite ways, and nothing is
// flipped.
static bool join_edge(PatchLink *patches, const SideLink *links, const Edge *edge) {
    bool agree = true;
    if (edge->balance) {
        for (int a = edge->side; a >= 0; a = links[links[a].earlier].earlier)
            agree &= join_sides(patches, links, a, links[a].earlier);
        return agree;
    }
    for (int a = next_that_runs(links, edge->side, 1), b = next_that_runs(links, edge->side, -1); a >= 0;
         a = next_that_runs(links, links[a].earlier, 1), b = next_that_runs(links, links[b].earlier, -1))
        agree &= join_sides(patches, links, a, b);
    return agree;
}

static void note_open_edge(const Mesh *mesh, const SideLink *links, const Edge *edge, Topology *topology) {
    int first = edge->side;
    for (int side = first; side >= 0; side = links[side].earlier) {
        bool is_flipped;
        topology->patches[patches_find(topology->patches, side / 3, &is_flipped)].is_open = true;
        first = side;
    }
    const Point3 *corner = mesh->items[first / 3].corner;
    Point3 from = corner[first % 3], to = corner[(first + 1) % 3];
    point_set_add(&topology->open_edges, point_moved(from, 0.5, point_minus(to, from)));
}

Topology mesh_topology(Arena *arena, const Mesh *mesh) {
    uint64_t slots = 3 * (uint64_t)mesh->count + mesh->count / 4;
    Edge *table = ARENA_NEW(arena, Edge, slots), sides[3 * BATCH];
    SideLink *links = ARENA_NEW(arena, SideLink, 3 * (size_t)mesh->count);
    for (int first = 0; first < mesh->count; first += BATCH) {
        int count = (int)least(BATCH, mesh->count - first);
        for (int i = 0; i < count; i++) find_sides(mesh, first + i, sides + 3 * i);
        for (int i = 0; i < 3 * count; i++) __builtin_prefetch(&table[first_slot(sides[i], slots)]);
        for (int i = 0; i < 3 * count; i++) note_side(table, slots, sides[i], links);
    }
    Topology topology = {.is_orientable = true, .patches = ARENA_NEW(arena, PatchLink, mesh->count + 1)};
    for (int t = 0; t < mesh->count; t++) topology.patches[t].parent = t;
    for (const Edge *edge = table; edge < table + slots; edge++)
        if (edge->key && edge->balance % 2 == 0)
            topology.is_orientable &= join_edge(topology.patches, links, edge);
    for (const Edge *edge = table; edge < table + slots; edge++)
        if (edge->balance % 2) note_open_edge(mesh, links, edge, &topology);
    return topology;
}
