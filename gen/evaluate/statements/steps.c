// Chooses what counts as a time step in a `run` that calls no `step`: a round of the innermost counted loops
// that update fields, among those that are the fewest calls deep.
#include "core/base/integer.h"
#include "gen/evaluate/statements/statements.h"

#include <limits.h>

// Lowers `*least_depth` to that of each such loop within the action, and says whether it updates a field.
static bool find_depth(const Program *program, const Action *action, int depth, int *least_depth) {
    bool updates = action->kind == ACTION_STAGE && program->kernels.items[action->kernel].stores.count;
    for (const Action *child = action->first; child; child = child->next)
        updates |= find_depth(program, child, depth + (action->kind == ACTION_CALL), least_depth);
    if (updates && action->kind == ACTION_REPEAT) lower_to(least_depth, depth);
    return updates;
}

// Says whether the action now counts steps.
static bool add_steps(Program *program, Action *action, int depth) {
    bool counts = false;
    for (Action *child = action->first; child && depth >= 0; child = child->next)
        counts |= add_steps(program, child, depth - (action->kind == ACTION_CALL));
    if (counts || depth != 0 || action->kind != ACTION_REPEAT || !find_depth(program, action, 0, &depth))
        return counts;
    return program_add_action(program, action, NULL, (Action){ACTION_STEP, .site = action->site});
}

void count_steps_somewhere(Evaluator *ev, Action *run) {
    ACTION_EACH (action, run)
        if (action->kind == ACTION_STEP) return;
    int depth = INT_MAX;
    find_depth(ev->program, run, 0, &depth);
    add_steps(ev->program, run, depth);
}
