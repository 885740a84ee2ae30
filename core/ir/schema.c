#include "core/ir/schema.h"

int64_t data_get_integer(const DataType *type, const void *at) {
    if (type->size == sizeof(char)) return *(const unsigned char *)at;
    return type->size == sizeof(int32_t) ? *(const int32_t *)at : *(const int64_t *)at;
}

void data_set_integer(const DataType *type, void *at, int64_t value) {
    if (type->size == sizeof(char))
        *(unsigned char *)at = (unsigned char)value;
    else if (type->size == sizeof(int32_t))
        *(int32_t *)at = (int32_t)value;
    else
        *(int64_t *)at = value;
}

static const DataType byte_type = {.kind = DATA_INTEGER, .size = sizeof(char)};
static const DataType int_type = {.kind = DATA_INTEGER, .size = sizeof(int32_t)};
static const DataType wide_type = {.kind = DATA_INTEGER, .size = sizeof(int64_t)};
static const DataType id_type = {.kind = DATA_NODE, .size = sizeof(NodeId)};
static const DataType real_type = {.kind = DATA_REAL, .size = sizeof(double)};
static const DataType string_type = {.kind = DATA_STRING, .size = sizeof(char *)};

// ---- Enumerations

#define ENUMERATION(name, ...)                                                                               \
    static const char *name##_label(int value) {                                                             \
        static const char *const labels[] = {__VA_ARGS__};                                                   \
        return value < COUNT_OF(labels) ? labels[value] : NULL;                                              \
    }                                                                                                        \
    static const DataType name##_type = {DATA_ENUM, sizeof(int), .label = name##_label}

#define OP_LABEL(tag, name, ...) name,
ENUMERATION(op, OPERATIONS(OP_LABEL));
ENUMERATION(value, [TYPE_TRUTH] = "truth", [TYPE_INT] = "int", [TYPE_REAL] = "real");
ENUMERATION(precision, [PRECISION_F32] = "f32", [PRECISION_F64] = "f64");
ENUMERATION(
    storage, [STORAGE_TRUTH] = "truth", [STORAGE_F16] = "f16", [STORAGE_F32] = "f32", [STORAGE_F64] = "f64");
ENUMERATION(
    role, [FIELD_DECLARED] = "declared", [FIELD_SCRATCH] = "scratch", [FIELD_TEMPORARY] = "temporary");
ENUMERATION(reduce, [REDUCE_SUM] = "sum", [REDUCE_MIN] = "min", [REDUCE_MAX] = "max");
ENUMERATION(argument_kind, [ARGUMENT_REAL] = "real", [ARGUMENT_INT] = "int", [ARGUMENT_TRUTH] = "truth",
            [ARGUMENT_SEED] = "seed");
ENUMERATION(routine_kind, [ROUTINE_START] = "start", [ROUTINE_RUN] = "run", [ROUTINE_FINISH] = "finish",
            [ROUTINE_KERNEL] = "kernel", [ROUTINE_PROC] = "proc", [ROUTINE_DERIVE] = "derive");
ENUMERATION(instruction_kind, [INSTRUCTION_ASSIGN] = "assign", [INSTRUCTION_GRID] = "grid",
            [INSTRUCTION_LAUNCH] = "launch", [INSTRUCTION_JUMP] = "jump", [INSTRUCTION_BRANCH] = "branch",
            [INSTRUCTION_REPEAT] = "repeat", [INSTRUCTION_END_REPEAT] = "end_repeat",
            [INSTRUCTION_STEP] = "step", [INSTRUCTION_PRINT] = "print", [INSTRUCTION_EXPECT] = "expect",
            [INSTRUCTION_WRITE] = "write", [INSTRUCTION_RECORD] = "record", [INSTRUCTION_LOAD] = "load",
            [INSTRUCTION_RELEASE] = "release", [INSTRUCTION_RETURN] = "return");
