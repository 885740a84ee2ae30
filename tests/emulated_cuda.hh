// What generated CUDA needs to run on a CPU. Each thread is a fibre, and a warp that can go on always does
// before any later one, so that a missing barrier shows. Blocks take their warps in alternate orders.
#include <ucontext.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <utility>
#include <vector>

#define __CUDA_ARCH__ 900
#define __device__
#define __global__
#define __shared__
#define __forceinline__ inline
#define __launch_bounds__(...)

#define VECTORS(T, name)                                                                                     \
    struct name##2 {                                                                                         \
        T x, y;                                                                                              \
    };                                                                                                       \
    struct name##4 {                                                                                         \
        T x, y, z, w;                                                                                        \
    };                                                                                                       \
    inline name##2 make_##name##2(T x, T y) {                                                                \
        return {x, y};                                                                                       \
    }                                                                                                        \
    inline name##4 make_##name##4(T x, T y, T z, T w) {                                                      \
        return {x, y, z, w};                                                                                 \
    }
VECTORS(float, float)
VECTORS(double, double)
VECTORS(unsigned, uint)
VECTORS(unsigned short, ushort)
VECTORS(unsigned char, uchar)

#define __float_as_uint std::bit_cast<unsigned, float>
#define __uint_as_float std::bit_cast<float, unsigned>
#define __int_as_float std::bit_cast<float, int>
#define __double_as_longlong std::bit_cast<long long, double>
#define __longlong_as_double std::bit_cast<double, long long>
#define __int2float_rn float
#define __ll2double_rn double
#define __fmaf_rn fmaf
#define __fma_rn fma
#define __fsqrt_rn sqrtf
#define __dsqrt_rn sqrt
using std::max, std::min;

static int atomicAdd(int *to, int value) {
    return std::exchange(*to, *to + value);
}
static int atomicMax(int *to, int value) {
    return std::exchange(*to, max(*to, value));
}

static uint4 threadIdx, blockIdx, blockDim, gridDim;
extern "C" {
float4 sc_shared[(227 << 10) / sizeof(float4)];
}

namespace emulated {

enum { LANES = 32, MOST_THREADS = 1024, NAMED_BARRIERS = 16, STACK_BYTES = 1 << 18, RUNS = -1, ENDED = -2 };

struct Fibre {
    ucontext_t context;
    int waits_at; // a barrier, or one of the two states above
    double offered;
};

static Fibre fibres[MOST_THREADS];
static ucontext_t scheduler;
static int arrived[NAMED_BARRIERS + MOST_THREADS / LANES];
static std::function<void()> kernel;

static void meet(int barrier, int threads) {
    Fibre &own = fibres[threadIdx.x];
    own.waits_at = barrier;
    if (++arrived[barrier] == threads) {
        arrived[barrier] = 0;
        for (Fibre &fibre : fibres)
            if (fibre.waits_at == barrier) fibre.waits_at = RUNS;
    }
    swapcontext(&own.context, &scheduler);
}

// Gives what `take` makes of the warp, once each of its lanes has offered a value.
static double exchange(double value, auto take) {
    int warp = threadIdx.x / LANES;
    fibres[threadIdx.x].offered = value;
    meet(NAMED_BARRIERS + warp, LANES);
    value = take(&fibres[warp * LANES]);
    meet(NAMED_BARRIERS + warp, LANES);
    return value;
}

static void run_block(bool backwards) {
    static char *stacks = new char[MOST_THREADS * STACK_BYTES];
    const int threads = blockDim.x;
    memset(sc_shared, 0xff, sizeof sc_shared);
    for (int i = 0; i < threads; i++) {
        getcontext(&fibres[i].context);
        fibres[i].context.uc_stack = {stacks + i * STACK_BYTES, 0, STACK_BYTES};
        fibres[i].context.uc_link = &scheduler;
        fibres[i].waits_at = RUNS;
        makecontext(
            &fibres[i].context, [] { kernel(), fibres[threadIdx.x].waits_at = ENDED; }, 0);
    }
    for (int rank = 0; rank < threads;) {
        threadIdx.x = backwards ? threads - 1 - rank : rank;
        Fibre &fibre = fibres[threadIdx.x];
        if (fibre.waits_at == RUNS) swapcontext(&scheduler, &fibre.context);
        // Only the last to reach a barrier comes back able to run, and it may have woken earlier ones.
        rank = fibre.waits_at == RUNS ? 0 : rank + 1;
    }
    if (std::all_of(fibres, fibres + threads, [](Fibre &fibre) { return fibre.waits_at == ENDED; })) return;
    fprintf(stderr, "a block is stuck at its barriers\n");
    abort();
}

template <class... Parameters>
void launch(void (*function)(Parameters...), const unsigned *groups, unsigned threads, void **arguments) {
    kernel = [&] {
        [&]<size_t... i>(std::index_sequence<i...>) {
            function(*(Parameters *)arguments[i]...);
        }
        (std::index_sequence_for<Parameters...>());
    };
    gridDim = {groups[0], groups[1], groups[2]};
    blockDim = {threads, 1, 1};
    bool backwards = false;
    for (blockIdx.z = 0; blockIdx.z < gridDim.z; blockIdx.z++)
        for (blockIdx.y = 0; blockIdx.y < gridDim.y; blockIdx.y++)
            for (blockIdx.x = 0; blockIdx.x < gridDim.x; blockIdx.x++) run_block(backwards ^= true);
}

} // namespace emulated

static void __syncthreads() {
    emulated::meet(0, blockDim.x);
}

template <class T> T __shfl_sync(unsigned, T value, int lane) {
    bool exists = 0 <= lane && lane < emulated::LANES;
    return emulated::exchange(value, [&](auto *warp) { return exists ? warp[lane].offered : value; });
}

#define __shfl_down_sync(all, value, up) __shfl_sync(all, value, threadIdx.x % emulated::LANES + (up))
#define __shfl_up_sync(all, value, down) __shfl_down_sync(all, value, -(down))

static bool __any_sync(unsigned, bool flag) {
    return emulated::exchange(flag, [](auto *warp) {
        return std::any_of(warp, warp + emulated::LANES, [](auto &lane) { return lane.offered; });
    });
}

// The mock driver finds a kernel by this name.
#define EMULATE(name)                                                                                        \
    extern "C" void emulated_##name(const unsigned *groups, unsigned threads, void **arguments) {            \
        emulated::launch(name, groups, threads, arguments);                                                  \
    }
