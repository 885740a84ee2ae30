// stencil.h: which parameters only the initialisers use.
#include "driver/api/entry.h"

typedef struct {
    Arena arena;
    const Program *program;
    const Parameter *parameter;
    bool *is_initial;
    NodeList roots;
} Question;

static void add_nodes(Question *question, const NodeId *nodes, int count) {
    for (int i = 0; i < count; i++) VEC_PUSH(&question->arena, question->roots, nodes[i]);
}

// The scalars that an instruction acts on. Those that it only puts in a message do not count: a run that
// prints a new value while it works with what followed from the old one would mislead all the more.
static void add_scalars(Question *question, const Instruction *instruction) {
    const Program *program = question->program;
    add_nodes(question, &instruction->value, 1);
    VEC_EACH (assignment, instruction->assignments) add_nodes(question, &assignment->value, 1);
    VEC_EACH (column, instruction->columns) add_nodes(question, &column->value, 1);
    if (instruction->kind != INSTRUCTION_PRINT && instruction->kind != INSTRUCTION_EXPECT)
        VEC_EACH (part, instruction->text) add_nodes(question, &part->value, 1);
    if (instruction->kind == INSTRUCTION_LAUNCH) {
        NodeList scalars =
            kernel_scalars(program, &program->kernels.items[instruction->ref], &question->arena);
        add_nodes(question, scalars.items, scalars.count);
    }
    if (instruction->kind == INSTRUCTION_GRID) {
        add_nodes(question, program->grid.cells, MAX_AXES);
        add_nodes(question, program->grid.origin, MAX_AXES);
        add_nodes(question, program->grid.extent, MAX_AXES);
    }
    const Write *write = instruction->write;
    if (write) {
        const NodeId options[] = {write->slice_index, write->time,  write->range[0],
                                  write->range[1],    write->scale, write->fps};
        add_nodes(question, options, COUNT_OF(options));
    }
    const MeshLoad *mesh = instruction->mesh;
    if (mesh) {
        add_nodes(question, mesh->center, MAX_AXES);
        add_nodes(question, mesh->rotate, MAX_AXES);
        add_nodes(question, (NodeId[]){mesh->size, mesh->scale, mesh->band}, 3);
    }
}

static bool is_used(Question *question, bool by_initialisers) {
    const Program *program = question->program;
    question->roots.count = 0;
    VEC_EACH (routine, program->routines)
        for (int at = routine->first;
             (routine->kind == ROUTINE_START) == by_initialisers && at <= routine->last; at++)
            add_scalars(question, &program->instructions.items[at]);
    NodeList needed =
        graph_reachable(&program->graph, &question->arena, question->roots.items, question->roots.count);
    VEC_EACH (id, needed) {
        const Node *node = graph_node(&program->graph, *id);
        int component = node->ref - question->parameter->first_slot;
        if (node->op == OP_SLOT && component >= 0 && component < question->parameter->components) return true;
    }
    return false;
}

static bool answer(void *context) {
    Question *question = context;
    *question->is_initial = is_used(question, true) && !is_used(question, false);
    return true;
}

stencil_status stencil_parameter_is_initial(const stencil_simulation *simulation, const char *name,
                                            bool *is_initial, stencil_error *error) {
    Entry entry;
    Question question = {.program = simulation->program, .is_initial = is_initial};
    if (entry_begin(&entry))
        question.parameter = entry_find_parameter(question.program, name, NULL, &entry.error);
    bool answered = question.parameter && arena_protect(&question.arena, answer, &question, &entry.error);
    arena_free(&question.arena);
    return entry_end(&entry, answered, error);
}
