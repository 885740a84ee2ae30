// What a row writes to memory: by non-temporal stores where that is asked for, and never beyond its range.
#include "core/ir/layout.h"
#include "gen/lower/cpu/row.h"

// A processor has room for only a few unfinished lines, and writing one out in parts takes many times as
// long.
enum { FEW_STORES = 6 };
// In cache, a caller-owned row of fewer lines is not worth the extra vector that aligns the others.
enum { SHORT_ROW = 4 };

bool is_read_in_place(const Frame *frame, int array) {
    VEC_EACH (version, frame->chain->versions)
        if (version->in_place && version->array == array) return true;
    return false;
}

static int target_of(const Row *row, int store) {
    return row->frame->chain->versions.items[row_stage(row)->first_result + store].into;
}

static bool may_bypass(const Row *row, int array) {
    return array != NOT_STORED && !is_read_in_place(row->frame, array) &&
           row->frame->arrays[array].storage == chain_storage(row->frame->chain);
}

static int bypassing_stores(const Row *row) {
    int count = 0;
    for (int i = 0; i < row_store_count(row); i++) count += may_bypass(row, target_of(row, i));
    return row->frame->chain->axes & 1 ? count : 0;
}

static Expr *offset_at(Row *row, int array, Expr *x) {
    return tree_add(row_start(row, array), row->frame->chain->axes & 1
                                               ? frame_from_window(row->frame, array, 0, x)
                                               : tree_sub(x, row->low));
}

static Expr *writable_padding(Frame *frame) {
    const Kernel *kernel = frame->stages[0].kernel;
    Expr *usual = tree_count(&frame->builder, ROW_MULTIPLE - 1);
    if (!frame->schedule->caller_owned || !kernel->stores.count) return usual;
    return tree_min(frame_padding(frame, kernel->stores.items[0].into), usual);
}

void row_prepare_stores(Row *row) {
    Frame *frame = row->frame;
    Expr *ends_row = tree_equal(row->high, frame_cells(frame, frame->level, 0));
    Expr *padded = tree_add(row->high, writable_padding(frame));
    row->writable_high = tree_let(&frame->builder, "writable_high", tree_select(ends_row, padded, row->high));
    row->nontemporal = frame_count(frame, PARAMETER_NONTEMPORAL, 0);
}

// ---- Cache lines

static int line_cells(const Frame *frame) {
    return HOST_ALIGNMENT / storage_bytes(chain_storage(frame->chain));
}

bool row_holds_lines(const Row *row) {
    return bypassing_stores(row) > FEW_STORES;
}

// Whether a row of non-temporal stores may start or end within a line. Otherwise it has the padding to fill.
static bool is_ragged(const Row *row) {
    const Stage *stage = row_stage(row);
    bool is_cut = stage->box == BOX_RANGE && kernel_has_box(stage->kernel, 0);
    return row->nontemporal && bypassing_stores(row) > 0 && (row->frame->schedule->caller_owned || is_cut);
}

static Expr *in_whole_lines(Frame *frame, Expr *cells) {
    return TREE_CALL(CALL_ROUND_DOWN, cells->type, cells, tree_count(&frame->builder, line_cells(frame)));
}

// Where the cache line of the first cell starts, in a row at this offset.
static Expr *first_aligned(Row *row, int array, Expr *start) {
    return TREE_CALL(CALL_FIRST_ALIGNED, row->low->type, frame_array(row->frame, array), start, row->low);
}

Expr *row_declare_fit(Row *row) {
    Frame *frame = row->frame;
    Builder *b = &frame->builder;
    if (!frame->schedule->caller_owned || !is_ragged(row)) return NULL;
    int into = row_stage(row)->kernel->stores.items[0].into;
    Expr *room = in_whole_lines(frame, tree_sub(row->writable_high, row->low));
    Expr *fits = tree_at_most(tree_sub(row->high, row->low), room);
    // If the first row and its neighbours along y and z start lines, all do.
    for (int axis = 0; axis < frame->grid->dims; axis++) {
        Expr *start = axis == 0 ? tree_count(b, 0) : frame_stride(frame, into, axis);
        fits = tree_and(fits, tree_equal(first_aligned(row, into, start), row->low));
    }
    return tree_let(b, "fills_lines", fits);
}

static Expr *find_first_line(Row *row) {
    Frame *frame = row->frame;
    const Kernel *kernel = row_stage(row)->kernel;
    Expr *cells = tree_count(&frame->builder, line_cells(frame)), *by_index = in_whole_lines(frame, row->low);
    if (!frame->schedule->caller_owned || !kernel->stores.count || !(frame->chain->axes & 1)) return by_index;
    int into = kernel->stores.items[0].into;
    Expr *by_address = first_aligned(row, into, row_start(row, into));
    Expr *pays = tree_at_most(tree_times(cells, SHORT_ROW), tree_sub(row->high, row->low));
    // A vector that starts before a row shorter than itself would wrap around it more than once.
    Expr *is_allowed = tree_at_most(cells, frame_cells(frame, frame->level, 0));
    if (is_ragged(row)) pays = tree_or(tree_and(row->nontemporal, is_allowed), pays);
    return tree_select(pays, by_address, by_index);
}

