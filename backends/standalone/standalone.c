#include "backends/standalone/standalone.h"

#include "backends/library/template.h"
#include "backends/standalone/declarations.h"
#include "backends/standalone/functions.h"
#include "core/base/identifier.h"
#include "core/base/integer.h"
#include "core/ir/layout.h"

// What the runtime asks of a grid, as the counts for x, y and z.
static void grid_rules(const Interface *interface, const char **least_text, const char **multiple_text) {
    int64_t least[MAX_AXES] = {1, 1, 1}, multiple[MAX_AXES] = {1, 1, 1};
    VEC_EACH (procedure, interface->procedures) {
        ROUTINE_EACH (instruction, interface->program, procedure->routine) {
            if (instruction->kind != INSTRUCTION_LAUNCH) continue;
            const Level *level =
                &interface->program->levels.items[interface->program->kernels.items[instruction->ref].level];
            for (int axis = 0; axis < MAX_AXES; axis++) {
                multiple[axis] = most(multiple[axis], level_multiple(interface->program, level, axis));
                least[axis] = most(least[axis], (int64_t)level->least_cells[axis] << level->halvings[axis]);
            }
        }
    }
    *least_text = arena_format(interface->arena, "%d, %d, %d", (int)least[0], (int)least[1], (int)least[2]);
    *multiple_text =
        arena_format(interface->arena, "%d, %d, %d", (int)multiple[0], (int)multiple[1], (int)multiple[2]);
}

static const Blank *blanks_of(const Interface *interface) {
    Arena *arena = interface->arena;
    int dims = interface->program->grid.dims;
    Text messages = {.arena = arena};
    for (const StatusInfo *status = standalone_statuses; status->name; status++)
        text_format(&messages, "    case %s_%s: return \"%s\";\n", interface->upper_prefix, status->name,
                    status->message);
    const char *least, *multiple;
    grid_rules(interface, &least, &multiple);
    const Blank blanks[] = {
        {"prefix", interface->prefix},
        {"PREFIX", interface->upper_prefix},
        {"dims", arena_format(arena, "%d", dims)},
        {"least", least},
        {"multiple", multiple},
        {"piece", arena_format(arena, "%d, %d, 1", PIECE_CELLS, dims == 3 ? PIECE_ROWS : 1)},
        {"clashing_row", arena_format(arena, "%d", clashing_row(interface->program))},
        {"messages", text_string(&messages)},
        {0}};
    Blank *kept = ARENA_NEW(arena, Blank, COUNT_OF(blanks));
    for (int i = 0; i < COUNT_OF(blanks); i++) kept[i] = blanks[i];
    return kept;
}

static void add_kernels(Text *text, const Interface *interface, const StandaloneKernels *kernels) {
    const char *source = unit_source(&kernels->unit);
    if (kernels->unit.dialect == DIALECT_OMP) {
        text_format(text, "\n%s", source);
    } else if (kernels->unit.dialect == DIALECT_CUDA) {
        text_format(text, "\n#define SC_FLAG_CHECK %s_flag_check\n", interface->prefix);
        template_fill(text, "standalone/exact.cu", NULL);
        text_format(
            text,
            "\n%s\n#define SC_ON_GPU\ntypedef const void *sc_entry;\nenum { SC_MOST_ARGUMENTS = %d };\n",
            source, kernels->most_parameters);
    } else {
        text_add(text, "\nstatic const char sc_source[] =");
        text_add_c_lines(text, source);
        text_add(
            text,
            ";\n\nstatic const struct {\n    const char *name;\n    int needs_nvidia;\n} sc_entries[] = {\n");
        VEC_EACH (entry, kernels->entries)
            text_format(text, "    {\"%s\", %d},\n", entry->code.entry, entry->needs_nvidia);
        text_add(text, "    {0, 0},\n};\n\n#define SC_ON_GPU\ntypedef int sc_entry;\n\n"
                       "#ifndef CL_TARGET_OPENCL_VERSION\n#define CL_TARGET_OPENCL_VERSION 120\n#endif\n"
                       "#include <CL/cl.h>\n");
    }
}

static const char *source_text(const Interface *interface, const char *header,
                               const StandaloneKernels *kernels) {
    static const char *const launchers[DIALECT_COUNT][2] = {
        [DIALECT_OMP] = {"standalone/omp.c"},
        [DIALECT_CUDA] = {"standalone/tiles.h", "standalone/cuda.cu.in"},
        [DIALECT_OPENCL] = {"standalone/tiles.h", "standalone/opencl.c.in"}};
    Arena *arena = interface->arena;
    Text text = {.arena = arena}, functions = {.arena = arena};
    ScalarNeeds needs = {.tables = ARENA_NEW(arena, bool, interface->program->tables.count)};
    print_host_functions(&functions, interface, kernels, &needs);

    text_format(&text, "%s\n", header);
    template_fill(&text, "library/exact.h", NULL);
    add_kernels(&text, interface, kernels);
    text_add(&text, "\n");
    template_fill(&text, "standalone/scalars.h", NULL);
    scalar_print_needs(&text, interface->program, &needs);
    const Blank *blanks = blanks_of(interface);
    const char *const *launcher = launchers[kernels->unit.dialect];
    const char *parts[] = {"cpu_rules.h", "standalone/call.h.in", launcher[0], launcher[1],
                           kernels->reduces ? "standalone/reduce.h.in" : NULL};
    for (int i = 0; i < COUNT_OF(parts); i++) {
        if (!parts[i]) continue;
        text_add(&text, "\n");
        template_fill(&text, parts[i], blanks);
    }
    text_format(&text, "\n%s", text_string(&functions));
    return text_string(&text);
}

static bool check_something_is_left(const Interface *interface, Error *error) {
    VEC_EACH (procedure, interface->procedures)
        if (procedure->routine->kind == ROUTINE_KERNEL || procedure->routine->kind == ROUTINE_PROC)
            return true;
    Text reasons = {.arena = interface->arena};
    VEC_EACH (omission, interface->omissions) text_format(&reasons, "; %s", omission->text);
    return error_set(
        error, STATUS_BAD_INPUT,
        "--standalone writes a function for each kernel, and each proc without parameters that only "
        "assigns, but %s has none%s",
        interface->program->name, text_string(&reasons));
}

bool standalone_generate(Arena *arena, Program *program, const LibraryRequest *request, Library *library,
                         Error *error) {
    static const char *const endings[] = {
        [DIALECT_OMP] = "_omp.c", [DIALECT_CUDA] = "_cuda.cu", [DIALECT_OPENCL] = "_opencl.c"};
    Interface interface = interface_of(arena, program);
    if (!check_something_is_left(&interface, error)) return false;
    const char *header = standalone_header(&interface, request);
    *library = (Library){0};
    VEC_EACH (omission, interface.omissions) // most specs have procs with loops, which the header lists
        if (omission->kind != ROUTINE_PROC) VEC_PUSH(arena, library->warnings, omission->text);
    library_add(arena, library, program->name, ".h", header);
    for (Dialect dialect = 0; dialect < DIALECT_COUNT; dialect++) {
        StandaloneKernels kernels;
        if (!request->dialects[dialect]) continue;
        if (!standalone_kernels_generate(&interface, dialect, request, &kernels, error)) return false;
        library_add(arena, library, program->name, endings[dialect],
                    source_text(&interface, header, &kernels));
    }
    library_add(arena, library, program->name, "_kernels.f90", standalone_module(&interface, request));
    return true;
}
