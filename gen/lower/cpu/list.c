// A listed kernel on the CPU: vectors of entries. A run's results are held until it is done, since
// non-temporal stores pay only if they fill their cache lines at once.
#include "gen/lower/common/sparse.h"
#include "gen/lower/cpu/cpu.h"
#include "gen/lower/cpu/row.h"

// Most vectors miss the box, and nothing of theirs is touched.
static void emit_box(Frame *frame) {
    Builder *b = &frame->builder;
    Expr *entry = tree_for(b, "entry", frame->function.low[0], frame->function.high[0], row_lanes(frame))
                      .statement->variable;
    Cell cell = listed_cell(frame, entry);
    Expr *inside = tree_let(b, "in_box", listed_in_box(&cell));
    tree_if(b, inside);
    Expr **values = cell_values(&cell);
    VEC_EACH (store, frame->stages[0].kernel->stores)
        TREE_DO(b, CALL_STORE, frame_array(frame, store->into), entry,
                tree_select(inside, *values++, cell.load(&cell, store->into, NULL)));
}

static void emit_runs(Frame *frame) {
    Builder *b = &frame->builder;
    const Kernel *kernel = frame->stages[0].kernel;
    Expr **held = ARENA_NEW(b->arena, Expr *, kernel->stores.count), *length = tree_count(b, SPARSE_RUN);
    for (int i = 0; i < kernel->stores.count; i++) {
        ValueType type = {FORM_POINTER, frame->arrays[kernel->stores.items[i].into].storage,
                          .writable = true};
        held[i] = tree_array(b, type, "held", SPARSE_RUN);
    }
    Expr *run =
        tree_for(b, "run", frame->function.low[0], frame->function.high[0], length).statement->variable;
    Scope vectors = tree_for(b, "within", tree_count(b, 0), length, row_lanes(frame));
    Cell cell = listed_cell(frame, tree_let(b, "entry", tree_add(run, vectors.statement->variable)));
    listed_find_neighbours(&cell);
    Expr **values = cell_values(&cell);
    for (int i = 0; i < kernel->stores.count; i++)
        TREE_DO(b, CALL_STORE, held[i], vectors.statement->variable, values[i]);
    tree_close(b, vectors);
    VEC_EACH (store, kernel->stores)
        TREE_DO(b, CALL_FLUSH_RUN, frame_array(frame, store->into), run, *held++,
                is_read_in_place(frame, store->into) ? tree_flag(b, false)
                                                     : frame_count(frame, PARAMETER_NONTEMPORAL, 0));
}

Function lower_cpu_list(Arena *arena, const Chain *chain, const Schedule *schedule) {
    Frame *frame = frame_new(arena, chain, schedule, true);
    frame->function.grain[0] = SPARSE_RUN;
    (listed_has_box(frame) ? emit_box : emit_runs)(frame);
    return frame_finish(frame);
}
