// Times a rival against the stages that it stands for, on the run's own steps, and keeps the quicker.
//
// The two give the same bits, so they take turns for a few *laps*, the rival second. Each is judged by its
// best lap, since the first also warms the device up. A race that is close is run for longer. One among the
// stages of another comes first: it takes the lap over, and the outer race waits until it is decided.
//
// A clear verdict is kept beside the compiled kernels, and the same race on the same device is not run again.
#include "runtime/interpreter.h"

#include "core/base/clock.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// The stages' first two laps may both be slow for other reasons, so a rival needs more laps to win than to
// lose.
enum { LAPS_TO_LOSE = 3, LAPS_TO_WIN = 5, MOST_LAPS = 9 };
// A rival that spills more than this is not worth its laps.
enum { MOST_SPILLED_BYTES = 512 };
// A lesser lead than the second may be chance, and costs little if it is.
static const double clear_lead = 1.2, lasting_lead = 1.05;

static double lead_of(const Race *race) {
    return fmax(race->best_seconds[0], race->best_seconds[1]) /
           fmin(race->best_seconds[0], race->best_seconds[1]);
}

// ---- Verdicts in the cache

// The code of all the groups stands for the spec and its schedule. A wavefront has only its summary.
static CacheEntry entry_of(const Simulation *simulation, const Launcher *rival) {
    const DeviceInfo *info = &simulation->device->info;
    const int64_t *grid = simulation->scalars.grid;
    char setting[sizeof info->name + sizeof info->driver + 128];
    snprintf(setting, sizeof setting, "%s, %s, %d threads, %lldx%lldx%lld, rival %d", info->name,
             info->driver, info->threads, (long long)grid[0], (long long)grid[1], (long long)grid[2],
             (int)(rival - simulation->launches.launchers));
    Sha256 code = sha256_start();
    VEC_EACH (group, simulation->launches.plan->groups) {
        const char *text = group->code.source ? group->code.source : group->code.summary;
        sha256_add_string(&code, text ? text : "");
    }
    return cache_entry(&simulation->device->cache, code, setting, "race");
}

// Ranks may each have another cache, and a library that brings its kernels compiled opens none.
static bool keeps_verdicts(const Simulation *simulation) {
    return !simulation_ranks(simulation) && simulation->device->cache.folder[0];
}

static void settle_without_laps(const Simulation *simulation, Launcher *rival) {
    Race *race = &rival->race;
    if (!keeps_verdicts(simulation)) return;
    CacheEntry entry = entry_of(simulation, rival);
    size_t length = 0;
    char *verdict = cache_read(&entry, &length);
    race->is_settled = verdict || rival->launch->spilled_bytes > MOST_SPILLED_BYTES;
    race->is_won = verdict && strcmp(verdict, "won") == 0;
    free(verdict);
}

// A verdict that cannot be kept is only found again.
static void keep_verdict(const Simulation *simulation, const Launcher *rival) {
    if (!keeps_verdicts(simulation) || lead_of(&rival->race) < lasting_lead) return;
    CacheEntry entry = entry_of(simulation, rival);
    const char *verdict = rival->race.is_won ? "won" : "lost";
    Error ignored;
    cache_write(&entry, verdict, strlen(verdict), &ignored);
}

// ---- Laps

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
    if (!race->has_agreed) settle_without_laps(simulation, rival);
    if (!agree_on_room(simulation, race, error)) return false;
    if (simulation->launches.lacks_room_for_rivals) return true;
    // On so small a grid there is a rival only if `--fuse` asked for it, or the kernels were made for
    // another.
    if (!level_has_cells_to_race(simulation->program, simulation->scalars.grid, rival->group->chain->level))
        return *is_taken = true;
    if (race->is_settled) {
        *is_taken = race->is_won;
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
    if (!rival->race.is_won) {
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
    Race *race = &rival->race;
    double seconds =
        (clock_seconds() - simulation->lap.began) / (race->laps % 2 ? rival->group->chain->steps : 1);
    if (!ranks_greatest(simulation_ranks(simulation), &seconds, 1, error)) return false;
    simulation->statistics.laps++;
    double *best = &race->best_seconds[race->laps % 2];
    *best = race->laps++ < 2 ? seconds : fmin(*best, seconds);
    bool leads = race->best_seconds[1] < race->best_seconds[0];
    if (race->laps < (lead_of(race) <= clear_lead ? MOST_LAPS : leads ? LAPS_TO_WIN : LAPS_TO_LOSE))
        return true;
    race->is_settled = true;
    race->is_won = leads;
    simulation->statistics.races++;
    simulation->statistics.races_won += race->is_won;
    if (rival->group->loop && !race->is_won) simulation->statistics.most_fused = 0;
    keep_verdict(simulation, rival);
    release_arrays_of_loser(simulation, rival);
    return true;
}
