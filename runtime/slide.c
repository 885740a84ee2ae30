// Launching a kernel slab by slab in one-copy mode, which core/ir/one_copy.h describes.
//
// An allocation holds, in planes: the array and `shift` more, in either order, and then room for the seam.
#include "runtime/helpers.h"
#include "runtime/state.h"

typedef struct {
    Simulation *simulation;
    Launcher *launcher;
    const KernelSlides *of;
    int64_t cells;  // along the slowest axis
    int64_t stride; // of a plane, in elements
    SlabSizes slabs;
    bool rises; // the arrays move away from the start of their allocations
    Error *error;
} Sliding;

static int64_t bytes_of(const Sliding *sliding, int array, int64_t planes) {
    return planes * sliding->stride *
           storage_bytes(sliding->simulation->program->arrays.items[array].storage);
}

// In the sources of `count` slides. `to` and `from` count planes from the start of their allocations.
static bool copy_planes(const Sliding *sliding, const Slide *slides, int count, int64_t to, int64_t from,
                        int64_t planes) {
    Device *device = sliding->simulation->device;
    Buffer allocations[COPIED_AT_ONCE];
    for (int i = 0, alike = 0; i < count; i++) {
        const Buffer *buffer = &sliding->simulation->buffers[slides[i].source];
        allocations[alike++] = device_view(device, buffer, -buffer->room_before, 0);
        int64_t plane = bytes_of(sliding, slides[i].source, 1);
        if (alike < COPIED_AT_ONCE && i + 1 < count && bytes_of(sliding, slides[i + 1].source, 1) == plane)
            continue;
        if (!device_copy_within(device, allocations, alike, to * plane, from * plane,
                                round_up(planes, sliding->slabs.unit) * plane, sliding->error))
            return false;
        alike = 0;
    }
    return true;
}

static bool copy_in_all(const Sliding *sliding, int64_t to, int64_t from, int64_t planes) {
    return planes == 0 ||
           copy_planes(sliding, sliding->of->slides.items, sliding->of->slides.count, to, from, planes);
}

// Where plane 0 lies before and after a slide.
static int64_t old_place(bool rises, const SlabSizes *slabs) {
    return rises ? 0 : slabs->shift;
}

static int64_t new_place(bool rises, const SlabSizes *slabs) {
    return old_place(!rises, slabs);
}

static int64_t slab_count(const Sliding *sliding) {
    return ceil_div(sliding->cells, sliding->slabs.thickness);
}

// The slabs start at the end that the arrays move towards.
static Planes slab_in_turn(const Sliding *sliding, bool rises, int64_t turn) {
    int64_t first = (rises ? slab_count(sliding) - 1 - turn : turn) * sliding->slabs.thickness;
    return (Planes){first, least(sliding->slabs.thickness, sliding->cells - first)};
}

static void note_move(const Sliding *sliding, int array, bool rises) {
    int64_t bytes = bytes_of(sliding, array, sliding->slabs.shift);
    device_slide(sliding->simulation->device, &sliding->simulation->buffers[array], rises ? bytes : -bytes);
}

// Other kernels may have left an array at another end than the first. It is moved there as it is.
static bool line_up(const Sliding *sliding, const Slide *slide) {
    int array = slide->source;
    bool rises = sliding->simulation->buffers[array].room_before == 0;
    if (rises == sliding->rises) return true;
    for (int64_t turn = 0; turn < slab_count(sliding); turn++) {
        Planes slab = slab_in_turn(sliding, rises, turn);
        if (!copy_planes(sliding, slide, 1, new_place(rises, &sliding->slabs) + slab.first,
                         old_place(rises, &sliding->slabs) + slab.first, slab.count))
            return false;
    }
    note_move(sliding, array, rises);
    return true;
}

static void set_range(const Simulation *simulation, Launch *launch, int64_t low, int64_t high) {
    launch->low[cut_axis(simulation->program)] = (int32_t)low;
    launch->high[cut_axis(simulation->program)] = (int32_t)high;
    for (int i = 0; launch->code && i < launch->code->parameters.count; i++) {
        KernelParameter parameter = launch->code->parameters.items[i];
        if (parameter.kind == PARAMETER_RANGE_LOW || parameter.kind == PARAMETER_RANGE_HIGH)
            launch_set_parameter(simulation, launch, parameter, &launch->parameters[i]);
    }
}

bool launcher_launch_planes(Simulation *simulation, Launcher *launcher, Planes planes, Error *error) {
    Launch *launch = &launcher->launch;
    int64_t low = launch->low[cut_axis(simulation->program)],
            high = launch->high[cut_axis(simulation->program)];
    int64_t first = most(planes.first, low), end = least(planes.first + planes.count, high);
    if (first >= end) return true;
    set_range(simulation, launch, first, end);
    bool launched = launcher_launch(simulation, launcher, error);
    set_range(simulation, launch, low, high);
    return launched;
}

