// Times a rival against the stages that it stands for, on the run's own steps, and keeps the quicker.
//
// The two give the same bits, so they take turns for a few *laps*, the rival second. Each is judged by its
// best lap, since the first also warms the device up. A race that is close is run for longer. One among the
// stages of another comes first: it takes the lap over, and the outer race waits until it is decided.
#include "runtime/interpreter.h"

#include "core/base/clock.h"

#include <math.h>

enum { FEWEST_LAPS = 3, MOST_LAPS = 9 };
static const double clear_lead = 1.2;

static bool is_decided(const Race *race) {
    double slower = fmax(race->best_seconds[0], race->best_seconds[1]),
           quicker = fmin(race->best_seconds[0], race->best_seconds[1]);
    return race->laps >= MOST_LAPS || (race->laps >= FEWEST_LAPS && slower > clear_lead * quicker);
}

static bool rival_leads(const Race *race) {
    return race->best_seconds[1] < race->best_seconds[0];
}

// Every rank must take the same way.
static bool agree_on_room(Simulation *simulation, Race *race, Error *error) {
    double lacks_room = simulation->launches.lacks_room_for_rivals;
    if (!race->has_agreed && !ranks_greatest(simulation_ranks(simulation), &lacks_room, 1, error))
        return false;
    race->has_agreed = true;
    simulation->launches.lacks_room_for_rivals = lacks_room > 0;
    return true;
}

bool race_start_lap(Simulation *simulation, Launcher *rival, bool *is_taken, Error *error) {
    Race *race = &rival->race;
    *is_taken = false;
    if (!agree_on_room(simulation, race, error)) return false;
    if (simulation->launches.lacks_room_for_rivals) return true;
    // On so small a grid there is a rival only if `--fuse` asked for it, or the kernels were made for
    // another.
    if (!level_has_cells_to_race(simulation->program, simulation->scalars.grid, rival->group->chain->level))
        return *is_taken = true;
    if (is_decided(race)) {
        *is_taken = rival_leads(race);
        return true;
    }
    *is_taken = race->laps % 2;
    if ((*is_taken && !launcher_allocate(&simulation->launches, rival, error)) ||
        !simulation->device->ops->finish(simulation->device, error))
        return false;
    simulation->lap = (Lap){rival, clock_seconds()};
    return true;
}

// Whatever else needs these arrays allocates them again. A wavefront stores its intermediates.
static void release_arrays_of_loser(Simulation *simulation, const Launcher *rival) {
    const Array *arrays = simulation->program->arrays.items;
    if (!rival_leads(&rival->race)) {
        // A caller may hold a view of a field's former buffer.
        VEC_EACH (array, rival->arrays)
            if (arrays[*array].only_for_fusing && !simulation->arrays.keeps_spares)
                arrays_release(&simulation->arrays, *array, 1);
    } else if (group_is_fused(rival->group) ? !rival->group->skews
                                            : group_kernel(rival->group)->parts.count) {
        for (int array = 0; array < simulation->program->arrays.count; array++)
            if (arrays[array].is_intermediate) arrays_release(&simulation->arrays, array, 1);
    }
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
    release_arrays_of_loser(simulation, rival);
    return true;
}
