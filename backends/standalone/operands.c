// From buffers that the runtime would swap one by one, to whole fields in the caller's arrays.
#include "backends/standalone/interface.h"

#include "core/identifier.h"
#include "gen/passes/pass.h"

enum { UNUSED = -1, SCATTERED = -1 };

static void apply_swaps(const Kernel *kernel, int *holders) {
    VEC_EACH (swap, kernel->swaps) {
        int first = holders[swap->a];
        holders[swap->a] = holders[swap->b];
        holders[swap->b] = first;
    }
}

// Buffers are known by the array that had them first.
static int *first_holders(Arena *arena, const Program *program) {
    int *holders = ARENA_NEW(arena, int, program->arrays.count);
    for (int i = 0; i < program->arrays.count; i++) holders[i] = i;
    return holders;
}

// The field in whose buffers a field now lies, component for component, or SCATTERED.
static int home_of(const Program *program, const int *holders, const Field *field) {
    int home = program->arrays.items[holders[field->first_array]].field;
    if (home < 0 || program->fields.items[home].components != field->components) return SCATTERED;
    for (int c = 0; c < field->components; c++)
        if (holders[field->first_array + c] != program->fields.items[home].first_array + c) return SCATTERED;
    return home;
}

// ---- Sending all of a field to new buffers

static void store_apart(Arena *arena, Program *program, Kernel *kernel, int array, int holder) {
    Array spare = program->arrays.items[array];
    spare.name = arena_format(arena, "%s_next", spare.name);
    spare.field = -1;
    int into = program->arrays.count;
    VEC_PUSH(arena, program->arrays, spare);
    VEC_PUSH(arena, kernel->swaps, (Swap){array, into});
    VEC_EACH (store, kernel->stores) {
        if (store->array != array) continue;
        store->into = into;
        return;
    }
    NodeId kept = kernel->where != NO_NODE || kernel->copies_rest ? load_centre(program, array) : NO_NODE;
    VEC_PUSH(arena, kernel->stores,
             (Store){.array = array, .value = load_centre(program, holder), .into = into, .kept = kept});
}

// A lattice's resting component is written in place, for one, while the others go to spare buffers.
void settle_buffers(Arena *arena, Program *program, const Routine *routine) {
    ROUTINE_EACH (instruction, program, routine) {
        if (instruction->kind != INSTRUCTION_LAUNCH) continue;
        Kernel *kernel = &program->kernels.items[instruction->ref];
        int *holders = first_holders(arena, program);
        apply_swaps(kernel, holders);
        VEC_EACH (field, program->fields) {
            if (home_of(program, holders, field) != SCATTERED) continue;
            for (int array = field->first_array; array < field->first_array + field->components; array++)
                if (program->arrays.items[holders[array]].field >= 0)
                    store_apart(arena, program, kernel, array, holders[array]);
        }
    }
}

// ---- Operands

typedef struct {
    bool is_used, is_written;
    int stands_for; // a spare buffer: the array whose values it receives
} BufferUse;

static void note_launch(Arena *arena, const Program *program, const Kernel *kernel, const int *holders,
                        BufferUse *uses) {
    NodeList roots = kernel_roots(kernel, arena);
    NodeList nodes = graph_reachable(&program->graph, arena, roots.items, roots.count);
    VEC_EACH (id, nodes)
        if (graph_node(&program->graph, *id)->op == OP_LOAD)
            uses[holders[graph_node(&program->graph, *id)->ref]].is_used = true;
    VEC_EACH (store, kernel->stores) uses[holders[store->into]] = (BufferUse){true, true, store->array};
    VEC_EACH (reduction, kernel->reductions)
        if (kernel->kept_axes) uses[holders[reduction->target]] = (BufferUse){true, true, reduction->target};
    VEC_EACH (swap, kernel->swaps) uses[holders[swap->a]].is_used = uses[holders[swap->b]].is_used = true;
}

typedef struct {
    const Interface *interface;
    Procedure *procedure;
    const BufferUse *uses;
    const int *holders; // at the end
} Binder;

