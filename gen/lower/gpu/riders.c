// A *rider* is a stage with a thin box, such as a point source or an absorbing layer, that needs the stages
// before it only in its own cell. A work-group does it when it has stored its tile, which is then still in
// cache. Its threads share out the cells in which the box meets the tile, however few rows or columns those
// are.
#include "gen/lower/gpu/thread.h"

static Expr *load_from_buffer(Cell *cell, int array, const AxisMap at[MAX_AXES]) {
    return cell_load_direct(cell, stage_buffer(cell->frame->chain, &cell->frame->stages[cell->stage], array),
                            at);
}

SharedCells shared_cells(Frame *frame, int stage, const ThreadPosition *tile) {
    Builder *b = &frame->builder;
    SharedCells shared = {.count = tree_count(b, 1)};
    for (int axis = 0; axis < MAX_AXES; axis++) {
        bool has_box = kernel_has_box(frame->stages[stage].kernel, axis);
        shared.from[axis] = frame_let(
            frame, "box_from_#", axis,
            has_box ? tree_max(tile->low[axis], frame_box(frame, stage, axis, false)) : tile->low[axis]);
        Expr *to =
            has_box ? tree_min(tile->high[axis], frame_box(frame, stage, axis, true)) : tile->high[axis];
        shared.cells[axis] = frame_let(frame, "box_cells_#", axis,
                                       tree_max(tree_sub(to, shared.from[axis]), tree_count(b, 0)));
        shared.count = tree_mul(shared.count, shared.cells[axis]);
    }
    return shared;
}

Scope share_out(Frame *frame, Expr *count) {
    Builder *b = &frame->builder;
    return tree_for(b, "cell", TREE_CALL(CALL_THREAD, COUNT_TYPE, tree_count(b, 0)),
                    tree_let(b, "box_cells", count), tree_count(b, frame->function.threads));
}

Cell shared_cell(Frame *frame, int stage, const SharedCells *shared, Expr *number) {
    Builder *b = &frame->builder;
    Cell cell = {frame, stage, .within_grid = true, .load = load_from_buffer};
    for (int axis = 0; axis < MAX_AXES; axis++) {
        Expr *beyond = axis + 1 < frame->grid->dims
                           ? tree_let(b, "rest", tree_div(number, shared->cells[axis]))
                           : tree_count(b, 0);
        cell.index[axis] =
            frame_let(frame, "#", axis,
                      tree_add(shared->from[axis], tree_sub(number, tree_mul(beyond, shared->cells[axis]))));
        number = beyond;
    }
    return cell;
}

void rider_emit(Frame *frame, int stage, const ThreadPosition *tile) {
    Builder *b = &frame->builder;
    bool barrier_branches = frame->schedule->table->barriers_may_branch;
    Expr *meets = tree_flag(b, true);
    frame_comment_stage(frame, stage);
    for (int axis = 0; axis < frame->grid->dims; axis++)
        meets = tree_and(meets, frame_box_meets(frame, stage, axis, tile->low[axis], tile->high[axis]));
    if (!barrier_branches) tree_barrier_for_arrays(b);
    Scope rides = tree_if(b, meets);
    if (barrier_branches) tree_barrier_for_arrays(b);
    SharedCells shared = shared_cells(frame, stage, tile);
    Cell cell = shared_cell(frame, stage, &shared, share_out(frame, shared.count).statement->variable);
    cell_store_direct(&cell, cell_values(&cell));
    tree_close(b, rides);
}
