// The loops of a plan whose steps could share a pass through memory.
#pragma once

#include "core/ir/program.h"

typedef struct {
    int first;   // the body's first instruction
    int counter; // the slot that counts a `repeat` down, or -1 for a routine that may be run many times
    int site;
    int64_t most_steps;         // if the count is a constant, else INT64_MAX
    VEC(int) launches;          // the kernels of one step, in order
    uint32_t changing_launches; // a bit for each whose arguments or box may differ from step to step
    const char *obstacle;       // NULL, or why its steps cannot be fused
} Loop;

typedef VEC(Loop) Loops;

// Every innermost `repeat` that launches a kernel, and the routines of kernels and procs.
Loops loops_find(Arena *arena, const Program *program);

// Whether the same passes serve both.
bool loops_are_alike(const Loop *a, const Loop *b);

// A GPU's fused pass cannot write in place, so this adds second buffers for all that such loops write.
// They take memory only if a pass uses them.
void loops_reserve_buffers(Program *program);

// Whether an array is a second buffer that can stand in for another.
bool is_spare_for(const Program *program, int spare, int array);
