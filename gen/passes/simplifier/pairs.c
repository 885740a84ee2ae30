// Each round counts all pairs by sorting them, and shares those that are commonest.
#include "gen/passes/simplifier/pairs.h"

#include "core/ir/node_map.h"

#include <stdlib.h>

// The most members of one list that a round looks at, which keeps the work about linear.
enum { MAX_CANDIDATES = 32 };

// 0 < a <= |b|.
typedef struct {
    int a, b, list;
} ListedPair;

typedef struct {
    Arena *arena;
    Members *lists;
    int list_count;
    NodeMap uses; // how often a member occurs
    VEC(ListedPair) occurrences;
    PairMaker *make_pair;
    void *context;
} PairSharing;

static void count_use(PairSharing *sharing, int member, int change) {
    node_map_set(&sharing->uses, abs(member), node_map_get(&sharing->uses, abs(member)) + change);
}

static void list_pairs(PairSharing *sharing, int list) {
    int candidates[MAX_CANDIDATES], count = 0;
    VEC_EACH (member, sharing->lists[list])
        if (count < MAX_CANDIDATES && node_map_get(&sharing->uses, abs(*member)) > 1)
            candidates[count++] = *member;
    for (int i = 0; i < count; i++) {
        for (int j = 0; j < i; j++) {
            bool rising = abs(candidates[j]) <= abs(candidates[i]);
            int a = candidates[rising ? j : i], b = candidates[rising ? i : j];
            VEC_PUSH(sharing->arena, sharing->occurrences, (ListedPair){abs(a), a < 0 ? -b : b, list});
        }
    }
}

static int compare_occurrences(const void *first, const void *second) {
    const ListedPair *p = first, *q = second;
    return p->a != q->a ? p->a - q->a : p->b != q->b ? p->b - q->b : p->list - q->list;
}

// Drops the repeats that a product such as x x y gives.
static void sort_occurrences(PairSharing *sharing) {
    ListedPair *items = sharing->occurrences.items;
    qsort(items, (size_t)sharing->occurrences.count, sizeof *items, compare_occurrences);
    int count = 1;
    for (int i = 1; i < sharing->occurrences.count; i++)
        if (compare_occurrences(&items[i], &items[count - 1])) items[count++] = items[i];
    sharing->occurrences.count = count;
}

// How many occurrences from `first` on are of the same pair.
static int run_length(const PairSharing *sharing, int first) {
    const ListedPair *items = sharing->occurrences.items;
    int end = first + 1;
    while (end < sharing->occurrences.count && items[end].a == items[first].a &&
           items[end].b == items[first].b)
        end++;
    return end - first;
}

// Where the list holds the pair, the earlier place first, and its sign there; 0 if it no longer does.
static int find_pair(const Members *list, ListedPair pair, int places[2]) {
    for (int i = 0; i < list->count; i++) {
        if (abs(list->items[i]) != pair.a) continue;
        int sign = list->items[i] < 0 ? -1 : 1;
        for (int j = 0; j < list->count; j++) {
            if (j == i || list->items[j] != sign * pair.b) continue;
            places[0] = i < j ? i : j;
            places[1] = i < j ? j : i;
            return sign;
        }
    }
    return 0;
}

// Leaves the pair for a later round if another has taken some of its occurrences.
static void share_pair(PairSharing *sharing, const ListedPair *run, int length) {
    int places[2] = {0}, first_sign = 0;
    for (int i = length - 1; i >= 0; i--) {
        first_sign = find_pair(&sharing->lists[run[i].list], run[i], places);
        if (!first_sign) return;
    }
    int shared = sharing->make_pair(sharing->context, first_sign * run->a, first_sign * run->b);
    for (int i = 0; i < length; i++) {
        Members *list = &sharing->lists[run[i].list];
        int sign = find_pair(list, run[i], places);
        list->items[places[0]] = sign * first_sign * shared;
        list->count--;
        for (int j = places[1]; j < list->count; j++) list->items[j] = list->items[j + 1];
    }
    count_use(sharing, run->a, -length);
    count_use(sharing, run->b, -length);
    count_use(sharing, shared, length);
}

static bool share_commonest(PairSharing *sharing) {
    sharing->occurrences.count = 0;
    for (int list = 0; list < sharing->list_count; list++) list_pairs(sharing, list);
    if (sharing->occurrences.count < 2) return false;
    sort_occurrences(sharing);
    int most = 0;
    for (int first = 0, length; first < sharing->occurrences.count; first += length) {
        length = run_length(sharing, first);
        if (length > most) most = length;
    }
    for (int first = 0, length; first < sharing->occurrences.count && most > 1; first += length) {
        length = run_length(sharing, first);
        if (length >= most - most / 8) share_pair(sharing, &sharing->occurrences.items[first], length);
    }
    return most > 1;
}

void share_pairs(Arena *arena, Members *lists, int list_count, PairMaker *make_pair, void *context) {
    PairSharing sharing = {
        arena, lists, list_count, {.arena = arena}, .make_pair = make_pair, .context = context};
    for (int list = 0; list < list_count; list++)
        VEC_EACH (member, lists[list]) count_use(&sharing, *member, 1);
    while (share_commonest(&sharing)) continue;
}
