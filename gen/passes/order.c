// Orders a kernel's stores for short live ranges: next comes the one with the least work left to do, which
// is the one that shares most with those before it.
#include "gen/passes/pass.h"

typedef VEC(int) StoreList;

typedef struct {
    NodeList *needs;   // by store: its nodes
    int *work_left;    // by store: how many of those no earlier store has worked out; -1 once it is placed
    NodeMap number_of; // a node's place in `users`
    StoreList *users;  // the stores that need a node, until it is worked out
} Ordering;

static void note_needs(Ordering *ordering, Arena *scratch, int store) {
    VEC_EACH (id, ordering->needs[store]) {
        StoreList *users = &ordering->users[node_map_get(&ordering->number_of, *id)];
        VEC_PUSH(scratch, *users, store);
    }
    ordering->work_left[store] = ordering->needs[store].count;
}

static void place(Ordering *ordering, int store) {
    VEC_EACH (id, ordering->needs[store]) {
        StoreList *users = &ordering->users[node_map_get(&ordering->number_of, *id)];
        VEC_EACH (user, *users) ordering->work_left[*user]--;
        users->count = 0;
    }
    ordering->work_left[store] = -1;
}

void order_stores(Passes *passes, Kernel *kernel) {
    int count = kernel->stores.count;
    if (count < 3) return;
    Arena *scratch = passes->scratch;
    Ordering ordering = {ARENA_NEW(scratch, NodeList, count), ARENA_NEW(scratch, int, count),
                         .number_of.arena = scratch};
    NodeList nodes = kernel_nodes(passes->graph, kernel, scratch);
    for (int i = 0; i < nodes.count; i++) node_map_set(&ordering.number_of, nodes.items[i], i);
    ordering.users = ARENA_NEW(scratch, StoreList, nodes.count);
    Store *stores = ARENA_NEW(scratch, Store, count);
    for (int i = 0; i < count; i++) {
        stores[i] = kernel->stores.items[i];
        ordering.needs[i] = plain_nodes(passes->graph, scratch, &stores[i].value, 1);
        note_needs(&ordering, scratch, i);
    }
    for (int placed = 0; placed < count; placed++) {
        int next = 0;
        for (int i = 1; i < count; i++) {
            int work = ordering.work_left[i];
            if (work >= 0 && (ordering.work_left[next] < 0 || work < ordering.work_left[next])) next = i;
        }
        kernel->stores.items[placed] = stores[next];
        place(&ordering, next);
    }
}
