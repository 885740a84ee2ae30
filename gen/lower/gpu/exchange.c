// Values that pass between a work-group's threads: by lane shifts, and through rings in shared memory.
#include "core/base/integer.h"
#include "gen/lower/gpu/thread.h"

static int shared_width(const Thread *thread) {
    return pack_width(thread->routes->schedule.patch[0], storage_bytes(chain_storage(thread->routes->chain)));
}

void exchange_declare(Thread *thread) {
    ValueType type = {.form = FORM_POINTER,
                      .storage = chain_storage(thread->routes->chain),
                      .writable = true,
                      .shared = true};
    thread->shared = tree_array(thread->builder, type, "shared", thread->routes->shared_reals);
}

// Where the thread's first cell lies in one of a ring's planes.
static Expr *ring_start(Thread *thread, const Ring *ring, int plane) {
    Builder *b = thread->builder;
    const Routes *routes = thread->routes;
    const ThreadPosition *at = &thread->position;
    int row = routes->threads[0] * __builtin_popcount(ring->rows);
    Expr *own =
        tree_times(tree_add(tree_times(at->across[1], row), at->across[0]), routes->schedule.patch[0]);
    Expr *slot = tree_count(b, 0);
    if (ring_depth(ring) > 1)
        slot = tree_slot(tree_plus(thread->turn, plane - ring->oldest), ring_depth(ring));
    return tree_plus(tree_add(own, tree_times(slot, ring->plane_size)), ring->first);
}

static Expr *ring_address(Thread *thread, PatchPlace place) {
    const Ring *ring = routes_ring(thread->routes, place.version);
    return tree_plus(ring_start(thread, ring, place.plane), ring_offset(thread->routes, ring, place));
}

// Whether only the rules of its producer's own kernel read it, and in their own cell. They can then hold only
// where they could for the producer.
static bool serves_own_rules(const Routes *routes, const Ring *ring) {
    const Chain *chain = routes->chain;
    int producer = chain->versions.items[ring->version].producer;
    if (ring->is_plain || producer == FROM_MEMORY) return false;
    const Kernel *kernel = chain->stages.items[producer].kernel;
    if (kernel->where != NO_NODE && !kernel->near_mask_covers_where) return false; // it may keep any cell
    VEC_EACH (stage, chain->stages)
        VEC_EACH (read, stage->reads)
            if (read->version == ring->version && !read->plain &&
                (stage->kernel != kernel || read->at[0].offset || read->at[1].offset || read->at[2].offset))
                return false;
    return true;
}

// Warps that wait only for their neighbours drift apart, so that some compute while others load.
void exchange_wait(Thread *thread) {
    Builder *b = thread->builder;
    if (thread->routes->only_neighbours_meet)
        TREE_DO(b, CALL_MEET_ROWS, thread->position.across[1], tree_count(b, thread->routes->threads[1]));
    else
        tree_keyword(b, STATEMENT_BARRIER);
}

// The turn's first barrier keeps what is published from overwriting what the last turn still reads.
void exchange_publish(Thread *thread, int producer, bool *has_waited) {
    const Routes *routes = thread->routes;
    int cells = routes->schedule.patch[0];
    VEC_EACH (ring, routes->rings) {
        if (routes->chain->versions.items[ring->version].producer != producer) continue;
        if (thread->rules == NO_RULES && serves_own_rules(routes, ring)) continue;
        if (!*has_waited) exchange_wait(thread);
        *has_waited = true;
        for (int row = 0; row < routes->schedule.patch[1]; row++) {
            if (!(ring->rows >> row & 1)) continue;
            Expr **values = ARENA_NEW(thread->builder->arena, Expr *, cells);
            for (int x = 0; x < cells; x++)
                values[x] = queue_register(thread, (PatchPlace){ring->version, {x, row}, ring->published});
            Expr *address = ring_address(thread, (PatchPlace){ring->version, {0, row}, ring->published});
            write_packs(thread, thread->shared, address, values, cells, shared_width(thread));
        }
    }
}

bool exchange_is_fresh(const Thread *thread, int stage, int producer) {
    const Routes *routes = thread->routes;
    VEC_EACH (read, routes->chain->stages.items[stage].reads) {
        const Ring *ring = routes_ring(routes, read->version);
        if (!ring || !read->stencil || routes->chain->versions.items[read->version].producer != producer)
            continue;
        for (int n = 0; n < routes_patch_cells(routes); n++) {
            PatchPlace place = routes_place(routes, stage, n, read);
            if (place.plane == ring->published && routes_route(routes, place, read->plain) == ROUTE_RING)
                return true;
        }
    }
    return false;
}

static MemoKey key_of(PatchPlace place) {
    return (MemoKey){{place.version, place.at[0], place.at[1], place.at[2], place.plane}};
}

static void keep(Thread *thread, PatchPlace place, Expr *value) {
    int offset[MAX_AXES] = {place.at[0], place.at[1], place.at[2]};
    offset[thread->routes->march] = place.plane;
    const char *name =
        frame_read_name(thread->frame, thread->routes->chain->versions.items[place.version].array, offset);
    memo_add(&thread->exchanged, key_of(place), tree_let(thread->builder, name, value));
}

static Expr *read_ring(Thread *thread, PatchPlace place, int width) {
    return tree_read(thread->shared, ring_address(thread, place), width);
}

static void gather_pack(Thread *thread, PatchPlace place) {
    Builder *b = thread->builder;
    int width = shared_width(thread);
    place.at[0] = (int)floor_div(place.at[0], width) * width;
    Expr *pack = tree_let(b, "pack", read_ring(thread, place, width));
    for (int i = 0; i < width; i++, place.at[0]++) keep(thread, place, as_loaded(pack_element(b, pack, i)));
}

static void gather(Thread *thread, const Stage *stage, PatchPlace place, Route route, bool plain) {
    int cells = thread->routes->schedule.patch[0];
    if (route == ROUTE_SHIFT) {
        Expr *own = queue_register(thread, routes_owned(thread->routes, place));
        keep(thread, place,
             TREE_CALL(CALL_LANE_SHIFT, own->type, own,
                       tree_count(thread->builder, floor_div(place.at[0], cells))));
    } else if (route == ROUTE_RING && plain) {
        bool alone = (place.at[0] < 0 && stage->reach.low[0] == 1) ||
                     (place.at[0] >= cells && stage->reach.high[0] == 1);
        if (alone || shared_width(thread) == 1)
            keep(thread, place, as_loaded(read_ring(thread, place, 1)));
        else
            gather_pack(thread, place);
    }
}

void exchange_gather(Thread *thread, int stage) {
    const Routes *routes = thread->routes;
    const Stage *of = &routes->chain->stages.items[stage];
    thread->exchanged.count = 0;
    for (int n = 0; n < routes_patch_cells(routes); n++)
        VEC_EACH (read, of->reads) {
            PatchPlace place = routes_place(routes, stage, n, read);
            if (read->stencil && !memo_find(&thread->exchanged, key_of(place)))
                gather(thread, of, place, routes_route(routes, place, read->plain), read->plain);
        }
}

Expr *exchange_value(Thread *thread, PatchPlace place) {
    Expr *value = memo_find(&thread->exchanged, key_of(place));
    return value ? value : as_loaded(read_ring(thread, place, 1));
}
