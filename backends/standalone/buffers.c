// Regroups the compiler's buffers into the whole arrays that a caller can swap.
//
// gen/passes/buffers.c has already decided which stores need a second buffer. The runtime swaps those one by
// one, and fields share their spares, but a caller has one array for all of a field's components. A field's
// *twin* is an added field of the same shape, which receives its new values. The invariant is that after each
// kernel every field lies, component for component, in the buffers of one field or twin.
//
// For example, a D1Q3 lattice stores f_0 in place, and f_1 and f_2 into two spares. Afterwards all three are
// stored into the twin f_new, and the header says that the field f is then in the array f_new.
#include "backends/standalone/interface.h"

#include "gen/passes/pass.h"

int *first_holders(Arena *arena, const Program *program) {
    int *holders = ARENA_NEW(arena, int, program->arrays.count);
    for (int i = 0; i < program->arrays.count; i++) holders[i] = i;
    return holders;
}

static void apply_swap(Swap swap, int *holders) {
    int first = holders[swap.a];
    holders[swap.a] = holders[swap.b];
    holders[swap.b] = first;
}

void apply_swaps(const Kernel *kernel, int *holders) {
    VEC_EACH (swap, kernel->swaps) apply_swap(*swap, holders);
}

// Whether the field now lies in the buffers of one field, component for component.
static bool is_together(const Program *program, const int *holders, const Field *field) {
    int home = program->arrays.items[holders[field->first_array]].field;
    if (home < 0 || program->fields.items[home].components != field->components) return false;
    for (int c = 0; c < field->components; c++)
        if (holders[field->first_array + c] != program->fields.items[home].first_array + c) return false;
    return true;
}

static void make_twin(Interface *interface, int number) {
    Program *program = interface->program;
    Field twin = program->fields.items[number];
    for (int c = 0; c < twin.components; c++) {
        Array array = program->arrays.items[twin.first_array + c];
        array.name = arena_format(interface->arena, "%s_new", array.name);
        array.field = program->fields.count;
        VEC_PUSH(interface->arena, program->arrays, array);
    }
    do twin.name = arena_format(interface->arena, "%s_new", twin.name);
    while (program_find_field(program, twin.name) >= 0);
    twin.role = FIELD_SCRATCH;
    twin.first_array = program->arrays.count - twin.components;
    interface->twins[number] = program->fields.count;
    VEC_PUSH(interface->arena, program->fields, twin);
}

// A component that the kernel did not store is copied from the buffer that would have held it.
static void store_into(const Interface *interface, Kernel *kernel, int array, int holder, int into) {
    VEC_EACH (store, kernel->stores) {
        if (store->array != array) continue;
        store->into = into;
        return;
    }
    bool keeps = kernel->where != NO_NODE || kernel->copies_rest;
    VEC_PUSH(interface->arena, kernel->stores,
             (Store){.array = array,
                     .value = load_centre(interface->program, holder),
                     .into = into,
                     .kept = keeps ? load_centre(interface->program, array) : NO_NODE});
}

// `wanted` has a buffer for each array of the spec's own fields. The twins get what is left.
static void rewrite_swaps(const Interface *interface, Kernel *kernel, const int *wanted) {
    const Program *program = interface->program;
    int *holders = first_holders(interface->arena, program);
    kernel->swaps.count = 0;
    for (int a = 0; a < program->arrays.count; a++) {
        int field = program->arrays.items[a].field, b = 0;
        if (field < 0 || field >= interface->own_fields || holders[a] == wanted[a]) continue;
        while (holders[b] != wanted[a]) b++;
        apply_swap((Swap){a, b}, holders);
        VEC_PUSH(interface->arena, kernel->swaps, (Swap){a, b});
    }
}

void settle_buffers(Interface *interface, Kernel *kernel) {
    Program *program = interface->program;
    int *holders = first_holders(interface->arena, program);
    apply_swaps(kernel, holders);
    for (int number = 0; number < interface->own_fields; number++) {
        Field field = program->fields.items[number];
        if (is_together(program, holders, &field)) continue;
        if (!interface->twins[number]) make_twin(interface, number);
        for (int c = 0; c < field.components; c++) {
            int array = field.first_array + c,
                into = program->fields.items[interface->twins[number]].first_array + c;
            store_into(interface, kernel, array, holders[array], into);
            holders[array] = into;
        }
    }
    rewrite_swaps(interface, kernel, holders);
}
