#include "gen/evaluate/statements/emit.h"

#include <math.h>
#include <string.h>

int site_of(Evaluator *ev, Trace trace) {
    Program *program = ev->program;
    if (!trace.range.source) trace.range = (Range){ev->main_source, 0, 0};
    const Trace *last = &ev->last_site;
    if (last->call == trace.call && !memcmp(&last->range, &trace.range, sizeof(Range)))
        return program->sites.count - 1;
    ev->last_site = trace;
    Range anchor = trace_anchor(trace);
    LineColumn position = range_line_column(anchor);
    spend(ev, 30 + position.column / 32 + (trace.call ? 40 + ev->at.call_depth : 0));
    VEC_PUSH(ev->arena, program->sites,
             (Site){anchor.source->path, position.line, position.column, trace_excerpt(ev->arena, trace)});
    return program->sites.count - 1;
}

int site_here(Evaluator *ev) {
    return site_of(ev, trace_here(ev));
}

// Blocks and calls stop no run, so they are spared a site of their own.
Action *add_action(Evaluator *ev, Action action) {
    bool only_holds_others = action.kind == ACTION_BLOCK || action.kind == ACTION_CALL;
    action.site = only_holds_others ? ev->at.block->site : site_here(ev);
    ev->instruction_count += !only_holds_others;
    spend(ev, 1);
    return program_add_action(ev->program, ev->at.block, NULL, action);
}

void add_assignment(Evaluator *ev, int slot, NodeId scalar) {
    Action assignment = {.kind = ACTION_ASSIGN};
    VEC_PUSH(ev->arena, assignment.assignments, (Assignment){slot, scalar});
    add_action(ev, assignment);
}

Action *open_action(Evaluator *ev, Action action) {
    return ev->at.block = add_action(ev, action);
}

void close_action(Evaluator *ev, const Action *action) {
    ev->at.block = action->parent;
}

Action *open_if(Evaluator *ev, NodeId condition) {
    Action *branch = open_action(ev, (Action){ACTION_IF, .value = condition});
    for (int i = 0; i < 2; i++) add_action(ev, (Action){.kind = ACTION_BLOCK});
    ev->at.block = branch->first;
    return branch;
}

void begin_routine(Evaluator *ev) {
    ev->at.block = program_add_action(ev->program, NULL, NULL, (Action){.kind = ACTION_BLOCK});
}

// A routine stands where its first statement does. What is added between routines belongs to none.
void end_routine(Evaluator *ev, RoutineKind kind, const char *name) {
    Action *body = ev->at.block;
    const Action *first = body->first;
    while (first && (first->kind == ACTION_BLOCK || first->kind == ACTION_CALL))
        first = action_after(first, body);
    body->site = first ? first->site : site_here(ev);
    program_add_routine(ev->program, name, kind, body);
    begin_routine(ev);
}

int slot_add(Evaluator *ev, const char *name) {
    VEC_PUSH(ev->arena, ev->program->slots, name);
    VEC_PUSH(ev->arena, ev->first_values, NAN);
    return ev->program->slots.count - 1;
}

int point_slots(Evaluator *ev) {
    static const char *const names[] = {"point_x", "point_y", "point_z"};
    Pooled *pooled = pool_find(ev, names, (PoolVariant){0});
    for (int axis = 0; pooled->ref < 0 && axis < MAX_AXES; axis++) slot_add(ev, names[axis]);
    if (pooled->ref < 0) pooled->ref = ev->program->slots.count - MAX_AXES;
    return pooled->ref;
}

Landmark *landmark_add(Evaluator *ev, Landmark landmark) {
    Landmark *added = ARENA_NEW(ev->arena, Landmark, 1);
    *added = landmark;
    added->before = ev->landmark;
    ev->landmark = added;
    return added;
}

static bool same_variant(PoolVariant a, PoolVariant b) {
    return a.count == b.count && (!a.count || !memcmp(a.items, b.items, sizeof(int) * (size_t)a.count));
}

Pooled *pool_take(Evaluator *ev, const void *declaration, PoolVariant variant) {
    uint64_t hash = (uintptr_t)declaration >> 3;
    VEC_EACH (part, variant) hash = hash * 31 + (uint64_t)*part;
    NodeId key = 1 + (NodeId)(hash % INT32_MAX);
    Pooled *found = NULL;
    for (int at = node_map_get(&ev->pool_index, key); at; at = ev->pool.items[at - 1]->next) {
        Pooled *pooled = ev->pool.items[at - 1];
        if (!pooled->in_use && pooled->declaration == declaration && same_variant(pooled->variant, variant))
            found = pooled;
    }
    if (!found) {
        found = ARENA_NEW(ev->arena, Pooled, 1);
        *found = (Pooled){declaration, variant, -1, false, node_map_get(&ev->pool_index, key)};
        VEC_PUSH(ev->arena, ev->pool, found);
        node_map_set(&ev->pool_index, key, ev->pool.count);
    }
    found->in_use = true;
    VEC_PUSH(ev->arena, ev->in_use, found);
    return found;
}

Pooled *pool_find(Evaluator *ev, const void *declaration, PoolVariant variant) {
    int mark = ev->in_use.count;
    Pooled *pooled = pool_take(ev, declaration, variant);
    pool_give_back(ev, mark);
    return pooled;
}

void pool_give_back(Evaluator *ev, int mark) {
    while (ev->in_use.count > mark) ev->in_use.items[--ev->in_use.count]->in_use = false;
}
