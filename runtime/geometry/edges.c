// Matching a placed mesh's edges, to find its holes and whether its triangles all face the same way.
#include "core/integer.h"
#include "runtime/geometry/mesh.h"

#include <math.h>

enum { BATCH = 32 }; // triangles whose slots are fetched from memory together

// Corners that round to the same 1/256 of a cell are one: exporters do not always repeat them exactly.
static const double weld_parts = 256;

// An edge is known by a 64-bit hash alone. A clash, at odds of one in ten million for a million triangles,
// could only hide a hole.
typedef struct {
    uint64_t key; // 0 in an empty slot
    int side;     // the first that lies on it: 3 * triangle + corner
    int balance;  // the sides that run one way, less those that run the other
} Edge;

static uint64_t mixed(uint64_t bits) {
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

static uint64_t corner_key(Point corner) {
    uint64_t key = 1;
    for (int axis = 0; axis < MAX_AXES; axis++)
        key = mixed(key + (uint64_t)llrint(corner.at[axis] * weld_parts));
    return key;
}

// A triangle's sides as edges of their own. One between equal corners has no balance.
static void find_sides(const Mesh *mesh, int triangle, Edge sides[3]) {
    uint64_t keys[3];
    for (int i = 0; i < 3; i++) keys[i] = corner_key(mesh->items[triangle].corner[i]);
    for (int i = 0; i < 3; i++) {
        uint64_t from = keys[i], to = keys[(i + 1) % 3];
        sides[i] = (Edge){(from < to ? mixed(from) + to : mixed(to) + from) | 1, 3 * triangle + i,
                          (from < to) - (to < from)};
    }
}

static uint64_t first_slot(Edge side, uint64_t slots) {
    return (side.key >> 32) * slots >> 32;
}

static void note_side(Edge *table, uint64_t slots, Edge side) {
    uint64_t slot = first_slot(side, slots);
    while (table[slot].key && table[slot].key != side.key) slot = slot + 1 < slots ? slot + 1 : 0;
    if (table[slot].key)
        table[slot].balance += side.balance;
    else
        table[slot] = side;
}

Topology mesh_topology(Arena *arena, const Mesh *mesh) {
    uint64_t slots = 3 * (uint64_t)mesh->count + mesh->count / 4;
    Edge *table = ARENA_NEW(arena, Edge, slots), sides[3 * BATCH];
    for (int first = 0; first < mesh->count; first += BATCH) {
        int count = (int)least(BATCH, mesh->count - first);
        for (int i = 0; i < count; i++) find_sides(mesh, first + i, sides + 3 * i);
        for (int i = 0; i < 3 * count; i++) __builtin_prefetch(&table[first_slot(sides[i], slots)]);
        for (int i = 0; i < 3 * count; i++) note_side(table, slots, sides[i]);
    }
    Topology topology = {.is_oriented = true};
    for (const Edge *edge = table; edge < table + slots; edge++) {
        if (edge->balance % 2 == 0) {
            topology.is_oriented &= edge->balance == 0;
            continue;
        }
        const Point *corner = mesh->items[edge->side / 3].corner;
        Point from = corner[edge->side % 3], to = corner[(edge->side + 1) % 3];
        places_add(&topology.open_edges, point_moved(from, 0.5, point_minus(to, from)));
    }
    return topology;
}
