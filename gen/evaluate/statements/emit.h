// Adds actions, sites and slots to the Program.
#pragma once

#include "gen/evaluate/values/value.h"

// Adds it to the open block, with the site `ev->at.here`.
Action *add_action(Evaluator *ev, Action action);
void add_assignment(Evaluator *ev, int slot, NodeId scalar);
// Adds an action that has children, and opens it for them.
Action *open_action(Evaluator *ev, Action action);
// Goes on after it.
void close_action(Evaluator *ev, const Action *action);
// Adds an `if` and opens its first block; opening `last` goes on to the second.
Action *open_if(Evaluator *ev, NodeId condition);

void begin_routine(Evaluator *ev);
void end_routine(Evaluator *ev, RoutineKind kind, const char *name);

int site_of(Evaluator *ev, Trace trace);
int site_here(Evaluator *ev);
int slot_add(Evaluator *ev, const char *name);
// The first of those that hold the coordinates of the point at which a gather is.
int point_slots(Evaluator *ev);
// It is in force until `ev->landmark` is put back.
Landmark *landmark_add(Evaluator *ev, Landmark landmark);

// Each inlining of a proc needs its vars and scratch fields only until it ends, so the next one takes the
// same. That saves memory, and makes their kernels equal.
typedef VEC(int) PoolVariant;

struct Pooled {
    const void *declaration;
    PoolVariant variant;
    int ref; // a field or first slot; -1 until the taker makes one
    bool in_use;
    int next; // 1 + the number of the next with the same hash, or 0
};

Pooled *pool_take(Evaluator *ev, const void *declaration, PoolVariant variant);
// The same for something that all its users share, so it is never in use.
Pooled *pool_find(Evaluator *ev, const void *declaration, PoolVariant variant);
// Gives back what was taken since `ev->in_use.count` was `mark`.
void pool_give_back(Evaluator *ev, int mark);