static Expr *line_of(Row *row, Expr *x) {
    return tree_add(row->first_line, in_whole_lines(row->frame, tree_sub(x, row->first_line)));
}

// A line that gets both kinds of store goes to memory and back, for each part.
static RowRange whole_lines(Row *row) {
    Expr *from = line_of(row, tree_plus(row->low, line_cells(row->frame) - 1));
    Expr *to = line_of(row, row->writable_high);
    if (!is_ragged(row)) return (RowRange){from, to};
    return (RowRange){tree_select(row->nontemporal, from, row->low),
                      tree_select(row->nontemporal, to, row->writable_high)};
}

static void prefetch_in_next_row(Row *row, Expr *is_needed, Expr *x) {
    Frame *frame = row->frame;
    Builder *b = &frame->builder;
    TREE_IF (b, is_needed) {
        for (int i = 0; i < row_store_count(row); i++) {
            int into = target_of(row, i);
            if (!may_bypass(row, into)) continue;
            Expr *at = tree_add(offset_at(row, into, x), frame_stride(frame, into, 1));
            TREE_DO(b, CALL_PREFETCH, frame_array(frame, into), at, tree_count(b, 0));
        }
    }
}

// The lines at a ragged row's ends get ordinary stores, so they have to be fetched.
static void prefetch_ragged_ends(Row *row) {
    prefetch_in_next_row(row, tree_less(row->low, row->lines.from), row->low);
    prefetch_in_next_row(row, tree_less(row->lines.to, row->high), tree_plus(row->high, -1));
}

static void declare_held(Row *row) {
    Builder *b = &row->frame->builder;
    int stores = row_store_count(row);
    ValueType type = {.form = FORM_POINTER, .storage = chain_storage(row->frame->chain), .writable = true};
    row->held = ARENA_NEW(b->arena, Expr *, stores);
    for (int i = 0; i < stores; i++) row->held[i] = tree_array(b, type, "held", line_cells(row->frame));
}

// Finding them takes a tenth of a short row's time.
static void find_lines_unless_filled(Row *row) {
    Builder *b = &row->frame->builder;
    row->first_line = tree_var(b, "first_line", row->low);
    row->lines.from = tree_var(b, "lines_from", row->low);
    row->lines.to = tree_var(b, "lines_to", row->high);
    TREE_IF (b, tree_not(row->fills_lines)) {
        tree_assign(b, row->first_line, find_first_line(row));
        RowRange lines = whole_lines(row);
        tree_assign(b, row->lines.from, lines.from);
        tree_assign(b, row->lines.to, lines.to);
        prefetch_ragged_ends(row);
    }
}

void row_declare_lines(Row *row) {
    Builder *b = &row->frame->builder;
    if (row_holds_lines(row)) declare_held(row);
    if (row->fills_lines) {
        find_lines_unless_filled(row);
        return;
    }
    row->first_line = tree_let(b, "first_line", find_first_line(row));
    if (row_holds_lines(row) || is_ragged(row)) row->lines = whole_lines(row);
    if (!is_ragged(row)) return;
    row->lines.from = tree_let(b, "lines_from", row->lines.from);
    row->lines.to = tree_let(b, "lines_to", row->lines.to);
    prefetch_ragged_ends(row);
}

Expr *row_place_in_line(Row *row, Expr *x) {
    return TREE_CALL(CALL_PLACE_IN_LINE, x->type,
                     row->frame->schedule->caller_owned ? tree_sub(x, row->first_line) : x);
}

// ---- Storing

// Whether a plain store should ask for the lines ahead. Beyond a ragged end they may be the next row's, whose
// stores will be non-temporal.
static bool stores_may_miss(const Row *row, const Cell *cell, int array) {
    bool may_be_at_end = is_ragged(row) && !cell->interior[0] && may_bypass(row, array);
    return row_has_many_arrays(row) && !may_be_at_end;
}