ENUMERATION(dialect, [DIALECT_OMP] = "omp", [DIALECT_CUDA] = "cuda", [DIALECT_OPENCL] = "opencl");
ENUMERATION(
    parameter_kind, [PARAMETER_ARRAY] = "array", [PARAMETER_PARTIALS] = "partials",
    [PARAMETER_ARGUMENT] = "argument", [PARAMETER_CELLS] = "cells", [PARAMETER_STRIDE] = "stride",
    [PARAMETER_BOX_LOW] = "box_low", [PARAMETER_BOX_HIGH] = "box_high", [PARAMETER_RANGE_LOW] = "range_low",
    [PARAMETER_RANGE_HIGH] = "range_high", [PARAMETER_FIRST_TILE] = "first_tile", [PARAMETER_TILE] = "tile",
    [PARAMETER_STREAMING] = "streaming", [PARAMETER_WINDOW_FIRST] = "window_first",
    [PARAMETER_WINDOW_PLANES] = "window_planes", [PARAMETER_ARRAY_START] = "array_start",
    [PARAMETER_PADDING] = "padding", [PARAMETER_RINGS] = "rings");

// ---- Structs. The members of each are those of `S`.

// NOLINTBEGIN(bugprone-macro-parentheses)
#define DESCRIBE(kind, name, Struct, ...)                                                                    \
    static const DataType name##_type = {kind, sizeof(Struct),                                               \
                                         .members = (const DataMember[]){__VA_ARGS__, {0}}}
