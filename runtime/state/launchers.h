// A plan's groups, kept ready to launch on any region: their compiled code, scalars and parameters.
#pragma once

#include "runtime/state/arrays.h"
#include "runtime/state/scalars.h"
#include "runtime/state/stopwatch.h"

typedef struct {
    const char *source;
    void *handle; // NULL until it is built
} CompiledSource;

// A parameter that is set at each launch, since it depends on the region or points to a buffer.
typedef struct {
    int number;
    int buffer; // for an array: where it is found
} VaryingParameter;

typedef VEC(VaryingParameter) VaryingList;

// What goes with one of a launcher's launches.
typedef struct {
    VaryingList varying;
    SlotList slots;           // those that its box and arguments read
    SlotList needed_on_host;  // those of them that more than its awaited arguments read
    double *slots_seen;       // their values when it was last worked out
    bool is_up_to_date;       // as long as those have not changed
    const bool *compares;     // NULL until an argument is NaN; see kernel_compared_arguments
    double cells, cell_bytes; // in its range; of the arrays that it touches
} LaunchSetup;

// How a rival has done against the stages that it stands for; see runtime/race.c.
typedef struct {
    bool has_agreed;         // the ranks, on whether there is room for it
    bool is_settled, is_won; // the second by the rival
    int laps;
    double best_seconds[2]; // of those, and of the rival
} Race;

typedef VEC(int) ArrayList;

typedef struct Launcher {
    const Group *group;
    // One for each stage, with its box and arguments. A fused group has one more, for the whole grid.
    Launch *launches;
    LaunchSetup *setups;
    Launch *launch;      // the last of those; NULL until a routine in use can reach the group
    ArrayList arrays;    // that it touches; some may come twice
    SlotList slots;      // all that its scalars read or assign
    double *slots_saved; // for when they fail
    int module;          // -1 if it has no source
    bool has_run;
    Race race;

    bool awaits, can_fail; // it has arguments in its `table`; one of its scalars may stop the run

    // For a gather:
    struct Launcher *points; // one for each, which launches the kernel there alone
    Buffer table;            // on a GPU, if it gathers by one; or that of awaited arguments
    bool table_is_stale;
} Launcher;

typedef struct {
    const Plan *plan;
    Arena *arena; // which all that takes an Error may allocate from
    ScalarState *scalars;
    ArrayState *arrays;
    Stopwatch *stopwatch;
    Launcher *launchers; // for each group
    VEC(CompiledSource) modules;
    bool wide_offsets;
    bool lacks_room_for_rivals;
    bool stops_on_nan; // in a scalar that a kernel compares its cells with
    Buffer partials;
    double *host_partials;
} LaunchState;

// ---- launchers.c

void launcher_set_up(LaunchState *state, int group);
// After a change of grid.
void launchers_forget_scalars(LaunchState *state);
// What a caller does in place of each assignment, and before each stage.
typedef struct {
    void *context;
    bool (*assign)(void *context, const Action *action, Error *error);
    bool (*before_stage)(void *context, Launcher *launcher, int stage, Error *error);
} ScalarHooks;

// Works out the boxes and arguments of its stages, with the assignments between them. If that fails, the
// slots are as they were. `hooks` may be NULL.
bool launcher_work_out(LaunchState *state, Launcher *launcher, const ScalarHooks *hooks, Error *error);
// Whether its range, as last worked out, has any cells.
bool launcher_has_cells(const Launcher *launcher);
Slab launcher_range(const Launcher *launcher, int axis);
bool launcher_is_listed(const Launcher *launcher);
bool launcher_allocate(LaunchState *state, const Launcher *launcher, Error *error);
// Launches the group where its range meets the region. Partials go to the state's, unless its launch has
// others.
bool launcher_launch(LaunchState *state, Launcher *launcher, Region region, Error *error);
// The same for a reduction with so many bytes of partials, which it brings to the host. NULL on an error.
double *launcher_reduce(LaunchState *state, Launcher *launcher, Region region, int64_t bytes, Error *error);
// Refuses at once if the arrays that the launchers in use need cannot all fit. While none is allocated, it
// also chooses between one copy and two.
bool launchers_check_room(LaunchState *state, Error *error);
bool partials_reserve(LaunchState *state, int64_t bytes, Error *error);

// Works out one stage's box and arguments, unless the slots that they read are as they were.
bool launcher_work_out_stage(LaunchState *state, Launcher *launcher, int stage, Error *error);
// Whether the slots are as the setup last saw them. It takes note of them.
bool setup_is_up_to_date(const LaunchState *state, LaunchSetup *setup);
// Those that vary are left to each launch.
void launch_set_parameters(const LaunchState *state, const Launch *launch);

// ---- gathers.c

void gather_set_up(LaunchState *state, Launcher *launcher);
bool gather_work_out(LaunchState *state, Launcher *launcher, Error *error);
bool gather_has_table(const LaunchState *state, const Launcher *launcher);
bool gather_update_table(LaunchState *state, Launcher *launcher, Error *error);
// One point's launcher, ready to launch.
Launcher *gather_point(Launcher *launcher, int point);

// ---- modules.c

// The modules stay loaded.
void launchers_take_plan(LaunchState *state, const Plan *plan);
// Sets up the launchers that a routine can reach.
void launchers_want(LaunchState *state, int routine);
// Compiles and binds those, for the present grid.
bool launchers_build(LaunchState *state, bool needs_helpers, Error *error);
void launchers_unload(LaunchState *state);
