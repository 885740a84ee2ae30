#include "backends/standalone/functions.h"

#include "backends/standalone/declarations.h"

#include <string.h>

typedef struct {
    Text *text;
    const Interface *interface;
    Arena *arena;
    const Program *program;
    const StandaloneKernels *kernels;
    Dialect dialect;
    ScalarNeeds *needs;

    // Of the function being printed:
    const Procedure *procedure;
    NameSet names;
    const char **slots; // where each is held
    Binding *bindings;  // as the swaps so far have left them
    Text prologue;
} Writer;

// ---- Scalars

static ScalarBlock open_block(Writer *writer) {
    text_add(writer->text, "    {\n");
    ScalarBlock block = {writer->interface, writer->text, writer->slots, writer->needs,
                         .names.arena = writer->arena};
    VEC_EACH (name, writer->names.taken) VEC_PUSH(writer->arena, block.names.taken, *name);
    return block;
}

static const char *checked_scalar(Writer *writer, ScalarBlock *block, NodeId id, const char *unless) {
    ScalarText scalar = scalar_print(block, id);
    if (scalar.fault)
        text_format(writer->text, "        sc_require(&call, %s!%s, %s_BAD_INDEX);\n", unless, scalar.fault,
                    writer->interface->upper_prefix);
    return scalar.value;
}

static void find_members(Writer *writer) {
    writer->slots = ARENA_NEW(writer->arena, const char *, writer->program->slots.count);
    VEC_EACH (member, writer->interface->members) {
        for (int c = 0; c < member->of.components; c++) {
            const char *indices = "";
            for (int i = member->of.rank - 1, rest = c; i >= 0; rest /= member->of.shape[i--])
                indices = arena_format(writer->arena, "[%d]%s", rest % member->of.shape[i], indices);
            writer->slots[member->of.first_slot + c] =
                arena_format(writer->arena, "parameters->%s%s", member->name, indices);
        }
    }
}

// A slot that is no member lasts for one call.
static void hold_slot(Writer *writer, int slot) {
    if (writer->slots[slot]) return;
    writer->slots[slot] = names_take(&writer->names, writer->program->slots.items[slot]);
    text_format(&writer->prologue, "    double %s __attribute__((unused));\n", writer->slots[slot]);
}

// `defaults` makes those of the initialisers' assignments that need no fields, and `initialise` the others.
static bool is_made_here(const Writer *writer, const Assignment *assignment) {
    bool needs_fields = writer->interface->needs_fields[assignment->slot];
    if (!writer->procedure) return !needs_fields;
    return needs_fields || writer->procedure->routine->kind != ROUTINE_START;
}

// All are worked out before any is made.
static void print_assignments(Writer *writer, const Instruction *instruction) {
    const Graph *graph = &writer->program->graph;
    bool are_constants = true;
    VEC_EACH (assignment, instruction->assignments) {
        hold_slot(writer, assignment->slot);
        are_constants &=
            !is_made_here(writer, assignment) || graph_node(graph, assignment->value)->op == OP_CONST;
    }
    const char *indent = are_constants ? "    " : "        ";
    ScalarBlock block = are_constants ? (ScalarBlock){.interface = writer->interface} : open_block(writer);
    Text making = {.arena = writer->arena};
    VEC_EACH (assignment, instruction->assignments) {
        if (writer->procedure && !is_made_here(writer, assignment)) continue;
        const char *value =
            is_made_here(writer, assignment) ? checked_scalar(writer, &block, assignment->value, "") : "NAN";
        if (is_made_here(writer, assignment) && graph_node(graph, assignment->value)->op == OP_SLOT) {
            const char *copy = names_take(&block.names, "before");
            text_format(writer->text, "%sconst double %s = %s;\n", indent, copy, value);
            value = copy;
        }
        text_format(&making, "%s%s = %s;\n", indent, writer->slots[assignment->slot], value);
    }
    text_format(writer->text, "%s%s", text_string(&making), are_constants ? "" : "    }\n");
}

// ---- Arrays

static const char *counts_text(const Writer *writer, int level, unsigned axes) {
    const char *counts[MAX_AXES];
    for (int axis = 0; axis < MAX_AXES; axis++)
        counts[axis] = axes >> axis & 1 ? cells_text(writer->interface, level, axis) : "1";
    return arena_format(writer->arena, "%s, %s, %s", counts[0], counts[1], counts[2]);
}

static const char *layout_of_array(Writer *writer, int array) {
    const Array *of = &writer->program->arrays.items[array];
    if (array_covers_grid(writer->program, of)) return "layout";
    return arena_format(writer->arena, "sc_dense_layout(%s)", counts_text(writer, of->level, of->axes));
}

