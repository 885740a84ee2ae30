// The levels of a V-cycle share their kernels' code, so a deeper one has no more to compile.
#include "driver/compile.h"
#include "tests/unit/check.h"

#include <string.h>

typedef VEC(const char *) Sources;

static void add_source(Arena *arena, Sources *sources, const KernelCode *code) {
    if (!code->entry) return;
    VEC_EACH (known, *sources)
        if (!strcmp(*known, code->source)) return;
    VEC_PUSH(arena, *sources, code->source);
}

typedef struct {
    const char *extent, *smoother;
    int dims;
    int64_t sizes[3];
} Case;

typedef struct {
    Arena arena;
    const Case *of;
    Dialect dialect;
    int64_t size;
    bool fuses;
    int sources;
    Error error;
} Count;

static bool count_sources(void *context) {
    Count *count = context;
    Arena *arena = &count->arena;
    const char *text =
        arena_format(arena,
                     "use fd; use solvers; grid %s %s\n"
                     "field u, b = x, k = 1 + x * y\n"
                     "boundary u { left: dirichlet(u, y); faces: neumann(u, 0) }\n"
                     "boundary k { faces: mirror(k) }\n"
                     "run { multigrid(fn(v) => diffuse(k, v), u, b, smooth = %s) }",
                     count->of->dims == 2 ? "1, 1" : "1, 1, 1", count->of->extent, count->of->smoother);
    EvaluateRequest request = {
        "levels.stencil", text, strlen(text),
        .overrides = {.grid_axes = count->of->dims, .grid = {count->size, count->size, count->size}}};
    Target target = {count->dialect, typical_limits(count->dialect), .request.fuse = !count->fuses};
    Evaluation result;
    if (!compile_spec(arena, request, NULL, &result, &count->error)) return false;
    const Plan *plan = compile_plan(arena, result.program, target, NULL, NULL, &count->error);
    if (!plan) return false;
    Sources sources = {0};
    VEC_EACH (group, plan->groups) add_source(arena, &sources, &group->code);
    count->sources = sources.count;
    return true;
}

static int sources_for(const Case *of, Dialect dialect, int64_t size, bool fuses) {
    Count count = {.of = of, .dialect = dialect, .size = size, .fuses = fuses};
    CHECK(arena_protect(&count.arena, count_sources, &count, &count.error));
    arena_free(&count.arena);
    return count.sources;
}

int main(void) {
    const Case cases[] = {{"extent 1, 1", "jacobi", 2, {16, 1 << 14, 1 << 18}},
                          {"", "red_black", 2, {16, 1 << 18, 1 << 22}},
                          {"extent 1, 2, 3", "red_black", 3, {16, 1 << 11, 1 << 13}}};
    for (const Case *of = cases; of < cases + COUNT_OF(cases); of++)
        for (Dialect dialect = DIALECT_OMP; dialect <= DIALECT_CUDA; dialect++) {
            CHECK(sources_for(of, dialect, of->sizes[1], false) <=
                  sources_for(of, dialect, of->sizes[0], false));
            // Only large levels fuse their sweeps, and those share their passes.
            CHECK(sources_for(of, dialect, of->sizes[2], true) <=
                  sources_for(of, dialect, of->sizes[1], true));
        }
    return check_status();
}
