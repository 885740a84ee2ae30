// Chooses what counts as a time step in a `run` that calls no `step`.
#include "gen/evaluate/statements/statements.h"

#include <limits.h>

// How many of the instructions from `first` on, and before each, store into fields.
static int *count_updates(Evaluator *ev, int first) {
    const Program *program = ev->program;
    int *before = ARENA_NEW(ev->arena, int, program->instructions.count + 1);
    for (int i = first; i < program->instructions.count; i++) {
        const Instruction *instruction = &program->instructions.items[i];
        bool updates =
            instruction->kind == INSTRUCTION_LAUNCH && program->kernels.items[instruction->ref].stores.count;
        before[i + 1] = before[i] + updates;
    }
    return before;
}

// The ends of the innermost counted loops that update fields, among those that are the fewest calls deep.
static bool *choose_ends(Evaluator *ev, int first) {
    const int *updates = count_updates(ev, first);
    bool *chosen = ARENA_NEW(ev->arena, bool, ev->program->instructions.count);
    int depth = INT_MAX, last_chosen = -1;
    VEC_EACH (loop, ev->repeat_ends)
        if (loop->first >= first && updates[loop->end] > updates[loop->first] && loop->call_depth < depth)
            depth = loop->call_depth;
    VEC_EACH (loop, ev->repeat_ends) { // they are in the order of their ends
        if (loop->first < first || updates[loop->end] == updates[loop->first]) continue;
        if (loop->call_depth != depth || loop->first < last_chosen) continue;
        chosen[loop->end] = true;
        last_chosen = loop->end;
    }
    return chosen;
}

void count_steps_somewhere(Evaluator *ev, int first) {
    Program *program = ev->program;
    int count = program->instructions.count;
    for (int i = first; i < count; i++)
        if (program->instructions.items[i].kind == INSTRUCTION_STEP) return;
    const bool *chosen = choose_ends(ev, first);
    Insertions steps = {0};
    for (int i = first; i < count; i++) {
        Instruction step = {.kind = INSTRUCTION_STEP, .site = program->instructions.items[i].site};
        if (chosen[i]) VEC_PUSH(ev->arena, steps, (Insertion){.before = i, .instruction = step});
    }
    program_insert(ev->program, steps);
}
