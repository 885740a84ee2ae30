// What a row asks the cache for before it reads it.
#include "core/base/integer.h"
#include "gen/lower/cpu/row.h"

// One array must be asked for far ahead to keep enough lines on their way. Several would crowd the first
// cache.
enum { FAR_BYTES = 4096, NEAR_BYTES = 320, FEW_ARRAYS = 4 };
// In blocks a row is in the second cache before it is begun.
enum { IN_BLOCKS_BYTES = 128 };
// From the caches it gains little, so there it must cost next to nothing, unless there are more arrays than
// the processor follows by itself.
enum { INSTRUCTIONS_PER_PREFETCH = 12, FOLLOWED_ARRAYS = 24 };

bool row_has_many_arrays(const Row *row) {
    return row_stage(row)->cost.footprints.count + row_store_count(row) > FOLLOWED_ARRAYS;
}

static bool comes_from_memory(const Row *row, int array, const AxisMap at[MAX_AXES]) {
    return is_stencil_read(row->frame->chain, array, at) &&
           row_reads_memory(row, stage_version(row_stage(row), array));
}

// Of an array's reads, only the one that is furthest ahead misses the cache. NULL if none does.
static const Read *leading_read(const Row *row, const Footprint *footprint) {
    const Read *first = NULL;
    VEC_EACH (read, footprint->reads) {
        int ahead = first ? read->at[2].offset - first->at[2].offset : 1;
        if (read->plain && (ahead > 0 || (ahead == 0 && read->at[1].offset > first->at[1].offset)))
            first = read;
    }
    return first && comes_from_memory(row, footprint->array, first->at) ? first : NULL;
}

static void prefetch(Row *row, int array, const AxisMap at[MAX_AXES], Expr *x, int bytes_ahead) {
    Builder *b = &row->frame->builder;
    RowPlace place = row_place(row, stage_version(row_stage(row), array), at);
    TREE_DO(b, CALL_PREFETCH, place.pointer, tree_add(place.start, x), tree_count(b, bytes_ahead));
}

static bool has_array(const RowPlaces *places, const Expr *pointer) {
    VEC_EACH (place, *places)
        if (place->pointer == pointer) return true;
    return false;
}

void row_add_leading(Row *row, RowPlaces *places) {
    VEC_EACH (footprint, row_stage(row)->cost.footprints) {
        const Read *read = leading_read(row, footprint);
        if (!read) continue;
        RowPlace place = row_place(row, stage_version(row_stage(row), footprint->array), read->at);
        if (!has_array(places, place.pointer)) VEC_PUSH(row->frame->builder.arena, *places, place);
    }
}

static Expr *starts_line(Row *row, Expr *x) {
    return tree_equal(row_place_in_line(row, x), tree_count(&row->frame->builder, 0));
}

static void prefetch_coming(Row *row, Expr *x) {
    Builder *b = &row->frame->builder;
    TREE_IF (b, starts_line(row, x))
        VEC_EACH (place, row->coming)
            TREE_DO(b, CALL_PREFETCH_FAR, place->pointer, tree_add(place->start, x));
}

void row_prefetch(Row *row, Expr *x) {
    Builder *b = &row->frame->builder;
    if (row->coming.count) prefetch_coming(row, x);
    const KernelCost *cost = &row_stage(row)->cost;
    int arrays = 0;
    VEC_EACH (footprint, cost->footprints) arrays += leading_read(row, footprint) != NULL;
    if (arrays == 0) return;
    Expr *wanted = tree_flag(b, true);
    if (row->nontemporal && cost->instructions < INSTRUCTIONS_PER_PREFETCH * arrays &&
        !row_has_many_arrays(row))
        wanted = row->nontemporal;
    if (arrays > FEW_ARRAYS) wanted = tree_and(wanted, starts_line(row, x));
    int bytes_ahead = row->find_result ? IN_BLOCKS_BYTES : (int)most(FAR_BYTES / arrays / arrays, NEAR_BYTES);
    TREE_IF (b, wanted) {
        VEC_EACH (footprint, cost->footprints) {
            const Read *read = leading_read(row, footprint);
            if (read)
                prefetch(row, footprint->array, read->at,
                         frame_from_window(row->frame, footprint->array, 0, x), bytes_ahead);
        }
    }
}

// The first vector of the next periodic row will read that row's last cells, long before they come in turn.
void row_prefetch_far_end(Row *row) {
    Frame *frame = row->frame;
    if (!frame->grid->periodic[0] || frame->grid->dims < 2) return;
    Expr *last = tree_plus(frame_cells(frame, frame->level, 0), -1);
    VEC_EACH (footprint, row_stage(row)->cost.footprints) {
        const Read *read = leading_read(row, footprint);
        if (read && read->at[0].offset < 0)
            prefetch(row, footprint->array, read->at,
                     tree_add(frame_stride(frame, footprint->array, 1), last), 0);
    }
}
