// The plan's bookkeeping.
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

int plan_add(Evaluator *ev, Instruction instruction) {
    instruction.site = site_here(ev);
    VEC_PUSH(ev->arena, ev->program->instructions, instruction);
    spend(ev, 1);
    return ev->program->instructions.count - 1;
}

void plan_assign(Evaluator *ev, int slot, NodeId scalar) {
    Instruction instruction = {.kind = INSTRUCTION_ASSIGN};
    VEC_PUSH(ev->arena, instruction.assignments, (Assignment){slot, scalar});
    plan_add(ev, instruction);
}

void land_here(Evaluator *ev, int instruction) {
    ev->program->instructions.items[instruction].target = ev->program->instructions.count;
}

int begin_routine(Evaluator *ev) {
    return ev->program->instructions.count;
}

void end_routine(Evaluator *ev, RoutineKind kind, const char *name, int first) {
    int last = plan_add(ev, (Instruction){.kind = INSTRUCTION_RETURN});
    VEC_PUSH(ev->arena, ev->program->routines, (Routine){name, kind, first, last});
}

int slot_add(Evaluator *ev, const char *name) {
    VEC_PUSH(ev->arena, ev->program->slots, name);
    VEC_PUSH(ev->arena, ev->first_values, NAN);
    return ev->program->slots.count - 1;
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

void pool_give_back(Evaluator *ev, int mark) {
    while (ev->in_use.count > mark) ev->in_use.items[--ev->in_use.count]->in_use = false;
}
