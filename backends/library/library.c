// A spec as a C library: prints NAME.c and gathers the other files.
#include "backends/library/library.h"

#include "backends/code.h"
#include "backends/library/header.h"
#include "backends/library/initialiser.h"
#include "backends/library/program_data.h"
#include "backends/library/template.h"
#include "core/identifier.h"

#include <string.h>

static const struct {
    const char *name, *enumerator, *file_ending;
} dialects[DIALECT_COUNT] = {
    [DIALECT_OMP] = {"omp", "DIALECT_OMP", "_omp.c"},
    [DIALECT_CUDA] = {"cuda", "DIALECT_CUDA", ".cu"},
    [DIALECT_OPENCL] = {"opencl", "DIALECT_OPENCL", ".cl"},
};

static const char *const parameter_names[] = {
    NAMED(PARAMETER_ARRAY),        NAMED(PARAMETER_PARTIALS),      NAMED(PARAMETER_ARGUMENT),
    NAMED(PARAMETER_CELLS),        NAMED(PARAMETER_STRIDE),        NAMED(PARAMETER_BOX_LOW),
    NAMED(PARAMETER_BOX_HIGH),     NAMED(PARAMETER_RANGE_LOW),     NAMED(PARAMETER_RANGE_HIGH),
    NAMED(PARAMETER_FIRST_TILE),   NAMED(PARAMETER_TILE),          NAMED(PARAMETER_STREAMING),
    NAMED(PARAMETER_WINDOW_FIRST), NAMED(PARAMETER_WINDOW_PLANES), NAMED(PARAMETER_ARRAY_START)};

// The source that all the kernels share.
static const char *shared_source(const Program *program, const ProgramCode *code) {
    for (int k = 0; k < program->kernels.count; k++)
        if (code->kernels[k].entry) return code->kernels[k].source;
    return "// This spec launches no kernels.\n";
}

// A GPU's text is compiled when the program runs, so it travels as a string.
static void print_source(Text *text, const char *dialect, const char *source) {
    text_format(text, "static const char %s_source[] =", dialect);
    for (const char *line = source; *line;) {
        size_t length = strcspn(line, "\n");
        length += line[length] == '\n';
        text_add(text, "\n    ");
        text_add_c_string(text, line, length);
        line += length;
    }
    text_add(text, ";\n\n");
}

static void print_kernel_code(Initialiser *out, const KernelCode *code, Dialect dialect) {
    initialiser_string(out, "entry", code->entry);
    if (code->entry && dialect == DIALECT_OMP)
        initialiser_code(out, "function", code->entry);
    else if (code->entry)
        initialiser_code(out, "source", arena_format(out->text->arena, "%s_source", dialects[dialect].name));
    initialiser_string(out, "shape", code->shape);
    initialiser_string(out, "summary", code->summary);
    initialiser_break(out);
    initialiser_integers(out, "tile", code->tile, MAX_AXES);
    initialiser_integers(out, "group", code->group, MAX_AXES);
    initialiser_integer(out, "shared_bytes", code->shared_bytes);
    if (!initialiser_open_list(out, "parameters", "KernelParameter", code->parameters.count)) return;
    VEC_EACH (parameter, code->parameters) {
        initialiser_break(out);
        initialiser_open(out, NULL, "");
        INITIALISER_ENUMERATOR(out, "kind", parameter_names, parameter->kind);
        initialiser_integer(out, "ref", parameter->ref);
        initialiser_integer(out, "axis", parameter->axis);
        initialiser_integer(out, "stage", parameter->stage);
        initialiser_close(out);
    }
    initialiser_close_list(out);
}

static void print_pass(Initialiser *out, const FusedPass *pass, Dialect dialect) {
    initialiser_integer(out, "first", pass->first);
    initialiser_integer(out, "counter", pass->counter);
    initialiser_integer(out, "steps", pass->steps);
    initialiser_integer(out, "launches", pass->launches);
    initialiser_integers(out, "least_cells", pass->least_cells, MAX_AXES);
    initialiser_open_list(out, "stages", "PassStage", pass->stages.count);
    VEC_EACH (stage, pass->stages) {
        initialiser_open(out, NULL, "");
        initialiser_integer(out, "kernel", stage->kernel);
        initialiser_integers(out, "skew", stage->skew, MAX_AXES);
        initialiser_close(out);
    }
    initialiser_close_list(out);
    initialiser_open(out, "code", "");
    print_kernel_code(out, &pass->code, dialect);
    initialiser_close(out);
    if (!initialiser_open_list(out, "swaps", "Swap", pass->swaps.count)) return;
    VEC_EACH (swap, pass->swaps) {
        initialiser_open(out, NULL, "");
        initialiser_integer(out, NULL, swap->a);
        initialiser_integer(out, NULL, swap->b);
        initialiser_close(out);
    }
    initialiser_close_list(out);
}