// Works out the planes from `first` up to `end`, for arrays whose plane 0 lies at `place`.
static bool work_out(const Sliding *sliding, int64_t first, int64_t end, int64_t place) {
    Simulation *simulation = sliding->simulation;
    if (first >= end) return true;
    int64_t from = old_place(sliding->rises, &sliding->slabs);
    VEC_EACH (slide, sliding->of->slides) {
        const Buffer *source = &simulation->buffers[slide->source];
        simulation->buffers[slide->spare] = device_view(
            simulation->device, source, bytes_of(sliding, slide->source, place - from), source->bytes);
    }
    if (sliding->of->keeps_rest && !copy_in_all(sliding, place + first, from + first, end - first))
        return false;
    return launcher_launch_planes(simulation, sliding->launcher, (Planes){first, end - first},
                                  sliding->error);
}

// The last planes in turn need the first ones' old values, so they come first, aside, and are put in at the
// end.
static bool work_out_all(const Sliding *sliding) {
    const SlabSizes *slabs = &sliding->slabs;
    bool rises = sliding->rises;
    int64_t place = new_place(rises, slabs), aside = slabs->planes + slabs->shift;
    int64_t first = rises ? slabs->seam : 0, end = sliding->cells;
    if (!rises && slabs->seam) end = (sliding->cells - slabs->seam) / slabs->unit * slabs->unit;
    Planes seam = rises ? (Planes){0, first} : (Planes){end, sliding->cells - end};
    if (!work_out(sliding, seam.first, seam.first + seam.count, aside - seam.first)) return false;
    for (int64_t turn = 0; turn < slab_count(sliding); turn++) {
        Planes slab = slab_in_turn(sliding, rises, turn);
        if (!work_out(sliding, most(slab.first, first), least(slab.first + slab.count, end), place))
            return false;
    }
    return copy_in_all(sliding, place + seam.first, aside, seam.count);
}

static bool begin(Sliding *sliding) {
    Simulation *simulation = sliding->simulation;
    VEC_EACH (slide, sliding->of->slides) {
        device_release(simulation->device, &simulation->buffers[slide->spare]);
        if (!array_allocate(simulation, slide->source, sliding->error)) return false;
    }
    int leader = sliding->of->slides.items[0].source;
    Layout layout = array_layout(simulation, leader);
    MemorySetting setting = memory_setting_of(simulation);
    sliding->cells = layout.cells[cut_axis(simulation->program)];
    sliding->stride = layout.stride[cut_axis(simulation->program)];
    sliding->slabs = memory_slabs(&setting, simulation->one_copy, leader);
    sliding->rises = simulation->buffers[leader].room_before == 0;
    VEC_EACH (array, sliding->launcher->arrays)
        if (!simulation->is_spare[*array] && !array_allocate(simulation, *array, sliding->error))
            return false;
    VEC_EACH (slide, sliding->of->slides)
        if (!line_up(sliding, slide)) return false;
    return true;
}

// The buffers end up where the kernel's swaps expect them.
static bool slide_kernel(Simulation *simulation, int kernel, Error *error) {
    Sliding sliding = {simulation, &simulation->launchers[kernel], &simulation->one_copy->kernels[kernel],
                       .error = error};
    if (!begin(&sliding)) return false;
    bool done = work_out_all(&sliding);
    VEC_EACH (slide, sliding.of->slides) {
        simulation->buffers[slide->spare] = (Buffer){0};
        if (done) note_move(&sliding, slide->source, sliding.rises);
        if (done && !sliding.of->keeps_rest) buffers_swap(simulation, (Swap){slide->spare, slide->source});
    }
    simulation->box_is_in_place = sliding.of->keeps_rest;
    return done;
}

bool slide_launch(Simulation *simulation, int kernel, Error *error) {
    const KernelSlides *of = &simulation->one_copy->kernels[kernel];
    if (of->slides.count) return slide_kernel(simulation, kernel, error);
    const Program *program = simulation->program;
    const Kernel *launched = &program->kernels.items[kernel];
    int field = launched->stores.count ? program->arrays.items[launched->stores.items[0].array].field : -1;
    if (field >= 0 && piecewise_kernel(simulation, field) == kernel) return true;
    if (!of->copies_back || !simulation->box_is_in_place)
        return launcher_launch(simulation, &simulation->launchers[kernel], error);
    simulation->box_is_in_place = false;
    return true;
}