static const char *buffer_text(Writer *writer, int array) {
    Binding binding = writer->bindings[array];
    const Operand *operand = &writer->procedure->operands.items[binding.operand];
    if (operand->components == 1) return operand->name;
    if (writer->dialect == DIALECT_OPENCL)
        return arena_format(writer->arena, "%s[%d]", operand->name, binding.component);
    return arena_format(writer->arena, "%s + %d * %s.component", operand->name, binding.component,
                        layout_of_array(writer, array));
}

// ---- Launches

typedef struct {
    const Kernel *kernel;
    const StandaloneKernel *standalone;
    const char **scalars; // for each of its arguments
} Launching;

static const char *scalar_argument(const Writer *writer, const Launching *launching, int number) {
    const char *value = launching->scalars[number];
    switch (launching->kernel->arguments.items[number].kind) {
    case ARGUMENT_INT: return arena_format(writer->arena, "sc_int(%s)", value);
    case ARGUMENT_TRUTH: return arena_format(writer->arena, "sc_int(%s != 0)", value);
    case ARGUMENT_SEED: return arena_format(writer->arena, "sc_seed(%s)", value);
    default:
        return arena_format(writer->arena, "sc_%s(%s)",
                            launching->kernel->precision == PRECISION_F32 ? "float" : "double", value);
    }
}

static const char *argument_text(Writer *writer, const Launching *launching, const KernelCode *code,
                                 KernelParameter parameter) {
    Arena *arena = writer->arena;
    int axis = parameter.axis;
    switch (parameter.kind) {
    case PARAMETER_ARRAY: return arena_format(arena, "sc_array(%s)", buffer_text(writer, parameter.ref));
    case PARAMETER_PARTIALS: return "sc_pending(SC_PARTIALS)";
    case PARAMETER_ARGUMENT: return scalar_argument(writer, launching, parameter.ref);
    case PARAMETER_CELLS:
        return arena_format(arena, "sc_int((double)%s)", cells_text(writer->interface, parameter.ref, axis));
    case PARAMETER_STRIDE:
        return arena_format(arena, "sc_stride(%s.stride[%d])", layout_of_array(writer, parameter.ref), axis);
    case PARAMETER_PADDING:
        return arena_format(arena, "sc_int((double)%s.padding)", layout_of_array(writer, parameter.ref));
    case PARAMETER_BOX_LOW: return arena_format(arena, "sc_int(range.box_low[%d])", axis);
    case PARAMETER_BOX_HIGH: return arena_format(arena, "sc_int(range.box_high[%d])", axis);
    case PARAMETER_RANGE_LOW: return arena_format(arena, "sc_int(range.low[%d])", axis);
    case PARAMETER_RANGE_HIGH: return arena_format(arena, "sc_int(range.high[%d])", axis);
    case PARAMETER_FIRST_TILE: return arena_format(arena, "sc_pending(SC_FIRST_TILE + %d)", axis);
    case PARAMETER_STREAMING: return "sc_pending(SC_STREAMING)";
    case PARAMETER_TILE:
        if (!launching->standalone->plane_bytes) return arena_format(arena, "sc_int(%d)", code->tile[axis]);
        return arena_format(arena, "sc_block_rows(%s, %d, %d)",
                            cells_text(writer->interface, launching->kernel->level, 0),
                            launching->standalone->plane_bytes, launching->standalone->radius);
    case PARAMETER_WINDOW_FIRST:
    case PARAMETER_WINDOW_PLANES:
    case PARAMETER_ARRAY_START:
    case PARAMETER_RINGS: break; // only ranks and fused passes have these
    }
    return "sc_not_for_standalone_kernels";
}

static const char *kernel_text(const Writer *writer, const StandaloneKernel *standalone,
                               const Variant *variant) {
    const KernelCode *code = &variant->code;
    if (writer->dialect == DIALECT_OMP)
        return arena_format(writer->arena, "%s, %d", code->entry, standalone->cell_bytes);
    const char *entry = writer->dialect == DIALECT_CUDA
                            ? arena_format(writer->arena, "(sc_entry)%s", code->entry)
                            : arena_format(writer->arena, "%d", variant->number);
    return arena_format(writer->arena, "%s, {%d, %d, %d}, %d, %d", entry, code->tile[0], code->tile[1],
                        code->tile[2], code->group[0], code->shared_bytes);
}

static void print_reduction(Writer *writer, const Kernel *kernel, int arguments) {
    text_format(writer->text, "        double results[%d];\n", kernel->reductions.count);
    text_format(writer->text, "        sc_reduce(&call, &kernel, &range, arguments, %d, \"", arguments);
    VEC_EACH (reduction, kernel->reductions)
        text_add(writer->text, reduction->kind == REDUCE_SUM   ? "+"
                               : reduction->kind == REDUCE_MIN ? "<"
                                                               : ">");
    text_add(writer->text, "\", results);\n");
    for (int k = 0; k < kernel->reductions.count; k++)
        text_format(writer->text, "        %s = results[%d];\n",
                    writer->slots[kernel->reductions.items[k].target], k);
}

