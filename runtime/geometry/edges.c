// Matching a placed mesh's edges, to find its holes and whether its triangles all face the same way.
#include "runtime/geometry/mesh.h"

#include <math.h>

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

static void note_side(Edge *table, uint64_t slots, uint64_t from, uint64_t to, int side) {
    if (from == to) return;
    uint64_t key = (from < to ? mixed(from) + to : mixed(to) + from) | 1;
    uint64_t slot = (key >> 32) * slots >> 32;
    while (table[slot].key && table[slot].key != key) slot = slot + 1 < slots ? slot + 1 : 0;
    if (!table[slot].key) table[slot] = (Edge){key, side, 0};
    table[slot].balance += from < to ? 1 : -1;
}

Topology mesh_topology(Arena *arena, const Mesh *mesh) {
    uint64_t slots = 4 * (uint64_t)mesh->count;
    Edge *table = ARENA_NEW(arena, Edge, slots);
    for (int t = 0; t < mesh->count; t++) {
        uint64_t keys[3];
        for (int i = 0; i < 3; i++) keys[i] = corner_key(mesh->items[t].corner[i]);
        for (int i = 0; i < 3; i++) note_side(table, slots, keys[i], keys[(i + 1) % 3], 3 * t + i);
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
