// An element is not finite if its exponent is all ones. One addition tests all those in a 64-bit word.
// A NaN that arithmetic has made has the next bit set too.
#include "runtime/devices/non_finite.h"

#include "io/formats/file_array.h"
#include "runtime/devices/helpers.h"
#include "runtime/devices/host.h"

#include <string.h>

enum { HOST_CHUNK = 4096, SLOTS = MARK_BYTES / sizeof(Marks) };

static const uint64_t signs = 0x8000800080008000;

static uint64_t exponents_of(const Search *search) {
    uint64_t exponents = search->storage == STORAGE_F16   ? 0x7c007c007c007c00
                         : search->storage == STORAGE_F32 ? 0x7f8000007f800000
                                                          : 0x7ff0ULL << 48;
    return search->only_nans ? exponents | exponents >> 1 : exponents;
}

static uint64_t carries_of(uint64_t exponents) {
    return exponents & ~(exponents << 1);
}

// ---- On the host

typedef uint64_t __attribute__((aligned(1), may_alias)) LooseWord;

// It may look a few elements too far, into the array's margin.
static bool is_suspect(const Search *search, int64_t first, int64_t end) {
    int size = storage_bytes(search->storage);
    const char *bytes = (const char *)search->buffer->handle + first * size;
    uint64_t exponents = exponents_of(search), carries = carries_of(exponents), all = 0;
    int64_t words = ceil_div((end - first) * size, sizeof all);
#pragma omp simd reduction(| : all)
    for (int64_t i = 0; i < words; i++) all |= (((const LooseWord *)bytes)[i] & exponents) + carries;
    return all & signs;
}

static bool is_non_finite(const Search *search, int64_t at) {
    int size = storage_bytes(search->storage);
    uint16_t top, exponent = exponents_of(search) >> 48;
    memcpy(&top, (const char *)search->buffer->handle + at * size + (HOST_IS_BIG_ENDIAN ? 0 : size - 2),
           sizeof top);
    return (top & exponent) == exponent;
}

static int64_t row_start(const Layout *layout, int64_t row) {
    return row / layout->cells[1] * layout->stride[2] + row % layout->cells[1] * layout->stride[1];
}

static void mark_cells(const Search *search, int64_t first, int64_t end, int32_t *below, int32_t *above) {
    const Layout *layout = &search->layout;
    int64_t row = first / layout->stride[2] * layout->cells[1] +
                  least(first % layout->stride[2] / layout->stride[1], layout->cells[1]);
    for (; row_start(layout, row) < end; row++) {
        int64_t start = row_start(layout, row), from = most(first, start),
                to = least(end, start + layout->cells[0]);
        if (from >= to || !is_suspect(search, from, to)) continue;
        for (int64_t at = from; at < to; at++) {
            if (!is_non_finite(search, at)) continue;
            int64_t cell[MAX_AXES] = {at - start, row % layout->cells[1], row / layout->cells[1]};
            for (int axis = 0; axis < MAX_AXES; axis++) {
                raise_to(&below[axis], INT32_MAX - cell[axis]);
                raise_to(&above[axis], cell[axis] + 1);
            }
        }
    }
}

static void search_on_host(const Device *device, const Search *search, Marks *marks) {
    int32_t below[MAX_AXES] = {0}, above[MAX_AXES] = {0};
    int threads = host_threads_for(device, (search->end - search->first) * storage_bytes(search->storage));
#pragma omp parallel for schedule(static) num_threads(threads) if (threads > 1) reduction(max : below, above)
    for (int64_t first = search->first; first < search->end; first += HOST_CHUNK) {
        int64_t end = least(first + HOST_CHUNK, search->end);
        if (is_suspect(search, first, end)) mark_cells(search, first, end, below, above);
    }
    host_rest_threads(device, threads);
    memcpy(marks->below, below, sizeof below);
    memcpy(marks->above, above, sizeof above);
}

// ---- On a GPU

static bool launch_search(Device *device, Helpers *helpers, const Search *search, int slot, Error *error) {
    uint64_t exponents = exponents_of(search);
    int packing = __builtin_ctz(sizeof exponents / storage_bytes(search->storage));
    const Layout *layout = &search->layout;
    const int64_t numbers[] = {search->buffer->start / (int64_t)sizeof exponents,
                               search->first,
                               search->end,
                               packing,
                               (int64_t)exponents,
                               (int64_t)carries_of(exponents),
                               layout->cells[0],
                               layout->stride[1],
                               layout->cells[1],
                               slot};
    Word *word = helpers->find.words;
    word++->pointer = search->buffer->handle;
    word++->pointer = helpers->marks.handle;
    for (int i = 0; i < COUNT_OF(numbers); i++) word++->i64 = numbers[i];
    return helper_launch(device, &helpers->find, (search->end - search->first) >> packing, 1, error);
}

// At most SLOTS searches.
static bool search_on_device(Device *device, const Search *searches, int count, Marks *marks, Error *error) {
    static const Marks none[SLOTS];
    Helpers *helpers = helpers_of(device, error);
    if (!helpers) return false;
    int64_t bytes = count * (int64_t)sizeof *marks;
    for (int i = 0; i < count; i++)
        if (!launch_search(device, helpers, &searches[i], i, error)) return false;
    if (!device->ops->read(device, &helpers->marks, 0, bytes, marks, error)) return false;
    return memcmp(marks, none, bytes) == 0 ||
           device->ops->write(device, &helpers->marks, 0, bytes, none, error);
}

bool non_finite_find(Device *device, const Search *searches, int count, Marks *marks, Error *error) {
    for (int i = 0; device->is_host && i < count; i++) search_on_host(device, &searches[i], &marks[i]);
    for (int i = 0; !device->is_host && i < count; i += SLOTS)
        if (!search_on_device(device, searches + i, MIN(SLOTS, count - i), marks + i, error)) return false;
    return true;
}
