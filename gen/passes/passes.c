// The list of passes, and running it.
#include "gen/passes/passes.h"

#include "gen/passes/pass.h"

#include <stdio.h>
#include <string.h>

typedef struct {
    const char *name;
    void (*on_kernel)(Passes *passes, Kernel *kernel);
    void (*on_program)(Passes *passes);
    bool simplifies; // it may change how results round
} Pass;

static const Pass pass_list[] = {
    {"box", .on_kernel = find_box},
    {"ints", .on_kernel = type_indices},
    {"wholes", .on_kernel = widen_wholes},
    {"powers", .on_kernel = expand_powers, .simplifies = true},
    {"deviations", .on_kernel = separate_deviations, .simplifies = true},
    {"simplify", .on_kernel = simplify_kernel, .simplifies = true},
    {"hoist", .on_kernel = hoist_scalars},
    {"zeros", .on_kernel = cancel_zeros, .simplifies = true},
    {"rough", .on_program = derive_near_mask},
    {"buffers", .on_program = assign_buffers},
    {"order", .on_kernel = order_stores},
};

typedef struct {
    Passes passes;
    PassOptions options;
    Error *error;
} Freezing;

const char *passes_name(int index) {
    return index < COUNT_OF(pass_list) ? pass_list[index].name : NULL;
}

static void run_pass(Passes *passes, const Pass *pass) {
    if (pass->on_program) {
        pass->on_program(passes);
        arena_free(passes->scratch);
        return;
    }
    VEC_EACH (kernel, passes->program->kernels) {
        pass->on_kernel(passes, kernel);
        arena_free(passes->scratch);
    }
}

static void put_all_in_f64(Program *program) {
    VEC_EACH (array, program->arrays)
        if (array->storage != STORAGE_TRUTH) array->storage = STORAGE_F64;
    VEC_EACH (kernel, program->kernels) kernel->precision = PRECISION_F64;
}

static bool run_passes(void *context) {
    Freezing *freezing = context;
    Passes *passes = &freezing->passes;
    const PassOptions *options = &freezing->options;
    passes->scratch->on_full = passes->arena->on_full;
    if (options->all_in_f64) put_all_in_f64(passes->program);
    for (const Pass *pass = pass_list; pass < pass_list + COUNT_OF(pass_list); pass++) {
        if (!(pass->simplifies && options->skip_simplifier)) run_pass(passes, pass);
        if (options->dump_after && strcmp(options->dump_after, pass->name) == 0)
            VEC_EACH (kernel, passes->program->kernels) dump_kernel(options->dump, passes->program, kernel);
    }
    return check_frozen(passes->program, passes->scratch, freezing->error);
}

static bool check_pass_name(const char *name, Error *error) {
    char names[256] = "";
    size_t length = 0;
    for (int i = 0; passes_name(i); i++) {
        if (strcmp(name, passes_name(i)) == 0) return true;
        length +=
            (size_t)snprintf(names + length, sizeof names - length, "%s%s", i ? ", " : "", passes_name(i));
    }
    return error_set(error, STATUS_BAD_INPUT, "there is no pass '%s'; the passes are %s", name, names);
}

bool passes_freeze(Program *program, const PassOptions *options, Error *error) {
    if (options && options->dump_after && !check_pass_name(options->dump_after, error)) return false;
    Arena scratch = {0};
    Freezing freezing = {
        .passes = {program, &program->graph, program->graph.arena, &scratch},
        .options = options ? *options : (PassOptions){0},
        .error = error,
    };
    bool frozen = arena_protect(program->graph.arena, run_passes, &freezing, error);
    arena_free(&scratch);
    return frozen;
}