static void store_one(Row *row, int into, const Cell *cell, Expr *value, Intrinsic call) {
    Frame *frame = row->frame;
    Builder *b = &frame->builder;
    Expr *x = cell->index[0], *array = frame_array(frame, into), *at = offset_at(row, into, x);
    bool may_miss = call == CALL_NONTEMPORAL || stores_may_miss(row, cell, into);
    if (call == CALL_NONTEMPORAL && !may_bypass(row, into)) call = CALL_STORE;
    if (call == CALL_STORE && may_miss && !is_read_in_place(frame, into))
        TREE_DO(b, CALL_PREFETCH_TO_WRITE, array, at);
    if (call == CALL_NONTEMPORAL && frame->schedule->caller_owned) call = CALL_NONTEMPORAL_UNALIGNED;
    if (call == CALL_STORE_PART)
        TREE_DO(b, call, array, at, value, tree_sub(row->low, x), tree_sub(row->high, x));
    else
        TREE_DO(b, call, array, at, value);
}

// Large blocks from malloc all start at the same place in a page. A load just behind a non-temporal store
// then seems to overlap it, and waits for it.
bool row_stores_late(const Row *row) {
    return row->frame->schedule->caller_owned && row_stage(row)->reach.low[0] > 0 &&
           bypassing_stores(row) > 0 && !row_holds_lines(row);
}

void row_start_late_stores(Row *row, Expr *x) {
    Builder *b = &row->frame->builder;
    int stores = row_store_count(row);
    row->late_from = tree_let(b, "late_from", x);
    row->late = ARENA_NEW(b->arena, Expr *, stores);
    for (int i = 0; i < stores; i++)
        if (may_bypass(row, target_of(row, i)))
            row->late[i] = tree_var(b, "late", tree_lanes(tree_constant(b, FORM_SCALAR, 0)));
}

static void store_late(Row *row, int store, Expr *x) {
    int into = target_of(row, store);
    TREE_DO(&row->frame->builder, CALL_STORE_LATE, frame_array(row->frame, into), offset_at(row, into, x),
            row->late[store], tree_less(row->late_from, x));
}

void row_end_late_stores(Row *row, Expr *x) {
    for (int i = 0; i < row_store_count(row); i++)
        if (row->late[i]) store_late(row, i, x);
    row->late = NULL;
}

static void store_all(Row *row, const Cell *cell, Expr **values, Intrinsic call) {
    Builder *b = &row->frame->builder;
    Expr *x = cell->index[0];
    for (int i = 0; i < row_store_count(row); i++) {
        int into = target_of(row, i);
        if (call == CALL_NONTEMPORAL && row->held && may_bypass(row, into)) {
            TREE_DO(b, CALL_STORE, row->held[i], row_place_in_line(row, x), values[i]);
        } else if (call == CALL_NONTEMPORAL && row->late && row->late[i]) {
            store_late(row, i, x);
            tree_assign(b, row->late[i], values[i]);
        } else if (into != NOT_STORED) {
            TREE_IF (b, frame_stores(row->frame, row_stage(row)->first_result + i))
                store_one(row, into, cell, values[i], call);
        }
    }
}

// After a line's last vector, or the row's: the rest of that line is padding.
static void flush_held_lines(Row *row, Expr *x) {
    Frame *frame = row->frame;
    Builder *b = &frame->builder;
    Expr *next = tree_add(x, row_lanes(frame));
    Scope ends = tree_if(b, tree_or(tree_equal(row_place_in_line(row, next), tree_count(b, 0)),
                                    tree_at_most(row->high, next)));
    Expr *line = tree_let(b, "line", tree_sub(x, row_place_in_line(row, x)));
    Intrinsic call = frame->schedule->caller_owned ? CALL_FLUSH_LINE_UNALIGNED : CALL_FLUSH_LINE;
    for (int i = 0; i < row_store_count(row); i++)
        if (may_bypass(row, target_of(row, i)))
            TREE_DO(b, call, frame_array(frame, target_of(row, i)), offset_at(row, target_of(row, i), line),
                    row->held[i]);
    tree_close(b, ends);
}

void row_store(Row *row, Cell *cell, Expr **values, bool whole) {
    Frame *frame = row->frame;
    Builder *b = &frame->builder;
    Expr *x = cell->index[0], *bypasses = row->nontemporal;
    Expr *fits =
        tree_and(tree_at_most(row->low, x), tree_at_most(tree_add(x, row_lanes(frame)), row->writable_high));
    if (row->lines.from && !whole)
        bypasses = tree_and(bypasses, tree_within(x, row->lines.from, row->lines.to));
    Scope full = tree_if(b, !(frame->chain->axes & 1) ? tree_flag(b, false)
                            : whole                   ? tree_flag(b, true)
                                                      : fits);
    Scope nontemporal = tree_if(b, bypasses);
    store_all(row, cell, values, CALL_NONTEMPORAL);
    if (row->held) flush_held_lines(row, x);
    tree_else(b, nontemporal);
    store_all(row, cell, values, CALL_STORE);
    tree_close(b, nontemporal);
    tree_else(b, full);
    store_all(row, cell, values, CALL_STORE_PART);
    tree_close(b, full);
}
