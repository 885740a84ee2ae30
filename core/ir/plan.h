// The plan: a program as it is scheduled for one device, which the runtime executes as it stands.
//
// A *group* is a chain of stages that makes one pass over memory. Each kernel is a group by itself, and a
// *fused* group takes several rounds of a loop. Such a loop is laid out with its deepest group first and its
// own body last, and each is tried in turn:
//
//     0  repeat, else 10
//     1  scalars of group 1, else 6      fewer than 8 rounds are left, or the group cannot be used
//     2  launch group 1
//     3  swap T, T_next
//     4  count 8, again from 1
//     5  jump to 10
//     6  scalars of group 0
//     ...
//
// A *rival* is another way to do some stages that follow one another: merged into one pass, or in another
// shape. It is laid out before them in the same manner, and the runtime may time both and keep the quicker. A
// fused group may itself be a rival of single rounds.
#pragma once

#include "core/ir/chain.h"

typedef VEC(const Action *) ActionList;

typedef struct {
    const Chain *chain;              // groups of loops that are alike share it, and their code
    const struct Schedule *schedule; // NULL for `ref`, a wavefront, and a kernel that only swaps
    KernelCode code;                 // a wavefront has no entry, and only its `tile`

    bool is_split; // a kernel's own group, if its parts take its place
    bool is_rival;

    ActionList leaves; // what it does in each round, if that is more than one stage

    // A fused group:
    const Action *loop; // a `repeat` or a routine's body, of which it takes several rounds; else NULL
    // Not NULL for a wavefront, which calls each stage's own kernel, in place, over skewed pieces of the
    // grid.
    const Skew *skews;
    int least_cells[MAX_AXES]; // on a thinner grid it cannot be used
} Group;

typedef enum {
    INSTRUCTION_ACT, // `action`, a leaf that is no stage or break

    // These four follow one another for `group`, and the run never pauses among them.
    // The first works out the boxes and arguments of its stages, and does its rounds' assignments. If a fused
    // group cannot be used or a scalar fails, nothing has changed, and the run goes on at `target`.
    INSTRUCTION_SCALARS,
    INSTRUCTION_EXCHANGE, // among ranks: sends off the halos that it reads
    INSTRUCTION_LAUNCH,
    INSTRUCTION_SWAP, // its chain's swaps
    INSTRUCTION_LAP,  // the work of the rival `group` is done, one way or the other

    INSTRUCTION_JUMP,   // to `target`
    INSTRUCTION_BRANCH, // to `target` unless the action's value holds
    INSTRUCTION_REPEAT, // sets the action's counter; if that is not positive, to `target`
    INSTRUCTION_COUNT,  // takes `rounds` off the action's counter; while it is positive, to `target`
    INSTRUCTION_RETURN, // the routine has been run `rounds` times more; to `target`
} InstructionKind;

enum { NO_TARGET = -1 };

typedef struct {
    InstructionKind kind;
    const Action *action;
    int target; // an instruction's number
    int group, rounds;
} Instruction;

// What became of a loop, for `explain`.
typedef struct {
    const Action *loop;
    const char *remark; // NULL, or why it has no fused group, or none as deep as was asked
    const char *table;  // NULL, or how the values of its deepest are routed
} LoopReport;

// The instructions from `first` to below `end`.
typedef struct {
    int first, end;
} InstructionSpan;

typedef struct Plan {
    const Program *program;
    Dialect dialect; // DIALECT_COUNT for `ref`
    Addressing addressing;
    VEC(Group) groups; // one for each kernel, and then the others: a loop's deeper ones first
    VEC(Instruction) instructions;
    InstructionSpan *spans; // by action; a loop's is that of its rounds
    VEC(LoopReport) loops;

    const struct Sparsity *sparsity; // NULL if all arrays are dense
    // NULL, or compiles its like for sparse lattices, which only a mask's cells can decide on. That gives
    // NULL on an error.
    const struct Plan *(*make_sparse)(Arena *arena, const struct Plan *dense, const struct Sparsity *sparsity,
                                      Error *error);
    const struct Target *target; // what that is for
    bool is_as_asked;            // the user chose its shape, tile or depth, which a sparse one would not have
} Plan;

// A plan with a group for each kernel, and as yet no instructions.
Plan plan_start(Arena *arena, const Program *program, Dialect dialect, Addressing addressing);
// Lays the instructions out for the groups that it has.
void plan_lay_out(Arena *arena, Plan *plan);
// `ref` needs no schedule.
Plan *plan_for_reference(Arena *arena, const Program *program, bool among_ranks);
Plan *plan_without_fusion(Arena *arena, const Plan *plan);

// The kernels that are launched for one: itself, or its parts.
KernelList plan_launches(const Plan *plan, int kernel);
// The same for a leaf, which has none unless it is a stage.
KernelList plan_launches_at(const Plan *plan, const Action *leaf);
// The code of the first of those, which does most of the work.
const KernelCode *plan_code(const Plan *plan, int kernel);
// For each kernel, whether it is launched by itself anywhere.
bool *plan_launched_kernels(Arena *arena, const Plan *plan);

// On fewer cells, waiting for the device to time a rival would take longer than the work.
bool level_has_cells_to_race(const Program *program, const int64_t *grid, int level);

// NULL if it has none, or if the plan is.
const Group *plan_deepest_group(const Plan *plan, const Action *loop);
// The steps of the loop's deepest group, or 1; and that group in words, or why there is none.
int loop_depth(const Plan *plan, const LoopReport *report);
const char *loop_summary(Arena *arena, const Plan *plan, const LoopReport *report);

static inline bool plan_is_fused(const Plan *plan) {
    return plan && plan->groups.count > plan->program->kernels.count;
}

static inline bool group_is_fused(const Group *group) {
    return group->chain->stages.count > 1;
}

static inline const Kernel *group_kernel(const Group *group) {
    return group->chain->stages.items[0].kernel;
}

// A kernel that only swaps does not.
static inline bool group_launches(const Group *group) {
    return group_kernel(group)->stores.count || group_kernel(group)->reductions.count;
}

// Whether an instruction goes on with the group of the one before it.
static inline bool instruction_continues(const Instruction *instruction) {
    return instruction->kind > INSTRUCTION_SCALARS && instruction->kind <= INSTRUCTION_SWAP;
}
