#include "gen/lower/lower.h"

#include "core/base/text.h"
#include "core/ir/sparsity.h"
#include "gen/lower/common/reduce.h"
#include "gen/lower/cpu/cpu.h"
#include "gen/lower/gpu/gpu.h"

#include <string.h>

static const char *sizes_text(Arena *arena, const int *sizes, int count) {
    Text text = {.arena = arena};
    for (int axis = 0; axis < count; axis++) text_format(&text, axis ? "x%d" : "%d", sizes[axis]);
    return text_string(&text);
}

// The chain that the schedule is about.
static const Chain *scheduled_chain(Arena *arena, const Chain *whole, const Schedule *schedule) {
    if (!schedule->parts) return whole;
    Chain *parts = ARENA_NEW(arena, Chain, 1);
    *parts = *schedule->parts;
    parts->addressing = whole->addressing;
    return parts;
}

static Function lower_on_gpu(Arena *arena, const Chain *whole, const Schedule *schedule, KernelCode *code) {
    const Chain *chain = scheduled_chain(arena, whole, schedule);
    Routes *routes = ARENA_NEW(arena, Routes, 1);
    *routes = routes_plan(arena, chain_without_riders(arena, chain, schedule->riders), schedule);
    int dims = chain->program->grid.dims;
    code->shape = shape_name(schedule->shape);
    code->shared_bytes = routes_shared_bytes(routes);
    const char *steps =
        chain->stages.count > 1 ? arena_format(arena, "%s, ", chain_extent(arena, chain)) : "";
    code->summary =
        arena_format(arena, "%s: %stiles of %s cells, %d threads of %s cells, %d bytes of shared memory",
                     code->shape, steps, sizes_text(arena, schedule->tile, dims), routes_thread_count(routes),
                     sizes_text(arena, schedule->patch, dims > 1 ? 2 : 1), code->shared_bytes);
    if (schedule->resident)
        code->summary = arena_format(arena, "%s, %d resident", code->summary, schedule->resident);
    if (schedule->riders)
        code->summary = arena_format(arena, "%s, %d riding along", code->summary, schedule->riders);
    if (schedule->deferred) code->summary = arena_format(arena, "%s, wall cells last", code->summary);
    return lower_tiles(arena, routes, whole);
}

static Function lower_chain_on_host(Arena *arena, const Chain *chain, const Schedule *schedule,
                                    KernelCode *code) {
    Blocks *blocks = ARENA_NEW(arena, Blocks, 1);
    *blocks = blocks_plan(arena, chain, schedule);
    code->shape = "blocks";
    code->is_in_blocks = true;
    code->shared_bytes = (int)blocks->bytes;
    const char *planes =
        chain->program->grid.dims == 3 ? arena_format(arena, " of %d planes", schedule->tile[2]) : "";
    code->summary =
        arena_format(arena, "blocks: %s, over %d rows%s, with %d KiB of rings a thread",
                     chain_extent(arena, chain), schedule->tile[1], planes, code->shared_bytes >> 10);
    return lower_blocks(arena, blocks);
}

static Function lower_by_kind(Arena *arena, const Chain *chain, const Schedule *schedule, Dialect dialect,
                              KernelCode *code) {
    if (kernel_is_listed(chain->sparsity, chain->stages.items[0].kernel)) {
        code->shape = "list";
        code->summary =
            dialect == DIALECT_OMP ? "list: vectors of fluid cells" : "list: a thread for each fluid cell";
        return (dialect == DIALECT_OMP ? lower_cpu_list : lower_gpu_list)(arena, chain, schedule);
    }
    if (chain->sparsity) chain = chain_without_sparse_reads(arena, chain);
    int reductions = chain->stages.items[0].kernel->reductions.count;
    if (reductions > 0) {
        code->shape = "reduce";
        bool by_table = gathers_by_table(chain->stages.items[0].kernel, dialect, chain->addressing);
        code->summary = by_table ? "reduce: all points in one launch" : "reduce: pieces in a fixed order";
        code->shared_bytes = piece_room(chain->stages.items[0].kernel, schedule) * (int)sizeof(double);
        return dialect == DIALECT_OMP ? lower_cpu_reduction(arena, chain, schedule)
                                      : lower_gpu_reduction(arena, chain, schedule, by_table);
    }
    Sweep sweep = chain->stages.items[0].kernel->sweep;
    if (sweep.direction && (dialect != DIALECT_OMP || sweep.axis == 0)) {
        code->shape = "sweep";
        code->summary =
            dialect == DIALECT_OMP ? "sweep: a lane for each row" : "sweep: a thread for each line";
        return dialect == DIALECT_OMP ? lower_row_sweep(arena, chain, schedule)
                                      : lower_gpu_sweep(arena, chain, schedule, &code->shared_bytes);
    }
    if (dialect != DIALECT_OMP) return lower_on_gpu(arena, chain, schedule, code);
    chain = scheduled_chain(arena, chain, schedule);
    if (chain->stages.count > 1) return lower_chain_on_host(arena, chain, schedule, code);
    code->shape = "rows";
    bool has_blocks = schedule->tile[1] < MAX_CELLS_PER_AXIS && chain->program->grid.dims == 3;
    code->summary =
        arena_format(arena, "rows: vectors along x%s%s, a slab for each thread",
                     schedule->patch[1] == 2 ? ", two rows at a time from cache" : "",
                     has_blocks ? arena_format(arena, ", blocks of %d rows", schedule->tile[1]) : "");
    return lower_rows(arena, chain, schedule);
}

Function lower_chain(Arena *arena, const Chain *chain, const Schedule *schedule, Dialect dialect,
                     KernelCode *code) {
    if (schedule->parts)
        VEC_EACH (part, schedule->parts->stages) code->parts_operations += part->cost.operations;
    Function function = lower_by_kind(arena, chain, schedule, dialect, code);
    VEC_EACH (parameter, function.parameters) VEC_PUSH(arena, code->parameters, parameter->source);
    memcpy(code->tile, schedule->tile, sizeof code->tile);
    // A launch by table counts rows in place of cells.
    if (gathers_by_table(chain->stages.items[0].kernel, dialect, chain->addressing)) code->tile[0] = 1;
    code->threads = function.threads;
    return function;
}

Function *lower_plan(Arena *arena, Plan *plan) {
    Function *functions = ARENA_NEW(arena, Function, plan->groups.count);
    Group *groups = plan->groups.items;
    for (int i = 0; i < plan->groups.count; i++) {
        int twin = groups[i].loop ? plan->program->kernels.count : i;
        while (groups[twin].chain != groups[i].chain) twin++;
        Chain chain = *groups[i].chain;
        chain.addressing = plan->addressing;
        if (twin < i) {
            groups[i].code = groups[twin].code;
            functions[i] = functions[twin];
        } else if (groups[i].schedule) {
            functions[i] = lower_chain(arena, &chain, groups[i].schedule, plan->dialect, &groups[i].code);
        }
    }
    return functions;
}