// Makes the buffer a component of the last operand, or of a new one if that differs.
static void bind(const Binder *binder, int buffer, Operand wanted, int component) {
    Procedure *procedure = binder->procedure;
    Operand *last =
        procedure->operands.count ? &procedure->operands.items[procedure->operands.count - 1] : NULL;
    if (!last || last->role != wanted.role || last->array != wanted.array) {
        wanted.name = names_take(&procedure->names, wanted.name);
        VEC_PUSH(binder->interface->arena, procedure->operands, wanted);
        last = &procedure->operands.items[procedure->operands.count - 1];
    }
    last->is_written |= binder->uses[buffer].is_written;
    procedure->bindings[buffer] = (Binding){procedure->operands.count - 1, component};
}

static void bind_field(const Binder *binder, const Field *field) {
    const Program *program = binder->interface->program;
    Operand own = {field->role == FIELD_DECLARED ? OPERAND_FIELD : OPERAND_WORK, field->first_array,
                   field->components, .name = field->role == FIELD_DECLARED ? field->name : "work"};
    for (int c = 0; c < field->components; c++)
        if (binder->uses[field->first_array + c].is_used) bind(binder, field->first_array + c, own, c);

    bool is_new = home_of(program, binder->holders, field) == SCATTERED;
    Operand beside = {is_new ? OPERAND_NEW : OPERAND_WORK, field->first_array, field->components,
                      .name =
                          arena_format(binder->interface->arena, "%s_%s", own.name, is_new ? "new" : "work")};
    for (int buffer = 0; buffer < program->arrays.count; buffer++) {
        int c = binder->uses[buffer].stands_for - field->first_array;
        if (program->arrays.items[buffer].field < 0 && binder->uses[buffer].is_written && c >= 0 &&
            c < field->components)
            bind(binder, buffer, beside, c);
    }
}

static const char *operand_at(const Procedure *procedure, int buffer) {
    return procedure->operands.items[procedure->bindings[buffer].operand].name;
}

static void add_remarks(const Binder *binder) {
    Arena *arena = binder->interface->arena;
    const Program *program = binder->interface->program;
    Procedure *procedure = binder->procedure;
    VEC_EACH (field, program->fields) {
        int holder = binder->holders[field->first_array];
        if (holder != field->first_array)
            VEC_PUSH(arena, procedure->remarks,
                     arena_format(arena, "Afterwards the field %s is in the array %s.",
                                  name_as_comment(arena, field->name), operand_at(procedure, holder)));
    }
    VEC_EACH (operand, procedure->operands) {
        if (operand->role == OPERAND_WORK)
            VEC_PUSH(arena, procedure->remarks, arena_format(arena, "%s is work space.", operand->name));
        if (operand->role == OPERAND_DERIVED && !operand->is_written)
            VEC_PUSH(arena, procedure->remarks,
                     arena_format(arena, "%s is as `derive` made it, or the last function to write a mask.",
                                  operand->name));
    }
}

void procedure_bind(const Interface *interface, Procedure *procedure) {
    Arena *arena = interface->arena;
    const Program *program = interface->program;
    int *holders = first_holders(arena, program);
    BufferUse *uses = ARENA_NEW(arena, BufferUse, program->arrays.count);
    ROUTINE_EACH (instruction, program, procedure->routine) {
        if (instruction->kind != INSTRUCTION_LAUNCH) continue;
        note_launch(arena, program, &program->kernels.items[instruction->ref], holders, uses);
        apply_swaps(&program->kernels.items[instruction->ref], holders);
    }
    procedure->names = c_scope(arena);
    names_reserve(&procedure->names,
                  "grid parameters stream kernels queue call arrays layout range kernel arguments results");
    procedure->bindings = ARENA_NEW(arena, Binding, program->arrays.count);
    for (int i = 0; i < program->arrays.count; i++) procedure->bindings[i].operand = UNUSED;

    Binder binder = {interface, procedure, uses, holders};
    VEC_EACH (field, program->fields) bind_field(&binder, field);
    for (int i = 0; i < program->arrays.count; i++)
        if (uses[i].is_used && procedure->bindings[i].operand == UNUSED)
            bind(&binder, i, (Operand){OPERAND_DERIVED, i, 1, .name = program->arrays.items[i].name}, 0);
    add_remarks(&binder);
}