static void print_variant(Writer *writer, const Launching *launching, const Variant *variant, int indent) {
    Text *text = writer->text;
    const KernelCode *code = &variant->code;
    text_format(text, "%*s// %s\n", indent, "", code->summary);
    text_format(text, "%*sconst sc_kernel kernel = {%s};\n", indent, "",
                kernel_text(writer, launching->standalone, variant));
    text_format(text, "%*ssc_argument arguments[] = {\n", indent, "");
    VEC_EACH (parameter, code->parameters)
        text_format(text, "%*s    %s,\n", indent, "", argument_text(writer, launching, code, *parameter));
    text_format(text, "%*s};\n", indent, "");
    if (launching->kernel->reductions.count && !launching->kernel->kept_axes)
        print_reduction(writer, launching->kernel, code->parameters.count);
    else
        text_format(text, "%*ssc_launch(&call, &kernel, &range, arguments, %d);\n", indent, "",
                    code->parameters.count);
}

// An OpenCL buffer is always aligned.
static void print_condition(Writer *writer, const Kernel *kernel, const Variant *variant) {
    const char *layout = layout_of_array(writer, kernel->stores.items[0].into);
    const char *length = cells_text(writer->interface, kernel->level, 0);
    if (variant->fills_padding) length = arena_format(writer->arena, "%s + %s.padding", length, layout);
    text_format(writer->text, "if (%ssc_rows_divide(%s, %s, %d)",
                variant->needs_nvidia ? "kernels->is_nvidia && " : "", length, layout, variant->pack);
    for (int axis = 0; axis < MAX_AXES; axis++)
        if (variant->least_cells[axis] > 1)
            text_format(writer->text, " && %s >= %d", cells_text(writer->interface, kernel->level, axis),
                        variant->least_cells[axis]);
    VEC_EACH (parameter, variant->code.parameters)
        if (parameter->kind == PARAMETER_ARRAY && writer->dialect == DIALECT_CUDA && variant->pack > 1)
            text_format(writer->text, " &&\n            sc_is_aligned(%s, %d)",
                        buffer_text(writer, parameter->ref),
                        variant->pack * storage_bytes(writer->program->arrays.items[parameter->ref].storage));
    text_add(writer->text, ") {\n");
}

static void print_range(Writer *writer, ScalarBlock *block, const Kernel *kernel) {
    unsigned whole_axes =
        kernel->copies_rest ? writer->program->arrays.items[kernel->stores.items[0].array].axes : 0;
    text_format(writer->text, "        sc_range range = sc_all_of(%s);\n",
                counts_text(writer, kernel->level, ~0U));
    for (int axis = 0; axis < MAX_AXES; axis++) {
        if (!kernel_has_box(kernel, axis)) continue;
        const char *low = kernel->low[axis] ? checked_scalar(writer, block, kernel->low[axis], "") : "0";
        const char *high =
            kernel->high[axis] ? checked_scalar(writer, block, kernel->high[axis], "") : "HUGE_VAL";
        text_format(writer->text, "        sc_set_box(&range, %d, %s, %s, %d);\n", axis, low, high,
                    whole_axes >> axis & 1);
    }
}

// A scalar that pruning took out of the kernel would be an unused variable.
static void print_scalars(Writer *writer, ScalarBlock *block, Launching *launching, const KernelCode *code) {
    VEC_EACH (parameter, code->parameters)
        if (parameter->kind == PARAMETER_ARGUMENT && !launching->scalars[parameter->ref])
            launching->scalars[parameter->ref] =
                checked_scalar(writer, block, launching->kernel->arguments.items[parameter->ref].scalar,
                               "sc_cells_in(&range) == 0 || ");
}

static void print_launch(Writer *writer, const Kernel *kernel, const StandaloneKernel *standalone) {
    VEC_EACH (reduction, kernel->reductions)
        if (!kernel->kept_axes) hold_slot(writer, reduction->target);
    Launching launching = {kernel, standalone,
                           ARENA_NEW(writer->arena, const char *, kernel->arguments.count)};
    ScalarBlock block = open_block(writer);
    print_range(writer, &block, kernel);
    VEC_EACH (variant, standalone->quicker) print_scalars(writer, &block, &launching, &variant->code);
    print_scalars(writer, &block, &launching, &standalone->general.code);
    bool chooses = standalone->quicker.count > 0;
    if (chooses) text_add(writer->text, "        ");
    VEC_EACH (variant, standalone->quicker) {
        print_condition(writer, kernel, variant);
        print_variant(writer, &launching, variant, 12);
        text_add(writer->text, "        } else ");
    }
    if (chooses) text_add(writer->text, "{\n");
    print_variant(writer, &launching, &standalone->general, chooses ? 12 : 8);
    text_add(writer->text, chooses ? "        }\n    }\n" : "    }\n");
}

