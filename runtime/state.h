// The inside of a simulation, which the parts of the plan's interpreter share.
#pragma once

#include "core/base/text.h"
#include "core/ir/memory.h"
#include "io/output.h"
#include "runtime/backlog.h"
#include "runtime/devices/interface.h"
#include "runtime/non_finite.h"
#include "runtime/simulation.h"

// With the slots and the arrays, all that a run has to remember.
typedef struct {
    int routine;
    int instruction; // the next one
    int64_t times, times_done;
    double *repeat_counts; // for each instruction: what a REPEAT last started from
} Position;

typedef struct {
    const char *source;
    void *handle; // NULL until it is built
} Module;

// A kernel's launch, kept ready from one use to the next.
typedef struct {
    Launch launch;
    bool has_run;
    bool is_wanted; // a routine in use can reach it
    int module;     // -1 if it has no source
    VEC(int) arrays;
    VEC(int) pointers;  // the parameters that point to buffers
    VEC(int) slots;     // those that its box and arguments read
    double *slots_seen; // their values when the launch was last worked out
    bool is_up_to_date; // as long as those have not changed
    double *arguments;
    double cells;   // in the range
    void *partials; // if not NULL, the handle that takes the place of the simulation's
} Launcher;

typedef struct {
    uint64_t evaluation; // the one in which `value` was worked out
    double value;
    NodeId user; // the node that waits for it
} KnownScalar;

// Work is counted in bytes. When a batch has been launched, the host waits for the device and reads the
// clock.
typedef struct {
    int64_t batch, work;
    int launches;
    double batch_began, reported_at;
    double timed_until; // Statistics.seconds covers the time up to this
} Pace;

// The launches of a fused pass that have been collected so far.
typedef struct {
    const FusedPass **passes_at; // for each instruction: the deepest pass that starts there, or NULL
    const FusedPass *pass;       // NULL between passes
    int launches_left, stage;
    VEC(int) kernels;
    VEC(double) slots_seen; // each one's Launcher.slots_seen in turn
    Launch *stages;         // CPU
    Word *words;
    int words_per_stage;
} Collector;

// The watch for NaNs and infinities.
typedef struct {
    VEC(int) arrays;
    Search *searches; // these two have room for each of the arrays
    Marks *marks;
    bool *is_watched;              // for each kernel: it changes one of the arrays
    bool has_changed;              // since the last check
    int64_t checked_at, finite_at; // in steps
    int64_t checked_launches;
    int64_t looked_at, next_look; // in launches: at whether a check is due
    double work_seen;             // at the last look
    bool was_doubted;             // since the last regular check
} FiniteWatch;

typedef struct Slabs Slabs;

struct Simulation {
    const Program *program;
    const ProgramCode *code;
    Device *device;
    SimulationOptions options;
    Arena arena;

    Position position;
    double *slots;
    Buffer *buffers; // for each array
    int64_t grid[MAX_AXES];
    double origin[MAX_AXES], extent[MAX_AXES];
    bool has_grid;
    bool keeps_spares;           // a view may point into one
    const bool *is_spare;        // for each array
    const OneCopyPlan *one_copy; // NULL with two copies
    bool box_is_in_place;        // one copy: the last launch left nothing to copy back
    Window *windows;             // for each level; NULL unless kernels are addressed through windows
    Slabs *slabs;                // likewise

    const double **overrides; // for each instruction: a parameter's values, or NULL
    KnownScalar *scalars;     // for each node
    uint64_t evaluation;
    double *values; // room for the most that one instruction works out
    const char **names;
    Text text;

    Launcher *launchers; // for each kernel, then each fused pass
    int launcher_count;
    Collector collector;
    VEC(Module) modules;
    bool wide_offsets;
    Buffer partials;
    double *host_partials;
    Backlog backlog;

    Outputs *outputs;
    VEC(const char *) paths;
    void *path_set; // of tsearch

    FiniteWatch finite;
    Pace pace;
    Statistics statistics;
    int64_t *kernel_launches;
    double *kernel_cells;
};

// Those below that take an Error may allocate from the simulation's arena.

// ---- interpret.c

bool instruction_execute(Simulation *simulation, const Instruction *instruction, Error *error);

// ---- scalar.c

// Sets an error that points into the spec. Always returns false.
bool error_at_site(const Program *program, int site, Error *error, Status status, const char *format, ...)
    PRINTF_LIKE(5, 6);
bool scalar_value(Simulation *simulation, NodeId id, double *value, Error *error);
// A comparison with NaN is an error at `site`.
bool scalar_condition(Simulation *simulation, NodeId id, int site, bool *holds, Error *error);
// The string holds until the next call. NULL on an error.
const char *template_string(Simulation *simulation, const Template *parts, Error *error);

