// Times a rival against the stages that it stands for, on the run's own steps, and keeps the quicker.
//
// The two give the same bits, so they take turns for a few *laps*, the rival first. Each is judged by its
// best lap, since a first one also allocates and warms up. A race that is close is run for longer. One among
// the stages of another comes first: it takes the lap over, and the outer race waits until it is decided.
#include "runtime/interpreter.h"

#include "core/base/clock.h"

#include <math.h>

enum { FEWEST_LAPS = 4, MOST_LAPS = 10 };
static const double clear_lead = 1.25;

static bool is_decided(const Race *race) {
    const double *best = race->best_seconds;
    return race->laps >= MOST_LAPS || (race->laps >= FEWEST_LAPS && race->laps % 2 == 0 &&
                                       fmax(best[0], best[1]) > clear_lead * fmin(best[0], best[1]));
}

static bool rival_leads(const Race *race) {
    return race->best_seconds[0] < race->best_seconds[1];
}

bool race_start_lap(Simulation *simulation, const Launcher *rival, bool *is_taken, Error *error) {
    const Race *race = &rival->race;
    // Every rank must take the same way, so there only the plan goes by the memory.
    if (simulation->launches.lacks_room_for_rivals && !simulation_ranks(simulation)) {
        *is_taken = false;
        return true;
    }
    // On so small a grid there is a rival only if `--fuse` asked for it, or the kernels were made for
    // another.
    if (!level_has_cells_to_race(simulation->program, simulation->scalars.grid, rival->group->chain->level))
        return *is_taken = true;
    if (is_decided(race)) {
        *is_taken = rival_leads(race);
        return true;
    }
    *is_taken = race->laps % 2 == 0;
    if (!simulation->device->ops->finish(simulation->device, error)) return false;
    simulation->lap = (Lap){rival, clock_seconds()};
    return true;
}

// The winner allocates again what it needs. Between a kernel's parts, the intermediates are still in use.
static void release_added_arrays(Simulation *simulation, const Group *rival) {
    const Program *program = simulation->program;
    if (!group_is_fused(rival) && group_kernel(rival)->part_of) return;
    for (int array = 0; array < program->arrays.count; array++)
        if (program->arrays.items[array].is_intermediate || program->arrays.items[array].only_for_fusing)
            arrays_release(&simulation->arrays, array, 1);
}

// Ranks must come to the same verdict, so the slowest speaks for all.
bool race_end_lap(Simulation *simulation, Launcher *rival, Error *error) {
    if (simulation->lap.rival != rival) return true;
    simulation->lap.rival = NULL;
    if (!simulation->device->ops->finish(simulation->device, error)) return false;
    double seconds = clock_seconds() - simulation->lap.began;
    if (!ranks_greatest(simulation_ranks(simulation), &seconds, 1, error)) return false;
    Race *race = &rival->race;
    double *best = &race->best_seconds[race->laps % 2];
    *best = race->laps++ < 2 ? seconds : fmin(*best, seconds);
    if (!is_decided(race)) return true;
    simulation->statistics.races++;
    simulation->statistics.races_won += rival_leads(race);
    release_added_arrays(simulation, rival->group);
    return true;
}
