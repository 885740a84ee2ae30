// Turns a kernel's nodes into statements, each once per scope. Shared by the files of this folder.
#pragma once

#include "core/ir/node_map.h"
#include "gen/lower/common/cell.h"

// An index that a fetch has brought into its level's range.
typedef struct {
    const Expr *wanted;
    int level, axis;
    Expr *inside;
    int learned; // how many values were known before it
} FetchIndex;

typedef struct CellEmitter {
    Cell *cell;
    Builder *builder;
    const Graph *graph;
    const Stage *stage;
    NodeMap known; // a node's place in `values`, plus one
    VEC(Expr *) values;
    NodeList learned; // in the order of `values`
    int depth;        // of guards' rules being emitted
    Expr *near_mask;
    VEC(FetchIndex) indices;
    Memo found; // the places of reads of sparse arrays
} CellEmitter;

CellEmitter emitter_new(Cell *cell);
// The nodes still to emit, operands first; of a guard, at most the plain value.
NodeList emitter_order(CellEmitter *emitter, const NodeId *roots, int count, bool enters_guards);
// Emits what the roots need. Guards on plain loads come first, so that they share branches.
void emit_all(CellEmitter *emitter, const NodeId *roots, int count);
Expr *emit(CellEmitter *emitter, NodeId id);
// The node's value from those of its operands, with no branch.
Expr *emitter_operate(CellEmitter *emitter, const Node *node, Expr *const operands[]);
void emitter_learn(CellEmitter *emitter, NodeId id, Expr *value);
// NULL if it has not been emitted in this scope.
Expr *emitter_known(const CellEmitter *emitter, NodeId id);

// A branch: what is emitted in it is forgotten when it is closed.
typedef struct {
    Scope scope;
    int learned, found;
} Branch;

Branch emitter_branch(CellEmitter *emitter, Expr *condition);
void emitter_close(CellEmitter *emitter, Branch branch);

// Inside a branch, waits for what was loaded into a variable, if the cell wants that.
void emitter_settle(CellEmitter *emitter, Expr *variable);

// In a chain that touches sparse arrays: any load, and a fetch from one of those at indices within the grid.
Expr *sparse_load(CellEmitter *emitter, const Node *load);
Expr *sparse_fetch(CellEmitter *emitter, int array, Expr *const index[MAX_AXES]);

// Whether this OP_AT_FACE may hold in the cell.
bool may_be_at_face(const CellEmitter *emitter, const Node *node);
// Whether the cell is near enough to a mask or a face for any guard to hold.
Expr *rules_may_hold(CellEmitter *emitter);
// The node, or what it comes to where its guards cannot hold.
NodeId guard_resolved(const CellEmitter *emitter, NodeId id);
// Load, then patch under branches. The guards' plain values must have been emitted.
void emit_guards(CellEmitter *emitter, const NodeId *guards, int count);

// If the first of the `coming` nodes is a division or a root, emits it together with later ones that wait
// neither for it nor for the `guards`. False if there are none, and nothing was emitted.
bool emit_divisions(CellEmitter *emitter, NodeList coming, NodeList guards);