static void print_passes(Initialiser *out, const ProgramCode *code) {
    if (!initialiser_open_list(out, "passes", "FusedPass", code->passes.count)) return;
    VEC_EACH (pass, code->passes) {
        initialiser_break(out);
        initialiser_open(out, NULL, "");
        print_pass(out, pass, code->dialect);
        initialiser_close(out);
    }
    initialiser_close_list(out);
}

static void print_code(Text *text, const Program *program, const ProgramCode *code) {
    const char *name = dialects[code->dialect].name;
    bool launches = false;
    text_format(text, "\n// ---- The kernels for %s\n\n", name);
    for (int k = 0; k < program->kernels.count; k++) {
        if (!code->kernels[k].entry) continue;
        launches = true;
        if (code->dialect == DIALECT_OMP) text_format(text, "HostKernel %s;\n", code->kernels[k].entry);
    }
    if (launches && code->dialect == DIALECT_OMP)
        text_add(text, "\n");
    else if (launches)
        print_source(text, name, shared_source(program, code));

    Initialiser out = {.text = text, .line_start = text->length};
    initialiser_open(&out, NULL, arena_format(text->arena, "static const ProgramCode %s_code = ", name));
    initialiser_code(&out, "dialect", dialects[code->dialect].enumerator);
    if (code->addressing.windows) initialiser_code(&out, "addressing.windows", "true");
    if (code->addressing.starts) initialiser_code(&out, "addressing.starts", "true");
    initialiser_open(&out, "kernels", "(const KernelCode[])");
    for (int k = 0; k == 0 || k < program->kernels.count; k++) { // C has no empty arrays
        initialiser_break(&out);
        initialiser_open(&out, NULL, "");
        out.indent++;
        if (k < program->kernels.count) print_kernel_code(&out, &code->kernels[k], code->dialect);
        out.indent--;
        initialiser_close(&out);
    }
    initialiser_close(&out);
    print_passes(&out, code);
    text_add(text, "};\n");
}

// The functions of stencil.h already start with "stencil_".
static const char *choose_prefix(Arena *arena, const char *name) {
    const char *prefix = name_as_identifier(arena, name);
    return strcmp(prefix, "stencil") == 0 ? "stencil_spec" : prefix;
}

bool library_generate(Arena *arena, const Program *program, const LibraryRequest *request,
                      LibraryFiles *files, Error *error) {
    const char *prefix = choose_prefix(arena, program->name);
    Text data = {.arena = arena}, members = {.arena = arena}, whole = {.arena = arena};
    LibraryFiles kernel_files = {0};
    print_program_data(&data, program);
    for (Dialect dialect = 0; dialect < DIALECT_COUNT; dialect++) {
        if (!request->dialects[dialect]) continue;
        CodeRequest wanted = {.dialect = dialect,
                              .limits = code_default_limits(dialect),
                              .schedule = request->schedule,
                              .library_prefix = arena_format(arena, "%s_kernel", prefix)};
        ProgramCode code;
        if (!code_generate(arena, program, &wanted, &code, error)) return false;
        print_code(&data, program, &code);
        text_format(&members, "        .code[%s] = &%s_code,\n", dialects[dialect].enumerator,
                    dialects[dialect].name);
        VEC_PUSH(arena, kernel_files,
                 (LibraryFile){arena_format(arena, "%s%s", program->name, dialects[dialect].file_ending),
                               shared_source(program, &code)});
    }
    template_fill(&whole, "program.c.in",
                  (Blank[]){{"spec", name_as_comment(arena, program->name)},
                            {"prefix", prefix},
                            {"version", arena_format(arena, "%d", ABI_VERSION)},
                            {"data", text_string(&data)},
                            {"code", text_string(&members)},
                            {0}});
    *files = (LibraryFiles){0};
    VEC_PUSH(
        arena, *files,
        (LibraryFile){arena_format(arena, "%s.h", program->name), library_header(arena, program, prefix)});
    VEC_PUSH(arena, *files, (LibraryFile){arena_format(arena, "%s.c", program->name), text_string(&whole)});
    VEC_EACH (file, kernel_files) VEC_PUSH(arena, *files, *file);
    return true;
}
