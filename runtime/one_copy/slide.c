// Launching a group slab by slab.
//
// An allocation holds, in planes: the array and `shift` more, in either order, and then room for the seam.
// An array that lies at the start *rises* in its next slide. On a periodic axis the *seam* is the planes that
// would come last but read the other end, whose old values are gone by then. With a reach of 1 and a slide
// down, the seam of a..f is f: it is worked out into that room first, and copied behind E at the end.
#include "runtime/devices/helpers.h"
#include "runtime/one_copy/one_copy.h"

typedef struct {
    LaunchState *launches;
    ArrayState *arrays;
    Launcher *launcher;
    const GroupSlides *of;
    int64_t cells;  // along the slowest axis
    int64_t stride; // of a plane, in elements
    SlabSizes slabs;
    bool rises; // the arrays move away from the start of their allocations
    Error *error;
} Sliding;

static int64_t bytes_of(const Sliding *sliding, int array, int64_t planes) {
    return planes * sliding->stride * storage_bytes(sliding->arrays->program->arrays.items[array].storage);
}

// In the sources of `count` slides. `to` and `from` count planes from the start of their allocations.
static bool copy_planes(const Sliding *sliding, const Slide *slides, int count, int64_t to, int64_t from,
                        int64_t planes) {
    Device *device = sliding->arrays->device;
    Buffer allocations[COPIED_AT_ONCE];
    for (int i = 0, alike = 0; i < count; i++) {
        const Buffer *buffer = &sliding->arrays->buffers[slides[i].source];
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
static Planes slab_at(const Sliding *sliding, bool rises, int64_t order) {
    int64_t first = (rises ? slab_count(sliding) - 1 - order : order) * sliding->slabs.thickness;
    return (Planes){first, least(sliding->slabs.thickness, sliding->cells - first)};
}

static void note_move(const Sliding *sliding, int array, bool rises) {
    int64_t bytes = bytes_of(sliding, array, sliding->slabs.shift);
    device_slide(sliding->arrays->device, &sliding->arrays->buffers[array], rises ? bytes : -bytes);
}

// Other kernels may have left an array at another end than the first. It is moved there as it is.
static bool line_up(const Sliding *sliding, const Slide *slide) {
    int array = slide->source;
    bool rises = sliding->arrays->buffers[array].room_before == 0;
    if (rises == sliding->rises) return true;
    for (int64_t order = 0; order < slab_count(sliding); order++) {
        Planes slab = slab_at(sliding, rises, order);
        if (!copy_planes(sliding, slide, 1, new_place(rises, &sliding->slabs) + slab.first,
                         old_place(rises, &sliding->slabs) + slab.first, slab.count))
            return false;
    }
    note_move(sliding, array, rises);
    return true;
}

// Works out the planes from `first` up to `end`, for arrays whose plane 0 lies at `place`.
static bool work_out(const Sliding *sliding, int64_t first, int64_t end, int64_t place) {
    ArrayState *arrays = sliding->arrays;
    if (first >= end) return true;
    int64_t from = old_place(sliding->rises, &sliding->slabs);
    VEC_EACH (slide, sliding->of->slides) {
        const Buffer *source = &arrays->buffers[slide->source];
        arrays->buffers[slide->spare] = device_view(
            arrays->device, source, bytes_of(sliding, slide->source, place - from), source->bytes);
    }
    if (sliding->of->keeps_rest && !copy_in_all(sliding, place + first, from + first, end - first))
        return false;
    return launcher_launch(sliding->launches, sliding->launcher,
                           region_of_slab(cut_axis(arrays->program), (Slab){first, end}), sliding->error);
}

// The last planes to be done need the first ones' old values, so they come first, aside, and are put in at
// the end.
static bool work_out_all(const Sliding *sliding) {
    const SlabSizes *slabs = &sliding->slabs;
    bool rises = sliding->rises;
    int64_t place = new_place(rises, slabs), aside = slabs->planes + slabs->shift;
    int64_t first = rises ? slabs->seam : 0, end = sliding->cells;
    if (!rises && slabs->seam) end = (sliding->cells - slabs->seam) / slabs->unit * slabs->unit;
    Planes seam = rises ? (Planes){0, first} : (Planes){end, sliding->cells - end};
    if (!work_out(sliding, seam.first, seam.first + seam.count, aside - seam.first)) return false;
    for (int64_t order = 0; order < slab_count(sliding); order++) {
        Planes slab = slab_at(sliding, rises, order);
        if (!work_out(sliding, most(slab.first, first), least(slab.first + slab.count, end), place))
            return false;
    }
    return copy_in_all(sliding, place + seam.first, aside, seam.count);
}

static bool begin(Sliding *sliding) {
    ArrayState *arrays = sliding->arrays;
    VEC_EACH (slide, sliding->of->slides) {
        device_release(arrays->device, &arrays->buffers[slide->spare]);
        if (!array_allocate(arrays, slide->source, sliding->error)) return false;
    }
    int leader = sliding->of->slides.items[0].source;
    Layout layout = array_layout(arrays, leader);
    MemorySetting setting = arrays_memory_setting(arrays);
    sliding->cells = layout.cells[cut_axis(arrays->program)];
    sliding->stride = layout.stride[cut_axis(arrays->program)];
    sliding->slabs = memory_slabs(&setting, arrays->one_copy, leader, sliding->of->reach);
    sliding->rises = arrays->buffers[leader].room_before == 0;
    VEC_EACH (array, sliding->launcher->arrays)
        if (!arrays->is_spare[*array] && !array_allocate(arrays, *array, sliding->error)) return false;
    VEC_EACH (slide, sliding->of->slides)
        if (!line_up(sliding, slide)) return false;
    return true;
}

// The buffers end up where the group's swaps expect them.
static bool slide_group(OneCopyState *state, int group, Error *error) {
    ArrayState *arrays = state->launches->arrays;
    Sliding sliding = {state->launches, arrays, &state->launches->launchers[group],
                       &arrays->one_copy->groups[group], .error = error};
    if (!begin(&sliding)) return false;
    bool done = work_out_all(&sliding);
    VEC_EACH (slide, sliding.of->slides) {
        arrays->buffers[slide->spare] = (Buffer){0};
        if (done) note_move(&sliding, slide->source, sliding.rises);
        if (done && !sliding.of->keeps_rest) arrays_swap(arrays, (Swap){slide->spare, slide->source});
    }
    state->box_is_in_place = sliding.of->keeps_rest;
    return done;
}

bool one_copy_launch(OneCopyState *state, int group, Error *error) {
    const ArrayState *arrays = state->launches->arrays;
    const GroupSlides *of = &arrays->one_copy->groups[group];
    if (of->slides.count) return slide_group(state, group, error);
    Launcher *launcher = &state->launches->launchers[group];
    const Kernel *kernel = group_kernel(launcher->group);
    int field =
        kernel->stores.count ? arrays->program->arrays.items[kernel->stores.items[0].array].field : -1;
    if (field >= 0 && piecewise_kernel(state, field) == group) return true;
    if (!of->copies_back || !state->box_is_in_place)
        return launcher_launch(state->launches, launcher, region_everywhere(), error);
    state->box_is_in_place = false;
    return true;
}
