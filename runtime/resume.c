#include "runtime/resume.h"

#include "runtime/state.h"

double simulation_rounds(const Simulation *simulation, int repeat) {
    return simulation->position.repeat_counts[repeat];
}

Outputs *simulation_outputs(const Simulation *simulation) {
    return simulation->outputs;
}

void simulation_set_rounds(Simulation *simulation, int repeat, double left, double rounds) {
    simulation_set_slot(simulation, simulation->program->instructions.items[repeat].ref, left);
    simulation->position.repeat_counts[repeat] = rounds;
}

void simulation_go_to(Simulation *simulation, int instruction, int64_t steps) {
    simulation->position.instruction = instruction;
    simulation->statistics.steps = simulation->finite.finite_at = simulation->finite.checked_at = steps;
}

bool simulation_allows_non_finite(const Simulation *simulation) {
    return simulation->options.allow_non_finite;
}

bool simulation_watches(const Simulation *simulation, int array) {
    VEC_EACH (watched, simulation->finite.arrays)
        if (*watched == array) return true;
    return false;
}
