// A spec as a C library: prints NAME.c and gathers the other files.
#include "backends/library/library.h"

#include "backends/code.h"
#include "backends/library/c_text.h"
#include "backends/library/header.h"
#include "backends/library/listing.h"
#include "backends/library/template.h"
#include "core/identifier.h"
#include "include/stencil.h"

#include <string.h>

const char *const dialect_names[DIALECT_COUNT] = {
    [DIALECT_OMP] = "omp", [DIALECT_CUDA] = "cuda", [DIALECT_OPENCL] = "opencl"};

typedef struct {
    Arena *arena;
    const Program *program;
    const char *prefix;
    Text definitions, members; // of NAME.c
} Writer;

void library_add(Arena *arena, Library *library, const char *name, const char *ending, const char *text) {
    VEC_PUSH(arena, library->files,
             (LibraryFile){.name = arena_format(arena, "%s%s", name, ending), .text = text});
}

// `first` and `second` fill the blanks of those names.
static const char *filled(const Writer *writer, const char *template, const char *first, const char *second) {
    Arena *arena = writer->arena;
    Text text = {.arena = arena};
    template_fill(&text, arena_format(arena, "library/%s", template),
                  (Blank[]){{"spec", name_as_comment(arena, writer->program->name)},
                            {"literal", c_string(arena, writer->program->name)},
                            {"prefix", writer->prefix},
                            {"abi", arena_format(arena, "%d", ABI_VERSION)},
                            {"version", STENCIL_VERSION},
                            {"first", first},
                            {"second", second},
                            {0}});
    return text_string(&text);
}

// The source that all the kernels share.
static const char *shared_source(const Program *program, const ProgramCode *code) {
    for (int k = 0; k < program->kernels.count; k++)
        if (code->kernels[k].entry) return code->kernels[k].source;
    return "// This spec launches no kernels.\n";
}

static void add_entry(Text *table, const char *entry) {
    if (entry) text_format(table, "    {\"%s\", (void (*)(void))%s},\n", entry, entry);
}

static const char *host_file(Writer *writer, const ProgramCode *code) {
    Text table = {.arena = writer->arena};
    for (int k = 0; k < writer->program->kernels.count; k++) add_entry(&table, code->kernels[k].entry);
    VEC_EACH (pass, code->passes) add_entry(&table, pass->code.entry);
    text_format(&writer->definitions,
                "\n// The OpenMP kernels have a file of their own.\nextern const stencil_generated_kernel "
                "%s_omp_kernels[];\n"
                "int %s_omp_is_exact(void);\n",
                writer->prefix, writer->prefix);
    text_format(&writer->members, "    .omp = %s_omp_kernels,\n    .omp_is_exact = %s_omp_is_exact,\n",
                writer->prefix, writer->prefix);
    const char *source = arena_format(writer->arena, "%s\n%s", filled(writer, "exact.h", NULL, NULL),
                                      shared_source(writer->program, code));
    return filled(writer, "omp.c.in", source, text_string(&table));
}

// A GPU's text is compiled when the program runs, so it travels as a string too.
static const char *device_file(Writer *writer, const ProgramCode *code) {
    const char *name = dialect_names[code->dialect], *source = shared_source(writer->program, code);
    text_format(&writer->definitions,
                "\n// The kernels for %s, which are compiled when they are first used.\n", name);
    text_format(&writer->definitions, "static const char %s_source[] =", name);
    text_add_c_lines(&writer->definitions, source);
    text_add(&writer->definitions, ";\n");
    text_format(&writer->members, "    .%s = %s_source,\n", name, name);
    return source;
}

static bool add_main(const Writer *writer, const LibraryRequest *request, Library *library, Error *error) {
    Arena *arena = writer->arena;
    const Program *program = writer->program;
    const char *plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_+-.";
    if (program->name[strspn(program->name, plain)] || strcmp(program->name, "main") == 0)
        return error_set(
            error, STATUS_BAD_INPUT,
            "--main needs a spec whose name is not `main`, and holds only letters, digits and _+-. "
            "for make's sake, but this is `%s`",
            program->name);
    bool has_step = program_find_routine(program, ROUTINE_KERNEL, "step") >= 0 ||
                    program_find_routine(program, ROUTINE_PROC, "step") >= 0;
    const char *work = program_find_routine(program, ROUTINE_RUN, NULL) >= 0 ? "run(simulation, &error)"
                       : has_step ? "advance(simulation, 100, &error)"
                                  : NULL;
    work = work ? arena_format(arena, "%s_%s;", writer->prefix, work) : "// Call the kernels here.";
    const char *kernels =
        request->dialects[DIALECT_OMP] ? arena_format(arena, " %s_omp.o", program->name) : "";
    VEC_PUSH(arena, library->files, (LibraryFile){"main.c", filled(writer, "main.c.in", work, NULL), true});
    VEC_PUSH(arena, library->files,
             (LibraryFile){"Makefile", filled(writer, "Makefile.in", kernels, NULL), true});
    return true;
}

bool library_generate(Arena *arena, const Program *program, const LibraryRequest *request, Library *library,
                      Error *error) {
    static const char *const endings[] = {
        [DIALECT_OMP] = "_omp.c", [DIALECT_CUDA] = ".cu", [DIALECT_OPENCL] = ".cl"};
    Writer writer = {arena, program, c_prefix(arena, program->name), {.arena = arena}, {.arena = arena}};
    Listing listing = {.program = *program};
    *library = (Library){0};
    library_add(arena, library, program->name, ".h", library_header(arena, program, writer.prefix));
    library_add(arena, library, program->name, ".c", NULL);
    for (Dialect dialect = 0; dialect < DIALECT_COUNT; dialect++) {
        if (!request->dialects[dialect]) continue;
        CodeRequest wanted = {.dialect = dialect,
                              .limits = code_default_limits(dialect),
                              .schedule = request->schedules[dialect],
                              .library_prefix = arena_format(arena, "%s_kernel", writer.prefix)};
        wanted.limits.addressing.windows = request->for_ranks;
        ListedCode listed = {.kernel_count = program->kernels.count};
        if (!code_generate(arena, program, &wanted, &listed.code, error)) return false;
        VEC_PUSH(arena, listing.codes, listed);
        library_add(arena, library, program->name, endings[dialect],
                    (dialect == DIALECT_OMP ? host_file : device_file)(&writer, &listed.code));
    }
    Text definitions = {.arena = arena};
    text_add_c_lines(&definitions, listing_text(arena, listing));
    text_format(&definitions, ";\n%s", text_string(&writer.definitions));
    library->files.items[1].text =
        filled(&writer, "program.c.in", text_string(&definitions), text_string(&writer.members));
    if (request->with_fortran)
        library_add(arena, library, program->name, ".f90", filled(&writer, "module.f90.in", NULL, NULL));
    return !request->with_main || add_main(&writer, request, library, error);
}