// ---- Functions

static void print_body(Writer *writer, const Routine *routine) {
    ROUTINE_EACH (instruction, writer->program, routine) {
        print_assignments(writer, instruction);
        if (instruction->kind != INSTRUCTION_LAUNCH || !writer->procedure) continue;
        const Kernel *kernel = &writer->program->kernels.items[instruction->ref];
        const StandaloneKernel *standalone = &writer->kernels->kernels[instruction->ref];
        if (standalone->general.code.entry) print_launch(writer, kernel, standalone);
        VEC_EACH (swap, kernel->swaps) {
            Binding first = writer->bindings[swap->a];
            writer->bindings[swap->a] = writer->bindings[swap->b];
            writer->bindings[swap->b] = first;
        }
    }
}

// The grid is chosen at each call, so what the initialisers expect of it is checked there.
static void print_grid_checks(Writer *writer) {
    ROUTINE_EACH (instruction, writer->program, &writer->program->routines.items[0]) {
        if (instruction->kind != INSTRUCTION_EXPECT) continue;
        ScalarBlock block = open_block(writer);
        const char *holds = scalar_print(&block, instruction->value).value;
        text_format(writer->text, "        sc_require(&call, %s != 0, %s_BAD_GRID);\n    }\n", holds,
                    writer->interface->upper_prefix);
    }
}

// `procedure` is NULL for `defaults`.
static void print_rest(Writer *writer, Text *text, const Procedure *procedure, const Routine *routine) {
    Text body = {.arena = writer->arena};
    writer->text = &body;
    writer->prologue = (Text){.arena = writer->arena};
    writer->procedure = procedure;
    writer->names = procedure ? procedure->names : c_scope(writer->arena);
    writer->names.taken.capacity = writer->names.taken.count; // so that it grows apart from the procedure's
    names_reserve(&writer->names, "grid parameters call");
    find_members(writer);
    if (procedure) print_grid_checks(writer);
    print_body(writer, routine);
    text_format(text, "%s%s    return sc_end(&call);\n}\n", text_string(&writer->prologue),
                text_string(&body));
}

static void print_procedure(Writer *writer, Text *text, const Procedure *procedure) {
    text_format(text, "\n%s {\n    const void *const arrays[] = {",
                c_signature(writer->interface, procedure, writer->dialect));
    int written = 0;
    VEC_EACH (operand, procedure->operands) {
        if (operand->is_written) text_format(text, "%s, ", operand->name);
        written += operand->is_written;
    }
    VEC_EACH (operand, procedure->operands)
        if (!operand->is_written) text_format(text, "%s, ", operand->name);
    text_format(text,
                "%s};\n    sc_call call;\n"
                "    if (!sc_begin(&call, grid, parameters, arrays, %d, %d)) return call.status;\n"
                "    const sc_layout layout __attribute__((unused)) = sc_grid_layout(&call);\n",
                writer->dialect == DIALECT_OPENCL ? "kernels" : "grid", procedure->operands.count + 1,
                written);
    if (writer->dialect == DIALECT_CUDA) text_add(text, "    call.queue = stream;\n");
    if (writer->dialect == DIALECT_OPENCL)
        text_add(text, "    call.kernels = kernels, call.queue = queue;\n");
    writer->bindings = ARENA_NEW(writer->arena, Binding, writer->program->arrays.count);
    memcpy(writer->bindings, procedure->bindings, sizeof(Binding) * (size_t)writer->program->arrays.count);
    print_rest(writer, text, procedure, procedure->routine);
}

void print_host_functions(Text *text, const Interface *interface, const StandaloneKernels *kernels,
                          ScalarNeeds *needs) {
    Writer writer = {.interface = interface,
                     .arena = interface->arena,
                     .program = interface->program,
                     .kernels = kernels,
                     .dialect = kernels->unit.dialect,
                     .needs = needs};
    const char *prefix = interface->prefix;
    text_format(text,
                "// ---- The functions\n\n"
                "__attribute__((weak)) int %s_defaults(const %s_grid *grid, %s_parameters *parameters) {\n"
                "    sc_call call;\n"
                "    if (!sc_begin(&call, grid, parameters, NULL, 0, 0)) return call.status;\n",
                prefix, prefix, prefix);
    print_rest(&writer, text, NULL, &interface->program->routines.items[0]);
    VEC_EACH (procedure, interface->procedures) print_procedure(&writer, text, procedure);
}