#define STRUCT(name, ...) DESCRIBE(DATA_STRUCT, name, S, __VA_ARGS__)
#define TUPLE(name, ...) DESCRIBE(DATA_TUPLE, name, S, __VA_ARGS__)
#define ONE(type, member)                                                                                    \
    { #member, &type##_type, HOLDS_ONE, offsetof(S, member), 1 }
#define ARRAY(type, member)                                                                                  \
    { #member, &type##_type, HOLDS_ARRAY, offsetof(S, member), COUNT_OF(((S *)0)->member) }
#define POINTER(type, member)                                                                                \
    { #member, &type##_type, HOLDS_POINTER, offsetof(S, member), 1 }
#define COUNTED(holding, type, name, items, count)                                                           \
    { name, &type##_type, holding, offsetof(S, items), offsetof(S, count) }
#define LIST(type, member) COUNTED(HOLDS_LIST, type, #member, member.items, member.count)
#define NUMBERED(type, member) COUNTED(HOLDS_NUMBERED_LIST, type, #member, member.items, member.count)
// NOLINTEND(bugprone-macro-parentheses)

#define S AxisMap
TUPLE(axis_map, ONE(int, scale), ONE(int, offset), ONE(int, divisor));
#undef S
#define S Number
TUPLE(number, ONE(real, value), ONE(wide, numerator), ONE(wide, denominator));
#undef S
#define S Node
STRUCT(node, ONE(op, op), ONE(value, type), ARRAY(id, operands), ONE(int, ref), ONE(int, axis),
       ONE(int, level), ONE(byte, high), ARRAY(axis_map, at), ONE(number, number), ONE(byte, cell_wise),
       ONE(string, name), ONE(int, site));
#undef S
#define S Store
STRUCT(store, ONE(int, array), ONE(id, value), ONE(int, into), ONE(id, kept));
#undef S
#define S Reduction
STRUCT(reduction, ONE(reduce, kind), ONE(id, value), ONE(int, target));
#undef S
#define S Argument
STRUCT(argument, ONE(argument_kind, kind), ONE(id, scalar));
#undef S
#define S Swap
TUPLE(swap, ONE(int, a), ONE(int, b));
#undef S
#define S Kernel
STRUCT(kernel, ONE(string, name), ONE(int, site), ONE(int, level), ONE(precision, precision), ARRAY(id, low),
       ARRAY(id, high), ONE(id, where), ONE(int, kept_axes), ONE(byte, copies_rest), ONE(byte, box_is_large),
       ONE(id, near_mask), ONE(byte, near_mask_covers_where), LIST(store, stores),
       LIST(reduction, reductions), NUMBERED(argument, arguments), LIST(swap, swaps));
#undef S
#define S StringPart
STRUCT(string_part, ONE(string, text), ONE(id, value), ARRAY(byte, flags), ONE(int, width),
       ONE(int, precision), ONE(byte, letter));
#undef S
#define S Assignment
STRUCT(assignment, ONE(int, slot), ONE(id, value));
#undef S
#define S Column
STRUCT(column, ONE(string, name), ONE(id, value));
#undef S
#define S WriteItem
STRUCT(write_item, ONE(string, name), ONE(int, field));
#undef S
#define S Write
STRUCT(write, ONE(int, slice_axis), ONE(id, slice_index), ONE(id, time), ONE(id, fps), ONE(byte, is_picture),
       ARRAY(id, range), ONE(id, scale), ONE(string, colormap), ONE(int, hide), ONE(int, lic),
       LIST(write_item, items));
#undef S
#define S MeshLoad
STRUCT(mesh, ARRAY(id, center), ONE(id, size), ONE(id, scale), ARRAY(id, rotate), ONE(byte, is_distance),
       ONE(id, band));
#undef S
#define S Instruction
STRUCT(instruction, ONE(instruction_kind, kind), ONE(int, site), ONE(int, ref), ONE(int, target),
       ONE(id, value), LIST(assignment, assignments), LIST(column, columns), LIST(string_part, text),
       POINTER(write, write), POINTER(mesh, mesh));
#undef S
#define S Routine
STRUCT(routine, ONE(string, name), ONE(routine_kind, kind), ONE(int, first), ONE(int, last));
#undef S
#define S Site
STRUCT(site, ONE(string, file), ONE(int, line), ONE(int, column), ONE(string, excerpt));
#undef S
#define S Level
STRUCT(level, ARRAY(int, halvings), ARRAY(int, least_cells));
#undef S
#define S Array
STRUCT(array, ONE(string, name), ONE(storage, storage), ONE(int, level), ONE(int, axes), ONE(real, bias),
       ONE(int, field), ONE(byte, only_for_fusing));
#undef S
#define S Field
STRUCT(field, ONE(string, name), ONE(role, role), ONE(int, site), ONE(int, first_array), ONE(int, components),
       ONE(int, rank), ARRAY(int, shape));
#undef S
#define S Parameter
STRUCT(parameter, ONE(string, name), ONE(int, first_slot), ONE(int, components), ONE(int, rank),
       ARRAY(int, shape), ONE(int, initialiser));
#undef S
#define S Table
STRUCT(table, COUNTED(HOLDS_LIST, real, "entries", entries, count));
#undef S
#define S Grid
STRUCT(grid, ONE(int, dims), ARRAY(byte, periodic), ARRAY(id, cells), ARRAY(id, origin), ARRAY(id, extent),
       ARRAY(wide, known_cells));
#undef S
#define S Program
STRUCT(program, ONE(string, name), ONE(precision, real), ONE(grid, grid), NUMBERED(level, levels),
       NUMBERED(field, fields), NUMBERED(array, arrays), LIST(parameter, parameters), NUMBERED(table, tables),
       LIST(string, slots), NUMBERED(kernel, kernels), LIST(routine, routines),
       NUMBERED(instruction, instructions), NUMBERED(site, sites), NUMBERED(node, graph.nodes));
#undef S
#define S KernelParameter
STRUCT(kernel_parameter, ONE(parameter_kind, kind), ONE(int, ref), ONE(int, axis), ONE(int, stage));
#undef S
#define S KernelCode
STRUCT(kernel_code, ONE(string, entry), ONE(string, shape), ONE(string, summary), ARRAY(int, tile),
       ARRAY(int, group), ONE(int, shared_bytes), LIST(kernel_parameter, parameters));
#undef S
#define S PassStage
STRUCT(stage, ONE(int, kernel), ARRAY(int, skew));
#undef S
#define S FusedPass
STRUCT(pass, ONE(int, first), ONE(int, counter), ONE(int, steps), ONE(int, launches), ARRAY(int, least_cells),
       LIST(stage, stages), LIST(swap, swaps), ONE(kernel_code, code));
#undef S
#define S Addressing
STRUCT(addressing, ONE(byte, windows), ONE(byte, starts), ONE(byte, slabs));
#undef S
#define S ListedCode
STRUCT(code, ONE(dialect, code.dialect), ONE(addressing, code.addressing),
       COUNTED(HOLDS_NUMBERED_LIST, kernel_code, "kernels", code.kernels, kernel_count),
       LIST(pass, code.passes));
#undef S

#define S Listing
const DataType listing_type = {
    DATA_STRUCT, sizeof(S), .members = (const DataMember[]){ONE(program, program), LIST(code, codes), {0}}};
