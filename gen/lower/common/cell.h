// The body of one stage in one cell (on the CPU, one vector of cells), apart from how cells are visited.
#pragma once

#include "gen/lower/common/frame.h"

typedef struct Cell Cell;
struct Cell {
    Frame *frame;
    int stage;
    Expr *index[MAX_AXES]; // counts; on the CPU, x is the first lane's

    Expr *entry; // NULL, or its entry in sparse arrays; on the CPU, indices within a plane are then lanes

    Memo found; // entries of its neighbours that the visitor has found

    // What the visitor knows:
    bool within_grid;
    bool interior[MAX_AXES]; // no face is near along this axis, and a dense box holds the cell
    bool is_clear;           // the kernel's `near_mask` is false
    unsigned omitted_rules;  // its values do not matter if one of this set holds
    bool beside_sparse_box;  // a sparse box leaves the cell out
    int x_phase, x_period;   // the index along x is x_phase modulo x_period; a period of 0 says nothing
    bool period_divides_row; // and nx is a multiple of x_period
    bool settles_loads;      // see Schedule
    bool faces_start_afresh; // their rules use nothing that was worked out before, and so hold no registers
    bool confines_rules; // the addresses of a mask's rules must not be worked out, and held, before a march

    // NULL, or a flag that is cleared if a reciprocal, which is then only guessed, may be wrong.
    Expr *are_sure;
    struct CellEmitter *begun; // NULL, or what has been worked out so far

    // Gives an array's value in lanes. It must not fault, wherever the cell is.
    Expr *(*load)(Cell *cell, int array, const AxisMap at[MAX_AXES]);
    void *visitor;
};

// The values of the kernel's stores, and then of its reductions. A cell that is left out gives the kept
// value, or one that leaves a reduction as it is.
Expr **cell_values(Cell *cell);

// Begins a GPU thread's cells together, as far as the stage's one division, so that they share its branch.
void cells_divide_together(Cell *cells, int count);

// The values of any of the kernel's nodes, whether or not the cell is left out.
Expr **cell_nodes(Cell *cell, NodeList nodes);
// The kernel's `near_mask` in this cell.
Expr *cell_near_mask(Cell *cell);
// False only where the cell may be taken as clear, and interior along every axis.
Expr *cell_may_have_rules(Cell *cell);
// The cell's index in lanes.
Expr *cell_lanes(Cell *cell, int axis);
// The value that leaves a reduction as it is.
Expr *reduction_identity(Builder *builder, ReduceKind kind, Form form);

// What the store's target holds so far.
Expr *cell_load_kept(Cell *cell, const Store *store);
// On a GPU, or for one lane: a load from memory, at any place.
Expr *cell_load_direct(Cell *cell, int array, const AxisMap at[MAX_AXES]);
// Likewise stores the values of the kernel's stores in the cell.
void cell_store_direct(Cell *cell, Expr *const *values);
