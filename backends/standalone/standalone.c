#include "backends/standalone/standalone.h"

#include "backends/helpers.h"
#include "backends/library/template.h"
#include "backends/standalone/declarations.h"
#include "backends/standalone/kernels.h"
#include "backends/standalone/scalars.h"
#include "core/base/embedded.h"
#include "core/base/integer.h"
#include "core/ir/layout.h"

#include <string.h>

// The checks of what the runtime asks of a grid, for its boundary rules and its levels.
static const char *grid_rules(const Interface *interface) {
    int64_t least[MAX_AXES] = {1, 1, 1}, multiple[MAX_AXES] = {1, 1, 1};
    VEC_EACH (procedure, interface->procedures) {
        ACTION_EACH (action, procedure->routine->body) {
            if (action->kind != ACTION_STAGE) continue;
            const Level *level =
                &interface->program->levels.items[interface->program->kernels.items[action->kernel].level];
            for (int axis = 0; axis < MAX_AXES; axis++) {
                multiple[axis] = most(multiple[axis], level_multiple(interface->program, level, axis));
                least[axis] = most(least[axis], (int64_t)level->least_cells[axis] << level->halvings[axis]);
            }
        }
    }
    Text text = {.arena = interface->arena};
    for (int axis = 0; axis < MAX_AXES; axis++)
        if (least[axis] > 1 || multiple[axis] > 1)
            text_format(&text,
                        "    sc_require(call, cells[%d] >= %d && cells[%d] %% %d == 0, %s_THIN_GRID);\n",
                        axis, (int)least[axis], axis, (int)multiple[axis], interface->upper_prefix);
    return text_string(&text);
}

// Appends all that the functions might call, apart from the kernels.
static void add_host_helpers(Text *text, const Interface *interface, Dialect dialect) {
    static const char *const rules[] = {"rule.h", "launch_rules.h", "reduce_rules.h", "cpu_rules.h",
                                        "cpu_state.h"};
    static const char *const launchers[] = {[DIALECT_OMP] = "standalone/omp.c.in",
                                            [DIALECT_CUDA] = "standalone/cuda.cu.in",
                                            [DIALECT_OPENCL] = "standalone/opencl.c.in"};
    Arena *arena = interface->arena;
    int dims = interface->program->grid.dims;
    Text messages = {.arena = arena};
    for (const StatusInfo *status = standalone_statuses; status->name; status++)
        text_format(&messages, "    case %s_%s: return \"%s\";\n", interface->upper_prefix, status->name,
                    status->message);
    const Blank blanks[] = {
        {"prefix", interface->prefix},
        {"PREFIX", interface->upper_prefix},
        {"dims", arena_format(arena, "%d", dims)},
        {"grid_rules", grid_rules(interface)},
        {"piece", arena_format(arena, "%d, %d, 1", PIECE_CELLS, dims == 3 ? PIECE_ROWS : 1)},
        {"clashing_row", arena_format(arena, "%d", clashing_row(interface->program))},
        {"members", dialect == DIALECT_OMP ? "" : "\n    void *kernels, *queue;"},
        {"messages", text_string(&messages)},
        {0}};
    for (int i = 0; i < COUNT_OF(rules); i++)
        text_add(text, embedded_text(arena_format(arena, "templates/%s", rules[i])));
    scalar_add_helpers(text, interface->program);
    template_fill(text, "standalone/call.h.in", blanks);
    if (dialect != DIALECT_OMP) template_fill(text, "standalone/gpu.h.in", blanks);
    template_fill(text, launchers[dialect], blanks);
    template_fill(text, "standalone/reduce.h.in", blanks);
}

