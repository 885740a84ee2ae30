#include "core/ir/node_map.h"

// The entry that holds the key, or the empty one where it belongs.
static NodeMapEntry *entry_for(const NodeMap *map, NodeId key) {
    uint32_t mask = (uint32_t)map->capacity - 1;
    uint32_t at = (uint32_t)((uint64_t)key * 0x9e3779b97f4a7c15U >> 32) & mask;
    while (map->entries[at].key != NO_NODE && map->entries[at].key != key) at = (at + 1) & mask;
    return &map->entries[at];
}

int32_t node_map_get(const NodeMap *map, NodeId key) {
    return map->capacity ? entry_for(map, key)->value : 0;
}

static void grow(NodeMap *map) {
    NodeMap old = *map;
    map->capacity = old.capacity ? 2 * old.capacity : 16;
    map->entries = ARENA_NEW(map->arena, NodeMapEntry, map->capacity);
    for (int i = 0; i < old.capacity; i++)
        if (old.entries[i].key != NO_NODE) *entry_for(map, old.entries[i].key) = old.entries[i];
}

void node_map_set(NodeMap *map, NodeId key, int32_t value) {
    if (key == NO_NODE) return;
    if (2 * map->count >= map->capacity) grow(map);
    NodeMapEntry *entry = entry_for(map, key);
    map->count += entry->key == NO_NODE;
    *entry = (NodeMapEntry){key, value};
}
