#include "runtime/resume.h"

#include "runtime/interpreter.h"

double simulation_rounds(const Simulation *simulation, const Action *repeat) {
    return simulation->position.rounds[repeat->counter];
}

Outputs *simulation_outputs(const Simulation *simulation) {
    return simulation->outputs;
}

void simulation_set_rounds(Simulation *simulation, const Action *repeat, double left, double rounds) {
    simulation_set_slot(simulation, repeat->counter, left);
    simulation->position.rounds[repeat->counter] = rounds;
}

void simulation_go_to(Simulation *simulation, const Action *loop, int64_t steps) {
    simulation->position.instruction =
        loop ? simulation->launches.plan->spans[loop->number].first : routine_span(simulation).end - 1;
    simulation->statistics.steps = simulation->finite.finite_at = simulation->finite.checked_at = steps;
}

bool simulation_allows_non_finite(const Simulation *simulation) {
    return simulation->options.allow_non_finite;
}