static void add_kernels(Text *text, const Interface *interface, const StandaloneKernels *kernels) {
    const char *source = unit_source(&kernels->unit);
    source = strchr(source, '\n') + 1; // its title is for a file of its own
    if (kernels->unit.dialect == DIALECT_CUDA) {
        text_format(text, "\n#define SC_FLAG_CHECK %s_flag_check\n", interface->prefix);
        template_fill(text, "standalone/exact.cu", NULL);
    }
    text_add(text, "\n// ---- The kernels\n");
    if (kernels->unit.dialect != DIALECT_OPENCL) {
        text_add(text, source);
        return;
    }
    text_add(text, "\nstatic const char sc_source[] =");
    text_add_c_lines(text, source);
    text_add(
        text,
        ";\n\nstatic const struct {\n    const char *name;\n    int needs_nvidia;\n} sc_entries[] = {\n");
    VEC_EACH (entry, kernels->entries)
        text_format(text, "    {\"%s\", %d},\n", entry->code.entry, entry->needs_nvidia);
    text_add(text, "    {0, 0},\n};\n");
}

// The file needs no other, so it repeats its back end's part of the header. The comments after the title are
// left to that.
static void add_declarations(Text *text, const char *header, Dialect dialect) {
    for (const char *end, *title_end = strstr(header, "\n#"); (end = strchr(header, '\n'));
         header = end + 1) {
        const char *line = arena_format(text->arena, "%.*s", (int)(end - header), header);
        if (dialect == DIALECT_OMP && strcmp(line, "#ifdef __cplusplus") == 0) {
            end = strstr(end, "#endif") + strlen("#endif");
        } else if (strstr(line, ", // ") && *line == ' ') { // a status
            text->length -= text_string(text)[text->length - 1] == '\n';
            text_add_item(text, arena_format(text->arena, "%.*s", (int)strcspn(line + 4, ","), line + 4));
        } else if (header < title_end || (*line && strncmp(line, "//", 2) != 0)) {
            text_format(text, "%s\n", line);
        }
    }
    text_add(text, "\n");
}

static const char *source_text(const Interface *interface, const StandaloneKernels *kernels) {
    Arena *arena = interface->arena;
    Text text = {.arena = arena}, helpers = {.arena = arena};
    LibraryRequest own = {0};
    own.dialects[kernels->unit.dialect] = true;
    const char *header = standalone_header(interface, &own);
    const char *functions = standalone_functions(interface, kernels);
    add_declarations(&text, header, kernels->unit.dialect);
    template_fill(&text, "library/exact.h", NULL);
    add_kernels(&text, interface, kernels);
    text_add(&text, "\n// ---- Checking a call, and launching\n");
    add_host_helpers(&helpers, interface, kernels->unit.dialect);
    // The public names count as used, in case the spec's own starts with sc_.
    helpers_add_used(&text, text_string(&helpers), arena_format(arena, "%s%s", header, functions));
    text_format(&text, "\n// ---- The functions\n%s", functions);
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

bool standalone_generate(Arena *arena, Program *program, const LibraryRequest *request,
                         GeneratedFiles *library, Error *error) {
    static const char *const endings[] = {
        [DIALECT_OMP] = "_omp.c", [DIALECT_CUDA] = "_cuda.cu", [DIALECT_OPENCL] = "_opencl.c"};
    Interface interface = interface_of(arena, program);
    if (!check_something_is_left(&interface, error)) return false;
    *library = (GeneratedFiles){0};
    VEC_EACH (omission, interface.omissions) // most specs have procs with loops, which the header lists
        if (omission->kind != ROUTINE_PROC) VEC_PUSH(arena, library->warnings, omission->text);
    library_add(arena, library, program->name, ".h", standalone_header(&interface, request));
    for (Dialect dialect = 0; dialect < DIALECT_COUNT; dialect++) {
        StandaloneKernels kernels;
        if (!request->dialects[dialect]) continue;
        if (!standalone_kernels_generate(&interface, dialect, request, &kernels, error)) return false;
        library_add(arena, library, program->name, endings[dialect], source_text(&interface, &kernels));
    }
    library_add(arena, library, program->name, "_kernels.f90", standalone_module(&interface, request));
    return true;
}