// ---- arrays.c

bool grid_take_effect(Simulation *simulation, int site, Error *error);
Layout array_layout(const Simulation *simulation, int array);
bool array_fill(Simulation *simulation, int array, double value, Error *error); // an f64 array

// ---- memory.c

MemorySetting memory_setting_of(const Simulation *simulation);
void memory_note_peak(Simulation *simulation, int64_t besides); // bytes that are in no array
// Refuses at once if the arrays that the wanted kernels need cannot all fit. While none is allocated, it also
// chooses between one copy and two.
bool arrays_check_room(Simulation *simulation, Error *error);
bool array_allocate(Simulation *simulation, int array, Error *error); // unless it is allocated
void arrays_release(Simulation *simulation, int first, int count);

// ---- slide.c

// In one-copy mode, takes the place of launching a kernel whose range is not empty.
bool slide_launch(Simulation *simulation, int kernel, Error *error);
// Launches the part of the range that lies in these planes.
bool launcher_launch_planes(Simulation *simulation, Launcher *launcher, Planes planes, Error *error);

// ---- piecewise.c

// The kernel that waits to work this field out for its `write`, or -1.
int piecewise_kernel(const Simulation *simulation, int field);
// For a `write` with such fields, whose components in the request have no data.
bool piecewise_write(Simulation *simulation, Arena *arena, const Write *write, const WriteRequest *request,
                     Error *error);

// ---- kernels.c

void kernels_want(Simulation *simulation, int routine);
// Compiles and binds the wanted kernels, for the present grid.
bool kernels_build(Simulation *simulation, Error *error);
void kernels_unload(Simulation *simulation);

// ---- launch.c

void launcher_set_up(Simulation *simulation, int launcher);
void launch_set_parameter(const Simulation *simulation, const Launch *launch, KernelParameter parameter,
                          Word *word);
bool launcher_bind_buffers(Simulation *simulation, Launcher *launcher, Error *error);
// Once its parameters are set.
bool launcher_launch(Simulation *simulation, Launcher *launcher, Error *error);
bool partials_reserve(Simulation *simulation, int64_t bytes, Error *error);
void buffers_swap(Simulation *simulation, Swap swap);
bool kernel_launch(Simulation *simulation, int kernel, Error *error);
// The same for a launch that has already been counted.
bool kernel_launch_again(Simulation *simulation, int kernel, Error *error);

// ---- fused.c

void fused_set_up(Simulation *simulation);
// Starts collecting if a pass begins at the next instruction, and enough steps are left for it.
void fused_begin(Simulation *simulation);
// Takes the place of a launch and its swaps. The last one runs the pass.
bool fused_collect(Simulation *simulation, Launcher *launcher, Error *error);
// Gives up the pass, if there is one, after a failure. The arrays are left as at its start or, after a wrong
// result, as single steps would have left them. It needs no arena_protect.
void fused_abandon(Simulation *simulation, Error *failure);

// ---- file_instructions.c

// Runs a `write`, `record` or `load`.
bool file_instruction(Simulation *simulation, const Instruction *instruction, Error *error);
void files_forget_paths(Simulation *simulation);
// A mistake in the spec or its input is shown at the statement. A failure of the system stays one line.
// Always returns false.
bool file_locate(const Program *program, const Instruction *instruction, Error *error);

// ---- outputs.c

// Tells the outputs which files the run reads.
void outputs_keep_inputs(Simulation *simulation);

// ---- finite.c

void finite_set_up(Simulation *simulation);
Search search_of_array(const Simulation *simulation, int array);
// The stored value at the start of the search, from whichever rank has it.
bool search_read(Simulation *simulation, Search search, double *value, Error *error);
// Each of these checks the fields if it is time to.
bool finite_after_launch(Simulation *simulation, int kernel, Error *error);
bool finite_after_round(Simulation *simulation, Error *error); // of a loop, or after a step
bool finite_at_return(Simulation *simulation, Error *error);
bool finite_before_write(Simulation *simulation, const Write *write, Error *error);
bool finite_on_doubt(Simulation *simulation, Error *error); // a NaN is about to be put out
// Adds to a wrong result's message if a field has gone non-finite.
void finite_explain_failure(Simulation *simulation, Error *error);

// ---- progress.c

// Adds the time since the last call to `*seconds`, which may be NULL.
void pace_charge(Simulation *simulation, double *seconds);
// Counts work. Now and then it waits for the device and reports progress.
bool pace_work(Simulation *simulation, int64_t bytes, Error *error);
double fraction_done(const Simulation *simulation);
